"""What a column's name says about it."""

import re

from pytest_biasgate.sources.columns import plain_name

# Only these words may stand beside the main one: `tumor_site` and `support_devices` describe the subject.
_BEFORE = (
    "acquisition|acq|capture|collection|clinical|data|dataset|image|img|imaging|medical|original|origin|recruiting"
    "|referring|scan|slide|source|stain|staining|study|tissuesource|trial|dicom|ct|mr|mri|xray|us"
)
_ACQUISITION = (
    "site|hospital|cent(?:er|re)|clinic|institution|institute|facility|lab|laboratory|provider|scanner|device|camera"
    "|cam|machine|microscope|instrument|equipment|sensor|station|manufacturer|vendor|source|dataset|batch|view"
)
_AFTER = "id|name|code|no|nr|num|number|index|type|model|make|maker|brand|serial|position"
_ACQUISITION_NAME = re.compile(rf"(?:{_BEFORE})*({_ACQUISITION})(?:e?s)?(?:{_AFTER}|{_ACQUISITION})*")

_IDS_AND_DATES = {
    *("id", "uid", "uuid", "index", "idx", "row", "unnamed", "no", "nr"),
    *("date", "time", "datetime", "timestamp", "path", "filepath", "filename", "url", "folder"),
}
_PERSONAL = {"sex", "gender", "age", "race", "ethnicity"}


def acquisition_word(column: str) -> str | None:
    """`scanner` for `Scanner Model`. None unless the column says where or how an image was taken."""
    match = _ACQUISITION_NAME.fullmatch(plain_name(column))
    return match[1] if match else None


def is_id_or_date(column: str) -> bool:
    return bool(_words(column) & _IDS_AND_DATES)


def is_personal(column: str) -> bool:
    """Such a column is not derived from the label, however well it matches."""
    return bool(_words(column) & _PERSONAL)


def _words(column: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", column)}
