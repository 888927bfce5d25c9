"""What a network will run on, found without importing Keras, so that cached runs stay quick."""

import functools
import os
import re
import shutil
import subprocess
from importlib.metadata import PackageNotFoundError, version
from typing import NamedTuple

from pytest_biasgate.errors import BiasgateError


class Runtime(NamedTuple):
    """All that can change a network's last digits."""

    library: str  # numpy, or Keras's back end
    device: str
    versions: tuple[str, ...] = ()
    gpu_model: str = ""


def frozen_runtime(device: str) -> Runtime:
    """A GPU must be asked for: the usual sample needs little more work than starting Keras does."""
    return keras_runtime(device) if device == "gpu" else Runtime("numpy", "cpu")


def keras_runtime(device: str) -> Runtime:
    backend = os.environ.get("KERAS_BACKEND") or "tensorflow"
    if backend not in ("tensorflow", "jax"):
        raise BiasgateError("KERAS_BACKEND must be tensorflow or jax.")
    try:
        versions = (version("keras"), version(backend))
    except PackageNotFoundError as error:
        raise BiasgateError(f"engine=train and device=gpu need {error.name}, which is not installed.") from None
    cards = [] if device == "cpu" or own_gpu() in ("", "-1") else _cards()
    return Runtime(backend, device, versions, cards[0] if cards else "")


def own_gpu() -> str | None:
    """The card that this pytest-xdist worker takes, where there are several."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    cards = visible.split(",") if visible is not None else [str(number) for number in range(len(_cards()))]
    worker = re.search(r"\d+$", os.environ.get("PYTEST_XDIST_WORKER", ""))
    return cards[int(worker[0]) % len(cards)] if worker and cards else visible


@functools.cache
def _cards() -> list[str]:
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False).stdout
    return re.findall(r"^GPU \d+: (.*?) \(UUID", listing, re.MULTILINE)
