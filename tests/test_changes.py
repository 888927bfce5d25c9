"""What `since` says of a change, and what a reviewer reads."""

import csv
import json
import shutil

import pytest
from repository import commit, git
from scenes import recompressed, shots, stamped, write_dataset, write_images

QUICK = {"probes": "margin,noise"}
MARKDOWN = "--biasgate-report=markdown:summary.md"


@pytest.fixture
def data(pytester):
    return write_dataset(pytester.path / "data")


@pytest.fixture
def accepted(gate, pytester):
    """A committed dataset of three classes, whose noisy class `nut` is in the baseline."""
    data = write_dataset(pytester.path / "data", ("gear", "nut", "washer"), faulty="nut")
    gate("--biasgate-update", dataset=data, **QUICK)
    commit(pytester.path)
    return data


def first(folder, count):
    return sorted(folder.iterdir())[:count]


def listed(column):
    with open("files.csv", newline="") as file:  # noqa: PTH123
        return {row["path"]: row[column] for row in csv.DictReader(file) if row[column]}


def test_a_renamed_class_passes_and_says_no_more(gate, pytester, accepted):
    git(pytester.path, "mv", "data/nut", "data/bolt")
    run = gate(MARKDOWN, dataset=accepted, since="HEAD", **QUICK)
    sentence = "This change renames the class nut to bolt. No check finds a new problem."
    assert (run.status, run.report["summary"]) == (0, sentence)
    assert [run.report["changes"][kind] for kind in ("added", "renamed", "relabelled")] == [0, 90, 0]
    assert run.probe("noise")["accepted"]
    assert "noise" not in run.output.partition("= biasgate =")[2]
    unfolded, _, folded = (pytester.path / "summary.md").read_text().partition("<details>")
    assert sentence in unfolded
    assert "accepted" not in unfolded
    assert folded.endswith("</details>\n")


def test_a_renamed_class_keeps_its_figures_without_history_and_loosens_nothing(gate, pytester, accepted):
    git(pytester.path, "mv", "data/nut", "data/bolt")
    assert gate(dataset=accepted, **QUICK).status == 0
    gate("--biasgate-update", MARKDOWN, dataset=accepted, since="HEAD", **QUICK)
    assert "newly accepted" not in (pytester.path / "summary.md").read_text()


def test_another_class_does_not_inherit_the_figures_of_one_that_is_gone(gate, accepted):
    shutil.rmtree(accepted / "nut")
    write_dataset(accepted, ["bolt"], faulty="bolt")
    run = gate(dataset=accepted, since="HEAD", **QUICK)
    assert run.status == 1
    assert run.report["summary"].startswith("This change adds 90 images to bolt; and removes 90 images from nut.")
    assert "The dataset as a whole does not pass. The label can be read" in run.report["summary"]


def test_a_rename_hides_no_batch(gate, pytester, accepted):
    git(pytester.path, "mv", "data/gear", "data/cog")
    write_images(accepted / "cog", map(stamped, shots("new", 40)), "new")
    run = gate("--biasgate-report=html:page.html", dataset=accepted, since="HEAD", **QUICK)
    assert run.status == 1
    assert "the 40 new files in cog are told from its older ones" in run.report["summary"]
    (row,) = (check for check in run.report["checks"] if check["name"] == "new-files")
    assert row["figure"] == run.report["batches"][0]["probes"]["margin"] > row["limit"]
    page = (pytester.path / "page.html").read_text()
    assert page.index('alt="New in cog: new') < page.index('alt="New in cog: older"') < page.index("Can the label")


def test_a_renamed_dataset_keeps_its_entry(gate, pytester, accepted):
    git(pytester.path, "mv", "data", "images")
    run = gate(dataset="images", since="HEAD", **QUICK)
    assert run.report["summary"] == "This change renames the dataset's folder. No check finds a new problem."
    assert gate(dataset="images", **QUICK).status == 0
    gate("--biasgate-update", MARKDOWN, dataset="images", since="HEAD", **QUICK)
    assert "loosens" not in (pytester.path / "summary.md").read_text()


def test_a_missing_entry_is_said_first(gate, pytester, accepted):
    stranger = write_dataset(pytester.path / "other", ("bolt", "screw"), faulty="bolt")
    run = gate(dataset=stranger, **QUICK)
    assert run.report["summary"].startswith("The baseline has no entry for this dataset. The label can be read")


def test_moved_files_are_a_relabelling_and_no_batch(gate, pytester, data):
    write_images(data / "gear", map(stamped, shots("odd", 30)), "odd")
    commit(pytester.path)
    for file in data.glob("gear/odd*"):
        file.rename(data / "nut" / file.name)
    run = gate("-k", "new-files", "--biasgate-report=html:page.html", dataset=data, since="HEAD", **QUICK)
    assert (run.status, run.report["batches"]) == (0, [])
    assert run.report["summary"].startswith("This change relabels 30 images from gear to nut.")
    assert 'alt="From gear to nut: relabelled"' in (pytester.path / "page.html").read_text()


def test_copied_files_are_one_image_under_two_labels(gate, pytester, data):
    commit(pytester.path)
    for file in first(data / "gear", 8):
        shutil.copy(file, data / "nut" / f"copy{file.name}")
    run = gate("--biasgate-report=csv:files.csv", dataset=data, since="HEAD", **QUICK)
    assert run.status == 1
    assert "One image under two labels: the change has 8 files in nut that copy images of gear" in run.prose
    assert "capture" not in run.prose
    pairs = {f"nut/copy{number:03}.png": f"gear/{number:03}.png" for number in range(8)}
    assert dict(run.report["changes"]["across_labels"]) == pairs
    assert pairs.items() <= listed("copy_of").items()
    gate("--biasgate-update", dataset=data, since="HEAD", **QUICK)
    assert gate(dataset=data, since="HEAD", **QUICK).status == 0


@pytest.mark.parametrize(("count", "max_leakage", "named", "status"), [(4, 0.05, 4, 1), (1, 0.05, 1, 0), (4, 1, 0, 0)])
def test_near_copies_are_named_and_fail_unless_few(gate, pytester, data, count, max_leakage, named, status):
    commit(pytester.path)
    write_images(data / "nut", (recompressed(image, 90) for image in shots("gear")[:count]), "resaved")
    run = gate("-k", "new-files", dataset=data, since="HEAD", max_leakage=max_leakage, **QUICK)
    pairs = [[f"nut/resaved{number:03}.png", f"gear/{number:03}.png"] for number in range(named)]
    assert (run.status, run.report["changes"]["across_labels"]) == (status, pairs)
    assert ("in nut that cop" in run.report["summary"]) == bool(named)


def test_a_new_file_that_copies_one_across_splits_is_named(gate, pytester):
    data = pytester.path / "data"
    write_dataset(data / "train")
    for name in ("gear", "nut"):
        write_images(data / "test" / name, shots(f"test {name}", 20))
    commit(pytester.path)
    shutil.copy(data / "train/nut/005.png", data / "test/nut/copy.png")
    run = gate(dataset=data, since="HEAD", **QUICK)
    assert (run.status, run.report["changes"]["across_splits"]) == (1, [["test/nut/copy.png", "train/nut/005.png"]])
    assert "Look at test/nut/copy.png, train/nut/005.png" in run.prose


def add_partly_bad(folder):
    images = shots(f"new {folder.name}", 60)
    write_images(folder, map(stamped, images[:20]), "bad")
    write_images(folder, images[20:], "good")


def test_the_bad_files_of_a_partly_bad_batch_are_listed(gate, pytester, data):
    commit(pytester.path)
    add_partly_bad(data / "nut")
    run = gate("--biasgate-report=csv:files.csv", dataset=data, since="HEAD", probes="traces")
    bad = [f"nut/bad{number:03}.png" for number in range(20)]
    assert run.status == 1
    assert run.report["summary"].startswith("This change adds 60 images to nut. 20 of the 60 new files in nut stand")
    assert run.report["batches"][0]["leak"]["examples"] == list(listed("traces")) == bad

    add_partly_bad(data / "gear")
    assert gate(dataset=data, since="HEAD", probes="traces").status == 0


def test_a_batch_that_an_older_baseline_accepts_by_its_hash_passes(gate, pytester, data):
    gate("--biasgate-update", dataset=data, **QUICK)
    commit(pytester.path)
    write_images(data / "nut", map(stamped, shots("new", 25)), "new")
    (batch,) = gate(dataset=data, since="HEAD", **QUICK).report["batches"]
    file = pytester.path / "biasgate-baseline.json"
    baseline = json.loads(file.read_text())
    figure = {f"the batch of new files {batch['fingerprint']}": {"value": 0, "tolerance": 0}}
    baseline["datasets"]["data"]["checks"]["new-files"] = figure
    file.write_text(json.dumps(baseline))
    run = gate(dataset=data, since="HEAD", **QUICK)
    assert run.status == 0
    assert "a batch of new files is newly accepted" in run.prose


def test_the_headline_says_what_was_not_tested(gate, pytester, data):
    (pytester.path / ".gitignore").write_text("data")
    commit(pytester.path)
    assert "The change was not tested: no image is older" in gate(dataset=data, since="HEAD", **QUICK).report["summary"]
    (pytester.path / ".gitignore").unlink()
    commit(pytester.path)
    write_images(data / "nut", shots("few", 4), "few")
    assert "The new files in nut were not tested" in gate(dataset=data, since="HEAD", **QUICK).report["summary"]


def test_clean_batches_pass(audit, pytester, data):
    commit(pytester.path)
    for number in range(5):
        write_images(data / "nut", shots(f"clean {number}", 12 + 6 * number), "new")
        report = audit(data, since="HEAD", probes="margin,traces")
        assert (report.verdict, report.changes["tested_classes"]) == ("pass", ["nut"])


def test_no_file_of_a_change_is_named_with_redact_paths(gate, pytester, data):
    for file in first(data / "gear", 3):
        file.rename(file.with_name(f"SECRET{file.name}"))
    commit(pytester.path)
    gone, moved, copied = sorted(data.glob("gear/SECRET*"))
    gone.unlink()
    moved.rename(data / "nut" / moved.name)
    shutil.copy(copied, data / "nut")
    reports = [f"--biasgate-report={kind}:out.{kind}" for kind in ("markdown", "html", "csv")]
    run = gate("--biasgate-redact-paths", *reports, dataset=data, since="HEAD", **QUICK)
    assert [run.report["changes"][kind] for kind in ("added", "removed", "relabelled")] == [1, 1, 1]
    written = [file.read_text() for file in pytester.path.glob("out.*")]
    assert "SECRET" not in "".join([run.output, json.dumps(run.document), *written])
