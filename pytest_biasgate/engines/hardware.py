"""What the network will run on, found without importing it, so that cached runs stay quick."""

import functools
import os
import re
import shutil
import subprocess
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import NamedTuple

from pytest_biasgate.errors import BiasgateError


class Hardware(NamedTuple):
    """All that can change a feature's last digits."""

    device: str
    backend: str
    backend_version: str
    gpu_model: str
    cpu_precision: str


@functools.cache
def _cards() -> list[str]:
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False).stdout
    return re.findall(r"^GPU \d+: (.*?) \(UUID", listing, re.MULTILINE)


def own_gpu() -> str | None:
    """The card that this pytest-xdist worker takes, where there are several."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    cards = visible.split(",") if visible is not None else [str(number) for number in range(len(_cards()))]
    worker = re.search(r"\d+$", os.environ.get("PYTEST_XDIST_WORKER", ""))
    return cards[int(worker[0]) % len(cards)] if worker and cards else visible


def cpu_precision() -> str:
    cpu = Path("/proc/cpuinfo")
    return "bfloat16" if cpu.exists() and re.search(r"\b(avx512|amx)_bf16\b", cpu.read_text()) else "float32"


def detect(device: str) -> Hardware:
    backend = os.environ.get("KERAS_BACKEND") or "tensorflow"
    try:
        backend_version = version(backend)
    except PackageNotFoundError:
        raise BiasgateError(f"KERAS_BACKEND is {backend!r}, which is not installed.") from None
    cards = [] if device == "cpu" or own_gpu() in ("", "-1") else _cards()
    return Hardware(device, backend, backend_version, cards[0] if cards else "", cpu_precision())


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
