"""Can a probe tell a class's new files, as a whole, from its older ones?"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pytest_biasgate.checks.causes import cues_of, leading
from pytest_biasgate.checks.changes.batch import Sides, Suspicion, comparable_sides
from pytest_biasgate.checks.rule import Standard, judge
from pytest_biasgate.engines.frozen import score
from pytest_biasgate.evidence.differences import Contrasted, find_differences, observe, values_of
from pytest_biasgate.evidence.evidence import Evidence
from pytest_biasgate.features.extraction import Features
from pytest_biasgate.probes.views import Probe
from pytest_biasgate.results import Batch, ProbeResult, percent
from pytest_biasgate.sampling.new_files import LEAST_BATCH, Change
from pytest_biasgate.stats.folds import Design
from pytest_biasgate.stats.limits import Separation, limit_for
from pytest_biasgate.stats.statistics import against_rest


def probed(
    label: str, sides: Sides, design: Design, evidence: Evidence, probes: Sequence[Probe], alpha: float
) -> Suspicion | None:
    """The batch, if a probe tells it apart, a cue shows why, and some other class lacks the like."""
    changes, features = evidence.sample.changes, evidence.features
    both_sides = find_differences(observe(features, sides.entries), design, ["", label], "older files")
    differences = {found.difference: found for found in both_sides if found.difference.subject}
    if not differences:
        return None
    results = [(probe, _told_apart(probe, sides, design, evidence, alpha)) for probe in probes]
    failed = [(probe, result) for probe, result in results if result.verdict == "biased"]
    first, change = leading(list(differences)), changes[label]
    if not failed or all(_got_the_like(other, change, differences[first], features) for other in changes.values()):
        return None

    leak = replace(first, figures=f"new files' {first.figures}", is_new=True)
    explaining = [(probe, result) for probe, result in failed if leak.cue in probe.region.explained_by]
    probe, best = max(explaining or failed, key=lambda pair: pair[1].accuracy)
    return Suspicion(
        Batch(leak, {result.name: result.accuracy for _, result in failed}, change.added, change.fingerprint),
        f"the {change.added:,} new files in {label} are told from its older ones with {percent(best.accuracy)} "
        "accuracy, and other classes got no such files",
        cues_of([leak])[0],
        best.accuracy,
        best.limit or 0,
        f"{label}'s new files against its older ones, by {probe.region.sees}",
        best.chance,
        lead=f"The label can be read from {probe.region.sees}",
    )


def _told_apart(probe: Probe, sides: Sides, design: Design, evidence: Evidence, alpha: float) -> ProbeResult:
    assert probe.region.separation
    # Both sides are one class, so the allowance for two classes' differing scenes is not needed.
    usual = probe.region.separation.many_classes
    limit = limit_for(Separation(usual, usual), evidence.settings.threshold_for(probe.families), 2)
    views = [score(v, evidence.features.column(v, sides.entries), design, evidence.settings.seed) for v in probe.views]
    return judge(probe.name, views, ["old", "new"], Standard(alpha, limit))


def _got_the_like(other: Change, batch: Change, cue: Contrasted, features: Features) -> bool:
    if (sides := comparable_sides(other, batch, features)) is None:
        return False
    separations, _ = against_rest(values_of(cue.column, observe(features, sides.entries)), sides.is_new, 2)
    # Few files can lean the same way by luck, so they must lean further.
    least = min(abs(cue.separation), 3) / 4 + max(0, 1 - len(sides.new) / (2 * LEAST_BATCH))
    return bool(separations[1] * np.sign(cue.separation) > least)
