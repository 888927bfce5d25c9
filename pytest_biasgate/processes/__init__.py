"""Worker processes. Unlike `multiprocessing`'s, they never import the user's script, and they end with their parent."""
