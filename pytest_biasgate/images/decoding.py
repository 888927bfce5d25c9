"""From a file's bytes, or an array, to pixels and header. Files are known by content, never by suffix."""

import io
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from pytest_biasgate.arrays import Array
from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.images.dicom import decode_dicom
from pytest_biasgate.images.picture import MAX_PIXELS, Content, Decoded, Header, Unreadable, refuse_if_huge
from pytest_biasgate.images.signatures import LFS_ADVICE, LFS_POINTER, NOT_AN_IMAGE, is_dicom

_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP", "PPM", "AVIF", "JPEG2000")
_PIXELS_AT_ONCE = 2**18
_DIRECT_MODES = ("L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16L", "I;16B")
# For each EXIF orientation: whether to transpose, then the steps through rows and columns.
_UPRIGHT = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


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
            return is_dicom(start) or start.startswith(LFS_POINTER) or bool(Image.open(file, formats=_FORMATS))
    except Image.DecompressionBombError:
        return True
    except (OSError, ValueError):
        return False


def decode(content: Content) -> Decoded:
    if not isinstance(content, bytes):
        return _from_array(content)
    with _failures_as_reasons(content):
        return decode_dicom(content) if is_dicom(content) else _from_file(content)


def survey(content: Content) -> tuple[int, tuple[float, float] | None]:
    """An image's number of pixels and, if it is deeper than 8 bits, its range. Most are not even decoded."""
    if isinstance(content, bytes) and not is_dicom(content):
        with _failures_as_reasons(content):
            image = Image.open(io.BytesIO(content), formats=_FORMATS)
            refuse_if_huge(*image.size)
            if _bits(image, content) <= 8:
                return image.width * image.height, None
    pixels = np.atleast_3d(decode(content).pixels)
    colours = pixels[..., : 3 if pixels.shape[2] > 2 else 1]
    finite = colours[np.isfinite(colours)] if colours.dtype.kind == "f" else colours
    is_deep = pixels.dtype != np.uint8 and finite.size
    return pixels[..., 0].size, (float(finite.min()), float(finite.max())) if is_deep else None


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
        raise Unreadable("truncated or damaged") from None


def _from_file(content: bytes) -> Decoded:
    image = Image.open(io.BytesIO(content), formats=_FORMATS)
    refuse_if_huge(*image.size)
    bits = _bits(image, content)
    tables = getattr(image, "quantization", None)
    image.load()
    exif = _exif(image)
    header = Header(
        *image.size,
        format=str(image.format),
        mode=image.mode,
        bits=bits,
        quantiser=sum(min(tables.items())[1]) / 64 if tables else 0,
        encoding=_jpeg_encoding(image) if tables else "",
        maker=" ".join(str(exif.get(tag, "")) for tag in (ExifTags.Base.Make, ExifTags.Base.Model)).strip(" \0"),
    )
    if bits > 8 and image.mode in ("RGB", "RGBA", "LA"):  # Pillow keeps only the high byte of these
        pixels = np.asarray(cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED))
        pixels = pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]
    elif image.mode in _DIRECT_MODES:
        pixels = _as_array(image)
    else:
        pixels = _as_array(in_colour(image))
    transposed, down, across = _UPRIGHT.get(exif.get(ExifTags.Base.Orientation, 1), (False, 1, 1))
    return Decoded((pixels.swapaxes(0, 1) if transposed else pixels)[::down, ::across], header)


def in_colour(image: Image.Image) -> Image.Image:
    return image.convert("RGBA" if image.has_transparency_data else "RGB")


def _as_array(image: Image.Image) -> Array:
    """A large image goes over in strips, since Pillow would copy all of it twice on the way."""
    rows = max(1, _PIXELS_AT_ONCE // image.width)
    if image.height <= rows:
        return np.asarray(image)
    pixel = np.asarray(image.crop((0, 0, 1, 1)))
    pixels = np.empty((image.height, image.width, *pixel.shape[2:]), pixel.dtype)
    for top in range(0, image.height, rows):
        pixels[top : top + rows] = image.crop((0, top, image.width, min(top + rows, image.height)))
    return pixels


def _bits(image: Any, content: bytes) -> int:
    if image.format == "PNG":
        return content[24]
    if image.format == "TIFF":
        return int(np.max(image.tag_v2.get(ExifTags.Base.BitsPerSample, 1)))
    if image.format == "PPM" and image.mode == "RGB" and image.tile[0].codec_name != "raw":
        return int(image.tile[0].args[-1]).bit_length()
    return 16 if image.mode[0] in "IF" else 8


def _exif(image: Image.Image) -> dict[int, Any]:
    try:
        exif = image.getexif()
        return {
            tag: exif[tag]
            for tag in (ExifTags.Base.Orientation, ExifTags.Base.Make, ExifTags.Base.Model)
            if tag in exif
        }
    except Exception:  # broken EXIF is common, and the pixels are fine
        return {}


def _jpeg_encoding(image: Any) -> str:
    return f"{zlib.crc32(repr((image.quantization, image.layer, 'progressive' in image.info)).encode()):08x}"


def _from_array(pixels: Array) -> Decoded:
    if pixels.ndim == 3 and pixels.shape[0] <= 4 and pixels.shape[2] > 4:
        pixels = pixels.transpose(1, 2, 0)
    if (
        pixels.dtype.kind not in "buif"
        or not pixels.size
        or pixels.ndim < 2
        or np.atleast_3d(pixels).shape[2:] not in [(1,), (2,), (3,), (4,)]
    ):
        raise Unreadable(f"an array of {pixels.dtype} with shape {pixels.shape} is not an image")
    height, width, channels = np.atleast_3d(pixels).shape
    refuse_if_huge(width, height)
    mode = ("L", "LA", "RGB", "RGBA")[channels - 1]
    return Decoded(pixels, Header(width, height, "array", mode, pixels.dtype.itemsize * 8))
