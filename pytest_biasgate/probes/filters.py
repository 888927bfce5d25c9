"""The paper's transforms. Each takes an RGB or grey image in 0–255, and none rounds or wraps its result."""

from functools import partial

import cv2
import numpy as np
import pywt

from pytest_biasgate.arrays import Array
from pytest_biasgate.probes.views import Filter, as_grey

_SPARE_COLUMNS = 48  # OpenCV's median is four times slower on rows that are too short for the CPU's vectors


def grey(pixels: Array) -> Array:
    return as_grey(pixels.astype(np.float32))


def median(pixels: Array) -> Array:
    levels = pixels if pixels.dtype == np.uint8 else pixels.astype(np.float32)
    widened = cv2.copyMakeBorder(levels, 0, 0, 0, _SPARE_COLUMNS, cv2.BORDER_REPLICATE)
    return cv2.medianBlur(widened, 5)[:, :-_SPARE_COLUMNS]


def wavelet(name: str, pixels: Array) -> Array:
    """The approximation band of the grey image, halved so that it keeps the image's range."""
    band = grey(pixels)
    for _ in ("rows", "columns"):  # PyWavelets is slow along any axis but the last
        band = cv2.transpose(pywt.dwt(band, name)[0])
    return np.asarray(band / 2)


def fourier(pixels: Array) -> Array:
    """The centred log magnitude of the grey image. One is added, since a blank patch has zeros."""
    spectrum = cv2.dft(grey(pixels), flags=cv2.DFT_COMPLEX_OUTPUT).view(np.complex64)[..., 0]
    return np.asarray(20 * np.log(1 + np.fft.fftshift(np.abs(spectrum))))


def pytest_biasgate_filters() -> dict[str, Filter]:
    wavelets: dict[str, Filter] = {name: partial(wavelet, name) for name in pywt.wavelist(kind="discrete")}
    return {"grey": grey, "median": median, "fourier": fourier} | wavelets
