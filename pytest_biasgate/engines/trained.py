"""The `train` engine: all of VGG16, trained from scratch in Keras's own process."""

import math
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.cache import key_of
from pytest_biasgate.engines.recipe import Job, Recipe
from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.evidence.cohort import Cohort
from pytest_biasgate.evidence.evidence import Evidence
from pytest_biasgate.images.picture import Picture
from pytest_biasgate.probes.catalogue import Catalogue
from pytest_biasgate.probes.views import LARGEST_VIEW, Probe, View, as_rgb, resized
from pytest_biasgate.processes.worker import Worker
from pytest_biasgate.progress import announce, tracked
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.splits import scored_split
from pytest_biasgate.stats.folds import FOLDS, Design, given_split, groups_per_class, shuffles
from pytest_biasgate.stats.held_out import HeldOut
from pytest_biasgate.stats.statistics import balanced_accuracy, design_effect
from pytest_biasgate.vgg.hardware import keras_runtime
from pytest_biasgate.vgg.keras_worker import keras_worker

_SHUFFLES = 200
_ENGINE = "pytest_biasgate.engines.from_scratch"  # by name, since it imports Keras


def one_split(cohort: Cohort) -> Design:
    """The team's split where every class is on both sides of it, and otherwise a fifth of the groups."""
    labels, groups = cohort.design.labels, cohort.design.groups
    test = scored_split(cohort.entries)
    theirs = given_split(labels, groups, np.array([entry.split == test for entry in cohort.entries]))
    sides = (groups_per_class(labels[side], groups[side], theirs.classes) for side in (theirs.scored, ~theirs.scored))
    return (
        theirs if all(side.min() >= FOLDS for side in sides) else given_split(labels, groups, cohort.design.folds == 0)
    )


class TrainedEngine:
    prefix = "train:"
    is_slow = True

    def key(self, settings: Settings) -> object:
        return keras_runtime(settings.device)

    def probe(self, name: str, catalogue: Catalogue) -> Probe:
        return catalogue.probe(name, whole=True)

    def views(self, probe: Probe) -> Sequence[View]:
        return ()  # it reads the pixels itself

    def held_out(self, probe: Probe, evidence: Evidence) -> list[HeldOut]:
        return [_Trainer(evidence).held_out(probe)]

    def ungrouped(self, probe: Probe, evidence: Evidence) -> list[HeldOut]:
        return []

    def can_learn(self, probe: Probe, evidence: Evidence, limit: float) -> bool:
        return _Trainer(evidence).can_learn(probe, limit)


class _Trainer:
    def __init__(self, evidence: Evidence) -> None:
        self.settings, self.cohort = evidence.settings, evidence.cohort
        self.decoder, self.cache = evidence.features.decoder, evidence.features.cache
        self.key = key_of("cohort", evidence.sample.key, evidence.features.key, self.settings.split)
        self._design = one_split(self.cohort)
        self._test = self._design.of(self._design.scored)

    def held_out(self, probe: Probe) -> HeldOut:
        scores, test = self._scores(probe), self._test
        null = shuffles(test, _SHUFFLES, self.settings.seed)
        effect = design_effect(test.labels, null, np.broadcast_to(scores.argmax(axis=1), null.shape), test.classes)
        return HeldOut(probe.views[0].name, test, scores, max(effect, 1))

    def can_learn(self, probe: Probe, limit: float) -> bool:
        """Whether the same recipe gets over the limit on the same view when a cue is planted in it."""
        goal = max(limit, 0.5 + 0.5 / self._test.classes)
        return self._accuracy(self._scores(probe, goal)) > goal

    def _accuracy(self, scores: Array) -> float:
        return balanced_accuracy(self._test.labels, scores.argmax(axis=1), self._test.classes)

    def _scores(self, probe: Probe, goal: float | None = None) -> Array:
        """With a goal, a cue is planted, and training stops at that accuracy."""
        runtime, design = keras_runtime(self.settings.device), self._design
        recipe = Recipe(*(getattr(self.settings, name) for name in Recipe._fields))

        def train() -> bytes:
            with (
                tempfile.TemporaryDirectory(prefix="biasgate-", ignore_cleanup_errors=True) as folder,
                keras_worker(runtime) as worker,
            ):
                views = self._write_views(probe, Path(folder, "views.npy"))
                train, test = np.flatnonzero(~design.scored), np.flatnonzero(design.scored)
                job = Job(views, design.labels, train, test, recipe, is_control=bool(goal))
                worker.call(f"{_ENGINE}:start", job)
                return self._train(worker, probe.name, goal).tobytes()

        key = key_of("trained", self.key, runtime, probe.name, recipe, goal)
        stored = self.cache.remember(key, train) if probe.is_built_in else train()
        return np.frombuffer(stored, np.float32).reshape(len(self._test.labels), -1)

    def _train(self, worker: Worker, name: str, goal: float | None) -> Array:
        name, epochs = f"{name} with a planted cue" if goal else name, self.settings.epochs
        if seconds := worker.call(f"{_ENGINE}:seconds_an_epoch"):
            minutes = math.ceil(seconds * epochs / 60)
            duration = f"{minutes} min" if minutes < 120 else f"{minutes / 60:.1f} hours"
            announce(f"training {name} on a CPU is expected to take {'up to' if goal else 'about'} {duration}.")
        for _ in tracked(range(epochs), epochs, f"Training {name}"):
            if not math.isfinite(worker.call(f"{_ENGINE}:epoch")):
                raise BiasgateError(f"Training {name} diverged, so it says nothing. Lower learning-rate.")
            if goal and self._accuracy(scores := worker.call(f"{_ENGINE}:scores")) > goal:
                return np.asarray(scores)
        return np.asarray(worker.call(f"{_ENGINE}:scores"))

    def _write_views(self, probe: Probe, file: Path) -> Path:
        """On disk, so that memory does not grow with the sample. A patch stays small until it is on the device."""
        size, entries = self.settings.input_size, self.cohort.entries

        def cut(picture: Picture) -> Array:
            view = probe.views[0].cut(picture)
            return as_rgb(resized(view, size) if max(view.shape[:2]) > min(size, LARGEST_VIEW) else view)

        views = None
        for row, (view,) in enumerate(tracked(self.decoder.reread([cut], entries), len(entries), "Reading images")):
            if views is None:
                side = size if probe.name.partition("+")[0] == "full" else len(view)
                views = np.lib.format.open_memmap(file, "w+", np.float16, (len(entries), side, side, 3))
            views[row] = resized(view, views.shape[1])
        return file
