"""Each check looks for one kind of shortcut, and owns its figure, limit, cause, advice and files."""
