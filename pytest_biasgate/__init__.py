"""Fail the build when an image dataset's labels can be predicted without seeing the subject."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pytest_biasgate.api import audit, load_dataset
    from pytest_biasgate.errors import BiasgateError
    from pytest_biasgate.sources.dataset import Dataset, Entry
    from pytest_biasgate.verdict.report import Report

__all__ = ["BiasgateError", "Dataset", "Entry", "Report", "audit", "load_dataset"]

_HOMES = {
    "BiasgateError": "errors",
    "Dataset": "sources.dataset",
    "Entry": "sources.dataset",
    "Report": "verdict.report",
    "audit": "api",
    "load_dataset": "api",
}


def __getattr__(name: str) -> Any:
    # Every pytest run imports this package, so nothing heavy loads until it is asked for.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
