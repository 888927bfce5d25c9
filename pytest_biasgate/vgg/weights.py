"""VGG16's first convolutions: fetched once by byte range, read from a file, or drawn at random."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pytest_biasgate.arrays import Array, Weights
from pytest_biasgate.cache import Cache
from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.files import write_atomically

REPOSITORY = "timm/vgg16.tv_in1k"
REVISION = "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"


class Layer(NamedTuple):
    number: int  # as in torchvision's features.N
    inputs: int
    outputs: int
    offset: int  # of the bias, which the kernel follows, in the pinned model.safetensors
    sha256: str

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return self.outputs, self.inputs, 3, 3

    @property
    def size(self) -> int:
        """The bytes of the bias and the kernel."""
        return 4 * self.outputs * (1 + 9 * self.inputs)


LAYERS = (
    Layer(0, 3, 64, 2810, "0d89170ee41930c06caa938c450d94ca7fa4c89589a331e32739d39c63c58ba0"),
    Layer(2, 64, 64, 20071162, "933d3b3e8e920a9e514fc7a9de06229d73a7210245b548b0add7243f22483e0c"),
    Layer(5, 64, 128, 57975802, "3807ab19b65b28ba6ef9ca4cdef2c8426f0d088dd18a0642273882313ddc9120"),
    Layer(7, 128, 128, 58271226, "25a07bba5ecc6f93da1acf12eb94785f7593b479e892dc75350db9154e54c828"),
    Layer(10, 128, 256, 9978, "e27db9d2119f461bcfb2612aea6ac13fc05336283948e967f3536ab719be2765"),
    Layer(12, 256, 256, 1190650, "f03c67532daba4e591b5f4edefd2ea72bd5b174ddbc199f1cd7b81372f3d318e"),
    Layer(14, 256, 256, 3550970, "8db1ee8fb5af0d248550d36955868ec4205c8f5e10f2c63a6dc3689d419a1395"),
)


def load_weights(source: str | Path, count: int, cache: Cache) -> Weights:
    if isinstance(source, Path):
        return [_from_file(source, layer) for layer in LAYERS[:count]]
    if source == "random":
        return [_random(layer) for layer in LAYERS[:count]]
    return [_pinned(layer, cache) for layer in LAYERS[:count]]


def weights_key(source: str | Path) -> str:
    if not isinstance(source, Path):
        return source
    tensors = [array.tobytes() for layer in LAYERS for array in _from_file(source, layer)]
    return hashlib.sha256(b"".join(tensors)).hexdigest()


def _random(layer: Layer) -> tuple[Array, Array]:
    kernel = np.random.default_rng(layer.number).normal(0, np.sqrt(2 / (9 * layer.inputs)), layer.shape)
    return kernel.astype(np.float32), np.zeros(layer.outputs, np.float32)


def _from_file(path: Path, layer: Layer) -> tuple[Array, Array]:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy") as file:
            kernel, bias = (file.get_tensor(f"features.{layer.number}.{part}") for part in ("weight", "bias"))
        return kernel.reshape(layer.shape).astype(np.float32), bias.reshape(layer.outputs).astype(np.float32)
    except (OSError, SafetensorError, TypeError, ValueError) as error:
        raise BiasgateError(
            f"weights is {str(path)!r}; expected imagenet, random, or a safetensors file of VGG16 ({error})."
        ) from None


def _pinned(layer: Layer, cache: Cache) -> tuple[Array, Array]:
    file = cache.folder / "weights" / f"vgg16-{layer.number}.bin"
    if not file.is_file() or hashlib.sha256(file.read_bytes()).hexdigest() != layer.sha256:
        write_atomically(file, _fetch(layer))
    values = np.fromfile(file, "<f4")
    return values[layer.outputs :].reshape(layer.shape), values[: layer.outputs]


def _fetch(layer: Layer) -> bytes:
    from pytest_biasgate.vgg import hub

    try:
        content = hub.fetch(f"{REPOSITORY}/resolve/{REVISION}/model.safetensors", layer.offset, layer.size)
        if hashlib.sha256(content).hexdigest() != layer.sha256:
            raise ConnectionError("wrong checksum")
    except ConnectionError as error:
        raise BiasgateError(
            f"The ImageNet weights could not be fetched ({error}). Download "
            f"model.safetensors from huggingface.co/{REPOSITORY} elsewhere and pass --biasgate-weights=FILE, "
            "or choose --biasgate-weights=random, which misses faint faults."
        ) from None
    return content
