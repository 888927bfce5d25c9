"""From a sample to the evidence. Its first images are looked at early, so that settled views can stop there."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from importlib import import_module
from itertools import chain
from typing import NamedTuple

from pytest_biasgate.cache import Cache
from pytest_biasgate.evidence.differences import OBSERVED_VIEWS
from pytest_biasgate.evidence.evidence import Evidence
from pytest_biasgate.features.decoder import Decoder
from pytest_biasgate.features.extraction import Features
from pytest_biasgate.features.records import THUMBNAIL_VIEW
from pytest_biasgate.probes.views import View
from pytest_biasgate.processes.pool import Pool
from pytest_biasgate.processes.threads import one_thread_each
from pytest_biasgate.sampling.draw import LEAST_PER_CLASS, a_few
from pytest_biasgate.sampling.sample import Sample
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.accounting import refuse_losses
from pytest_biasgate.vgg.model import Model

_EVERY_RUN = (THUMBNAIL_VIEW, *OBSERVED_VIEWS)
_SCIPY = ("scipy.special", "scipy.linalg", "scipy.sparse.csgraph", "scipy.spatial")
_LOOKS = (300, 600, 900, 1200)  # images


class Needs(NamedTuple):
    """What a run's checks want measured."""

    views: Sequence[View]
    batch_views: Sequence[View]  # of the images that `since` adds to the sample
    few_views: Sequence[View]  # of `a_few` images only
    open_views: Callable[[Evidence], Sequence[View]]  # after an early look, those that need more images
    chores: Sequence[Callable[[Cache], None]]  # to do meanwhile. Whatever one raises, its check meets again
    is_partial: bool  # whether some configured checks are left out


def gather_evidence(sample: Sample, needs: Needs, model: Model, settings: Settings, cache: Cache) -> Evidence:
    features = Features(sample, model, Decoder(sample, settings, cache), cache)
    with closing(Pool()), one_thread_each(), ThreadPoolExecutor(2) as background:  # the passes share workers
        # SciPy loads while the workers read the images, and never in a run that the cache answers.
        scipy_loaded = background.submit(list, map(import_module, _SCIPY))
        for chore in needs.chores:
            background.submit(chore, cache)
        features.add([*_EVERY_RUN, *needs.views, *needs.few_views], a_few(sample.judged))
        scipy_loaded.result()
        with one_thread_each():  # again, since SciPy brings a BLAS of its own
            return _whole_evidence(sample, needs, features, _early_stops(sample, needs, features))


def _early_stops(sample: Sample, needs: Needs, features: Features) -> dict[str, Evidence]:
    """By view, the look after which no check needs it."""
    stops: dict[str, Evidence] = {}
    for size in _look_sizes(sample, features.settings):
        first = sample.judged[:size]
        features.add(_still_needed(needs, stops), first)
        if features.unreadable.keys() >= set(first):
            break
        look = Evidence(replace(sample, judged=first), features, features.settings, is_partial=True)
        look.stops, look.share = stops, size / len(sample.judged)
        if look.can_be_judged and not look.cohort.too_small:
            stops = dict.fromkeys(_settled(needs, look), look) | stops
    return stops


def _settled(needs: Needs, look: Evidence) -> set[str]:
    still_open = list(needs.open_views(look))
    # The observations only explain a failure, unless a baseline holds them to what they were.
    if look.settings.baseline or not look.is_ample:
        still_open += OBSERVED_VIEWS
    return {view.key for view in (*OBSERVED_VIEWS, *needs.views)} - {view.key for view in still_open}


def _whole_evidence(sample: Sample, needs: Needs, features: Features, stops: dict[str, Evidence]) -> Evidence:
    changed = chain.from_iterable((*change.new, *change.old) for change in sample.changes.values())
    features.add([*_EVERY_RUN, *needs.batch_views], list(dict.fromkeys(changed)))
    features.add(_still_needed(needs, stops), sample.judged)
    refuse_losses(sample.dataset, opened=sample.digests, failures=features.unreadable)
    evidence = Evidence(sample, features, features.settings, is_partial=needs.is_partial)
    evidence.stops = {key: look for key, look in stops.items() if evidence.is_like(look)}
    features.add(_still_needed(needs, evidence.stops), evidence.entries)
    return evidence


def _still_needed(needs: Needs, stops: dict[str, Evidence]) -> list[View]:
    return [view for view in (*_EVERY_RUN, *needs.views) if view.key not in stops]


def _look_sizes(sample: Sample, settings: Settings) -> list[int]:
    """A look must have enough of each class, and leave enough to save. A size that the user set is used in full."""
    if settings.max_images or sample.labels:  # a label's images lie all through the sample
        return []
    least = LEAST_PER_CLASS * len({entry.label for entry in sample.judged})
    return [size for size in _LOOKS if least <= size <= 0.6 * len(sample.judged)]
