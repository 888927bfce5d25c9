"""The one path from a dataset to its report, shared by the flag, the marker, the fixture and `audit()`."""

from collections.abc import Callable, Collection, Iterable
from contextlib import closing
from dataclasses import fields, replace

from pytest_biasgate.cache import Cache, code_key, key_of
from pytest_biasgate.datasets.dataset import Dataset
from pytest_biasgate.engines.fast import Network
from pytest_biasgate.errors import BiasgateError, SettingError
from pytest_biasgate.gate.darkroom import Darkroom
from pytest_biasgate.gate.features import Features
from pytest_biasgate.gate.plan import TRAINED, plan_for
from pytest_biasgate.gate.request import Request
from pytest_biasgate.gate.sample import Sample, draw_sample
from pytest_biasgate.gate.threads import one_thread_each
from pytest_biasgate.probes.catalogue import Catalogue
from pytest_biasgate.settings import Settings
from pytest_biasgate.verdict import baseline
from pytest_biasgate.verdict.diagnosis import diagnose
from pytest_biasgate.verdict.report import Contrast, Finding, ProbeResult, Report

_LOCAL_SETTINGS = ("dataset", "baseline", "update", "report", "cache_dir", "redact_paths")
_MEASURING_SETTINGS = tuple(setting.name for setting in fields(Settings) if setting.name not in _LOCAL_SETTINGS)


class Gate:
    def __init__(
        self, name: str, load: Callable[[], Dataset], settings: Settings, catalogue: Catalogue, *, pictures: bool
    ) -> None:
        self.name, self.settings, self.plan = name, settings, plan_for(settings, catalogue)
        self._load, self._pictures = load, pictures
        self._dataset: Dataset | None = None
        self._sample: Sample | None = None

    def report(self, only: Collection[str] | None = None) -> Report:
        """Judge the dataset by all configured probes, or by `only` some. Only a bad setting raises."""
        try:
            report = self._under_baseline(self._judged(only))
        except SettingError:
            raise
        except BiasgateError as error:
            report = self._described(Report("", error=str(error), skipped=error.files))
        report = report.redacted() if self.settings.redact_paths else report
        return replace(report, diagnosis=diagnose(report))

    def measure(self, name: str) -> ProbeResult:
        """One probe's figures, with no baseline."""
        return self._measured(Request((name,))).probes[0]

    def contrasts(self, region: str) -> tuple[Contrast, ...]:
        return self._measured(Request(contrasted=region)).contrasts

    def _measured(self, request: Request) -> Report:
        if not (report := self._examined(request)).images_used:
            raise BiasgateError(report.findings[0].message)
        return report

    def _judged(self, only: Collection[str] | None) -> Report:
        rows = [name for name, probe in self.plan.probes.items() if only is None or name in only or not probe.gates]
        fast = tuple(name for name in rows if not name.startswith(TRAINED))
        trained = [Request((name,)) for name in rows if name not in fast]
        contrasted = "crop" if {"crop", "crop+haar"} <= set(fast) else None
        whole = Request(fast, contrasted, self.settings.study, self._pictures and bool(fast))
        reports = [self._examined(request) for request in (whole, *trained)]
        report = replace(reports[0], probes=tuple(probe for part in reports for probe in part.probes))
        not_run = tuple(name for name in self.plan.probes if name not in rows)
        if report.probes and not not_run and all(probe.limit is None for probe in report.probes):
            blank = Finding("too-small", "Every probe sees the same thing in every image, so nothing was tested.")
            report = replace(report, findings=(*report.findings, blank))
        return self._described(replace(report, not_run=not_run))

    def _examined(self, request: Request) -> Report:
        settings, cache = self.settings, Cache(self.settings.cache_dir)
        network = Network(settings, cache)
        if cache.is_new:  # nothing can be answered from it, so the network may as well start loading
            network.worker.start()
        self._dataset = dataset = self._load() if self._dataset is None else self._dataset
        self._sample = sample = self._sample or draw_sample(dataset, self.settings)

        def compute() -> bytes:
            darkroom = Darkroom(sample, settings, cache)
            with closing(Features(sample.digests, darkroom, network, cache)) as features:
                with one_thread_each():
                    features.add(list(map(self.plan.probe, request.frozen_probes(settings.engine))), sample.judged)
                # SciPy loads here, while the network works, and never in a run that the cache answers.
                from pytest_biasgate.gate.examination import Examination

                examination = Examination(request, sample, self.plan, settings, network, cache, darkroom, features)
                with one_thread_each():
                    report = examination.report()
                features.wait()
            return report.encoded()

        if not all(self.plan.probe(name).is_built_in for name in (*request.rows, request.contrasted or "crop")):
            return Report.decoded(compute())
        measuring = self.settings.changed(*(name for name in _MEASURING_SETTINGS if name != "since"))
        key = key_of("report", code_key(), sample.key, network.key, measuring, request)
        return Report.decoded(cache.remember(key, compute))

    def _described(self, report: Report) -> Report:
        """Add what the listing knows, which the cache does not hold."""
        settings = self.settings.changed(*_MEASURING_SETTINGS)
        report = replace(report, name=self.name, settings=settings)
        if (dataset := self._dataset) is None:
            return report
        notes = (*dataset.notes, *report.notes, *(self._sample.notes if self._sample else ()))
        root = str(dataset.root) if dataset.root else None
        skipped = (*report.skipped, *dataset.skipped)
        return replace(
            report,
            images_found=len(dataset),
            classes=dataset.classes,
            source=str(dataset.source) if dataset.source else None,
            root=root,
            skipped=skipped,
            notes=notes,
        )

    def _under_baseline(self, report: Report) -> Report:
        if self.settings.update:
            return baseline.applied(report, baseline.accepting(report))
        if self.settings.baseline is None:
            return report
        if accepted := baseline.read(self.settings.baseline).datasets.get(self.name):
            return baseline.applied(report, accepted)
        return replace(report, notes=(*report.notes, "The baseline has no entry for this dataset."))


def merged(parts: Iterable[Report]) -> Report:
    """One report from those of several workers, which may each have run other probes."""
    parts = sorted(parts, key=lambda part: (part.error is None, -len(part.probes)))
    results = {probe.name: probe for part in parts for probe in part.probes}
    names = [*(probe.name for probe in parts[0].probes if not probe.name.startswith(TRAINED)), *sorted(results)]
    not_run = tuple(name for name in parts[0].not_run if name not in results)
    report = replace(parts[0], probes=tuple(results[name] for name in dict.fromkeys(names)), not_run=not_run)
    return replace(report, diagnosis=diagnose(report))
