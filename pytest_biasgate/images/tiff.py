"""TIFF files. Pillow and OpenCV each misread some layouts in silence, so the tags choose the reader."""

import io
import logging
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC, PLANARCONFIG, PREDICTOR, SAMPLEFORMAT

from pytest_biasgate.arrays import Array
from pytest_biasgate.images import pillow
from pytest_biasgate.images.deep import optional_codecs, read_with_opencv
from pytest_biasgate.images.no_data import Range
from pytest_biasgate.images.orientation import known_orientation, upright
from pytest_biasgate.images.picture import MODES, Decoded, Header, Unreadable, refuse_if_huge

_GREY_OR_RGB = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)
_DEFLATE = (COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE)
_BUILT_INTO_TIFFFILE = (COMPRESSION.NONE, COMPRESSION.PACKBITS, COMPRESSION.LZMA, *_DEFLATE)

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # a damaged file is reported once, with its name


def decode_tiff(content: bytes) -> Decoded:
    with tifffile.TiffFile(io.BytesIO(content)) as file:
        page = file.pages.first
        refuse_if_huge(page.imagewidth, page.imagelength)
        orientation = known_orientation(page.tags.valueof("Orientation"))
        if _suits_pillow(page):
            pixels, header, _ = pillow.decode_with_pillow(content)  # which turns it upright, and drops the tag
        elif _suits_opencv(page):
            header, pixels = _header(page), read_with_opencv(content)  # upright too
        else:
            header, pixels = _header(page), upright(_read(page), orientation)
        return Decoded(pixels, header._replace(orientation=orientation), _no_data(page))


def is_deep_tiff(content: bytes) -> bool:
    with tifffile.TiffFile(io.BytesIO(content)) as file:
        return not _holds_bytes(file.pages.first)


def _holds_bytes(page: Any) -> bool:
    return bool(np.max(page.bitspersample) <= 8 and page.sampleformat == SAMPLEFORMAT.UINT)


def _suits_pillow(page: Any) -> bool:
    if _holds_bytes(page) or page.photometric not in _GREY_OR_RGB:
        return True
    if page.samplesperpixel > 1 or page.photometric != PHOTOMETRIC.MINISBLACK:
        return False
    is_little_endian = page.parent.byteorder == "<"
    return page.dtype == np.uint16 or (is_little_endian and page.dtype in (np.int16, np.int32, np.float32))


def _suits_opencv(page: Any) -> bool:
    """The common compressions for which tifffile would need imagecodecs, in the layouts that OpenCV reads rightly."""
    has_float_predictor = page.compression in _DEFLATE and page.predictor == PREDICTOR.FLOATINGPOINT
    is_grey = page.samplesperpixel == 1
    is_interleaved_colour = page.photometric == PHOTOMETRIC.RGB and page.planarconfig == PLANARCONFIG.CONTIG
    return bool(
        (page.compression == COMPRESSION.LZW or has_float_predictor)
        and (is_grey or is_interleaved_colour)
        and page.bitspersample in (16, 32, 64)
        and page.dtype != np.float16
    )


def _read(page: Any) -> Array:
    is_packed = page.bitspersample not in (8, 16, 32, 64)
    if page.compression not in _BUILT_INTO_TIFFFILE or page.predictor > PREDICTOR.HORIZONTAL or is_packed:
        optional_codecs("TIFF")
    pixels: Array = page.asarray(maxworkers=1)
    return np.moveaxis(pixels, 0, -1) if page.axes == "SYX" else pixels


def _header(page: Any) -> Header:
    if page.samplesperpixel > len(MODES) or page.imagedepth > 1:
        raise Unreadable(f"a TIFF with shape {page.shape} is not a grey or colour image")
    mode = MODES[page.samplesperpixel - 1]
    if mode == "L":
        mode = "F" if page.sampleformat == SAMPLEFORMAT.IEEEFP else "I"  # as Pillow names them
    maker = pillow.maker_of(page.tags.valueof("Make", ""), page.tags.valueof("Model", ""))
    return Header(page.imagewidth, page.imagelength, "TIFF", mode, page.bitspersample, maker=maker)


def _no_data(page: Any) -> Range | None:
    declared = page.tags.valueof("GDAL_NODATA")
    try:
        return float(declared), float(declared)
    except (TypeError, ValueError):  # none, or not a number
        return None
