"""The one path from a dataset to its report, shared by the flag, the marker, the fixture and `audit()`."""

import functools
import traceback
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from pytest_biasgate import wire
from pytest_biasgate.baseline.apply import under_baseline
from pytest_biasgate.baseline.entries import Acceptance
from pytest_biasgate.cache import Cache, code_key, key_of
from pytest_biasgate.errors import BiasgateError, SettingError
from pytest_biasgate.evidence.evidence import Evidence
from pytest_biasgate.evidence.gathering import gather_evidence
from pytest_biasgate.images.decoding import own_decoding_rules
from pytest_biasgate.judging import file_rows, judge_sample
from pytest_biasgate.plan import Plan
from pytest_biasgate.probes.catalogue import IN_THE_PROBE
from pytest_biasgate.registry import Registry
from pytest_biasgate.repair.attempt import with_repair
from pytest_biasgate.repair.files import with_earlier_repair
from pytest_biasgate.report import Report
from pytest_biasgate.sampling.sample import draw_sample
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.accounting import refuse_losses
from pytest_biasgate.sources.dataset import Dataset
from pytest_biasgate.vgg.model import Model


def run_gate(name: str, source: object, plan: Plan, registry: Registry) -> tuple[Report, Acceptance | None]:
    """Judge a dataset. With `update`, also give what to write to the baseline.

    A dataset that cannot be judged gets a report with an error. A bad setting raises, and so does a crash.
    """
    asked, settings, dataset, acceptance = plan, plan.settings, None, None
    try:
        # 1. List the dataset.
        dataset = registry.load(source, settings)
        refuse_losses(dataset)

        # 2. Draw the sample, and hash its files. Several labels an image share alpha.
        sample = draw_sample(dataset, settings)
        if labels := sum(bool(drawn.having) for drawn in sample.labels.values()):
            plan = plan.shared_over(labels, registry)
        plan = plan.on(dataset)

        # 3. Extract its features and run the checks, unless the cache has that result.
        cache = Cache(settings.cache_dir)
        model = Model(settings, cache)
        evidence = functools.cache(functools.partial(gather_evidence, sample, plan.needs, model, settings, cache))
        with own_decoding_rules(), closing(model):
            report = _judged(evidence, plan, cache, sample_key=(code_key(), sample.key, model.key))
        report = _with_listing(replace(report, name=name, notes=(*report.notes, *sample.notes)), dataset, asked)

        # 4. Apply the baseline.
        report, acceptance = under_baseline(report, sample, settings)

        # 5. List every file with what still fails, if that is wanted.
        if plan.lists_files:
            with own_decoding_rules(), closing(model):
                report = replace(report, files=file_rows(report, evidence(), plan))

        # 6. Repair the dataset, if that is wanted.
        report = with_repair(report, sample, settings, registry, run_gate)
    except SettingError:
        raise
    except BiasgateError as error:
        report = _with_listing(Report(name, error=str(error), skipped=error.files), dataset, asked)
    except Exception as crash:
        if not settings.redact_paths:
            raise
        report = _with_listing(Report(name, error=crash_message(crash, settings)), dataset, asked)
    report = with_earlier_repair(report, settings)
    return (report.redacted() if settings.redact_paths else report), acceptance


def _judged(evidence: Callable[[], Evidence], plan: Plan, cache: Cache, sample_key: object) -> Report:
    def read_the_sample() -> bytes:
        evidence()
        return b""

    # The plan's key may stand for every file. A new sample needs no lookup, so they are hashed while it is read.
    cache.remember(key_of("seen", sample_key), read_the_sample)
    plan_key = plan.key
    key = None if plan_key is None else key_of("report", sample_key, plan_key)
    stored = cache.remember(key, lambda: wire.encoded(judge_sample(evidence(), plan)).encode())
    return wire.decoded(stored, Report)


def crash_message(crash: Exception, settings: Settings) -> str:
    """With `redact-paths` this is all that is shown, since an exception and its frames can hold file names."""
    frame = traceback.extract_tb(crash.__traceback__)[-1]
    probe = "".join(f", {note}" for note in getattr(crash, "__notes__", ()) if note.startswith(IN_THE_PROBE))
    message = f"The gate crashed with {type(crash).__name__} at {Path(frame.filename).name}:{frame.lineno}{probe}."
    return f"{message} Run it without redact-paths to see more." if settings.redact_paths else message


def _with_listing(report: Report, dataset: Dataset | None, plan: Plan) -> Report:
    """Add what the plan and the listing know, which the cache does not hold."""
    report = replace(report, settings=plan.settings.measuring, not_run=plan.not_run)
    report = replace(report, outputs=tuple(dict(plan.settings.report)))
    if dataset is None:
        return report
    return replace(
        report,
        images_found=len(dataset),
        images_excluded=dataset.excluded,
        classes=dataset.classes,
        source=str(dataset.source) if dataset.source else None,
        root=str(dataset.root) if dataset.root else None,
        reading=dataset.reading,
        skipped=(*report.skipped, *dataset.skipped),
        notes=(*dataset.notes, *report.notes),
    )
