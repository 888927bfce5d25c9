"""Regions and filters: pure functions from a picture to the views that probes are trained on."""
