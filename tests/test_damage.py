"""However a dataset is damaged, its counts add up, and a stamped class does not get through."""

import functools
import tempfile
from pathlib import Path

from forms import put
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from scenes import encoded, shots, stamped

from pytest_biasgate import BiasgateError, load_dataset

EACH = 40
CLASSES = ("gear", "nut", "sick")


@functools.cache
def contents(label):
    images = shots(label, EACH)
    return [encoded(stamped(image) if label == "sick" else image, compress_level=0) for image in images]


def replace_by_link(file):
    file.unlink()
    file.symlink_to("gone")


# Each leaves a trace. A file that is deleted from a folder with no manifest is simply not in the dataset.
FILE_DAMAGE = {
    "truncate": lambda file: file.write_bytes(file.read_bytes()[:200]),
    "empty": lambda file: file.write_bytes(b""),
    "rename": lambda file: file.rename(file.with_suffix(".bak")),
    "stub": lambda file: file.rename(f"{file}.dvc").write_text("outs: []"),
    "dangle": replace_by_link,
}
ROW_DAMAGE = {
    "no path": lambda path, label: [f",{label},"],
    "NA": lambda path, label: [f"{path},NA,"],
    "repeat": lambda path, label: [f"{path},{label},"] * 2,
    "open quote": lambda path, label: [f'{path},{label},"5 inch'],
    "close quote": lambda path, label: [f'{path},{label},6 inch"'],
    "long note": lambda path, label: [f'{path},{label},"one\ntwo"'],
    "mistype": lambda path, label: [f"x{path},{label},"],
    "extra cell": lambda path, label: [f"{path},{label},,more"],
}
DAMAGE_BY_LAYOUT = {
    "folders": [*FILE_DAMAGE],
    "splits": [*FILE_DAMAGE],
    "labels.csv": [*FILE_DAMAGE, *ROW_DAMAGE, "drop file"],
    "metadata.csv": [*FILE_DAMAGE, *ROW_DAMAGE, "drop file", "drop row"],
}


@st.composite
def plans(draw):
    """A layout, and the damage to each image that has some."""
    layout = draw(st.sampled_from(list(DAMAGE_BY_LAYOUT)))
    damage = {}
    for _ in range(draw(st.integers(1, 3))):
        kind = draw(st.sampled_from(DAMAGE_BY_LAYOUT[layout]))
        label = draw(st.sampled_from(["sick", *CLASSES]))
        count = draw(st.sampled_from([EACH, 1, 2, EACH // 2, EACH - 1]))
        first = draw(st.integers(0, EACH - count))
        damage |= {(label, number): kind for number in range(first, first + count)}
    return layout, damage


def build(root, layout, damage):
    """Returns the source, and the paths of its rows if it has a manifest."""
    rows = []
    for label in CLASSES:
        for number, content in enumerate(contents(label)):
            path = f"{label}/{number}.png"
            if layout == "splits":
                path = f"{('train', 'test')[number % 2]}/{path}"
            kind = damage.get((label, number))
            if kind != "drop file":
                put(root / path, content)
            if kind in FILE_DAMAGE:
                FILE_DAMAGE[kind](root / path)
            if kind in ROW_DAMAGE:
                rows += ROW_DAMAGE[kind](path, label)
            elif kind != "drop row":
                rows.append(f"{path},{label},")
    if not layout.endswith(".csv"):
        return root, []
    (root / layout).write_text("\n".join(["path,label,notes", *rows]))
    return root / layout if layout == "labels.csv" else root, [row.partition(",")[0] for row in rows]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(plans(), st.sampled_from([[], ["gear"], ["1*"]]))
def test_the_counts_add_up(plan, exclude):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        source, rows = build(root, *plan)
        try:
            dataset = load_dataset(source, exclude=exclude)
        except BiasgateError:
            reject()
        expected = len(rows)
        if source == root:
            files = [file.relative_to(root).as_posix() for file in root.rglob("*.*") if file.name != "metadata.csv"]
            expected += sum(file.removesuffix(".dvc") not in rows for file in files)
        assert len(dataset) + len(dataset.skipped) + dataset.excluded == expected


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(plan=plans())
def test_a_stamped_class_never_passes(audit, plan):
    with tempfile.TemporaryDirectory() as folder:
        report = audit(build(Path(folder), *plan)[0], probes="margin")
    assert not report.passed


def test_without_the_stamped_class_the_same_dataset_passes(audit, tmp_path):
    assert audit(build(tmp_path, "folders", {})[0], probes="margin", exclude="sick").passed
