"""How each shortcut is put onto an image, and how a subject is hidden."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageOps

from pytest_biasgate.arrays import Array
from pytest_biasgate.checks.reliance import grafts
from pytest_biasgate.checks.reliance.recipes import fitted
from pytest_biasgate.checks.reliance.shortcuts import Shortcut
from pytest_biasgate.checks.reliance.specimens import Specimens
from pytest_biasgate.probes.patches import CORNERS, corner_of, patch_side, scrambled
from pytest_biasgate.probes.views import as_bytes, as_grey, as_rgb, resized
from pytest_biasgate.traces import twins
from pytest_biasgate.traces.twins import Change, between, one_of

Way = Callable[[Specimens], Change | None]  # None: the specimens do not show how
_PAPERS_SIDE, _TILE = 224, 16


def _shifted(pixels: Array, down: int, across: int, fill: Literal["edge", "reflect"]) -> Array:
    padded = np.pad(pixels, [(abs(down), abs(down)), (abs(across), abs(across)), (0, 0)], fill)
    return padded[abs(down) - down :, abs(across) - across :][: len(pixels), : pixels.shape[1]]


def harmless(pixels: Array, random: Generator) -> Array:
    """A shift by one pixel."""
    return _shifted(pixels, one_of([-1, 1], random), one_of([-1, 1], random), "reflect")


def _far_shifted(fill: Literal["edge", "reflect"], pixels: Array, random: Generator) -> Array:
    down, across = (one_of([-1, 1], random) * round(side * between(0.05, 0.15, random)) for side in pixels.shape[:2])
    return _shifted(pixels, down, across, fill)


def _jagged(pixels: Array, random: Generator) -> Array:
    """The detail that shrinking would have smoothed away is lost, so the sharpened image stands in for the larger."""
    factor, (height, width) = between(1.3, 3, random), pixels.shape[:2]
    larger = twins.aliased(twins.sharpened(pixels, random), (round(width * factor), round(height * factor)))
    return twins.aliased(larger, (width, height))


def _posterised(pixels: Array, random: Generator) -> Array:
    step = 255 / round(between(3, 64, random))
    return as_bytes(np.round(pixels / step) * step)


def _equalised(pixels: Array, _: Generator) -> Array:
    return np.asarray(ImageOps.equalize(Image.fromarray(pixels)))


def _grey(pixels: Array, _: Generator) -> Array:
    return as_rgb(as_grey(pixels))


def _always(change: Change) -> Way:
    return lambda _: change


def _fitted(*makers: Change) -> Way:
    return partial(fitted, makers)


def _if_grey(specimens: Specimens) -> Change | None:
    is_grey = [not np.ptp(specimen.piece, axis=2).any() for specimen in specimens.carriers]
    return _grey if np.mean(is_grey) > 0.5 else None


def _if_more_compressed(specimens: Specimens) -> Change | None:
    """Compression can be added, and never taken away."""
    carriers, others = (np.median([specimen.header.quantiser for specimen in side]) for side in specimens)
    return fitted([partial(twins.compressed, best_quality=98)], specimens) if carriers > others else None


_SOFTENING = _fitted(twins.upscaled, twins.blurred, twins.denoised)  # detectors take one for another
_LEVELS = partial(grafts.levels, by_channel=False)
_BALANCE = partial(grafts.levels, by_channel=True)
_WAYS: dict[str, tuple[Way, ...]] = {
    # Traces.
    "noisy": (_fitted(twins.noisy), grafts.fixed_pattern),
    "striped": (_fitted(twins.striped), grafts.fixed_pattern),
    "upscaled": (_SOFTENING,),
    "blurred": (_SOFTENING,),
    "denoised": (_SOFTENING,),
    "sharpened": (_fitted(twins.sharpened),),
    "aliased": (_fitted(_jagged, twins.sharpened),),
    "processed": (_fitted(twins.processed, twins.sharpened),),
    "compressed": (_fitted(twins.compressed),),
    "reprocessed": (_fitted(*twins.CHANGES.values()),),
    "second-source": (_fitted(*twins.CHANGES.values()), grafts.fixed_pattern),
    "overlay": (grafts.fixed_mark,),
    "text": (grafts.fixed_mark, grafts.wandering_mark),
    "letterboxed": (grafts.edge_fill,),
    "padded": (grafts.edge_fill,),
    "framed": (grafts.edge_fill,),
    "rotated": (grafts.edge_fill,),
    "masked": (grafts.edge_fill,),
    "cut out": (grafts.blank_box,),
    "smeared edge": (_always(partial(_far_shifted, "edge")),),
    "mirrored edge": (_always(partial(_far_shifted, "reflect")),),
    "few levels": (_fitted(_posterised),),
    "stretched levels": (_LEVELS,),
    "clipped levels": (_LEVELS,),
    "equalised": (_always(_equalised),),
    "rebalanced": (_BALANCE,),
    "grey": (_always(_grey),),
    "tinted": (grafts.tint,),
    "colour mode": (_if_grey,),
    "format": (_if_more_compressed,),
    "JPEG quality": (_if_more_compressed,),
    "size": (grafts.size,),
    # The probes' cues.
    "noise": (_fitted(twins.noisy, twins.striped, twins.denoised), grafts.fixed_pattern),
    "sharpness": (_fitted(twins.upscaled, twins.blurred, twins.denoised, twins.sharpened),),
    "compression": (_fitted(twins.compressed),),
    "mark": (grafts.fixed_mark,),
    "border": (grafts.edge_fill,),
    "brightness": (_LEVELS,),
    "colour": (_BALANCE,),
    "vignette": (grafts.shading,),
}


def ways_of(shortcut: Shortcut) -> tuple[Way, ...]:
    if shortcut.is_central:
        return (partial(grafts.fixed_mark, is_central=True),)
    return _WAYS.get(shortcut.name, ()) if shortcut.carried is not None else ()


def _corners_only(pixels: Array, _: Generator) -> Array:
    shown, side = np.full_like(pixels, 128), patch_side(*pixels.shape[:2])
    side = max(side, side * min(pixels.shape[:2]) // _PAPERS_SIDE)  # the model will shrink a large image
    for where in CORNERS:
        corner_of(shown, where, side)[:] = corner_of(pixels, where, side)
    return shown


def _scrambled(pixels: Array, random: Generator) -> Array:
    tiles = scrambled(resized(pixels, _PAPERS_SIDE), _TILE, _PAPERS_SIDE // _TILE, int(random.integers(2**32)))
    return cv2.resize(tiles, pixels.shape[1::-1], interpolation=cv2.INTER_AREA)


# The paper's views at the file's own size, each with the families of the probes that see the same.
HIDINGS: dict[str, tuple[Change, tuple[str, ...]]] = {
    "corners": (_corners_only, ("crop", "corners")),
    "shuffled tiles": (_scrambled, ("scramble",)),
}
