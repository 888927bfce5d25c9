"""What a change to the baseline lets through, for its reviewers."""

from collections.abc import Iterator, Mapping

from pytest_biasgate.baseline.file import Accepted


def loosenings(before: Mapping[str, Accepted], after: Mapping[str, Accepted]) -> Iterator[str]:
    """All that `after` lets through and `before` did not."""
    for name, new in after.items():
        if (old := before.get(name)) is None:
            yield f"{name} has a baseline for the first time"
            continue
        if old.settings != new.settings:
            yield f"{name}: the settings went from {old.settings or 'the defaults'} to {new.settings or 'the defaults'}"
        old_ceilings = dict(_ceilings(old))
        for what, ceiling in _ceilings(new):
            if what not in old_ceilings:
                yield f"{name}: {what} is newly accepted"
            elif ceiling > old_ceilings[what] + 0.005:
                yield f"{name}: {what} may now reach {min(ceiling, 1):.0%}, up from {old_ceilings[what]:.0%}"


def _ceilings(accepted: Accepted) -> Iterator[tuple[str, float]]:
    for name, probe in accepted.probes.items():
        yield name, probe.ceiling
        yield from ((f"{name} on class {subject}", figure.ceiling) for subject, figure in probe.classes.items())
        yield from [(f"a group leak on {name}", probe.group_leak)] if probe.group_leak else []
        yield from [(f"an inconclusive {name}", 0.0)] if probe.inconclusive else []
    for subject, cues in accepted.cues.items():
        yield from ((f"{cue} in class {subject}", figure.ceiling) for cue, figure in cues.items())
    yield from ((f"the batch of new files {fingerprint}", 0.0) for fingerprint in accepted.batches)
    yield from ((f"leaving class {subject} unjudged", 0.0) for subject in accepted.unjudged_classes)
