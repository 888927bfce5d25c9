"""The few things that differ between Keras's back ends. Imported in the worker process only."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import keras

from pytest_biasgate.errors import BiasgateError


class Target(NamedTuple):
    is_gpu: bool
    inference_dtype: str
    training_policy: str


@functools.cache
def target(device: str, cpu_precision: str) -> Target:
    if (capability := _gpu_capability()) is not None:
        return Target(True, "float32", gpu_policy(capability))
    if device == "gpu":
        raise BiasgateError(
            f"device is gpu, but {keras.backend.backend()} sees no GPU. Check nvidia-smi, and install the "
            "plugin's [gpu] extra for the CUDA libraries."
        )
    # Only TensorFlow's oneDNN kernels gain from a CPU's bfloat16.
    return Target(False, cpu_precision if keras.backend.backend() == "tensorflow" else "float32", "float32")


def gpu_policy(capability: float) -> str:
    """bfloat16 came with Ampere; a T4 or V100 has float16, for which Keras scales the loss."""
    return "mixed_bfloat16" if capability >= 8 else "mixed_float16" if capability >= 7 else "float32"


def _gpu_capability() -> float | None:
    if keras.backend.backend() == "jax":
        import jax

        card = jax.devices()[0]
        return float(getattr(card, "compute_capability", 0)) if card.platform == "gpu" else None
    if keras.backend.backend() != "tensorflow":
        raise BiasgateError("KERAS_BACKEND must be tensorflow or jax.")
    import tensorflow as tf

    cards = tf.config.list_physical_devices("GPU")
    return tf.config.experimental.get_device_details(cards[0]).get("compute_capability", [0])[0] if cards else None


def compiled(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """One graph for batches of RGB images. On TensorFlow it serves every size, and avoids XLA, which is slower here."""
    graph: Callable[[Any], Any]
    if keras.backend.backend() == "jax":
        import jax

        graph = jax.jit(function)
    else:
        import tensorflow as tf

        graph = tf.function(
            function, input_signature=[tf.TensorSpec([None, None, None, 3])], autograph=False
        ).get_concrete_function()
    return graph
