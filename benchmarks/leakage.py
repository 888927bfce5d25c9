"""Measure the search for copies: what it finds of altered photographs, and how its cost grows."""

import argparse
import io
import resource
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from pytest_biasgate import Dataset, Entry, load_dataset
from pytest_biasgate.cache import Cache
from pytest_biasgate.leakage.search import find_copies
from pytest_biasgate.processes.threads import one_thread_each


def altered(content: bytes, random: np.random.Generator) -> bytes:
    """Rotated by up to 12°, cropped by up to 20% of each side, relit, mirrored half of the time, and saved again."""
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGB")
    image = image.rotate(random.uniform(-12, 12), Image.Resampling.BILINEAR)
    lost = random.uniform(0, 0.2, 2) * image.size
    corner = random.uniform(0, lost)
    image = image.crop((*corner, *(corner + image.size - lost)))
    image = ImageEnhance.Brightness(image).enhance(random.uniform(0.7, 1.3))
    image = ImageEnhance.Contrast(image).enhance(random.uniform(0.8, 1.2))
    if random.random() < 0.5:
        image = ImageOps.mirror(image)
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=int(random.integers(70, 95)))
    return buffer.getvalue()


def recall(folder: str, count: int, cache: Cache) -> None:
    photographs, random = load_dataset(folder), np.random.default_rng(0)
    read = photographs.reader(photographs.entries)
    sources = [photographs.entries[row] for row in random.permutation(len(photographs))[:count]]
    source_of = {Entry(f"#{number}", entry.label): entry for number, entry in enumerate(sources)}
    contents = {copy: altered(read(source), random) for copy, source in source_of.items()}
    entries = [*photographs.entries, *contents]
    found = find_copies(Dataset("", entries, lambda _: lambda entry: contents.get(entry) or read(entry)), cache)
    hits = sum(source in found.copies_of(copy) for copy, source in source_of.items())
    pairs = [(a, b) for a in entries for b in found.copies_of(a) if a.path < b.path]
    others = [(a.path, b.path) for a, b in pairs if source_of.get(a, a) != source_of.get(b, b)]
    print(f"found {hits} of {len(sources)} copies; {len(others)} of {len(pairs)} pairs were not planted: {others[:20]}")


def generated(count: int) -> Dataset:
    """Small JPEG files of random clouds, in memory."""
    random = np.random.default_rng(0)
    clouds = (cv2.resize(random.integers(0, 256, (10, 10), np.uint8), (64, 64)) for _ in range(count))
    contents = {Entry(f"#{row}", ""): cv2.imencode(".jpg", cloud)[1].tobytes() for row, cloud in enumerate(clouds)}
    return Dataset("", list(contents), lambda _: contents.__getitem__)


def cpu_seconds() -> float:
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def cost(dataset: Dataset, cache: Cache) -> None:
    for run in ("first", "unchanged"):
        cpu, wall = cpu_seconds(), time.perf_counter()
        find_copies(dataset, cache)
        cpu, wall = cpu_seconds() - cpu, time.perf_counter() - wall
        print(f"{len(dataset):,} files, {run} run: {cpu:.1f} CPU-seconds, {wall:.1f} s")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=("recall", "cost"))
    parser.add_argument("folder", nargs="?", help="photographs in class folders; without it, cost generates files")
    parser.add_argument("--count", type=int, default=500, help="copies to plant, or files to generate")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, one_thread_each():
        cache = Cache(Path(folder))
        if arguments.measure == "recall":
            recall(arguments.folder, arguments.count, cache)
        else:
            cost(load_dataset(arguments.folder) if arguments.folder else generated(arguments.count), cache)


if __name__ == "__main__":
    main()
