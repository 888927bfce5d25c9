"""Show a finished report: terminal, JSON, Markdown, HTML and GitHub Actions."""
