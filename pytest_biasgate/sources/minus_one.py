"""Hugging Face and its Parquet files give an unlabelled image the label -1."""

from dataclasses import replace

from pytest_biasgate.errors import Skipped
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.dataset import Dataset, Entry
from pytest_biasgate.sources.reasons import NO_LABEL


def without_minus_one(dataset: Dataset, settings: Settings) -> Dataset:
    """Leave those images out, unless the other labels show that -1 is a class."""
    labels = set(dataset.classes)
    if "-1" not in labels or settings.na_labels == "class":
        return dataset
    others = labels - {"-1"}
    if others in ({"1"}, {"+1"}) or any(label.startswith("-") for label in others):
        return dataset

    entries = [entry for entry in dataset.entries if entry.label != "-1"]
    labelled_splits = {entry.split for entry in entries}
    may_be_class = others == {"0", "1"} and not settings.na_labels  # as in negative, neutral and positive

    def left_out(entry: Entry) -> Skipped:
        if may_be_class and entry.split in labelled_splits:
            return Skipped(entry.path, NO_LABEL, entry.label, "image")
        return Skipped(entry.path, NO_LABEL, entry.label)

    unlabelled = (left_out(entry) for entry in dataset.entries if entry.label == "-1")
    return replace(dataset, entries=entries, skipped=(*dataset.skipped, *unlabelled))
