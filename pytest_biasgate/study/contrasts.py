"""The paper's contrasts, its two ensembles, and its reading of them."""

from collections.abc import Mapping, Sequence

import numpy as np
import scipy

from pytest_biasgate.report import Contrast
from pytest_biasgate.stats.held_out import HeldOut
from pytest_biasgate.stats.statistics import paired_change

STUDIED_REGIONS = ("full", "crop")
_ENSEMBLE = {"": 1.5, "+fourier": 0.5, "+haar": 2.0}


def contrast(name: str, plain_views: Sequence[HeldOut], filtered_views: Sequence[HeldOut]) -> Contrast:
    plain, filtered = (max(views, key=lambda view: view.accuracy) for views in (plain_views, filtered_views))
    design = plain.design
    return Contrast(
        name, filtered.accuracy, *paired_change(design.labels, design.groups, plain.predicted, filtered.predicted)
    )


def ensembles(held_out: Mapping[str, HeldOut]) -> dict[str, HeldOut]:
    """The original, Fourier and Haar models, joined by majority (the original breaks ties) and by weight."""
    joined = {}
    for region in STUDIED_REGIONS:
        members = [held_out[region + filters] for filters in _ENSEMBLE]
        weighted = sum(
            w * scipy.special.softmax(m.scores, axis=1) for w, m in zip(_ENSEMBLE.values(), members, strict=True)
        )
        votes = np.zeros_like(members[0].scores)
        for weight, member in zip((1.1, 1, 1), members, strict=True):
            votes[np.arange(len(votes)), member.predicted] += weight
        joined[f"{region} ensemble, vote"] = members[0]._replace(scores=votes)
        joined[f"{region} ensemble, weighted"] = members[0]._replace(scores=np.asarray(weighted))
    return joined


def paper_reading(contrasts: Mapping[str, Contrast]) -> str:
    """The paper takes a drop under the wavelet and median filters for context, and no drop for capture."""
    readings = {
        region: "context"
        if any(contrasts[f"{region}+{name}"].interval[1] < 0 for name in ("haar", "median"))
        else "capture"
        for region in STUDIED_REGIONS
    }
    return f"{readings['full']} from the full images, {readings['crop']} from the corners"
