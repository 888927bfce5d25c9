"""What the checks are given: the images that can be judged, their folds and their features."""
