"""Accepted bias. With a baseline, the gate fails only for what is new."""
