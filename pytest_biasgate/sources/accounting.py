"""How many unreadable files a verdict can bear."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from statistics import mode

from pytest_biasgate.errors import BiasgateError, Skipped
from pytest_biasgate.images.signatures import NOT_AN_IMAGE
from pytest_biasgate.sources.dataset import Dataset, Entry
from pytest_biasgate.sources.listing import claims_to_be_image

MOST_UNREADABLE = 0.05  # of any class; one stray file is always allowed


def refuse_losses(dataset: Dataset, opened: Collection[Entry], failures: Mapping[Entry, str]) -> None:
    """Raises if so much of a class is missing that a verdict on the rest would mislead."""
    skipped = tuple(sorted((Skipped(entry.path, reason) for entry, reason in failures.items()), key=str))
    tried = Counter(entry.label for entry in opened)
    broken = defaultdict(list)
    for entry, reason in failures.items():
        if reason != NOT_AN_IMAGE or claims_to_be_image(entry.path):
            broken[entry.label].append(reason)
    for label, reasons in broken.items():
        if len(reasons) > max(1, MOST_UNREADABLE * tried[label]):
            raise BiasgateError(
                f"{len(reasons)} of the {tried[label]} files read from class {label!r} cannot be used "
                f"({mode(reasons)}), and at most {MOST_UNREADABLE:.0%} may be left out. "
                "Repair, remove or exclude them.",
                skipped,
            )
    if opened and all(entry in failures for entry in opened):
        raise BiasgateError("None of the sampled files can be used.", skipped)
