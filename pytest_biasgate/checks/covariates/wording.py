"""What is said of a column."""

from pytest_biasgate.checks.covariates.association import among_the_rest, shares_of
from pytest_biasgate.checks.covariates.judged import Judged, Trial
from pytest_biasgate.checks.covariates.pixels import Reading
from pytest_biasgate.checks.covariates.values import MISSING, RARE
from pytest_biasgate.results import percent, some

_ENOUGH = 70  # images a class for the probes to give a verdict
_LISTED = 3


def claim(judged: Judged, trial: Trial) -> str:
    value, subject = judged.telling(trial)
    name, shares = judged.covariate.name, shares_of(judged.counts)
    accuracy = f"{trial.score.accuracy:.0%} accuracy"
    most = f"{shares[value, subject]:.0%} of {judged.classes[subject]} has {_quoted(judged, value)}"
    if trial.subject is None:
        fewest = shares[value].argmin()
        others = f"{shares[value, fewest]:.0%} of {judged.classes[fewest]}"
        return f"{name} predicts the label with {accuracy}: {most}, and {others}"
    others = f"{among_the_rest(shares)[value, subject]:.0%} of the other classes"
    return f"{name} tells {judged.classes[subject]} from the rest with {accuracy}: {most}, and {others}"


def brief_table(judged: Judged, trial: Trial) -> str:
    """The counts of the telling value and the commonest others."""
    telling, _ = judged.telling(trial)
    values = list(dict.fromkeys([telling, *range(len(judged.counts))]))
    rows = []
    for value in values[:_LISTED]:
        counts = judged.counts[value]
        cells = [f"{judged.classes[k]} {counts[k]:,}" for k in (-counts).argsort(kind="stable")]
        rows.append(f"{_quoted(judged, value)} in {some(cells)}")
    if len(values) > _LISTED:
        rows.append(f"further values: {len(values) - _LISTED:,}")
    return f"{judged.covariate.name} is {'; '.join(rows)}"


def advice(judged: Judged, trial: Trial) -> str:
    value, _ = judged.telling(trial)
    fewest = judged.classes[shares_of(judged.counts)[value].argmin()]
    adding = (
        f"Give every class the same mix of {judged.covariate.name}: add images until each value is as common in "
        f"every class, starting with images of {fewest} that have {_quoted(judged, value)}."
    )
    if (left := judged.counts.min(axis=1).sum()) < _ENOUGH:
        return adding
    return (
        f"{adding} Or, for each value, keep only as many images in each class as the class with fewest has, "
        f"which leaves at least {left:,} a class."
    )


def about_pixels(judged: Judged, value: int, reading: Reading | None) -> str:
    name = judged.covariate.name
    if reading is None:
        return f"Too few images of one class differ in {name} to test whether it shows in the pixels."
    if not reading.is_significant:
        return f"Within a class, no probe reads {name} from the pixels ({reading.images:,} images). A model still may."
    return (
        f"{name} shows in the pixels: within a class, {reading.view} tells {_quoted(judged, value)} from other values "
        f"with {percent(reading.accuracy)} accuracy."
    )


def _quoted(judged: Judged, value: int) -> str:
    text = judged.covariate.values[value]
    return {MISSING: "no value", RARE: "a rare value"}.get(text, repr(text))
