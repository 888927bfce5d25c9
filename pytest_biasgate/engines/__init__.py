"""From views to held-out scores. The networks run in a worker process, and only it ever imports Keras."""
