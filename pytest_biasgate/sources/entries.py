"""One image of a dataset, and its labels."""

from collections.abc import Iterable
from typing import NamedTuple


class Entry(NamedTuple):
    """One labelled image.

    Attributes:
        path: Where it lies below the dataset's root, with `/` between parts. With no file, a name such as `#12`.
        label: The name of its class.
        group: The patient, session or video that it shares with other images. A group is never both trained on
            and scored.
        split: `train`, `val` or `test`, if the dataset has splits.
    """

    path: str
    label: str
    group: str | None = None
    split: str | None = None


class Labels(NamedTuple):
    """What is known of an image that can have several labels. It lacks every label that is in neither set."""

    present: frozenset[str]
    unknown: frozenset[str] = frozenset()


def joined_labels(labels: Iterable[str]) -> str:
    """Several labels as an entry's `label` gives them."""
    return "|".join(sorted(labels))
