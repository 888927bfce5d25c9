"""From a sample to its features, each image decoded once and kept in the cache."""
