"""From a file's content to a small grey square, by the cheapest decode. This runs in workers."""

import math
import struct
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.images.decoding import decode
from pytest_biasgate.images.no_data import data_range
from pytest_biasgate.images.picture import MAX_PIXELS, Content, Picture, Unreadable, as_picture, colours_and_alpha
from pytest_biasgate.images.scale import Scale
from pytest_biasgate.probes.views import as_bytes, as_grey

SIDE = 56
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
_FRAME = struct.Struct(">HHBHH")
_USUAL_FRAMES, _START_OF_SCAN = (0xFFC0, 0xFFC1, 0xFFC2), 0xFFDA
_REDUCED = {
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
}


class Fingerprint(NamedTuple):
    square: bytes  # SIDE × SIDE grey levels
    patient: str = ""  # as in a DICOM file's `Header`


def fingerprints(contents: Sequence[Content]) -> list[Fingerprint | Unreadable]:
    return list(map(_fingerprint, contents))


def picture_of(content: Content) -> Picture:
    """A deep image gets a scale of its own, since a copy may be stored in other units."""
    decoded = decode(content)
    colours, _ = colours_and_alpha(decoded.pixels)
    extent = data_range(colours, decoded.no_data) if colours.dtype != np.uint8 else None
    return as_picture(decoded, Scale(*extent) if extent and extent[0] < extent[1] else None, None, 0)


def _fingerprint(content: Content) -> Fingerprint | Unreadable:
    if (grey := _reduced_jpeg(content)) is not None:
        return Fingerprint(_square(grey))
    try:
        picture = picture_of(content)
    except Unreadable as reason:
        return Unreadable(str(reason))  # without the traceback, which holds the image
    return Fingerprint(_square(as_grey(picture.pixels)), picture.header.patient)


def _square(grey: Array) -> bytes:
    """Interpolating and then halving is several times quicker than averaging by any other factor."""
    height, width = (SIDE * 2 ** max(0, math.ceil(math.log2(side / SIDE / 1.01))) for side in grey.shape)
    square = cv2.resize(cv2.resize(grey, (width, height)), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    return as_bytes(square).tobytes()


def _reduced_jpeg(content: Content) -> Array | None:
    """A whole JPEG file's brightness, at a fraction of its size. Anything doubtful is left to the usual decoder."""
    if not (isinstance(content, bytes) and content.startswith(_JPEG_START) and content.endswith(_JPEG_END)):
        return None
    height, width = _jpeg_size(content)
    if not 0 < height * width <= MAX_PIXELS:
        return None
    spare = min(height, width) // SIDE
    mode = next((mode for factor, mode in _REDUCED.items() if factor <= spare), cv2.IMREAD_GRAYSCALE)
    return cv2.imdecode(np.frombuffer(content, np.uint8), mode)


def _jpeg_size(content: bytes) -> tuple[int, int]:
    """Of a usual 8-bit file, or else zeros. Pillow would take a fifth as long over this as the decode takes."""
    at = len(_JPEG_START)
    while at + _FRAME.size <= len(content):
        marker, length, bits, height, width = _FRAME.unpack_from(content, at)
        if marker in _USUAL_FRAMES and bits == 8:
            return height, width
        if marker == _START_OF_SCAN:
            break
        at += 2 + length
    return 0, 0
