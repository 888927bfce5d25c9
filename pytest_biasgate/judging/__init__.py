"""From a sample's features to its report, under either engine."""
