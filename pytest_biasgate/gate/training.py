"""The `train` engine's side of the worker: held-out scores from a VGG16 trained from scratch."""

import math
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.cache import Cache, key_of
from pytest_biasgate.datasets.picture import Picture
from pytest_biasgate.engines.hardware import detect
from pytest_biasgate.engines.recipe import Job
from pytest_biasgate.engines.worker import worker_for
from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.gate.cohort import Cohort
from pytest_biasgate.gate.darkroom import Darkroom
from pytest_biasgate.gate.progress import announce, tracked
from pytest_biasgate.gate.sample import scored_split
from pytest_biasgate.probes.catalogue import as_rgb
from pytest_biasgate.probes.views import LARGEST_VIEW, Probe, resized
from pytest_biasgate.settings import Settings
from pytest_biasgate.verdict.folds import FOLDS, Design, given_split, groups_per_class, shuffles
from pytest_biasgate.verdict.judge import HeldOut
from pytest_biasgate.verdict.statistics import balanced_accuracy, design_effect

_SHUFFLES = 200


def one_split(cohort: Cohort) -> Design:
    """The team's split where every class is on both sides of it, and otherwise a fifth of the groups."""
    labels, groups = cohort.design.labels, cohort.design.groups
    test = scored_split(cohort.entries)
    theirs = given_split(labels, groups, np.array([entry.split == test for entry in cohort.entries]))
    sides = (groups_per_class(labels[side], groups[side], theirs.classes) for side in (theirs.scored, ~theirs.scored))
    return (
        theirs if all(side.min() >= FOLDS for side in sides) else given_split(labels, groups, cohort.design.folds == 0)
    )


class Trainer:
    def __init__(self, cohort: Cohort, darkroom: Darkroom, cache: Cache, settings: Settings, key: str) -> None:
        self._cohort, self._darkroom, self._cache, self._settings = cohort, darkroom, cache, settings
        self._worker = worker_for(detect(settings.device), is_training=True)
        self._design = one_split(cohort)
        self._test = self._design.of(self._design.scored)
        self._recipe = (
            settings.epochs,
            settings.batch_size,
            settings.learning_rate,
            settings.input_size,
            settings.flips,
        )
        self._key = key

    def held_out(self, probe: Probe) -> HeldOut:
        scores, test = self._scores(probe, None), self._test
        null = shuffles(test, _SHUFFLES, self._settings.seed)
        effect = design_effect(test.labels, null, np.broadcast_to(scores.argmax(axis=1), null.shape), test.classes)
        return HeldOut(probe.views[0].name, test, scores, max(effect, 1))

    def can_learn(self, probe: Probe, limit: float) -> bool:
        """Whether the same recipe gets over the limit on the same view when a cue is planted in it."""

        def has_learnt(scores: Array) -> bool:
            return balanced_accuracy(self._test.labels, scores.argmax(axis=1), self._test.classes) > max(
                limit, 0.5 + 0.5 / self._test.classes
            )

        return has_learnt(self._scores(probe, has_learnt, limit))

    def _scores(self, probe: Probe, control: Callable[[Array], bool] | None, limit: float | None = None) -> Array:
        def train() -> bytes:
            with tempfile.TemporaryDirectory(prefix="biasgate-", ignore_cleanup_errors=True) as folder:
                self._worker.start()
                scored = self._design.scored
                views = self._write_views(probe, Path(folder, "views.npy"))
                job = Job(
                    views,
                    self._design.labels,
                    np.flatnonzero(~scored),
                    np.flatnonzero(scored),
                    *self._recipe,
                    self._settings.seed,
                )
                return self._train(probe.name, replace(job, is_control=bool(control)), control).tobytes()

        key = key_of("trained", self._key, probe.name, self._recipe, limit)
        stored = self._cache.remember(key, train) if probe.is_built_in else train()
        return np.frombuffer(stored, np.float32).reshape(len(self._test.labels), -1)

    def _train(self, name: str, job: Job, is_done: Callable[[Array], bool] | None) -> Array:
        name += " with a planted cue" if is_done else ""
        self._worker.call("trainer.start", job)
        if seconds := self._worker.call("trainer.seconds_an_epoch"):
            minutes = math.ceil(seconds * job.epochs / 60)
            duration = f"{minutes} min" if minutes < 120 else f"{minutes / 60:.1f} hours"
            announce(f"training {name} on a CPU is expected to take {'up to' if is_done else 'about'} {duration}.")
        for _ in tracked(range(job.epochs), job.epochs, f"Training {name}"):
            if not math.isfinite(self._worker.call("trainer.epoch")):
                raise BiasgateError(f"Training {name} diverged, so it says nothing. Lower learning-rate.")
            if is_done and is_done(scores := self._worker.call("trainer.scores")):
                return np.asarray(scores)
        return np.asarray(self._worker.call("trainer.scores"))

    def _write_views(self, probe: Probe, file: Path) -> Path:
        """On disk, so that memory does not grow with the sample. A patch stays small until it is on the device."""
        size, entries = self._settings.input_size, self._cohort.entries

        def cut(picture: Picture) -> Array:
            view = probe.views[0].cut(picture)
            return as_rgb(resized(view, size) if max(view.shape[:2]) > min(size, LARGEST_VIEW) else view)

        views = None
        for row, made in enumerate(
            tracked(self._darkroom.map(lambda _: [cut], entries), len(entries), "Reading images")
        ):
            if not isinstance(made, list):
                raise BiasgateError("An image changed while the gate was running.")
            if views is None:
                side = size if probe.name.startswith("full") else len(made[0])
                views = np.lib.format.open_memmap(file, "w+", np.float16, (len(entries), side, side, 3))
            views[row] = resized(made[0], views.shape[1])
        return file
