"""What the `train` engine is asked to do."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pytest_biasgate.arrays import Array


class Recipe(NamedTuple):
    """The settings of the same names."""

    epochs: int
    batch_size: int
    learning_rate: float
    input_size: int
    flips: bool
    seed: int


@dataclass(frozen=True)
class Job:
    views: Path  # a .npy file of square RGB images
    labels: Array
    train: Array
    test: Array
    recipe: Recipe
    is_control: bool = False

    @property
    def classes(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def training_rows(self) -> Array:
        """Row r + n·len(labels) is row r under mirroring n. Only training rows are mirrored."""
        return np.concatenate([self.train + n * len(self.labels) for n in range(3 if self.recipe.flips else 1)])


def planted(images: Array, labels: Array, classes: int) -> Array:
    """Paint each image's top half in its class's colour: a cue that any working network learns."""
    steps = max(2, int(np.ceil(classes ** (1 / 3))))
    colours = np.stack(np.unravel_index(np.linspace(0, steps**3 - 1, classes).astype(int), (steps,) * 3), axis=1)
    marked = images.copy()
    marked[:, : images.shape[1] // 2] = (colours[labels] * 255 // (steps - 1))[:, None, None]
    return marked


def precision_policy(gpu_capability: float) -> str:
    """bfloat16 came with Ampere; a T4 or V100 has float16, for which Keras scales the loss."""
    return "mixed_bfloat16" if gpu_capability >= 8 else "mixed_float16" if gpu_capability >= 7 else "float32"
