"""The one path from a dataset to its report, shared by the flag, the marker, the fixture and `audit()`."""

import functools
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from pytest_biasgate import wire
from pytest_biasgate.baseline.apply import under_baseline
from pytest_biasgate.baseline.entries import Acceptance
from pytest_biasgate.cache import Cache, code_key, key_of
from pytest_biasgate.checks.listing import list_files
from pytest_biasgate.checks.running import run_checks
from pytest_biasgate.errors import BiasgateError, SettingError, Skipped
from pytest_biasgate.evidence.evidence import EVERY_RUN_VIEWS, Evidence
from pytest_biasgate.features.decoder import Decoder
from pytest_biasgate.features.extraction import Features
from pytest_biasgate.images.decoding import own_decoding_rules
from pytest_biasgate.plan import Plan
from pytest_biasgate.probes.patches import small_image_notes
from pytest_biasgate.processes.threads import one_thread_each
from pytest_biasgate.registry import Registry
from pytest_biasgate.report import Report
from pytest_biasgate.results import Result
from pytest_biasgate.sampling.sample import Sample, draw_sample
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.accounting import refuse_losses
from pytest_biasgate.sources.dataset import Dataset
from pytest_biasgate.vgg.model import Model

_SCIPY = ("scipy.special", "scipy.linalg", "scipy.sparse.csgraph", "scipy.spatial")


def run_gate(name: str, source: object, plan: Plan, registry: Registry) -> tuple[Report, Acceptance | None]:
    """Judge a dataset. With `update`, also give what to write to the baseline. Only a bad setting raises."""
    settings = plan.settings
    listed, acceptance = Report(name, settings=settings.measuring, not_run=plan.not_run), None
    try:
        # List the dataset.
        dataset = registry.load(source, settings)
        listed = _with_listing(listed, dataset)
        refuse_losses(dataset)
        plan = plan.on(dataset)

        # Draw the sample, and hash its files.
        sample = draw_sample(dataset, settings)
        cache = Cache(settings.cache_dir)
        model = Model(settings, cache)

        @functools.cache
        def gather() -> Evidence:
            # Extract each image's features.
            features = Features(sample, model, Decoder(sample, settings, cache), cache)
            _extract(features, plan, sample)
            refuse_losses(dataset, sample.digests, features.unreadable)
            return Evidence(sample, features, settings, is_partial=bool(plan.not_run))

        def examine() -> Report:
            # Run the checks, and whatever is wanted of the paper's study.
            evidence = gather()
            with one_thread_each():
                results = run_checks(plan.checks, evidence, pictures=plan.pictures)
                found = _describing(evidence).with_results(_showing_change(r, plan, evidence) for r in results)
                return plan.agenda.added_to(found, evidence, plan.alpha) if evidence.can_be_judged else found

        key = plan.key and key_of("report", code_key(), sample.key, model.key, plan.key)
        report = _joined(listed, _remembered(examine, key, cache), sample)

        # Apply the baseline.
        report, acceptance = under_baseline(report, sample, settings)

        # List every file with what still fails, if that is wanted.
        if plan.lists_files:
            with own_decoding_rules():
                report = replace(report, files=list_files(plan.checks, report, gather()))
    except SettingError:
        raise
    except BiasgateError as error:
        report = replace(listed, error=str(error), skipped=tuple(dict.fromkeys([*error.files, *listed.skipped])))
    except Exception as crash:
        if not settings.redact_paths:
            raise
        report = replace(listed, error=crash_message(crash, settings))
    return (report.redacted() if settings.redact_paths else report), acceptance


def crash_message(crash: Exception, settings: Settings) -> str:
    """With `redact-paths` this is all that is shown, since an exception and its frames can hold file names."""
    frame = traceback.extract_tb(crash.__traceback__)[-1]
    message = f"The gate crashed with {type(crash).__name__} at {Path(frame.filename).name}:{frame.lineno}."
    return f"{message} Run it without redact-paths to see more." if settings.redact_paths else message


def _extract(features: Features, plan: Plan, sample: Sample) -> None:
    # SciPy loads while the workers read the images, and never in a run that the cache answers.
    with one_thread_each(), ThreadPoolExecutor(1) as background:
        for module in _SCIPY:
            background.submit(import_module, module)
        features.add([*EVERY_RUN_VIEWS, *plan.views], sample.judged)
        features.add([*EVERY_RUN_VIEWS, *plan.batch_views], list(sample.digests))


def _remembered(examine: Callable[[], Report], key: object, cache: Cache) -> Report:
    """Fresh and cached reports take the same way through JSON, and so are equal."""

    def compute() -> bytes:
        with own_decoding_rules():
            return wire.encoded(examine()).encode()

    return wire.decoded(cache.remember(str(key), compute) if key else compute(), Report)


def _showing_change(result: Result, plan: Plan, evidence: Evidence) -> Result:
    """A reviewer is shown a change's images even if they pass."""
    if not (plan.pictures and result.change) or result.sheets:
        return result
    return next(check for check in plan.checks if check.name == result.name).illustrate(result, evidence)


def _with_listing(report: Report, dataset: Dataset) -> Report:
    return replace(
        report,
        images_found=len(dataset),
        images_excluded=dataset.excluded,
        classes=dataset.classes,
        source=str(dataset.source) if dataset.source else None,
        root=str(dataset.root) if dataset.root else None,
        skipped=dataset.skipped,
        notes=dataset.notes,
    )


def _describing(evidence: Evidence) -> Report:
    unreadable = [Skipped(entry.path, reason) for entry, reason in evidence.features.unreadable.items()]
    report = Report("", skipped=tuple(sorted(unreadable, key=str)), copies=evidence.cohort.copies)
    if not evidence.can_be_judged:
        return report
    return replace(report, images_used=len(evidence.entries), notes=small_image_notes(evidence.headers))


def _joined(listed: Report, found: Report, sample: Sample) -> Report:
    """What the listing knows, and what was found in the sample, which is all that the cache holds."""
    return replace(
        listed,
        images_used=found.images_used,
        skipped=(*found.skipped, *listed.skipped),
        notes=(*listed.notes, *found.notes, *sample.notes),
        probes=found.probes,
        checks=found.checks,
        contrasts=found.contrasts,
        copies=found.copies,
        study=found.study,
        attention=found.attention,
    )
