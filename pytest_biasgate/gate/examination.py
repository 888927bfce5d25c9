"""The work behind a report that is not in the cache."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import TypeVar

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from pytest_biasgate.cache import Cache, key_of
from pytest_biasgate.engines.fast import Network
from pytest_biasgate.engines.hardware import usable_cores
from pytest_biasgate.gate import study
from pytest_biasgate.gate.batches import find_batches
from pytest_biasgate.gate.bench import Bench
from pytest_biasgate.gate.cohort import assemble, observe, unreadable_files
from pytest_biasgate.gate.darkroom import Darkroom
from pytest_biasgate.gate.evidence import activation_maps, contact_sheets
from pytest_biasgate.gate.features import Features
from pytest_biasgate.gate.plan import TRAINED, Plan
from pytest_biasgate.gate.request import Request
from pytest_biasgate.gate.sample import Sample
from pytest_biasgate.gate.training import Trainer
from pytest_biasgate.probes.patches import PATCH, patch_side
from pytest_biasgate.probes.views import Probe, View
from pytest_biasgate.settings import Settings
from pytest_biasgate.verdict.diagnosis import diagnose
from pytest_biasgate.verdict.leaks import find_leaks, spreads
from pytest_biasgate.verdict.report import Finding, Report, Study

T = TypeVar("T")
_MOST_SHEETS = 4
_MOST_HEADS_AT_ONCE = 4


@dataclass(frozen=True)
class Examination:
    sample: Sample
    plan: Plan
    settings: Settings
    network: Network
    cache: Cache

    def report(self, request: Request) -> Report:
        darkroom = Darkroom(self.sample, self.settings, self.cache)
        with (
            _one_thread_each(),
            closing(Features(self.sample.digests, darkroom, self.network, self.cache)) as features,
        ):
            report = self._report(request, darkroom, features)
            features.wait()
            return report

    def _report(self, request: Request, darkroom: Darkroom, features: Features) -> Report:
        rows = {name: self.plan.probe(name) for name in request.rows}
        contrasted = (
            [request.contrasted, *study.contrast_names(request.contrasted)] if request.contrasted else []
        )
        studied = study.GRID if request.study and self.settings.engine == "fast" else ["full"] * request.study
        fast = [name for name in (*rows, *contrasted, *studied) if not name.startswith(TRAINED)]
        features.add([self.plan.probe(name) for name in fast], self.sample.judged)
        capture = [p for name, p in rows.items() if p.gates and p.region.cue and name in fast]
        if self.sample.changes:
            features.add(capture, list(self.sample.digests))

        skipped = unreadable_files(self.sample, features)
        cohort, copies, findings = assemble(self.sample, features, self.settings.split)
        report = Report("", skipped=skipped, copies=copies, findings=findings)
        if cohort is None:
            return report
        seen = observe(features, cohort.entries)
        evidence = find_leaks(seen, cohort.design, cohort.classes)
        key = key_of("cohort", self.sample.key, darkroom.key, self.network.key, self.settings.split)
        trainer = Trainer(cohort, darkroom, self.cache, self.settings, key)
        bench = Bench(cohort, features, trainer, self.settings, self.plan.alpha)
        # Probes that need no network go first, while it is still at work.
        results = {
            name: bench.result(name, p)
            for name, p in rows.items()
            if p.views[0].learner != "network" or name not in fast
        }
        features.wait()
        results |= _side_by_side(
            lambda name: bench.result(name, rows[name]), [name for name in rows if name not in results]
        )
        filtered = _side_by_side(
            lambda name: bench.held_out(name, self.plan.probe(name), shuffled=False), contrasted
        )
        report = replace(
            report,
            images_used=len(cohort.entries),
            notes=_small_image_note([patch_side(header.height, header.width) for header in seen.headers]),
            probes=tuple(results[name] for name in rows),
            contrasts=tuple(
                study.contrast(name, filtered[contrasted[0]], filtered[name]) for name in contrasted[1:]
            ),
            leaks=tuple(found.leak for found in evidence),
            study=self._study(bench) if request.study else None,
        )
        report = self._with_batches(report, features, capture)
        if "full" in fast and request.rows:
            view = self.plan.probe("full").views[0]
            attention = activation_maps(
                cohort, darkroom, self.network, view, features.column(view, cohort.entries)
            )
            report = replace(report, attention=attention)
        if request.pictures:
            sheets = contact_sheets(cohort, darkroom, self._shown(report), diagnose(report).classes)
            by_class = spreads(evidence, seen, cohort.design.labels, cohort.classes)
            report = replace(report, sheets=tuple(sheets), spreads=by_class)
        return report

    def _with_batches(self, report: Report, features: Features, probes: Sequence[Probe]) -> Report:
        batches = tuple(find_batches(self.sample, features, probes, self.settings, self.plan.alpha))
        results = []
        for result in report.probes:
            findings = (
                Finding(
                    "batch",
                    f"the {batch.files} new files in {batch.leak.subject} are told from its older ones with "
                    f"{batch.probes[result.name]:.0%} accuracy, and other classes got no such files",
                    batch.leak.subject,
                )
                for batch in batches
                if result.name in batch.probes
            )
            results.append(replace(result, findings=(*result.findings, *findings)))
        return replace(report, batches=batches, probes=tuple(results))

    def _study(self, bench: Bench) -> Study:
        prefix = TRAINED if self.settings.engine == "train" else ""
        held_out = {
            name: bench.held_out(prefix + name, self.plan.probe(prefix + name))[0] for name in study.GRID
        }
        contrasts = {
            name: study.contrast(name, [held_out[name.partition("+")[0]]], [filtered])
            for name, filtered in held_out.items()
            if "+" in name
        }
        rows = (bench.measured(name, [view]) for name, view in (held_out | study.ensembles(held_out)).items())
        return Study(tuple(rows), tuple(contrasts.values()), study.paper_reading(contrasts))

    def _shown(self, report: Report) -> list[tuple[Probe, View]]:
        """The failing probes, one of each region, or the first probe if none fails."""
        failing = sorted(
            (r for r in report.probes if r.verdict == "biased"), key=lambda result: result.shows_scene
        )
        shown: dict[str, tuple[Probe, View]] = {}
        for result in failing or report.probes[:1]:
            probe = self.plan.probe(result.name)
            pictured = [
                view for view in probe.views if view.name == result.view and view.learner == "network"
            ]
            shown.setdefault(probe.region.description, (probe, (*pictured, *probe.views)[0]))
        return list(shown.values())[:_MOST_SHEETS]


@contextmanager
def _one_thread_each() -> Iterator[None]:
    """The work is shared out by image and by probe, and the libraries' own threads would only compete."""
    usual = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        cv2.setNumThreads(usual)


def _side_by_side(work: Callable[[str], T], names: Sequence[str]) -> dict[str, T]:
    with ThreadPoolExecutor(min(usable_cores(), _MOST_HEADS_AT_ONCE)) as pool:
        return dict(zip(names, pool.map(work, names), strict=True))


def _small_image_note(sides: Sequence[int]) -> tuple[str, ...]:
    side = int(np.median(sides))
    return (f"The images are small, so a corner is {side}×{side} pixels, not {PATCH}×{PATCH}.",) * (
        side < PATCH
    )
