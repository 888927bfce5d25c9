"""One column against its limits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from pytest_biasgate.arrays import Array
from pytest_biasgate.checks.covariates.association import Score, among_the_rest, counts_of, held_out, shares_of
from pytest_biasgate.checks.covariates.choice import Covariate
from pytest_biasgate.results import Verdict
from pytest_biasgate.stats import statistics
from pytest_biasgate.stats.folds import Design
from pytest_biasgate.stats.limits import limit_for, separation_for

_SEPARATION = separation_for(0.7)


class Trial(NamedTuple):
    """The column as a predictor of all classes, or of the class numbered `subject` against the rest."""

    score: Score
    limit: float
    alpha: float
    subject: int | None = None

    @property
    def is_significant(self) -> bool:
        return self.score.p_value < self.alpha

    @property
    def is_over(self) -> bool:
        return self.score.accuracy > self.limit


@dataclass(frozen=True)
class Judged:
    covariate: Covariate
    classes: Sequence[str]
    counts: Array  # by value and class
    overall: Trial
    by_class: Sequence[Trial]  # the most accurate first

    @cached_property
    def excesses(self) -> list[Trial]:
        """What is over its limit beyond luck."""
        return [trial for trial in (self.overall, *self.by_class) if trial.is_over and trial.is_significant]

    @property
    def verdict(self) -> Verdict:
        if not self.covariate.gates:
            return "info"
        return "biased" if self.excesses else "pass"

    def telling(self, trial: Trial) -> tuple[int, int]:
        """The value that most marks out a class, and that class."""
        shares = shares_of(self.counts)
        gaps = np.round(shares - among_the_rest(shares), 9)
        subject = int(gaps.max(axis=0).argmax()) if trial.subject is None else trial.subject
        return int(gaps[:, subject].argmax()), subject


def judge_column(
    covariate: Covariate, design: Design, classes: Sequence[str], threshold: float | None, alpha: float
) -> Judged:
    """A column that gives away one class of many hardly moves the overall accuracy, so each is also judged alone."""
    count = len(classes)
    score, class_scores = held_out(covariate.codes, design)
    overall = Trial(score, round(limit_for(_SEPARATION, threshold, count), 9), alpha)
    by_class = []
    two_class_limit = limit_for(_SEPARATION, threshold, 2)
    if count > 2 and two_class_limit < 1:
        sizes = np.array([own.size for own in class_scores])
        allowed = 2 * scipy.special.ndtri(two_class_limit) + statistics.luck_of_best(count, sizes)
        limits = statistics.two_class_accuracy(allowed).tolist()
        by_class = [Trial(own, limits[k], alpha / count, k) for k, own in enumerate(class_scores)]
        by_class.sort(key=lambda trial: -trial.score.accuracy)
    return Judged(covariate, classes, counts_of(covariate.codes, design.labels), overall, by_class)
