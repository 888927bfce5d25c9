"""Detectors of what was done to one image, such as added noise, upscaling or a burnt-in mark."""
