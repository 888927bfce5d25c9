"""From a sample's features to its report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from pytest_biasgate.cache import Cache, key_of
from pytest_biasgate.errors import Skipped
from pytest_biasgate.evidence.cohort import Cohort, assemble, observe
from pytest_biasgate.features.decoder import Decoder
from pytest_biasgate.features.extraction import Features
from pytest_biasgate.judging import study
from pytest_biasgate.judging.attention import activation_maps
from pytest_biasgate.judging.batches import find_batches, with_batches
from pytest_biasgate.judging.bench import Bench
from pytest_biasgate.judging.plan import TRAINED, Plan
from pytest_biasgate.judging.request import STUDY_GRID, Request
from pytest_biasgate.judging.sheets import contact_sheets
from pytest_biasgate.judging.trainer import Trainer
from pytest_biasgate.probes.patches import PATCH, patch_side
from pytest_biasgate.probes.views import Probe, View
from pytest_biasgate.processes.threads import side_by_side
from pytest_biasgate.sampling.sample import Sample
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.accounting import refuse_losses
from pytest_biasgate.verdict.diagnosis import diagnose
from pytest_biasgate.verdict.leaks import find_leaks, spreads
from pytest_biasgate.verdict.report import Attention, Contrast, ProbeResult, Report, Study
from pytest_biasgate.vgg.model import Model

T = TypeVar("T")
_MOST_SHEETS = 4


@dataclass(frozen=True)
class Examination:
    request: Request
    sample: Sample
    plan: Plan
    settings: Settings
    model: Model
    cache: Cache
    decoder: Decoder
    features: Features

    def report(self) -> Report:
        has_full = "full" in self.request.frozen_probes(self.settings.engine)
        if self.sample.changes:
            self.features.add(self._capture_probes(), list(self.sample.digests))
        refuse_losses(self.sample.dataset, self.sample.digests, self.features.unreadable)
        skipped = tuple(sorted((Skipped(e.path, why) for e, why in self.features.unreadable.items()), key=str))
        cohort, copies, findings = assemble(self.sample, self.features, self.settings.split)
        report = Report("", skipped=skipped, copies=copies, findings=findings)
        if cohort is None:
            return report

        seen = observe(self.features, cohort.entries)
        evidence = find_leaks(seen, cohort.design, cohort.classes)
        key = key_of("cohort", self.sample.key, self.decoder.key, self.model.key, self.settings.split)
        trainer = Trainer(cohort, self.decoder, self.cache, self.settings, key)
        bench = Bench(cohort, self.features, trainer, self.settings, self.plan.alpha)
        report = replace(
            report,
            images_used=len(cohort.entries),
            notes=_small_image_note([patch_side(header.height, header.width) for header in seen.headers]),
            probes=self._results(bench),
            contrasts=self._contrasts(bench),
            leaks=tuple(found.leak for found in evidence),
            study=self._study(bench) if self.request.study else None,
            attention=self._attention(cohort) if has_full and self.request.rows else None,
        )
        batches = find_batches(self.sample, self.features, self._capture_probes(), self.settings, self.plan.alpha)
        report = with_batches(report, tuple(batches))
        if not self.request.pictures:
            return report
        sheets = contact_sheets(cohort, self.decoder, self._shown(report), diagnose(report).classes)
        return replace(
            report, sheets=tuple(sheets), spreads=spreads(evidence, seen, cohort.design.labels, cohort.classes)
        )

    def _capture_probes(self) -> list[Probe]:
        return [probe for probe in map(self.plan.probe, self.request.rows) if probe.gates and probe.region.cue]

    def _results(self, bench: Bench) -> tuple[ProbeResult, ...]:
        return tuple(_each(lambda name: bench.result(name, self.plan.probe(name)), self.request.rows))

    def _contrasts(self, bench: Bench) -> tuple[Contrast, ...]:
        names = self.request.contrasts
        views = _each(lambda name: bench.held_out(name, self.plan.probe(name), shuffled=False), names)
        return tuple(study.contrast(name, views[0], filtered) for name, filtered in zip(names, views, strict=True))[1:]

    def _attention(self, cohort: Cohort) -> Attention:
        (view,) = self.plan.probe("full").views
        with self.model.network(view.depth) as network:
            return activation_maps(cohort, self.decoder, network, view, self.features.column(view, cohort.entries))

    def _study(self, bench: Bench) -> Study:
        prefix = TRAINED if self.settings.engine == "train" else ""
        views = _each(lambda name: bench.held_out(name, self.plan.probe(name))[0], [prefix + n for n in STUDY_GRID])
        held_out = dict(zip(STUDY_GRID, views, strict=True))
        contrasts = {
            name: study.contrast(name, [held_out[name.partition("+")[0]]], [filtered])
            for name, filtered in held_out.items()
            if "+" in name
        }
        rows = (bench.measured(name, [view]) for name, view in (held_out | study.ensembles(held_out)).items())
        return Study(tuple(rows), tuple(contrasts.values()), study.paper_reading(contrasts))

    def _shown(self, report: Report) -> list[tuple[Probe, View]]:
        """The failing probes that see pixels, one of each region, or the first probe if none fails."""
        failing = sorted((r for r in report.probes if r.verdict == "biased"), key=lambda result: result.shows_scene)
        shown: dict[str, tuple[Probe, View]] = {}
        for result in failing or report.probes[:1]:
            probe = self.plan.probe(result.name)
            pictured = [view for view in probe.views if view.name == result.view and view.learner == "network"]
            shown.setdefault(probe.region.description, (probe, (*pictured, *probe.views)[0]))
        return [(probe, view) for probe, view in shown.values() if probe.region.filters != "none"][:_MOST_SHEETS]


def _each(work: Callable[[str], T], names: Sequence[str]) -> list[T]:
    """Heads are fitted side by side. Trained probes take turns on their one device."""
    return list((map if any(name.startswith(TRAINED) for name in names) else side_by_side)(work, names))


def _small_image_note(sides: Sequence[int]) -> tuple[str, ...]:
    side = int(np.median(sides))
    return (f"The images are small, so a corner is {side}×{side} pixels, not {PATCH}×{PATCH}.",) * (side < PATCH)
