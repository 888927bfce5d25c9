"""Strokes that look drawn on, as text and logos do."""

import cv2
import numpy as np

from pytest_biasgate.arrays import Array

_HEADROOM = np.array([20.0])  # added to the way to white, so that a faint stroke on near-white is not ink


def light_ink(grey: Array, widest: int) -> Array:
    """How much of the way from its background to white each stroke goes, out of 255. For dark ink, pass `~grey`."""
    background = cv2.morphologyEx(grey, cv2.MORPH_OPEN, np.ones((widest + 1, widest + 1), np.uint8))
    return cv2.divide(grey - background, cv2.add(~background, _HEADROOM), scale=255)
