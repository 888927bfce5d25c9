"""Fit the network of pytest_biasgate/traces on twins of any photographs, and write its weights.

    python tools/fit_traces.py FOLDER[=WEIGHT] ... [--batches N] [--epochs N] [--seed N] [--cache DIR]

Folders supply scenes in proportion to their weights. Use many kinds of scene, and some large files. Needs torch.
"""

import argparse
import functools
import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator

from pytest_biasgate import demo
from pytest_biasgate.arrays import Array
from pytest_biasgate.images.decoding import decode, looks_like_image
from pytest_biasgate.images.picture import Picture, as_picture
from pytest_biasgate.probes.views import as_bytes, as_grey, as_rgb
from pytest_biasgate.traces import network, texture, twins
from pytest_biasgate.traces.twins import between, one_of

SCENES_PER_BATCH = 500
DRAWN_SHARE = 0.07  # of the scenes
UNKNOWN = -1
UNTOUCHED = len(network.TREATMENTS)
HIDDEN = (256, 128)
# How often each treatment is drawn. The subtle ones need more examples.
ODDS = {"noisy": 3, "striped": 1.2, "upscaled": 2.5, "blurred": 2, "denoised": 2, "sharpened": 3, "processed": 2}


class Shot(NamedTuple):
    pixels: Array
    quantiser: float  # of the JPEG file that these pixels came straight from, or 0


Scenes = Callable[[Generator], tuple[Shot, bool]]  # gives a scene, and whether it was drawn


class Examples(NamedTuple):
    measurements: Array
    treatments: Array
    compressed: Array  # 1, 0 or UNKNOWN


def read(content: bytes) -> Shot:
    picture = as_picture(decode(content), None, None, 0)
    return Shot(as_bytes(picture.pixels), picture.header.quantiser)


@functools.lru_cache(maxsize=48)
def read_large(path: Path) -> Shot:
    return read(path.read_bytes())


def photographed(paths: list[Path], random: Generator) -> Shot:
    """A photograph, or a part of a large one that starts on JPEG's grid."""
    path = one_of(paths, random)
    pixels, quantiser = read_large(path) if len(paths) < 48 else read(path.read_bytes())
    if min(pixels.shape[:2]) > 640:
        side = round(between(400, min(1600, *pixels.shape[:2]), random))
        top, left = (16 * random.integers((length - side) // 16 + 1) for length in pixels.shape[:2])
        pixels = pixels[top : top + side, left : left + side]
    return Shot(pixels, quantiser)


def drawn(random: Generator) -> Shot:
    """What photographs of the open air lack: plain surfaces on a bench, and drawings."""
    if random.random() < 0.3:
        return Shot(demo.photograph(one_of(demo.OBJECTS, random), random, random.uniform(0.3, 1)), 0)
    side = round(between(64, 256, random))
    surface = sum(
        cv2.resize(
            random.normal(0, between(0.3, 14, random), (cells, cells)), (side, side), None, 0, 0, cv2.INTER_CUBIC
        )
        for cells in (2, 5, round(between(6, side / 4, random)))
    )
    canvas = as_bytes((random.uniform(40, 200) + surface[..., None]) * random.uniform(0.8, 1.2, 3))
    edges = one_of([cv2.LINE_AA, cv2.LINE_AA, cv2.LINE_8], random)
    for _ in range(round(between(1, 150, random))):
        start, end = random.integers(0, side, (2, 2)).tolist()
        colour = (random.uniform(20, 220) * random.uniform(0.85, 1.15, 3)).tolist()
        if random.random() < 0.8:
            cv2.circle(canvas, start, round(between(2, side / 4, random)), colour, -1, edges)
        else:
            cv2.line(canvas, start, end, colour, int(random.integers(1, 4)), edges)
    return Shot(as_bytes(canvas + random.normal(0, one_of([0, random.uniform(0, 1.1)], random), canvas.shape)), 0)


def bare_surface(random: Generator) -> tuple[Shot, bool]:
    """A rig's view: a texture with no edges, and a quiet sensor."""
    side = round(between(64, 224, random))
    rows, columns = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    light = random.uniform(50, 200) + random.normal(0, 15) * rows + random.normal(0, 15) * columns
    finest = between(1, 6, random)
    for scale in (finest, 3 * finest)[: random.integers(1, 3)]:
        relief = cv2.GaussianBlur(random.normal(size=(side, side)), (0, 0), scale)
        light += between(0.1, 20, random) * relief / relief.std()
    pixels = light[..., None] * random.uniform(0.8, 1.2, 3) if random.random() < 0.5 else light
    return Shot(as_bytes(pixels + random.normal(0, random.uniform(0.4, 1.2), pixels.shape)), 0), True


def cropped(pixels: Array, longest: int, random: Generator) -> Array:
    top, left = (16 * random.integers(max(0, length - longest) // 16 + 1) for length in pixels.shape[:2])
    return np.ascontiguousarray(pixels[top : top + longest, left : left + longest])


def relit(pixels: Array, random: Generator) -> Array:
    """Exposure, contrast and colour, which must not pass for a change of texture."""
    levels = 255 * (np.arange(256) / 255) ** between(0.8, 1.25, random)
    levels = (levels - random.uniform(0, 30)) * between(0.45, 1.3, random) + random.uniform(0, 20)
    if pixels.ndim == 2:
        return cv2.LUT(pixels, as_bytes(levels))
    return cv2.LUT(pixels, as_bytes(levels[:, None, None] * random.uniform(0.8, 1.05, 3)))


def decorated(pixels: Array, random: Generator) -> Array:
    """Bars, frames, masks and text, which other detectors name."""
    height, width = pixels.shape[:2]
    marked, fill = pixels.copy(), one_of([0, 0, 255, int(random.integers(256))], random)
    match one_of(["bars", "frame", "mask", "text", "smear"], random):
        case "bars":
            depth = random.integers(2, height // 5)
            marked[:depth] = marked[-depth:] = fill
        case "frame":
            cv2.rectangle(marked, (0, 0), (width - 1, height - 1), (fill,) * 3, int(random.integers(1, 12)))
        case "mask":
            rows, columns = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
            marked[np.hypot(rows, columns) > random.uniform(0.8, 1.3)] = fill
        case "text":
            origin = int(random.integers(width // 2)), int(random.integers(10, height))
            cv2.putText(marked, "LEFT 07", origin, cv2.FONT_HERSHEY_SIMPLEX, between(0.3, 0.8, random), (fill,) * 3)
        case "smear":
            depth = random.integers(2, min(height, width) // 6)
            marked = cv2.copyMakeBorder(pixels[depth:, depth:], 0, depth, 0, depth, cv2.BORDER_REPLICATE)
    return marked


def twins_of(scene: Shot, is_drawn: bool, random: Generator) -> Iterator[tuple[Shot, int, int]]:
    """Files made of one scene, each with its treatment and whether it was compressed before."""
    pixels = scene.pixels
    if random.random() < 0.17:
        pixels = as_grey(pixels)
    height, width = pixels.shape[:2]
    widest = min(min(height, width) / texture.SMALLEST_SIDE, 6)
    is_native = is_drawn or widest < 1.3 or random.random() < 0.3
    factor = between(1.1, max(1.1, one_of([min(2, widest), widest], random)), random)
    factor = max(factor, height / 512, width / 512)
    size = round(width / factor), round(height / factor)
    if is_native:
        base = cropped(pixels, one_of([96, 256, 256, 320, 512], random), random)
    else:
        base = twins.shrunk(pixels, size, random)
    history = scene.quantiser if is_native else 0

    names = list(ODDS)
    chosen = random.choice(names, 3, p=np.array(list(ODDS.values())) / sum(ODDS.values())).tolist()
    chosen += ["aliased"] if not is_native and factor > 1.3 and random.random() < 0.35 else []
    for name in ["untouched", "untouched", "compressed", *chosen]:
        twin = twins.aliased(pixels, size) if name == "aliased" else base
        if random.random() < 0.15:
            twin = relit(twin, random)
        if name in ("noisy", "striped") and random.random() < 0.12:  # over another treatment, which it hides
            twin = one_of([twins.upscaled, twins.blurred], random)(twin, random)
        if name in ("upscaled", "blurred", "denoised") and random.random() < 0.1:
            twin = as_bytes(twin + random.normal(0, between(1, 5, random), twin.shape))
        if name in twins.CHANGES:
            twin = twins.CHANGES[name](twin, random)

        quality = one_of([None, None, None, 95, 95, 75, 90, int(random.integers(75, 101))], random)
        if name in ("untouched", "upscaled", "blurred") and random.random() < 0.06:
            quality = int(random.integers(30, 75))
        is_compressed = name == "compressed" or (name in names and random.random() < 0.04)
        if is_compressed:
            twin = twins.compressed(twin, random, 92 if quality is None else max(16, quality - 10))
        if random.random() < 0.12:
            twin = decorated(twin, random)
        if twin.ndim == 3 and random.random() < 0.03:
            twin = as_rgb(as_grey(twin))

        if history and twin is base and random.random() < 0.6:  # the file as it was found
            yield Shot(twin, history), UNTOUCHED, 0
            continue
        shot = Shot(twin, 0)
        if quality:
            shot = read(twins.encoded(twin, "JPEG", quality=quality, subsampling=one_of([2, 2, 2, 0], random)))
        compression = int(is_compressed)
        if history and not is_compressed:
            compression = 1 if twin is base and history > max(5, 2 * shot.quantiser) else UNKNOWN
        if not is_compressed and random.random() < 0.04:  # as the setting roi crops it
            shot = shot._replace(pixels=shot.pixels[random.integers(8) :, random.integers(8) :])
        yield shot, network.TREATMENTS.index(name) if name in network.TREATMENTS else UNTOUCHED, compression


def any_scene(folders: list[list[Path]], shares: Array, random: Generator) -> tuple[Shot, bool]:
    if random.random() < DRAWN_SHARE:
        return drawn(random), True
    return photographed(folders[random.choice(len(folders), p=shares)], random), False


def batch(next_scene: Scenes, random: Generator) -> Examples:
    rows = []
    for _ in range(SCENES_PER_BATCH):
        scene, is_drawn = next_scene(random)
        if min(scene.pixels.shape[:2]) < texture.SMALLEST_SIDE:
            continue
        for shot, treatment, compression in twins_of(scene, is_drawn, random):
            header = decode(shot.pixels).header._replace(quantiser=shot.quantiser)
            whole, margin = texture.readings(Picture(np.ascontiguousarray(shot.pixels), header, 0))
            if (reading := margin if random.random() < 0.12 else whole) is not None:
                rows.append((reading, treatment, compression))
    return Examples(*map(np.array, zip(*rows, strict=True)))


def examples(sources: list[str], batches: int, seed: int, cache: Path) -> Examples:
    named = [source.partition("=") for source in sources]
    folders = [sorted(filter(looks_like_image, Path(folder).rglob("*.*"))) for folder, _, _ in named]
    weights = np.array([float(weight or 1) for _, _, weight in named])
    scenes = functools.partial(any_scene, folders, weights / weights.sum())
    jobs = dict.fromkeys(range(batches), scenes) | dict.fromkeys(range(10_000, 10_000 + batches // 20), bare_surface)
    key = hashlib.sha256(repr((sources, seed)).encode()).hexdigest()[:12]
    cache.mkdir(parents=True, exist_ok=True)
    parts = []
    for number, next_scene in jobs.items():
        if not (path := cache / f"{key}-{number}.npz").exists():
            np.savez(path, *batch(next_scene, np.random.default_rng([seed, number])))
        with np.load(path) as stored:
            parts.append(list(stored.values()))
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def loss_of(outputs: torch.Tensor, treatments: torch.Tensor, compressed: torch.Tensor) -> torch.Tensor:
    against_untouched = torch.nn.functional.pad(outputs[:, :-1], (0, 1))
    naming = torch.nn.functional.cross_entropy(against_untouched, treatments)
    is_known = (compressed != UNKNOWN).float()
    return naming + torch.nn.functional.binary_cross_entropy_with_logits(outputs[:, -1], compressed.float(), is_known)


def fit(data: Examples, epochs: int, seed: int) -> dict[str, Array]:
    torch.manual_seed(seed)
    mean, spread = data.measurements.mean(axis=0), data.measurements.std(axis=0) + 1e-3
    inputs = torch.from_numpy(network.standardised(data.measurements, mean, spread))
    treatments, compressed = torch.from_numpy(data.treatments), torch.from_numpy(data.compressed)
    widths = [inputs.shape[1], *HIDDEN, len(network.OUTPUTS)]
    first, second, last = layers = [torch.nn.Linear(*widths[n : n + 2]) for n in range(network.LAYERS)]
    model = torch.nn.Sequential(first, torch.nn.ReLU(), torch.nn.Dropout(0.1), second, torch.nn.ReLU(), last)
    steps = len(inputs) // 512
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.15, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=epochs * steps, pct_start=0.15)
    for _ in range(epochs):
        for rows in torch.randperm(len(inputs)).tensor_split(steps):
            optimiser.zero_grad()
            loss_of(model(inputs[rows]), treatments[rows], compressed[rows]).backward()
            optimiser.step()
            schedule.step()

    weights = {"mean": mean, "spread": spread}
    # Take out how common each answer was among the twins, so that the outputs are likelihood ratios.
    counts, (plain, earlier) = np.bincount(data.treatments), np.bincount(data.compressed[data.compressed != UNKNOWN])
    last.bias.data -= torch.from_numpy(np.log([*counts[:UNTOUCHED] / counts[UNTOUCHED], earlier / plain]))
    for number, layer in enumerate(layers):
        weights[f"kernel{number}"] = layer.weight.detach().numpy().T.astype(np.float16)
        weights[f"bias{number}"] = layer.bias.detach().numpy()
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folders", nargs="+", metavar="FOLDER[=WEIGHT]")
    parser.add_argument("--batches", type=int, default=80, help=f"of {SCENES_PER_BATCH} scenes each")
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cache", type=Path, default=Path("build/twins"), help="empty it when the code changes")
    parser.add_argument("--out", type=Path, default=network.WEIGHTS)
    options = parser.parse_args()
    data = examples(options.folders, options.batches, options.seed, options.cache)
    np.savez_compressed(options.out, **fit(data, options.epochs, options.seed))
    print(f"Fitted on {len(data.treatments):,} twins, and wrote {options.out}")


if __name__ == "__main__":
    main()
