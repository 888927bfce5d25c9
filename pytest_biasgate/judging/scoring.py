"""Held-out scores of a view under the `fast` engine, with the design effect that shuffled labels show."""

import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.probes.views import View
from pytest_biasgate.stats.folds import Design, shuffles
from pytest_biasgate.stats.heads import held_out_scores, prepared
from pytest_biasgate.stats.statistics import design_effect
from pytest_biasgate.verdict.judge import HeldOut

# Each pair of images votes twice in cross-validation, which about doubles the variance. An estimate
# far under that is the luck of few shuffles.
USUAL_DESIGN_EFFECT = 2.0
_LEAST_CROSS_VALIDATED = 1.6
# The design effect comes from the folds and groups, and so a part of a large cohort shows it.
_NULL_CLASSES = 16
_NULL_COLUMNS = 400


def score(view: View, features: Array, design: Design, seed: int | None) -> HeldOut:
    """With no seed, labels are not shuffled, and the design effect is only the usual one."""
    inputs, scored = prepared(features, view.learner), design.scored
    if seed is None or design.classes > _NULL_CLASSES:
        scores = held_out_scores(inputs, view.learner, design.labels[None], design.folds)[0]
        effect = USUAL_DESIGN_EFFECT
        if seed is not None:
            part = np.flatnonzero(design.labels < _NULL_CLASSES)
            effect = score(view, features[part], design.of(part), seed).design_effect
        return HeldOut(view.name, design.of(scored), scores[scored], effect)
    null = shuffles(design, min(100, max(32, _NULL_COLUMNS // design.classes)), seed)
    scores = held_out_scores(inputs, view.learner, np.vstack([design.labels, null]), design.folds)[:, scored]
    effect = design_effect(design.labels[scored], null[:, scored], scores[1:].argmax(axis=2), design.classes)
    return HeldOut(
        view.name, design.of(scored), scores[0].copy(), max(effect, _LEAST_CROSS_VALIDATED if scored.all() else 1)
    )
