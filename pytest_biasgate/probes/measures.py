"""Plain figures of each image, which a person can check. The diagnosis names its cues from these."""

import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.images.orientation import UPRIGHT
from pytest_biasgate.images.picture import Picture
from pytest_biasgate.probes.margin import levels, plain_edge
from pytest_biasgate.probes.noise import grain, sharpness


class Measure(NamedTuple):
    cue: str
    name: str
    style: str
    of: Callable[[Picture], float]
    suspect: int = 1  # of two classes, the one to blame has more (1) or less (-1)
    least: float = 0  # unless one side has this much, a difference is not this cue


MEASURES = (
    Measure("size", "width", "{:.0f} px", lambda p: p.header.width, -1),
    Measure("size", "height", "{:.0f} px", lambda p: p.header.height, -1),
    Measure("size", "aspect", "{:.2f}", lambda p: p.header.width / p.header.height),
    Measure("border", "plain edge", "{:.0%}", plain_edge),
    Measure("compression", "JPEG quantiser step", "{:.1f}", lambda p: p.header.quantiser),
    Measure("compression", "8×8 blockiness", "{:.2f}", lambda p: grain(p).blockiness, least=1.15),
    Measure("colour", "strongest colour", "{:.0f}", lambda p: levels(p).strongest_colour, -1),
    Measure("colour", "blue/green of white", "{:.2f}", lambda p: levels(p).blue_of_white, -1),
    Measure("colour", "red/green of white", "{:.2f}", lambda p: levels(p).red_of_white),
    Measure("vignette", "white in the corners", "{:.0%}", lambda p: levels(p).corner_white, -1),
    Measure("vignette", "white at the rim", "{:.0%}", lambda p: levels(p).rim_white, -1),
    Measure("brightness", "white level", "{:.0f}", lambda p: levels(p).white, -1),
    Measure("brightness", "black level", "{:.0f}", lambda p: levels(p).black),
    Measure("noise", "noise σ", "{:.2g}", lambda p: grain(p).noise),
    Measure("noise", "colour noise σ", "{:.2g}", lambda p: grain(p).colour_noise),
    Measure("noise", "row banding", "{:.1f}", lambda p: grain(p).row_banding),
    Measure("noise", "column banding", "{:.1f}", lambda p: grain(p).column_banding),
    Measure("sharpness", "fine detail at edges", "{:.0%}", lambda p: sharpness(p)[1], -1),
    Measure("sharpness", "edge crispness", "{:.0%}", lambda p: sharpness(p)[0], -1),
)
# Header fields that name a kind: the `format` cue.
CATEGORIES = ("format", "mode", "bits", "maker", "view", "orientation")


def measures(picture: Picture) -> Array:
    return np.array([measure.of(picture) for measure in MEASURES])


def metadata(picture: Picture) -> Array:
    """The header as numbers. A word becomes three hashes, so that a few splits can single it out."""
    header = picture.header
    # The orientation shares a word with the view, since another column would move every dataset's figures.
    view = header.view if header.orientation == UPRIGHT else f"{header.view} stored as {header.orientation}"
    words = (header.format, header.mode, header.encoding, header.maker, view)
    hashes = [byte for word in words for byte in _three_hashes(word)]
    return np.array([header.width, header.height, header.width / header.height, header.bits, header.quantiser, *hashes])


def _three_hashes(word: str) -> bytes:
    return zlib.crc32(word.encode(errors="replace")).to_bytes(4)[:3]
