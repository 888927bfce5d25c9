"""Answers requests about one dataset: from the cache if it can, and otherwise by examining the sample."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

from pytest_biasgate.cache import Cache, code_key, key_of
from pytest_biasgate.features.decoder import Decoder
from pytest_biasgate.features.extraction import Features
from pytest_biasgate.images.decoding import own_decoding_rules
from pytest_biasgate.judging.plan import Plan
from pytest_biasgate.judging.request import Request
from pytest_biasgate.processes.threads import one_thread_each
from pytest_biasgate.sampling.sample import Sample, draw_sample
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.dataset import Dataset
from pytest_biasgate.verdict.report import Report
from pytest_biasgate.vgg.hardware import keras_runtime
from pytest_biasgate.vgg.model import Model


class Examiner:
    """The dataset is listed, and its sample drawn, on the first request."""

    def __init__(self, load: Callable[[], Dataset], settings: Settings, plan: Plan) -> None:
        self._load, self._settings, self._plan = load, settings, plan
        self.dataset: Dataset | None = None
        self.sample: Sample | None = None

    def answer(self, request: Request) -> Report:
        settings, cache = self._settings, Cache(self._settings.cache_dir)
        model = Model(settings, cache)
        if self.dataset is None:
            self.dataset = self._load()
        self.sample = sample = self.sample or draw_sample(self.dataset, settings)

        def examine() -> bytes:
            with own_decoding_rules():
                return self._examined(request, sample, model, cache).encoded()

        if not all(self._plan.probe(name).is_built_in for name in request.probes):
            return Report.decoded(examine())
        measuring = {name: text for name, text in settings.measuring.items() if name != "since"}  # the sample has it
        trained_on = keras_runtime(settings.device) if request.trains(settings.engine) else None
        key = key_of("report", code_key(), sample.key, model.key, trained_on, measuring, request)
        return Report.decoded(cache.remember(key, examine))

    def _examined(self, request: Request, sample: Sample, model: Model, cache: Cache) -> Report:
        decoder = Decoder(sample, self._settings, cache)
        features = Features(sample.digests, decoder, model, cache)
        # SciPy loads while the workers read the images, and never in a run that the cache answers.
        with one_thread_each(), ThreadPoolExecutor(1) as background:
            background.submit(import_module, "pytest_biasgate.judging.examination")
            features.add(list(map(self._plan.probe, request.frozen_probes(self._settings.engine))), sample.judged)
        from pytest_biasgate.judging.examination import Examination

        with one_thread_each():  # again, since SciPy brings a BLAS of its own
            return Examination(request, sample, self._plan, self._settings, model, cache, decoder, features).report()
