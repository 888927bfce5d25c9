"""Make two small datasets of the same objects: one shot fairly, one where a class came from another camera.

python -m pytest_biasgate.demo DIR
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from pytest_biasgate.arrays import Array

SIDE = 128
OBJECTS = ("gear", "nut", "washer")
USUAL_NOISE, OTHER_CAMERA_NOISE = 1.0, 3.5


def photograph(thing: str, random: np.random.Generator, noise: float = USUAL_NOISE) -> Array:
    """A metal part on a workbench, under light that varies from shot to shot."""
    y, x = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j]
    grain = cv2.resize(random.normal(0, 5, (random.integers(3, 24), 4)), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    bench = (random.uniform(70, 170) + grain)[..., None] * random.uniform((1, 0.9, 0.7), (1.15, 1, 1))
    across, down = x - random.uniform(-0.08, 0.08), y - random.uniform(-0.08, 0.08)
    radius, angle = (np.hypot(across, down) / random.uniform(0.3, 0.4), np.arctan2(down, across) + random.uniform(0, 6))
    rim, hole = {
        "gear": (0.92 + 0.1 * np.tanh(4 * np.sin(10 * angle)), 0.35),
        "nut": (0.9 / np.cos(angle % (np.pi / 3) - np.pi / 6), 0.45),
        "washer": (1.0, 0.5),
    }[thing]
    cover = cv2.GaussianBlur(((radius < rim) & (radius > hole)).astype(float), (0, 0), 0.7)[..., None]
    shadow = cv2.GaussianBlur(np.roll(cover, (3, 2), (0, 1)), (0, 0), 2)[..., None]
    metal = (random.uniform(150, 200) + 25 * np.cos(2 * angle))[..., None] * random.uniform(0.95, 1.05, 3)
    light = 1 + random.uniform(-0.15, 0.15) * x + random.uniform(-0.15, 0.15) * y
    scene = (bench * (1 - 0.4 * shadow) * (1 - cover) + metal * cover) * light[..., None]
    return (
        np.asarray(scene + random.normal(0, noise * random.uniform(0.7, 1.3), scene.shape))
        .round()
        .clip(0, 255)
        .astype(np.uint8)
    )


def generate(folder: Path, per_class: int = 80) -> tuple[Path, Path]:
    """Write `fair` and `two-cameras` below `folder`, and return them."""
    fair, two_cameras = folder / "fair", folder / "two-cameras"
    for dataset in (fair, two_cameras):
        random = np.random.default_rng(0)
        for thing in OBJECTS:
            (dataset / thing).mkdir(parents=True, exist_ok=True)
            noise = OTHER_CAMERA_NOISE if (dataset, thing) == (two_cameras, "nut") else USUAL_NOISE
            for number in range(per_class):
                Image.fromarray(photograph(thing, random, noise)).save(
                    dataset / thing / f"{number:03}.png", compress_level=1
                )
    return fair, two_cameras


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    for made in generate(parser.parse_args().folder):
        print(f"pytest --biasgate --biasgate-dataset={made}")
