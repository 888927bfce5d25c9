"""Datasets that live in Python: tf.data, Hugging Face, PyTorch, or anything else that yields image and label."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.images.decoding import in_colour
from pytest_biasgate.images.picture import Content
from pytest_biasgate.settings import Settings
from pytest_biasgate.sources.columns import find_column, read_entries
from pytest_biasgate.sources.dataset import Dataset, Entry, numbered, row_of
from pytest_biasgate.sources.labels import split_named, text_of
from pytest_biasgate.sources.parquet import class_names
from pytest_biasgate.sources.spool import Spool


def load_object(source: Any, settings: Settings) -> Dataset:
    if isinstance(source, Mapping):
        return _load_splits(source, settings)
    if hasattr(source, "as_numpy_iterator"):
        return _load_tf_data(source, settings)
    if hasattr(source, "column_names") and hasattr(source, "__len__"):
        return _load_hugging_face(source, settings)
    if hasattr(source, "__getitem__") and hasattr(source, "__len__"):
        return _load_indexable(source, settings)
    raise BiasgateError(
        f"A {type(source).__name__} is not a dataset. Give a folder, a manifest, Dataset.from_arrays(...), "
        "a tf.data dataset, or anything indexable that yields (image, label)."
    )


def _load_splits(splits: Mapping[str, Any], settings: Settings) -> Dataset:
    parts = {str(name): load_object(source, settings) for name, source in splits.items()}
    origins = {
        entry._replace(path=f"{name}/{entry.path}", split=split_named(name)): (name, entry)
        for name, part in parts.items()
        for entry in part.entries
    }
    by_path = {entry.path: origin for entry, origin in origins.items()}

    def contents(sample: Sequence[Entry]) -> Iterator[tuple[str, Content]]:
        for name, part in parts.items():
            wanted = {entry.path: by_path[entry.path][1] for entry in sample if by_path[entry.path][0] == name}
            read = part.reader(list(wanted.values()))
            yield from ((path, read(entry)) for path, entry in wanted.items())

    return Dataset("dataset", list(origins), lambda sample: Spool(contents(sample)))


def _load_indexable(source: Any, settings: Settings) -> Dataset:
    targets = getattr(source, "targets", None)  # torchvision's way to give labels without decoding
    if targets is None or len(targets) != len(source):
        targets = [_pair(source[row], settings)[1] for row in range(len(source))]
    entries = numbered(len(source), _named(targets, getattr(source, "classes", None)))

    def reader(sample: Sequence[Entry]) -> Spool:
        return Spool((entry.path, _content(_pair(source[row_of(entry)], settings)[0])) for entry in sample)

    return Dataset("dataset", entries, reader)


def _load_hugging_face(source: Any, settings: Settings) -> Dataset:
    source = source.with_format(None)
    pictures = [name for name, feature in source.features.items() if type(feature).__name__ == "Image"]
    column = pictures[0] if len(pictures) == 1 else find_column("path_column", pictures or source.features, settings)
    if pictures:  # the file's own bytes keep its format and bit depth
        source = source.cast_column(column, replace(source.features[column], decode=False))

    def values_of(name: str) -> list[Any]:
        return class_names(source[name][:], getattr(source.features[name], "names", None))

    entries, skipped = read_entries([f"#{row}" for row in range(len(source))], source.features, values_of, settings)

    def reader(sample: Sequence[Entry]) -> Spool:
        return Spool((entry.path, _content(source[row_of(entry)][column])) for entry in sample)

    return Dataset("dataset", entries, reader, skipped=tuple(skipped))


def _load_tf_data(source: Any, settings: Settings) -> Dataset:
    if source.cardinality() == -1:
        raise BiasgateError("The tf.data dataset repeats for ever. Pass it as it is before .repeat().")
    image, _ = _pair(source.element_spec, settings)
    is_batched = image.shape.rank == 4 or (image.shape.rank == 3 and (image.shape[-1] or 0) > 4 and not image.shape[0])
    labels = []

    def contents() -> Iterator[tuple[str, Content]]:
        # One pass keeps everything, because a second may come in another order.
        items = (source.unbatch() if is_batched else source).as_numpy_iterator()
        for row, (pixels, label) in enumerate(map(partial(_pair, settings=settings), items)):
            labels.append(label)
            yield f"#{row}", _content(pixels)

    spool = Spool(contents())
    entries = numbered(len(labels), _named(labels, getattr(source, "class_names", None)))
    return Dataset("dataset", entries, lambda _: spool)


def _pair(item: Any, settings: Settings) -> tuple[Any, Any]:
    if isinstance(item, Mapping):
        return item[find_column("path_column", item, settings)], item[find_column("label", item, settings)]
    if not isinstance(item, tuple | list) or len(item) < 2:
        raise BiasgateError("Each item must be (image, label). For arrays, use Dataset.from_arrays(images, labels).")
    return item[0], item[1]


def _named(labels: Any, names: Sequence[str] | None) -> list[str]:
    by_number = {str(number): str(name) for number, name in enumerate(() if names is None else names)}
    return [by_number.get(text, text) for text in map(text_of, labels)]


def _content(image: Any) -> Content:
    if isinstance(image, Mapping):
        image = image["bytes"] or image["path"]
    if isinstance(image, str | Path):
        return Path(image).read_bytes() if Path(image).is_file() else b""
    if getattr(image, "mode", None) in ("P", "PA", "CMYK", "YCbCr"):
        image = in_colour(image)
    return image if isinstance(image, bytes) else np.asarray(image)
