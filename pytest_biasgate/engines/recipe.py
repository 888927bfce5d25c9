"""What the `train` engine is asked to do."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pytest_biasgate.arrays import Array


@dataclass(frozen=True)
class Job:
    views: Path  # a .npy file of square RGB images
    labels: Array
    train: Array
    test: Array
    epochs: int
    batch_size: int
    learning_rate: float
    input_size: int
    flips: bool
    seed: int
    is_control: bool = False

    @property
    def classes(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def training_rows(self) -> Array:
        """Row r + n·len(labels) is row r under mirroring n. Only training rows are mirrored."""
        return np.concatenate([self.train + n * len(self.labels) for n in range(3 if self.flips else 1)])


def planted(images: Array, labels: Array, classes: int) -> Array:
    """Paint each image's top half in its class's colour: a cue that any working network learns."""
    steps = max(2, int(np.ceil(classes ** (1 / 3))))
    colours = np.stack(np.unravel_index(np.linspace(0, steps**3 - 1, classes).astype(int), (steps,) * 3), axis=1)
    marked = images.copy()
    marked[:, : images.shape[1] // 2] = (colours[labels] * 255 // (steps - 1))[:, None, None]
    return marked
