"""Held-out images with a copy or a group in train, and look-alikes that are not copies."""

import functools
import json

import cv2
import numpy as np
import pytest
from forms import dicom
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import as_bytes, encoded, recompressed, write_images
from test_verdicts import rig

from pytest_biasgate import Dataset, Entry
from pytest_biasgate.cache import Cache
from pytest_biasgate.images.picture import Unreadable
from pytest_biasgate.leakage.fingerprint import SIDE, fingerprints
from pytest_biasgate.leakage.inventory import Inventory
from pytest_biasgate.leakage.neighbours import Index
from pytest_biasgate.leakage.search import find_copies

QUICK = {"probes": "margin", "threshold": 0.45}


@functools.cache
def scene(number):
    """Clouds of several sizes, as a photograph has."""
    random = np.random.default_rng(number)
    clouds = (cv2.resize(random.normal(0, 18, (n, n)), (112, 112), interpolation=cv2.INTER_CUBIC) for n in (4, 9, 28))
    return as_bytes(120 + sum(clouds))


def rotated(image, degrees):
    return cv2.warpAffine(image, cv2.getRotationMatrix2D((56, 56), degrees, 1), (112, 112))


ALTERATIONS = {
    "same": lambda image: image,
    "saved again": recompressed,
    "resized": lambda image: cv2.resize(image, (200, 150)),
    "mirrored": np.fliplr,
    "on its side": np.rot90,
    "rotated": lambda image: rotated(image, 10),
    "cropped": lambda image: image[4:100, 14:108],
    "shifted": lambda image: np.pad(image, [(7, 0), (6, 0)])[:112, :112],
    "relit": lambda image: as_bytes(220 * (image / 255) ** 1.4),
    "all at once": lambda image: recompressed(as_bytes(np.fliplr(rotated(image, -8))[10:106, 6:102] * 1.2)),
}


def split(train, test, groups=None):
    labels = [row % 2 for side in (train, test) for row in range(len(side))]
    return Dataset.from_arrays([*train, *test], labels, groups, ["train"] * len(train) + ["test"] * len(test))


def scenes(start, stop):
    return [scene(number) for number in range(start, stop)]


def write_splits(root, copied=0):
    """Each class has 60 images in train and 20 in test, of which the first few are mirrored from train."""
    for label, start in (("a", 0), ("b", 100)):
        write_images(root / "train" / label, scenes(start, start + 60))
        copies = map(np.fliplr, scenes(start, start + copied))
        write_images(root / "test" / label, [*copies, *scenes(start + 60 + copied, start + 80)])
    return root


def in_memory(contents):
    return Dataset("files", [Entry(path, "a") for path in contents], lambda _: lambda entry: contents[entry.path])


@pytest.fixture
def copies(cache_dir):
    def find(dataset):
        found = find_copies(dataset, Cache(cache_dir))
        return {entry.path: [other.path for other in found.copies_of(entry)] for entry in found.sets}

    return find


def test_copies_in_train_fail_the_gate_and_are_shown(gate, pytester):
    write_splits(pytester.path / "data", copied=5)
    run = gate("--biasgate-report=html:page.html", dataset="data", **QUICK)
    assert run.status == 1
    assert "FAILED biasgate::data::leakage" in run.output
    assert run.report["summary"] == "25% of the held-out images (10 of 40) have a copy in train."
    leakage = run.report["leakage"]
    assert [leakage[key] for key in ("held_out", "leaked", "share", "limit", "verdict")] == [
        40,
        10,
        0.25,
        0.05,
        "biased",
    ]
    assert leakage["examples"] == [[f"test/{c}/00{n}.png", f"train/{c}/00{n}.png"] for c in "ab" for n in range(5)]
    assert run.report["diagnosis"]["cues"][0]["name"] == "leakage"
    assert "above its copy in train" in (pytester.path / "page.html").read_text(encoding="utf-8")


def test_the_limit_can_be_raised_and_one_switches_the_check_off(audit):
    dataset = split(scenes(0, 120), scenes(110, 150))
    assert audit(dataset, **QUICK).verdict == "biased"
    assert audit(dataset, max_leakage=0.25, **QUICK).details["leakage"]["verdict"] == "pass"
    report = audit(dataset, max_leakage=1, **QUICK)
    assert report.passed
    assert "leakage" not in report.details


def test_the_baseline_accepts_a_leak_until_it_grows(gate, pytester):
    data = write_splits(pytester.path / "data", copied=3)
    assert gate("--biasgate-update", dataset="data", **QUICK).status == 0
    assert gate(dataset="data", **QUICK).status == 0
    write_splits(data, copied=4)
    assert gate(dataset="data", **QUICK).report["leakage"]["leaked"] == 8
    assert gate(dataset="data", **QUICK).status == 1


def test_every_kind_of_copy_is_found_and_images_are_counted(audit):
    test = [alter(scene(2 * row)) for row, alter in enumerate(ALTERATIONS.values())]
    leakage = audit(split(scenes(0, 120), [*test, *[scene(0)] * 2, *scenes(200, 228)]), **QUICK).details["leakage"]
    expected = [[f"#{120 + row}", f"#{2 * row}"] for row in range(10)] + [["#130", "#0"], ["#131", "#0"]]
    assert (leakage["examples"], leakage["leaked"], leakage["held_out"]) == (expected, 12, 40)


def test_a_change_outside_the_sample_is_seen_through_the_cache(audit, tmp_path):
    write_splits(tmp_path)
    assert audit(tmp_path, max_images=20, **QUICK).details["leakage"]["leaked"] == 0
    for number in range(4):  # at least one of these is outside the sample
        write_splits(tmp_path, copied=number + 1)
        assert audit(tmp_path, max_images=20, **QUICK).details["leakage"]["leaked"] == 2 * (number + 1)


def test_without_splits_nothing_is_searched(gate, clean, monkeypatch):
    monkeypatch.setattr(Inventory, "__init__", None)
    run = gate(dataset=clean, probes="margin")
    assert run.status == 0
    assert next(check["verdict"] for check in run.report["checks"] if check["name"] == "leakage") == "info"
    assert "leakage" not in run.report


@pytest.mark.parametrize(("leaked", "verdict"), [(2, "pass"), (3, "biased")])
def test_two_images_in_a_tiny_test_set_do_not_fail(audit, leaked, verdict):
    assert audit(split(scenes(0, 120), scenes(120 - leaked, 126)), **QUICK).verdict == verdict


def test_a_group_in_train_is_a_leak_and_an_image_counts_once(audit):
    groups = [*range(120), *range(10), *range(200, 230)]
    report = audit(split(scenes(0, 120), [*scenes(0, 2), *scenes(200, 238)], groups), **QUICK)
    leakage = report.details["leakage"]
    assert (leakage["leaked"], leakage["with_group"], leakage["with_copy"]) == (10, 10, 2)
    assert [cue.name for cue in report.diagnosis.cues] == ["group-leak", "leakage"]


def test_one_image_under_two_labels_is_called_that_and_does_not_fail(audit):
    report = audit(split([*scenes(0, 119), rotated(scene(0), 6)], scenes(200, 240)), **QUICK)
    assert report.passed
    assert report.details["leakage"]["across_labels"] == [["#0", "#119"]]
    assert "One image under two labels: 2 files, such as #0 (0) = #119 (1)." in " ".join(str(report).split())


def test_unreadable_files_are_named_and_many_never_pass(audit, tmp_path):
    write_splits(tmp_path)
    whole = encoded(scene(0), "JPEG")
    (tmp_path / "test/a/cut.jpg").write_bytes(whole[: len(whole) // 2])
    report = audit(tmp_path, **QUICK)
    assert (report.verdict, report.details["leakage"]["held_out"]) == ("pass", 40)
    assert [file["path"] for file in report.details["leakage"]["unsearched"]] == ["test/a/cut.jpg"]
    for label in "ab":  # too few for a class to be refused
        for number in range(2):
            (tmp_path / f"test/{label}/empty{number}.png").write_bytes(b"\x89PNG")
    report = audit(tmp_path, **QUICK)
    assert report.verdict == "error"
    assert "5 of the 45 held-out files cannot be searched" in report.as_dict()["summary"]


def test_redact_paths_hides_every_name(audit, tmp_path):
    write_splits(tmp_path, copied=5)
    write_images(tmp_path / "train" / "b", [scene(30)], "relabelled")
    (tmp_path / "test/a/broken.png").write_bytes(b"\x89PNG")
    assert "broken.png" in json.dumps(audit(tmp_path, **QUICK).as_dict()["checks"])
    report = audit(tmp_path, redact_paths=True, **QUICK)
    assert report.details["leakage"]["leaked"] == 10
    assert ".png" not in json.dumps(report.as_dict())


@pytest.mark.parametrize("count", [40, 300])
@pytest.mark.parametrize("texture", [0, 10, 60])
def test_shots_from_a_fixed_rig_are_not_copies(copies, count, texture):
    assert copies(rig(count, texture)) == {}


def test_neighbouring_views_of_a_turning_object_are_not_copies(copies):
    across, down = np.meshgrid(np.linspace(-1, 1, 112), np.arange(112))
    skin = np.hstack(scenes(0, 4))

    def view(degrees):
        around = (np.arcsin(across) / (2 * np.pi) + degrees / 360) * skin.shape[1]
        return cv2.remap(skin, *np.float32([around, down]), cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)

    assert copies(Dataset.from_arrays([view(degrees) for degrees in range(0, 360, 5)], [0] * 72)) == {}


def test_blank_images_are_not_copies(copies):
    blanks = [np.full((64, 64), tone, np.uint8) for tone in (0, 0, 128, 255, 255)]
    assert copies(Dataset.from_arrays([*blanks, scene(0), scene(0)], [0] * 7)) == {"#5": ["#6"], "#6": ["#5"]}
    assert copies(Dataset.from_arrays(blanks, [0] * 5)) == {}


def test_a_copy_is_found_in_any_format_or_depth(copies):
    large = cv2.resize(scene(0), (900, 600), interpolation=cv2.INTER_CUBIC)
    versions = {
        "progressive.jpg": encoded(large, "JPEG", progressive=True),
        "deep.png": encoded(scene(0).astype(np.uint16) * 16),
        "colour.tif": encoded(np.dstack([scene(0)] * 3), "TIFF"),
        "floats": scene(0) / 255,
    }
    found = copies(in_memory(versions | {f"{n}.png": encoded(scene(n)) for n in range(40)}))
    assert found["0.png"] == sorted(versions)
    assert len(found) == 5


def test_a_roboflow_name_is_a_hint_and_no_proof(copies):
    others = {f"{n}.png": scene(n) for n in range(10, 60)}
    images = [scene(0), rotated(scene(0), 35), scene(1)]
    assert copies(in_memory(others | {f"x{n}.jpg": image for n, image in enumerate(images)})) == {}
    found = copies(in_memory(others | {f"x_jpg.rf.{n}.jpg": image for n, image in enumerate(images)}))
    assert found == {"x_jpg.rf.0.jpg": ["x_jpg.rf.1.jpg"], "x_jpg.rf.1.jpg": ["x_jpg.rf.0.jpg"]}


@pytest.mark.parametrize("texture", [10, 60])
def test_namesakes_from_a_rig_are_not_copies(copies, texture):
    shots = rig(120, texture)
    images = map(shots.reader(shots.entries), shots.entries)
    assert copies(in_memory({f"{n // 3}_png.rf.{n}.jpg": image for n, image in enumerate(images)})) == {}


@settings(derandomize=True, max_examples=8, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 5), st.sampled_from(["same", "mirrored", "relit"])), max_size=10))
def test_two_files_are_copies_just_when_they_have_one_source(cache_dir, made):
    dataset = Dataset.from_arrays([ALTERATIONS[how](scene(source)) for source, how in made], [0] * len(made))
    found = find_copies(dataset, Cache(cache_dir))
    sources = {entry: source for entry, (source, _) in zip(dataset.entries, made, strict=True)}
    for entry, source in sources.items():
        assert set(found.copies_of(entry)) == {other for other in sources if sources[other] == source} - {entry}


def test_the_index_finds_near_vectors_among_many():
    random = np.random.default_rng(0)
    vectors = random.normal(size=(5000, 40))
    queries = vectors + random.normal(0, 0.3, vectors.shape)
    vectors, queries = (np.float32(rows / np.linalg.norm(rows, axis=1, keepdims=True)) for rows in (vectors, queries))
    rows, _ = Index(vectors).nearest(queries, 1)
    assert np.mean(rows[:, 0] == np.arange(5000)) > 0.99


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.integers(2, 700), st.binary(max_size=4), st.integers(0, 8))
def test_a_damaged_jpeg_gives_a_fingerprint_or_a_reason(at, inserted, removed):
    whole = encoded(scene(0), "JPEG")
    (made,) = fingerprints([whole[:at] + inserted + whole[at + removed :]])
    assert str(made) if isinstance(made, Unreadable) else len(made.square) == SIDE**2


def test_a_dicom_patient_on_both_sides_is_a_leak(audit):
    scans = split(scenes(0, 120), scenes(200, 240))
    patients = [*range(120), *range(4), *range(200, 236)]
    read = scans.reader(scans.entries)
    contents = {
        entry: dicom(read(entry).astype(np.uint16) * 16, PatientID=f"P{patient}")
        for entry, patient in zip(scans.entries, patients, strict=True)
    }
    report = audit(Dataset("scans", scans.entries, lambda _: contents.__getitem__), **QUICK)
    assert report.as_dict()["summary"] == "10% of the held-out images (4 of 40) have a group in train."


@pytest.mark.parametrize(
    "names", [("train", "eval"), ("train1", "test_2"), ("train", "query"), ("gallery", "test"), (None, "Held-out")]
)
def test_a_leak_is_found_whatever_the_splits_are_called(audit, names):
    images = [*scenes(0, 80), *scenes(0, 10), *scenes(90, 100)]
    dataset = Dataset.from_arrays(images, np.arange(100) % 2, splits=[names[0]] * 80 + [names[1]] * 20)
    leakage = audit(dataset, **QUICK).details["leakage"]
    assert (leakage["held_out"], leakage["leaked"], leakage["verdict"]) == (20, 10, "biased")


def test_images_whose_group_leaks_are_listed_and_unknown_is_no_group(gate, pytester):
    write_images(pytester.path / "images", scenes(0, 100))
    groups = ["Unknown" if row % 10 == 9 else row % 85 for row in range(100)]
    rows = [f"images/{n:03}.png,{n % 2},{groups[n]},{'train' if n < 80 else 'test'}" for n in range(100)]
    manifest = pytester.makefile(".csv", rows="\n".join(["path,label,patient,split", *rows]))
    gate(dataset=manifest, report="csv:files.csv", **QUICK)
    listed = [line[7:10] for line in (pytester.path / "files.csv").read_text().splitlines() if "group-leak" in line]
    assert listed == [f"{row:03}" for row in range(85, 100) if groups[row] in groups[:80] and row % 10 != 9]
