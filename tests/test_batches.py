"""`--biasgate-since`: new files, tested against the older files of their class."""

import hashlib

import pytest
from conftest import DEFAULT_PROBES
from repository import commit
from scenes import shots, stamped, write_dataset, write_images

CLASSES = ("gear", "nut", "washer")


@pytest.fixture
def data(pytester):
    return write_dataset(pytester.path / "data", CLASSES)


def add(data, stamped_classes, clean_classes=()):
    for name in (*stamped_classes, *clean_classes):
        images = shots(f"new {name}", 25)
        write_images(data / name, map(stamped, images) if name in stamped_classes else images, "new")


@pytest.mark.parametrize(
    ("stamped_classes", "clean_classes", "verdict"),
    [(["nut"], [], "biased"), (["nut"], ["gear", "washer"], "biased"), (CLASSES, [], "pass"), ([], ["nut"], "pass")],
)
def test_a_batch_fails_when_its_cue_is_in_only_some_classes(
    gate, pytester, data, stamped_classes, clean_classes, verdict
):
    base = commit(pytester.path)
    add(data, stamped_classes, clean_classes)
    # A batch this large shows in the whole dataset's traces, but not to its probes.
    diluted, run = gate(dataset=data, probes=",".join(DEFAULT_PROBES)), gate(dataset=data, since=base)
    assert (diluted.report["verdict"], run.report["verdict"]) == ("pass", verdict)
    if verdict == "biased":
        cue = run.report["diagnosis"]["cues"][0]
        assert (cue["name"], cue["classes"]) == ("mark", ["nut"])
        assert all(path.startswith("nut/new") for path in cue["examples"])


@pytest.mark.parametrize("history", ["git", "list"])
def test_changed_files_count_as_new(gate, pytester, data, history):
    lines = (
        f"{hashlib.sha256(f.read_bytes()).hexdigest()}  {f.relative_to(pytester.path)}" for f in data.rglob("*.png")
    )
    (pytester.path / "files.txt").write_text("\r\n".join(lines))
    since = commit(pytester.path) if history == "git" else "files.txt"
    write_images(data / "nut", map(stamped, shots("nut")[:25]))
    assert "the 25 new files in nut" in gate(dataset=data, since=since).report["summary"]


def test_a_batch_can_be_accepted_and_the_loosening_is_shown(gate, pytester, data):
    gate("--biasgate-update", dataset=data)
    base = commit(pytester.path)
    add(data, ["nut"])
    assert gate(dataset=data, since=base).status == 1
    gate("--biasgate-update", dataset=data, since=base)
    assert gate("--biasgate-report=markdown:summary.md", dataset=data, since=base).status == 0
    summary = (pytester.path / "summary.md").read_text()
    assert "loosens the baseline" in summary.splitlines()[0]
    assert "the batch of 25 new files in nut is newly accepted" in summary


def test_an_unknown_revision_is_an_error(gate, pytester, data):
    commit(pytester.path)
    assert "neither a file nor a revision" in gate(dataset=data, since="nowhere").report["error"]


def test_a_second_bad_batch_fails_too_and_the_advice_names_the_revision(gate, pytester, data):
    write_images(data / "nut", shots("first", 22, 4.0), "first")
    base = commit(pytester.path)
    write_images(data / "nut", shots("second", 40, 4.0), "second")
    run = gate(dataset=data, since=base)
    assert run.report["batches"]
    assert f"--biasgate-update --biasgate-since={base}" in run.prose


@pytest.mark.parametrize(("fault", "verdict"), [(lambda image: image, "biased"), (stamped, "pass")])
def test_a_few_new_files_in_the_other_class_excuse_a_batch_only_if_they_are_alike(gate, pytester, fault, verdict):
    data = write_dataset(pytester.path / "data")
    base = commit(pytester.path)
    write_images(data / "nut", map(stamped, shots("new nut", 30)), "new")
    write_images(data / "gear", map(fault, shots("new gear", 8)), "new")
    run = gate("-k", "new-files", dataset=data, since=base)
    assert (run.report["verdict"], run.status) == (verdict, int(verdict == "biased"))


def test_an_accepted_batch_is_judged_anew_when_its_contents_change(gate, pytester, data):
    base = commit(pytester.path)
    add(data, ["nut"])
    gate("--biasgate-update", dataset=data, since=base)
    assert gate(dataset=data, since=base).status == 0
    write_images(data / "nut", (stamped(image, (0.7, 0.9)) for image in shots("others", 25)), "new")
    run = gate(dataset=data, since=base)
    assert run.status == 1
    assert "the 25 new files in nut" in run.report["summary"]
