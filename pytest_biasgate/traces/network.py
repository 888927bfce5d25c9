"""The small network that reads the measurements of texture.py. tools/fit_traces.py fits it."""

import functools
from pathlib import Path

import numpy as np

from pytest_biasgate.arrays import Array

WEIGHTS = Path(__file__).with_name("network.npz")
# The last thing done to an image: one of these, or nothing. Earlier compression can go with any of them.
TREATMENTS = ("noisy", "striped", "upscaled", "blurred", "denoised", "sharpened", "aliased", "processed")
OUTPUTS = (*TREATMENTS, "compressed")
LAYERS = 3


def standardised(measurements: Array, mean: Array, spread: Array) -> Array:
    return np.asarray(((measurements - mean) / spread).clip(-6, 6))


@functools.cache
def _weights() -> dict[str, Array]:
    with np.load(WEIGHTS) as stored:
        return {name: stored[name].astype(np.float32) for name in stored.files}


def log_odds(measurements: Array) -> Array:
    """For each of OUTPUTS, against an image without it."""
    weights = _weights()
    values = standardised(measurements, weights["mean"], weights["spread"])
    for layer in range(LAYERS):
        sums = values @ weights[f"kernel{layer}"] + weights[f"bias{layer}"]
        values = np.maximum(sums, 0)
    return np.asarray(sums)
