"""What every check is given."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from pytest_biasgate.arrays import Array
from pytest_biasgate.evidence.cohort import assemble
from pytest_biasgate.evidence.differences import OBSERVED_VIEWS, Contrasted, Observations, find_differences, observe
from pytest_biasgate.evidence.grouping import thumbnails_of
from pytest_biasgate.evidence.scenery import has_scenery
from pytest_biasgate.features.extraction import Features
from pytest_biasgate.images.picture import Header
from pytest_biasgate.probes.views import View
from pytest_biasgate.processes.threads import chunks
from pytest_biasgate.results import Result
from pytest_biasgate.sampling.sample import Sample
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.dataset import Entry
from pytest_biasgate.stats.folds import Design, groups_per_class
from pytest_biasgate.stats.held_out import HeldOut

_FILES_AT_ONCE = 8000
_AMPLE = 90  # images of each class. Some detectors learn from the sample, and need ten that carry a trace


class Evidence:
    """The sampled images that can be judged. `entries`, `headers` and `values(view)` are in one order."""

    def __init__(self, sample: Sample, features: Features, settings: Settings, *, is_partial: bool) -> None:
        self.sample, self.features, self.settings = sample, features, settings
        self.is_partial = is_partial  # whether some configured checks are left out
        self.cohort = assemble(sample, features, settings.split)
        self.unreadable = dict(features.unreadable)  # of all files opened so far
        self.results: list[Result] = []  # of the checks that have run
        self.scores: dict[str, HeldOut] = {}  # by view, so that none is scored twice
        self.traces: dict[str, Any] = {}  # likewise, what each detector found
        self.stops: dict[str, Evidence] = {}  # by view: the early look after which it was no longer measured
        self.share = 1.0  # of the whole sample. Under 1 for an early look
        if self.can_be_judged:
            self.has_scenery = has_scenery(thumbnails_of(features, self.entries))

    @cached_property
    def observations(self) -> Observations:
        return observe(self.features, self.entries)

    @property
    def observed(self) -> "Evidence":
        """As much of this evidence as has `observations`."""
        return self.where_measured(OBSERVED_VIEWS)

    @cached_property
    def differences(self) -> list[Contrasted]:
        """Found when first asked for, since neither an early look nor a contrast needs them."""
        seen = self.observed
        return find_differences(seen.observations, seen.design, self.classes) if self.can_be_judged else []

    @property
    def is_ample(self) -> bool:
        """Whether each class has enough images to show its traces and cues."""
        return bool(groups_per_class(self.design.labels, self.design.groups, len(self.classes)).min() >= _AMPLE)

    @property
    def can_be_judged(self) -> bool:
        return len(self.classes) > 1

    @property
    def entries(self) -> Sequence[Entry]:
        """Each image's path, label, group and split."""
        return self.cohort.entries

    @property
    def classes(self) -> Sequence[str]:
        """The names of the classes, in the order in which `design.labels` numbers them."""
        return self.cohort.classes

    @property
    def design(self) -> Design:
        """Each image's class, group and fold, as numbers. Copies share a group."""
        return self.cohort.design

    @cached_property
    def headers(self) -> Sequence[Header]:
        """Each image's width, height, format and the like."""
        return self.features.headers(self.entries)

    def values(self, view: View) -> Array:
        """A row for each image: what one of the check's `views` made of it."""
        return self.features.column(view, self.entries)

    def where_measured(self, views: Sequence[View]) -> "Evidence":
        """The early look at which any of these views stopped, or else this evidence."""
        looks = [self.stops.get(view.key, self) for view in views]
        return min(looks, key=lambda look: look.share, default=self)

    def of_part(self, entries: Sequence[Entry]) -> "Evidence":
        """For some of the sampled images. If a look took just those, it has scored some views already."""
        for known in (self, *self.stops.values()):
            if list(known.sample.judged) == list(entries):
                return known
        return Evidence(replace(self.sample, judged=entries), self.features, self.settings, is_partial=True)

    def is_like(self, look: "Evidence") -> bool:
        """Whether the rules that held at an early look hold for the whole sample."""
        return (
            self.classes == look.classes
            and self.has_scenery == look.has_scenery
            and self.cohort.has_groups == look.cohort.has_groups
        )

    def other_files(self, views: Sequence[View]) -> Iterator[tuple[list[Entry], Features]]:
        """All the dataset's other readable images with these views' features, a part at a time to bound memory."""
        known = {*self.entries, *self.unreadable}
        others = [entry for entry in self.sample.dataset.entries if entry not in known]
        for part in map(self.sample.of, chunks(others, _FILES_AT_ONCE)):
            features = self.features.of(part)
            features.add(views, part.judged)
            self.unreadable |= features.unreadable
            if readable := [entry for entry in part.judged if entry not in features.unreadable]:
                yield readable, features
