"""The labels of a PyTorch dataset, or of anything else that is indexed by position, as training sees them."""

from collections.abc import Callable, Sequence
from typing import Any

from pytest_biasgate.sources.labels import named, text_of

_ROWS_CHECKED = 16  # beyond one of each class


def labels_of(source: Any, label_at: Callable[[int], Any]) -> list[str]:
    """Reading an item decodes its image, so the labels that the source declares are used if its items bear them out."""
    declared = _declared(source)
    if declared is not None and _agree(declared, label_at):
        labels = declared
    else:
        labels = [text_of(label_at(row)) for row in range(len(source))]
    return named(labels, getattr(source, "classes", None)) if _names_hold(source, labels) else labels


def _stored(source: Any) -> list[Any] | None:
    """`targets` is torchvision's way to give labels without decoding."""
    targets = getattr(source, "targets", None)
    if targets is None or len(targets) != len(source):
        return None
    return list(targets.tolist() if hasattr(targets, "tolist") else targets)


def _declared(source: Any) -> list[str] | None:
    if hasattr(source, "indices") and hasattr(source, "dataset"):  # a Subset
        whole = _declared(source.dataset)
        if whole is None or len(source.indices) != len(source):
            return None
        return [whole[row] for row in source.indices]
    if (targets := _stored(source)) is None:
        return None
    if transform := getattr(source, "target_transform", None):
        return [text_of(transform(target)) for target in targets]
    return list(map(text_of, targets))


def _agree(labels: Sequence[str], label_at: Callable[[int], Any]) -> bool:
    one_of_each = {label: row for row, label in enumerate(labels)}.values()
    spread = range(0, len(labels), max(1, len(labels) // _ROWS_CHECKED))
    return all(text_of(label_at(row)) == labels[row] for row in {*one_of_each, *spread})


def _names_hold(source: Any, labels: list[str]) -> bool:
    """`classes` names the stored labels, and not what they are turned into."""
    if (targets := _stored(source)) is not None:
        return list(map(text_of, targets)) == labels
    inner = getattr(source, "dataset", None)
    return not getattr(source, "target_transform", None) and not getattr(inner, "target_transform", None)
