"""Faults in part of a class: caught, named, listed, and mended by the advice."""

import csv
import io
from pathlib import Path

import cv2
import numpy as np
import pytest
from forms import put
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scenes import as_bytes, encoded, labelled, recompressed, shots, stamped, write_dataset
from scipy import stats

from pytest_biasgate import Dataset
from pytest_biasgate.stats.folds import Design
from pytest_biasgate.stats.shares import distances_from_the_rest, widest_gap

EACH, AFFECTED = 100, 30
seeded = settings(derandomize=True, deadline=None, max_examples=40)


def noisy(image):
    return as_bytes(image + np.random.default_rng(image[0, 0]).normal(0, 5, image.shape))


def upscaled(image):
    return cv2.resize(
        cv2.resize(image, (64, 64), interpolation=cv2.INTER_AREA), (128, 128), interpolation=cv2.INTER_NEAREST
    )


def grey(image):
    return np.asarray(Image.fromarray(image).convert("L").convert("RGB"))


def framed(image):
    return np.pad(image[6:-6, 6:-6], [(6, 6), (6, 6), (0, 0)])


def from_originals(_, original):
    return encoded(original)


def every_file(change):
    return lambda content, _: encoded(change(np.asarray(Image.open(io.BytesIO(content)))))


# By cue: the fault, words of the advice, and a way to follow it. None: the files that the CSV lists are removed.
CASES = {
    "noise": (noisy, "replace these files", None),
    "sharpness": (upscaled, "originals", from_originals),
    "compression": (lambda image: recompressed(image, 50), "from their originals", from_originals),
    "brightness": (lambda image: image // 16 * 16, "originals", from_originals),
    "colour": (grey, "grey", every_file(grey)),
    "border": (framed, "rop", every_file(lambda image: image[6:-6, 6:-6])),
    "mark": (stamped, "rop", every_file(lambda image: image[24:])),
    "size": (lambda image: image[:112], "to one size", every_file(lambda image: image[:112])),
    "format": (lambda image: encoded(image, "BMP"), "in one format", from_originals),
}


def plant(root, fault):
    """Returns each file's original."""
    originals = {}
    for label in ("gear", "nut"):
        for number, image in enumerate(shots(label, EACH)):
            made = fault(image) if label == "nut" and number < AFFECTED else image
            put(root / label / f"{number:03}.png", made if isinstance(made, bytes) else encoded(made, compress_level=0))
            originals[root / label / f"{number:03}.png"] = image
    return originals


def listed(path="files.csv"):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


@pytest.mark.parametrize("cue", CASES)
def test_a_fault_in_part_of_a_class_is_named_listed_and_mended_by_the_advice(gate, pytester, cue):
    fault, advice, mend = CASES[cue]
    originals = plant(pytester.path / "data", fault)
    run = gate(dataset="data", report="csv:files.csv")
    first = run.report["diagnosis"]["cues"][0]
    assert (run.status, first["name"], first["classes"]) == (1, cue, ["nut"])
    assert "FAILED biasgate::data::traces" in run.output
    assert run.report["traces"][0]["shares"] == pytest.approx({"gear": 0, "nut": 0.3}, abs=0.06)
    assert advice in first["fix"] and first["fix"] in run.prose

    carriers = {row["path"] for row in listed() if row["traces"]}
    assert len(carriers ^ {f"nut/{number:03}.png" for number in range(AFFECTED)}) <= 6
    for file, original in originals.items():
        if mend:
            file.write_bytes(mend(file.read_bytes(), original))
        elif f"{file.parent.name}/{file.name}" in carriers:
            file.unlink()
    assert gate(dataset="data").status == 0


@pytest.mark.parametrize(("fault", "first"), [(noisy, "noisy"), (lambda image: image, "reprocessed")])
def test_where_nearly_all_were_compressed_before_the_other_files_are_blamed(audit, tmp_path, fault, first):
    images, labels = labelled(count=EACH)
    odd = range(EACH, EACH + AFFECTED)
    images = [fault(image) if row in odd else recompressed(image, 50) for row, image in enumerate(images)]
    report = audit(Dataset.from_arrays(images, labels), probes="traces", report=f"csv:{tmp_path / 'files.csv'}")
    assert (report.traces[0]["name"], report.diagnosis.classes) == (first, (labels[-1],))
    carriers = {row["path"] for row in listed(tmp_path / "files.csv") if row["traces"]}
    assert len(carriers ^ {f"#{row}" for row in odd}) <= 6


def test_the_summary_and_the_page_lead_with_the_trace(gate, pytester):
    plant(pytester.path / "data", framed)
    run = gate(dataset="data", report="html:page.html")
    assert run.report["summary"].startswith("30% of nut ")
    assert run.report["summary"].endswith(", and 0% of gear.")
    page = (pytester.path / "page.html").read_text()
    order = [run.report["summary"], "nut, affected", "nut, not affected", "gear, not affected", "Checks that pass"]
    assert sorted(order, key=page.index) == order


def test_the_csv_has_every_file_sampled_or_not_and_its_cells_stay_text(gate, pytester):
    plant(data := pytester.path / "data", framed)
    (data / "gear").rename(data / "=gear")
    (data / "nut" / "broken.png").touch()
    run = gate(dataset="data", report="csv:files.csv", probes="traces", max_images=120)
    rows = listed()
    assert (run.report["images_used"] <= 120, len(rows)) == (True, 2 * EACH + 1)
    assert list(rows[0])[:6] == ["path", "label", "split", "group", "traces", "copy_of"]
    assert (rows[0]["path"], rows[0]["label"], rows[-1]["unreadable"]) == ("'=gear/000.png", "'=gear", "empty")
    assert [row["path"] for row in rows if row["traces"]] == [f"nut/{number:03}.png" for number in range(AFFECTED)]
    gate("--biasgate-redact-paths", dataset="data", report="csv:files.csv", probes="traces", group=r"(\w+)\.png")
    assert not {"png", "broken"} & set(Path("files.csv").read_text().replace(",", ".").split("."))


def test_an_accepted_trace_passes_until_another_class_gets_it(gate, pytester):
    data = write_dataset(pytester.path / "data", ("a", "b", "c", "d", "e"), "a", framed, 40)
    assert gate("--biasgate-update", dataset=data, probes="traces").status == 0
    run = gate(dataset=data, probes="traces", report="csv:files.csv")
    assert (run.status, run.report["traces"][0]["verdict"]) == (0, "pass")
    assert not any(row["traces"] for row in listed())
    write_dataset(data, ["b"], "b", framed, 40)
    run = gate(dataset=data, probes="traces")
    assert (run.status, run.report["diagnosis"]["classes"][0]) == (1, "b")


def test_mending_one_class_does_not_fail_another_that_is_accepted(gate, pytester):
    data = write_dataset(pytester.path / "data", ("a", "b", "c"), "a", framed, 60)
    write_dataset(data, ["b"], "b", framed, 60)
    assert gate("--biasgate-update", dataset=data, probes="traces").status == 0
    write_dataset(data, ["b"], count=60)
    assert gate(dataset=data, probes="traces").status == 0


def test_threshold_is_half_the_gap_allowed(audit):
    images, labels = labelled(count=EACH)
    images[:AFFECTED] = map(framed, images[:AFFECTED])
    dataset = Dataset.from_arrays(images, labels)
    assert [audit(dataset, probes="traces", threshold=t).verdict for t in (0.14, "traces=0.16")] == ["biased", "pass"]


def test_a_trace_in_a_few_groups_is_no_evidence(audit):
    images, labels = labelled(count=EACH)
    images[:AFFECTED] = map(framed, images[:AFFECTED])
    assert audit(Dataset.from_arrays(images, labels, np.arange(2 * EACH) // 10), probes="traces").passed


@pytest.mark.parametrize("probes", ["traces", "noise"])
def test_a_fault_that_half_of_the_classes_share_fails(audit, probes):
    images, labels = labelled(tuple("abcdefgh"), count=40)
    images[:160] = (image for name in "abcd" for image in shots(name, 40, 4.0))
    report = audit(Dataset.from_arrays(images, labels), probes=probes)
    assert (report.verdict, report.diagnosis.cues[0].name) == ("biased", "noise")
    assert sorted(report.diagnosis.classes) == list("abcd")
    assert "shared" in [finding.kind for probe in report.probes for finding in probe.findings] or probes == "traces"


@pytest.mark.parametrize(("scenes", "verdict"), [(6, "biased"), (45, "pass")])
def test_corners_with_no_scenery_are_held_to_a_tight_limit(audit, scenes, verdict):
    """The same leak, of about 75%, is over the tight limit and under the usual one."""
    random, labels = np.random.default_rng(0), np.arange(400) % 2
    backdrops = 100 + scenes * (random.normal(size=400) + 1.35 * labels)
    images = as_bytes(backdrops[:, None, None] + random.normal(0, 2, (400, 64, 64)))
    report = audit(Dataset.from_arrays(images, labels), probes="crop")
    assert (report.verdict, report.probe("crop").accuracy) == (verdict, pytest.approx(0.73, abs=0.06))
    assert ("no scenery" in str(report)) == (verdict == "biased")


def design_of(labels):
    return Design(labels, np.arange(len(labels)), np.zeros(len(labels), int))


@seeded
@given(st.integers(0, 30), st.integers(0, 30))
def test_a_gap_is_significant_only_about_where_fishers_test_is(first, second):
    carried = np.concatenate([np.arange(60) < first, np.arange(60) < second]).astype(float)
    gap = widest_gap(carried, design_of(np.repeat([0, 1], 60)), 0, alpha=0.001)
    p_value = stats.fisher_exact([[first, 60 - first], [second, 60 - second]]).pvalue
    assert gap.width == pytest.approx(abs(first - second) / 60)
    assert p_value < 0.002 if gap.is_significant else p_value > 0.0005


@pytest.mark.parametrize(("classes", "each"), [(2, 200), (10, 60), (200, 10)])
def test_with_no_difference_the_search_for_a_cut_raises_few_alarms(classes, each):
    random, design = np.random.default_rng(0), design_of(np.repeat(range(classes), each))
    gaps = [widest_gap(1.0 * (random.random(classes * each) < 0.2), design, 0, alpha=0.02) for _ in range(300)]
    assert sum(gap.is_significant for gap in gaps) <= 12


@seeded
@given(st.lists(st.floats(0, 1), min_size=2, max_size=9))
def test_a_classs_distance_is_from_the_median_of_the_others(shares):
    expected = [abs(share - np.median(np.delete(shares, k))) for k, share in enumerate(shares)]
    assert distances_from_the_rest(np.array(shares)) == pytest.approx(expected)


def test_a_small_sample_says_what_it_cannot_find(gate, demo_folder):
    def said(**settings):
        return gate(dataset=demo_folder / "fair", probes="traces", **settings).prose

    assert "and has 4 (about 70 a class settle a two-class dataset). Raise max-images, or" in said(max_images=12)
    assert "% of a class could be missed. Raise max-images." in said(max_images=60)
    assert "could be missed" not in said() + said(threshold="traces=0.5")
