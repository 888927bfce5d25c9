"""The parts of the `new-files` check."""
