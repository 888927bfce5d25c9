"""What datasets are called in test ids, reports and the baseline."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from pytest_biasgate.sources.dataset import Dataset


def name_of(source: object) -> str:
    if isinstance(source, str | PathLike):
        path = Path(source).absolute()
        return path.stem if path.is_file() else path.name
    return source.name if isinstance(source, Dataset) else "dataset"


def path_of(source: object) -> Path | None:
    """The folder or manifest, if the dataset is on disk."""
    if isinstance(source, str | PathLike):
        return Path(source).expanduser().absolute()
    return (source.source or source.root) if isinstance(source, Dataset) else None


def distinct_names(paths: Sequence[Path]) -> dict[str, Path]:
    """Datasets of one name, such as a/train and b/train, get as much of their paths as tells them apart."""
    names = {path: name_of(path) for path in paths}
    for depth in range(1, max((len(path.parts) for path in paths), default=0) + 1):
        taken = list(names.values())
        names = {path: "/".join(path.parts[-depth:]) if taken.count(name) > 1 else name for path, name in names.items()}
    return {name: path for path, name in names.items()}
