"""Labels, groups and splits as people and their tools write them."""

import re
from typing import Any

from pytest_biasgate.errors import BiasgateError

_SPLIT = re.compile(
    r"(?:seg_)?(?:(?P<train>train(?:ing)?)|(?P<val>val(?:id(?:ation)?)?|dev)|(?P<test>test(?:ing)?|holdout))"
    r"(?:[ _-]?(?:set|data|images))?",
    re.IGNORECASE,
)
# What R, pandas, databases and spreadsheets write for a missing value.
_MISSING = re.compile(r"NA|<NA>|#?N/A|n/a|NaN|nan|NULL|null|#[A-Z/0]+[!?]")


def split_named(name: str) -> str | None:
    """`train`, `val` or `test` for any usual spelling of them."""
    match = _SPLIT.fullmatch(name.strip())
    return match.lastgroup if match else None


def text_of(value: Any) -> str:
    """A label, group or split as text; empty if it is missing."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        if len(value) > 1 and sorted(value) == [0] * (len(value) - 1) + [1]:
            return str(value.index(1))
        if len(value) > 1:
            raise BiasgateError(several_labels("a list of labels"))
        return text_of(value[0]) if value else ""
    if value is None or value != value:
        return ""
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    if _MISSING.fullmatch(text.strip()):
        return ""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text.strip())


def several_labels(evidence: str) -> str:
    return (
        f"The dataset gives an image several labels ({evidence}), and the gate judges one at a time. "
        "Pick one column with label=COLUMN, such as a yes/no column for one finding."
    )
