"""Every setting, declared once. Flags, ini keys and keywords are all derived from `Settings`."""

import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from pytest_biasgate.errors import SettingError

DEFAULT_PROBES = (
    "crop",
    "crop+median",
    "crop+haar",
    "crop+median+haar",
    "corners",
    "scramble:1",
    "scramble:16",
    "scramble:32",
    "margin",
    "noise",
    "levels",
    "metadata",
)
_LOCAL = ("dataset", "baseline", "update", "report", "cache_dir", "redact_paths")
REPORT_KINDS = ("json", "markdown", "html")

# A parser takes what the user wrote, as text or as a Python value, and raises ValueError with what it expects.
Parser = Callable[[Any], Any]


def _number(kind: type, low: float, high: float, expected: str) -> Parser:
    def parse(value: Any) -> Any:
        try:
            number = kind(str(value))
        except ValueError:
            raise ValueError(expected) from None
        if not low <= number < high:
            raise ValueError(expected)
        return number

    return parse


def _whole(least: int) -> Parser:
    return _number(int, least, 2**32, f"a whole number, {least} or more")


def _choice(*choices: str) -> Parser:
    def parse(value: Any) -> str:
        if (choice := str(value).strip().lower()) not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return choice

    return parse


def _switch(value: Any) -> bool:
    return _choice("true", "false", "yes", "no", "1", "0")(value) in ("true", "yes", "1")


def _many(value: Any) -> tuple[str, ...]:
    return tuple(map(str, value)) if isinstance(value, list | tuple | set) else (str(value),)


def _words(value: Any) -> list[str]:
    return [word for word in re.split(r"[,\s]+", ",".join(_many(value)).lower()) if word]


def _probes(value: Any) -> tuple[str, ...]:
    if not (names := _words(value)):
        raise ValueError("at least one probe")
    return tuple(dict.fromkeys(names))


def _threshold(value: Any) -> dict[str, float]:
    share = _number(float, 0, 1, "a fraction from 0 to under 1, such as 0.3 or crop=0.2,scramble=0.4")
    if isinstance(value, Mapping):
        value = [f"{probe}={amount}" for probe, amount in value.items()]
    parts = _words([re.sub(r"\s*=\s*", "=", part) for part in _many(value)]) or [""]
    return {probe: share(amount) for probe, _, amount in (part.rpartition("=") for part in parts)}


def _max_images(value: Any) -> float:
    if str(value).lower() == "all":
        return math.inf
    return int(_number(int, 10, math.inf, "a whole number, 10 or more, or all")(value))


def _roi(value: Any) -> tuple[float, ...]:
    expected = "left,top,right,bottom in fractions (0.1,0.1,0.9,0.9) or pixels, or a central share (0.8)"
    box = [_number(float, 0, math.inf, expected)(edge) for edge in _words(value)]
    if len(box) == 1 and box[0] <= 1:
        box = [(1 - box[0]) / 2] * 2 + [(1 + box[0]) / 2] * 2
    if len(box) != 4 or box[0] >= box[2] or box[1] >= box[3]:
        raise ValueError(expected)
    return tuple(box)


def _reports(value: Any) -> tuple[tuple[str, Path], ...]:
    targets = [target.partition(":") for target in _many(value)]
    if not all(kind in REPORT_KINDS and path for kind, _, path in targets):
        raise ValueError(f"KIND:PATH, where KIND is one of {', '.join(REPORT_KINDS)}")
    return tuple((kind, _path(path)) for kind, _, path in targets)


def _path(value: Any) -> Path:
    return Path(str(value)).expanduser()


def _paths(value: Any) -> tuple[Path, ...]:
    if not all(path.strip() for path in _many(value)):
        raise ValueError("a folder or a manifest")
    return tuple(map(_path, _many(value)))


def _weights(value: Any) -> str | Path:
    return str(value) if value in ("imagenet", "random") else _path(value)


def _setting(default: Any, parse: Parser, description: str, *, repeatable: bool = False) -> Any:
    facts = {"parse": parse, "help": description, "repeatable": repeatable, "switch": parse is _switch}
    return field(default=default, metadata=facts)


@dataclass(frozen=True)
class Settings:
    dataset: tuple[Path, ...] = _setting((), _paths, "folder or manifest to check", repeatable=True)
    probes: tuple[str, ...] = _setting(DEFAULT_PROBES, _probes, "the gating probes, comma-separated")
    threshold: Mapping[str, float] | None = _setting(
        None, _threshold, "most that accuracy may exceed chance: 0.3, or crop=0.2,scramble=0.4"
    )
    alpha: float = _setting(
        0.01, _number(float, 1e-12, 0.5, "a fraction over 0 and under 0.5"), "chance of a false alarm"
    )
    engine: str = _setting("fast", _choice("fast", "train"), "fast, or train to add VGG16 from scratch")
    device: str = _setting("auto", _choice("auto", "cpu", "gpu"), "auto, cpu or gpu")
    weights: str | Path = _setting("imagenet", _weights, "imagenet, random, or a safetensors file")
    max_images: float | None = _setting(None, _max_images, "size of the sample, or all")
    split: str = _setting("pooled", _choice("pooled", "given"), "pooled, or given to score on the test split")
    label: str | None = _setting(None, str, "manifest column, or regular expression over the path")
    group: str | None = _setting(None, str, "as label, for images that belong together (patient, session)")
    path_column: str | None = _setting(None, str, "manifest column that holds the images")
    split_column: str | None = _setting(None, str, "manifest column that holds the split")
    exclude: tuple[str, ...] = _setting((), _many, "glob of paths or classes to leave out", repeatable=True)
    roi: tuple[float, ...] | None = _setting(None, _roi, "part of each image to use: left,top,right,bottom")
    baseline: Path | None = _setting(None, _path, "file of accepted figures (biasgate-baseline.json)")
    update: bool = _setting(False, _switch, "accept today's figures as the baseline")
    since: str | None = _setting(None, str, "git revision or file list; newer files are tested as a batch")
    study: bool = _setting(False, _switch, "add the paper's whole grid of measurements")
    redact_paths: bool = _setting(False, _switch, "show short hashes in place of file names")
    report: tuple[tuple[str, Path], ...] = _setting(
        (), _reports, "KIND:PATH, where KIND is json, markdown or html", repeatable=True
    )
    seed: int = _setting(0, _whole(0), "seed of the sample, folds and shuffles")
    cache_dir: Path | None = _setting(None, _path, "folder for weights and cached work")
    epochs: int = _setting(20, _whole(1), "engine=train: passes over the training images")
    batch_size: int = _setting(32, _whole(1), "engine=train: images a step")
    learning_rate: float = _setting(
        1e-5, _number(float, 1e-30, 1, "a number over 0 and under 1"), "engine=train: RMSprop's rate"
    )
    input_size: int = _setting(224, _whole(32), "engine=train: side of the network's input")
    flips: bool = _setting(False, _switch, "engine=train: add mirrored copies of the training images")

    def updated(self, values: Mapping[str, Any], folder: Path | None = None) -> Self:
        """Return these settings with `values` laid over them. Relative paths start at `folder`."""
        declared = {setting.name: setting.metadata["parse"] for setting in fields(self)}
        parsed = {}
        for name, value in values.items():
            if name not in declared:
                raise SettingError(f"There is no setting {name!r}. The settings are {', '.join(declared)}.")
            if value is None:
                continue
            try:
                parsed[name] = _anchored(declared[name](value), folder or Path.cwd())
            except ValueError as expected:
                raise SettingError(f"{name.replace('_', '-')} is {value!r}; expected {expected}.") from None
        return replace(self, **parsed)

    @property
    def measuring(self) -> dict[str, str]:
        """The changed settings that bear on the figures, and not just on where things are read and written."""
        return self.changed(*(setting.name for setting in fields(self) if setting.name not in _LOCAL))

    def changed(self, *names: str) -> dict[str, str]:
        """The named settings that differ from their defaults, as text that means the same on any machine."""
        return {name: _as_text(value) for name in names if (value := getattr(self, name)) != getattr(Settings, name)}


def _anchored(value: Any, folder: Path) -> Any:
    if isinstance(value, tuple):
        return tuple(_anchored(part, folder) for part in value)
    return Path(os.path.normpath(folder / value)) if isinstance(value, Path) else value


def _as_text(value: Any) -> str:
    if isinstance(value, Mapping):
        return ",".join(f"{key}={amount}".lstrip("=") for key, amount in sorted(value.items()))
    if isinstance(value, tuple):
        return ",".join(map(str, value))
    return value.name if isinstance(value, Path) else "all" if value == math.inf else str(value)
