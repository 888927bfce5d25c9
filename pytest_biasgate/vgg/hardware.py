"""What a network will run on, found without importing Keras, so that cached runs stay quick."""

import functools
import os
import re
import shutil
import subprocess
from importlib.metadata import PackageNotFoundError, version
from typing import NamedTuple

from pytest_biasgate.errors import BiasgateError

_KERAS = "keras>=3.8"
_FOR_CPU = {"tensorflow": "tensorflow>=2.18", "jax": "jax"}
_FOR_GPU = {"tensorflow": "tensorflow[and-cuda]>=2.18", "jax": "jax[cuda12]"}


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
    except PackageNotFoundError:
        setting, extra = ("device=gpu", "gpu") if device == "gpu" else ("engine=train", "train")
        raise BiasgateError(f"{setting} needs the {extra} extra. Run: {install_command(backend, device)}") from None
    return Runtime(backend, device, versions, _gpu_model(device))


def install_command(backend: str, device: str) -> str:
    """It names the extra's own packages. On a package index, the plugin's name could be anyone's."""
    requirements = _FOR_GPU if device == "gpu" else _FOR_CPU
    return f'python -m pip install "{_KERAS}" "{requirements[backend]}"'


def own_gpu() -> str | None:
    """The card that this pytest-xdist worker takes, where there are several."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    worker = re.search(r"\d+$", os.environ.get("PYTEST_XDIST_WORKER", ""))
    if not worker:
        return visible
    all_cards = [str(number) for number in range(len(_cards()))]
    cards = all_cards if visible is None else visible.split(",")
    return cards[int(worker[0]) % len(cards)] if cards else None


def _gpu_model(device: str) -> str:
    if device == "cpu" or own_gpu() in ("", "-1") or not _cards():
        return ""
    return _cards()[0]


@functools.cache
def _cards() -> list[str]:
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False).stdout
    return re.findall(r"^GPU \d+: (.*?) \(UUID", listing, re.MULTILINE)
