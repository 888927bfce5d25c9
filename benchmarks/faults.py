"""Acquisition faults to plant, each with the cue that should be named for it."""

import cv2
import numpy as np


def _jpeg(quality):
    def fault(image, _):
        _, encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])
        return cv2.imdecode(encoded, cv2.IMREAD_COLOR)

    return fault


def _text(words, place, colour, wander=0.01):
    def fault(image, random):
        origin = (np.array(place) + random.uniform(-wander, wander, 2)) * len(image)
        scale, thickness = len(image) / 500, max(1, len(image) // 400)
        return cv2.putText(image.copy(), words, origin.astype(int), cv2.FONT_HERSHEY_SIMPLEX, scale, colour, thickness)

    return fault


def _enlarged(image, _):
    return cv2.resize(cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), image.shape[:2])


def _striped(image, random):
    return image + 3 * np.sin(np.arange(len(image)) * 2 * np.pi / 7 + random.uniform(0, 7))[:, None]


def _hot_pixels(image, _):
    return np.where(np.random.default_rng(1).random((*image.shape[:2], 1)) < 0.004, 255, image)


def _vignetted(image, _):
    y, x = np.mgrid[-1 : 1 : len(image) * 1j, -1 : 1 : len(image) * 1j]
    return image * np.cos(0.5 * np.hypot(x, y))[..., None] ** 3


def _letterboxed(image, _):
    bar = len(image) // 12
    return np.pad(image[bar:-bar], [(bar, bar), (0, 0), (0, 0)])


FAULTS = {
    "shot noise": ("noise", lambda image, random: image + random.normal(0, 0.3, image.shape) * np.sqrt(image + 8.0)),
    "grey grain": ("noise", lambda image, random: image + random.normal(0, 4, (*image.shape[:2], 1))),
    "column stripes": ("noise", _striped),
    "hot pixels": ("mark", _hot_pixels),
    "JPEG 60": ("compression", _jpeg(60)),
    "JPEG 85": ("compression", _jpeg(85)),
    "enlarged twice": ("sharpness", _enlarged),
    "out of focus": ("sharpness", lambda image, _: cv2.blur(image, (3, 3))),
    "sharpened": ("sharpness", lambda image, _: 2.5 * image - 1.5 * cv2.GaussianBlur(image, (0, 0), 1)),
    "cold light": ("colour", lambda image, _: image * np.array([0.78, 0.92, 1])),
    "monochrome": ("colour", lambda image, _: np.repeat(image.mean(axis=2, keepdims=True), 3, axis=2)),
    "dim": ("brightness", lambda image, _: image * 0.75),
    "haze": ("brightness", lambda image, _: 45 + image * (210 / 255)),
    "vignette": ("vignette", _vignetted),
    "date stamp": ("mark", _text("12 03 24", (0.62, 0.93), (255, 220, 60))),
    "side letters": ("mark", _text("AP", (0.08, 0.5), (255, 255, 255), wander=0.02)),
    "dark credit": ("mark", _text("(c) photo", (0.35, 0.12), (0, 0, 0))),
    "letterbox": ("border", _letterboxed),
    "white frame": (
        "border",
        lambda image, _: np.pad(image[2:-2, 2:-2], [(2, 2), (2, 2), (0, 0)], constant_values=255),
    ),
    "other shape": ("size", lambda image, _: image[:, : -len(image) // 10]),
}
