"""The search for copies among all of a dataset's files, rotated, cropped and relit ones too."""
