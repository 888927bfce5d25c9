"""From a file's bytes, or an array, to pixels and header. Files are known by content, never by suffix."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile, UnidentifiedImageError

from pytest_biasgate.arrays import Array
from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.images.dicom import decode_dicom
from pytest_biasgate.images.no_data import Range, data_range
from pytest_biasgate.images.picture import (
    MAX_PIXELS,
    MODES,
    Content,
    Decoded,
    Header,
    Unreadable,
    colours_and_alpha,
    refuse_if_huge,
)
from pytest_biasgate.images.pillow import FORMATS, bits_of, decode_with_pillow, opened
from pytest_biasgate.images.pillow import in_colour as in_colour
from pytest_biasgate.images.signatures import DAMAGED, LFS_ADVICE, LFS_POINTER, NOT_AN_IMAGE, is_dicom, is_tiff


@contextmanager
def own_decoding_rules() -> Iterator[None]:
    """Pillow as it is in a worker. A project may let it load half a file, or turn its warnings into errors."""
    usual, ImageFile.LOAD_TRUNCATED_IMAGES = ImageFile.LOAD_TRUNCATED_IMAGES, False
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="PIL|pydicom")
            yield
    finally:
        ImageFile.LOAD_TRUNCATED_IMAGES = usual


def looks_like_image(path: Path) -> bool:
    try:
        with own_decoding_rules(), path.open("rb") as file:
            start = file.read(132)
            if is_dicom(start) or is_tiff(start) or start.startswith(LFS_POINTER):
                return True
            return bool(Image.open(file, formats=FORMATS))
    except Image.DecompressionBombError:
        return True
    except (OSError, ValueError):
        return False


def decode(content: Content) -> Decoded:
    if not isinstance(content, bytes):
        return _from_array(content)
    with _failures_as_reasons(content):
        if is_dicom(content):
            return decode_dicom(content)
        if is_tiff(content):
            from pytest_biasgate.images.tiff import decode_tiff  # tifffile is slow to load

            return decode_tiff(content)
        return decode_with_pillow(content)


def survey(content: Content) -> tuple[int, Range | None]:
    """An image's number of pixels and, if it is deeper than 8 bits, its data's range. Most are not even decoded."""
    if isinstance(content, bytes):
        with _failures_as_reasons(content):
            if not _may_be_deep(content):
                width, height = opened(content).size
                return width * height, None
    pixels, header, no_data = decode(content)
    area = header.width * header.height
    if pixels.dtype == np.uint8:
        return area, None
    colours, _ = colours_and_alpha(pixels)
    return area, data_range(colours, no_data)


def _may_be_deep(content: bytes) -> bool:
    if is_dicom(content):
        return True
    if is_tiff(content):
        from pytest_biasgate.images.tiff import is_deep_tiff

        return is_deep_tiff(content)
    return bits_of(opened(content), content) > 8


@contextmanager
def _failures_as_reasons(content: bytes) -> Iterator[None]:
    if content.startswith(LFS_POINTER):
        raise BiasgateError(LFS_ADVICE)
    try:
        yield
    except (Unreadable, BiasgateError, MemoryError):
        raise
    except UnidentifiedImageError:
        raise Unreadable(NOT_AN_IMAGE if content else "empty") from None
    except Image.DecompressionBombError:
        raise Unreadable(f"over the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except Exception:  # decoders raise all kinds on damaged data
        raise Unreadable(DAMAGED) from None


def _from_array(pixels: Array) -> Decoded:
    has_channels_first = pixels.ndim == 3 and pixels.shape[0] <= len(MODES) < pixels.shape[2]
    if has_channels_first:
        pixels = pixels.transpose(1, 2, 0)
    has_image_shape = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] <= len(MODES))
    if pixels.dtype.kind not in "buif" or not pixels.size or not has_image_shape:
        raise Unreadable(f"an array of {pixels.dtype} with shape {pixels.shape} is not an image")
    height, width, channels = np.atleast_3d(pixels).shape
    refuse_if_huge(width, height)
    return Decoded(pixels, Header(width, height, "array", MODES[channels - 1], pixels.dtype.itemsize * 8))
