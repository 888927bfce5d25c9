"""Which of a dataset's files a run reads."""
