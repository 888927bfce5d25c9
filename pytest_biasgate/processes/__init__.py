"""Worker processes and threads. Unlike `multiprocessing`'s, these workers never import the user's script."""
