"""The one path from a dataset to its report, shared by the flag, the marker, the fixture and `audit()`."""

from collections.abc import Callable, Collection
from dataclasses import replace

from pytest_biasgate.baseline import file as baseline_file
from pytest_biasgate.baseline.accept import accepting
from pytest_biasgate.baseline.apply import applied
from pytest_biasgate.errors import BiasgateError, SettingError
from pytest_biasgate.gate.examiner import Examiner
from pytest_biasgate.judging.plan import TRAINED, plan_for
from pytest_biasgate.judging.request import Request
from pytest_biasgate.probes.catalogue import Catalogue
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.dataset import Dataset
from pytest_biasgate.verdict.diagnosis import diagnose
from pytest_biasgate.verdict.report import Contrast, Finding, ProbeResult, Report


class Gate:
    def __init__(
        self, name: str, load: Callable[[], Dataset], settings: Settings, catalogue: Catalogue, *, pictures: bool
    ) -> None:
        self.name, self.settings, self.plan = name, settings, plan_for(settings, catalogue)
        self._examiner, self._pictures = Examiner(load, settings, self.plan), pictures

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
        if not (report := self._examiner.answer(request)).images_used:
            raise BiasgateError(report.findings[0].message)
        return report

    def _judged(self, only: Collection[str] | None) -> Report:
        rows = [name for name, probe in self.plan.probes.items() if only is None or name in only or not probe.gates]
        fast = tuple(name for name in rows if not name.startswith(TRAINED))
        trained = [Request((name,)) for name in rows if name not in fast]
        contrasted = "crop" if {"crop", "crop+haar"} <= set(fast) else None
        whole = Request(fast, contrasted, self.settings.study, self._pictures and bool(fast))
        reports = [self._examiner.answer(request) for request in (whole, *trained)]
        report = replace(reports[0], probes=tuple(probe for part in reports for probe in part.probes))
        not_run = tuple(name for name in self.plan.probes if name not in rows)
        if report.probes and not not_run and all(probe.limit is None for probe in report.probes):
            blank = Finding("too-small", "Every probe sees the same thing in every image, so nothing was tested.")
            report = replace(report, findings=(*report.findings, blank))
        return self._described(replace(report, not_run=not_run))

    def _described(self, report: Report) -> Report:
        """Add what the listing knows, which the cache does not hold."""
        report = replace(report, name=self.name, settings=self.settings.measuring)
        dataset, sample = self._examiner.dataset, self._examiner.sample
        if dataset is None:
            return report
        notes = (*dataset.notes, *report.notes, *(sample.notes if sample else ()))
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
            return applied(report, accepting(report))
        if self.settings.baseline is None:
            return report
        if accepted := baseline_file.read(self.settings.baseline).datasets.get(self.name):
            return applied(report, accepted)
        return replace(report, notes=(*report.notes, "The baseline has no entry for this dataset."))
