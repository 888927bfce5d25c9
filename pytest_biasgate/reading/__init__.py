"""From a dataset to its sample's features, each image decoded once and kept in the cache."""
