"""The built-in regions and their default limits. docs/method.md says how the limits were set."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter

from pytest_biasgate.probes.margin import levels, strokes
from pytest_biasgate.probes.measures import metadata
from pytest_biasgate.probes.noise import falloff, fixed_pattern, flat_residual, grain
from pytest_biasgate.probes.patches import CORNERS, corner, scramble_window
from pytest_biasgate.probes.views import Region, Tolerance, View

PATCH_TOLERANCE = Tolerance(2.0, 1.35)
STROKES_VIEW = View("margin", strokes, "marks")


def _crop(size: int | None) -> tuple[View, ...]:
    return (View(f"crop:{size}" if size else "crop", partial(corner, "top left", size), depth=3),)


def _corners(size: int | None) -> tuple[View, ...]:
    name = f"corners:{size}" if size else "corners"
    return tuple(View(f"{name}/{where}", partial(corner, where, size)) for where in list(CORNERS)[1:])


def _scramble(tile: int | None) -> tuple[View, ...]:
    return (View(f"scramble:{tile or 16}", partial(scramble_window, tile or 16), depth=1),)


def fixed(*views: View) -> Callable[[int | None], tuple[View, ...]]:
    return lambda _: views


_NOISE = fixed(
    View("noise/flat patches", flat_residual),
    View("noise/grain", grain, "trees"),
    View("noise/edges", falloff, "trees"),
    View("noise/fixed pattern", fixed_pattern, "pattern"),
)
_LEVELS = fixed(View("levels", levels, "trees"))
_METADATA = fixed(View("metadata", metadata, "trees"))
_FULL = fixed(View("full", attrgetter("pixels"), depth=7))
_capture = partial(Region, filters="picture")


REGIONS = {
    "crop": Region(_crop, PATCH_TOLERANCE, "the top-left corner", range(4, 97)),
    "corners": Region(_corners, PATCH_TOLERANCE, "a corner", range(4, 97)),
    "scramble": Region(_scramble, Tolerance(2.6, 2.0), "shuffled tiles", range(1, 113)),
    "margin": _capture(fixed(STROKES_VIEW), Tolerance(0.95, 0.7), "marks near the edges", cue="mark"),
    "noise": _capture(_NOISE, Tolerance(1.66, 1.0), "noise and fine detail", cue="noise"),
    "levels": _capture(_LEVELS, Tolerance(1.7, 1.2), "white and black levels", cue="brightness"),
    "metadata": _capture(_METADATA, Tolerance(1.2, 0.9), "image size and file format", cue="format", filters="none"),
    "full": Region(_FULL, None, "the whole image"),
}


def pytest_biasgate_regions() -> dict[str, Region]:
    return REGIONS
