"""Keras has a process of its own.

So its chatter stays off the terminal, and the user's tests keep their environment, random state, Keras settings
and GPU memory.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager

from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.processes.worker import Worker
from pytest_biasgate.vgg.hardware import Runtime, install_command, own_gpu

_TO_SAVE_MEMORY = "Lower batch-size or input-size, or free the device."
_MEMORY_AS_NEEDED = {"TF_FORCE_GPU_ALLOW_GROWTH": "true", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
# Keras and TensorFlow import these if they can, which doubles their start-up.
_UNUSED_BY_TENSORFLOW = ("jax", "torch", "pandas", "scipy", "sklearn", "matplotlib", "IPython")


@contextmanager
def keras_worker(runtime: Runtime) -> Iterator[Worker]:
    hidden = _UNUSED_BY_TENSORFLOW if runtime.library == "tensorflow" else ()
    with (
        tempfile.TemporaryDirectory(prefix="biasgate-", ignore_cleanup_errors=True) as home,
        closing(Worker(_TO_SAVE_MEMORY, _environment(runtime) | {"KERAS_HOME": home}, hidden)) as worker,
    ):
        if runtime.device == "gpu" and worker.call(f"{__package__}.keras_ops:gpu_capability") is None:
            raise BiasgateError(
                f"device is gpu, but {runtime.library} sees no GPU. Check nvidia-smi. For the CUDA libraries, run: "
                + install_command(runtime.library, "gpu")
            )
        yield worker


def _environment(runtime: Runtime) -> dict[str, str]:
    environment = {name: os.environ.get(name, value) for name, value in _MEMORY_AS_NEEDED.items()}
    if runtime.device == "cpu":
        environment |= {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}
    elif (card := own_gpu()) is not None:
        environment["CUDA_VISIBLE_DEVICES"] = card
    return environment | {"KERAS_BACKEND": runtime.library}
