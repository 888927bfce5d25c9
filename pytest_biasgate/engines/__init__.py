"""From a probe to its held-out scores: by the frozen network and a linear head, or by training from scratch."""
