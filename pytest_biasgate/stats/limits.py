"""Limits that mean the same for any number of classes.

A limit is a separation d′ in a K-way forced choice, where accuracy = ∫ φ(x − d′) Φ(x)^(K−1) dx.
"""

import math
from collections.abc import Mapping

import numpy as np

from pytest_biasgate.errors import SettingError
from pytest_biasgate.probes.views import Tolerance

_X = np.linspace(-8, 16, 481)
_BELOW = np.array([math.erfc(-x / math.sqrt(2)) / 2 for x in _X])


def accuracy_at(separation: float, classes: int) -> float:
    density = np.exp(-((_X - separation) ** 2) / 2) / math.sqrt(2 * math.pi)
    return float(np.trapezoid(density * _BELOW ** (classes - 1), _X))


def carried_over(accuracy: float, classes: int, to_classes: int) -> float:
    """The accuracy that the same separation gives with another number of classes."""
    if classes == to_classes:
        return accuracy
    separations = np.linspace(-2, 8, 101)
    separation = np.interp(accuracy, [accuracy_at(d, classes) for d in separations], separations)
    return accuracy_at(float(separation), to_classes)


def default_limit(tolerance: Tolerance, classes: int) -> float:
    """Pairs of real classes vary widely in how much their scenes differ, and many classes average that out."""
    two, many = tolerance
    return accuracy_at(many + (two - many) / math.sqrt(classes - 1), classes)


def threshold_keys(probe: str) -> list[str]:
    """The names under which a threshold reaches a probe, the most particular first."""
    fast = probe.removeprefix("train:")
    base = fast.partition("+")[0]
    return [probe, fast, base, base.partition(":")[0], ""]


def limit_for(probe: str, tolerance: Tolerance, thresholds: Mapping[str, float] | None, classes: int) -> float:
    given = [thresholds[key] for key in threshold_keys(probe) if thresholds and key in thresholds]
    return 1 / classes + given[0] if given else default_limit(tolerance, classes)


def refuse_unreachable(probe: str, limit: float, classes: int) -> None:
    if limit >= 1:
        raise SettingError(
            f"threshold puts the limit of {probe} at {limit:.0%}, so it could never fail. With {classes} "
            f"classes chance is {1 / classes:.0%}; choose a threshold under {1 - 1 / classes:.2f}."
        )
