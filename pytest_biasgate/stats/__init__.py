"""Folds, heads, limits and tests: arrays in, numbers out."""
