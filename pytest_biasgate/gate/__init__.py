"""Runs datasets, probes, engines and verdict in order, with the cache. Knows no pytest."""
