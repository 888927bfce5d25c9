"""From a sample to the evidence."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import NamedTuple

from pytest_biasgate.cache import Cache
from pytest_biasgate.evidence.evidence import Evidence
from pytest_biasgate.features.decoder import Decoder
from pytest_biasgate.features.extraction import Features
from pytest_biasgate.features.records import MEASURES_VIEW, THUMBNAIL_VIEW
from pytest_biasgate.probes.regions import STROKES_VIEW
from pytest_biasgate.probes.views import View
from pytest_biasgate.processes.threads import one_thread_each
from pytest_biasgate.sampling.sample import Sample
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.accounting import refuse_losses
from pytest_biasgate.vgg.model import Model

_EVERY_RUN = (MEASURES_VIEW, THUMBNAIL_VIEW, STROKES_VIEW)
_SCIPY = ("scipy.special", "scipy.linalg", "scipy.sparse.csgraph", "scipy.spatial")


class Needs(NamedTuple):
    """What a run's checks want measured."""

    views: Sequence[View]
    batch_views: Sequence[View]  # of the images that `since` adds to the sample
    is_partial: bool  # whether some configured checks are left out


def gather_evidence(sample: Sample, needs: Needs, model: Model, settings: Settings, cache: Cache) -> Evidence:
    features = Features(sample, model, Decoder(sample, settings, cache), cache)
    # SciPy loads while the workers read the images, and never in a run that the cache answers.
    with one_thread_each(), ThreadPoolExecutor(1) as background:
        for module in _SCIPY:
            background.submit(import_module, module)
        features.add([*_EVERY_RUN, *needs.views], sample.judged)
        features.add([*_EVERY_RUN, *needs.batch_views], list(sample.digests))
    refuse_losses(sample.dataset, opened=sample.digests, failures=features.unreadable)
    with one_thread_each():  # again, since SciPy brings a BLAS of its own
        return Evidence(sample, features, settings, is_partial=needs.is_partial)
