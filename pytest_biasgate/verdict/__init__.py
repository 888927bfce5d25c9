"""From held-out scores to a report: statistics, limits, diagnosis and baseline."""
