"""What the benchmarks share: photographs from a folder, and datasets cut from them."""

from dataclasses import replace

import numpy as np
from PIL import Image, ImageOps

from pytest_biasgate import Dataset


def squared(dataset: Dataset, side: int) -> Dataset:
    """The same photographs and labels, in memory, cropped square and resized."""
    images = []
    for entry in dataset.entries:
        with Image.open(dataset.root / entry.path) as image:
            images.append(np.asarray(ImageOps.fit(image.convert("RGB"), (side, side), Image.Resampling.LANCZOS)))
    return Dataset.from_arrays(images, [entry.label for entry in dataset.entries], name=f"{dataset.name}@{side}")


def only(dataset: Dataset, classes: list[str]) -> Dataset:
    return replace(dataset, entries=[entry for entry in dataset.entries if entry.label in classes])


def pixels(dataset: Dataset) -> list[np.ndarray]:
    return list(map(dataset.reader(dataset.entries), dataset.entries))
