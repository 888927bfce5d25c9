"""From a file's bytes, or an array, to a `Picture`."""
