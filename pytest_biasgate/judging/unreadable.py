"""How many unreadable files a verdict can bear."""

from collections import Counter, defaultdict
from statistics import mode

from pytest_biasgate.datasets.listing import claims_to_be_image
from pytest_biasgate.datasets.signatures import NOT_AN_IMAGE
from pytest_biasgate.errors import BiasgateError, Skipped
from pytest_biasgate.reading.features import Features
from pytest_biasgate.reading.sample import Sample

MOST_UNREADABLE = 0.05  # of any class; one stray file is always allowed


def unreadable_files(sample: Sample, features: Features) -> tuple[Skipped, ...]:
    """Raises if so much of a class is missing that a verdict on the rest would mislead."""
    failures = features.unreadable
    skipped = tuple(sorted((Skipped(entry.path, reason) for entry, reason in failures.items()), key=str))
    tried = Counter(entry.label for entry in sample.digests)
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
    if all(entry in failures for entry in sample.judged):
        raise BiasgateError("None of the sampled files can be used.", skipped)
    return skipped
