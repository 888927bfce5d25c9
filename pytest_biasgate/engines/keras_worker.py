"""Keras has a process of its own.

So its chatter stays off the terminal, and the user's tests keep their environment, random state, Keras settings
and GPU memory.
"""

import functools
import os
from collections.abc import Callable
from typing import Any

from pytest_biasgate.engines.hardware import Runtime, own_gpu
from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.processes.worker import Worker

_MEMORY_AS_NEEDED = {"TF_FORCE_GPU_ALLOW_GROWTH": "true", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
# Keras and TensorFlow import these if they can, which doubles their start-up.
_UNUSED_BY_TENSORFLOW = ("jax", "torch", "pandas", "scipy", "sklearn", "matplotlib", "IPython")


def call(runtime: Runtime, function: Callable[..., Any] | str, *arguments: Any) -> Any:
    """A function's name starts in this package, as in `trainer:epoch`."""
    worker = _worker(runtime)
    if runtime.device == "gpu" and worker.call(f"{__package__}.keras_ops:gpu_capability") is None:
        raise BiasgateError(
            f"device is gpu, but {runtime.library} sees no GPU. Check nvidia-smi, and install the plugin's [gpu] "
            "extra for the CUDA libraries."
        )
    return worker.call(f"{__package__}.{function}" if isinstance(function, str) else function, *arguments)


@functools.cache
def _worker(runtime: Runtime) -> Worker:
    environment = {name: os.environ.get(name, value) for name, value in _MEMORY_AS_NEEDED.items()}
    environment["KERAS_BACKEND"] = runtime.library
    if runtime.device == "cpu":
        environment |= {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}
    elif (card := own_gpu()) is not None:
        environment["CUDA_VISIBLE_DEVICES"] = card
    return Worker(environment, _UNUSED_BY_TENSORFLOW if runtime.library == "tensorflow" else ())
