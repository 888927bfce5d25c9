"""A large sample is looked at early, and what is settled stops there."""

import csv
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import labelled, recompressed

from pytest_biasgate import BiasgateError, Dataset
from pytest_biasgate.engines.choice import ENGINES
from pytest_biasgate.evidence import evidence
from pytest_biasgate.evidence.differences import observe
from pytest_biasgate.sampling.draw import a_few, draw
from pytest_biasgate.sources.dataset import Entry

EACH = 260


def large(fault=None, groups=None):
    images, labels = labelled(faulty=fault and "nut", fault=fault, count=EACH)
    return Dataset.from_arrays(images, labels, groups)


def marked_corner(image):
    marked = image.copy()
    marked[2:10, 2:10] = 255
    return marked


def test_a_probe_far_under_its_limit_stops_after_300_images(audit):
    report = audit(large(), probes="scramble:16,levels,margin,metadata")
    assert (report.verdict, report.images_used) == ("pass", 2 * EACH)
    assert [probe.images for probe in report.probes] == [300, 300, 300, 2 * EACH]


def test_a_probe_without_vgg16_stops_only_with_90_images_of_each_class(audit):
    images, _ = labelled(count=EACH)
    dataset = Dataset.from_arrays(images, [row % 4 for row in range(2 * EACH)])
    assert [probe.images for probe in audit(dataset, probes="scramble:16,levels").probes] == [300, 2 * EACH]


def test_a_size_that_the_user_sets_is_used_in_full(audit):
    assert audit(large(), probes="scramble:16", max_images=500).probe("scramble:16").images == 500


def test_a_probe_near_its_limit_goes_on(audit):
    assert audit(large(), probes="scramble:16", threshold=0.08).probe("scramble:16").images == 2 * EACH


def test_no_probe_stops_where_images_have_groups(audit):
    dataset = large(groups=[row // 2 for row in range(2 * EACH)])
    assert audit(dataset, probes="scramble:16").probe("scramble:16").images == 2 * EACH


def test_a_look_trains_no_network(audit, monkeypatch):
    sizes = []

    def held_out(_, probe, seen):
        sizes.append(len(seen.entries))
        raise BiasgateError("Enough.")

    monkeypatch.setattr(type(ENGINES["train"]), "held_out", held_out)
    assert audit(large(), probes="crop", engine="train").error == "Enough."
    assert sizes == [2 * EACH]


def test_a_sure_failure_stops_too_and_says_so(audit):
    report = audit(large(marked_corner), probes="crop")
    assert (report.verdict, report.probe("crop").images) == ("biased", 300)
    assert "One probe stopped early with a sure verdict, after 300 images. Any max-images" in " ".join(
        str(report).split()
    )


def test_a_baseline_gets_a_failure_from_the_whole_sample(audit, tmp_path):
    report = audit(large(marked_corner), probes="crop", baseline=tmp_path / "baseline.json", update=True)
    assert (report.verdict, report.probe("crop").images) == ("pass", 2 * EACH)


def test_the_cue_comes_from_the_first_images_unless_a_baseline_is_kept(audit, tmp_path, monkeypatch):
    counts = []

    def counted(features, entries):
        counts.append(len(entries))
        return observe(features, entries)

    monkeypatch.setattr(evidence, "observe", counted)
    dataset = large(lambda image: image // 2)
    assert audit(dataset, probes="levels").diagnosis.cues[0].name == "brightness"
    audit(dataset, probes="levels", baseline=tmp_path / "baseline.json", update=True)
    assert counts == [300, 2 * EACH]


def test_a_trace_in_part_of_a_class_is_followed_through_the_whole_sample(audit, tmp_path):
    images, labels = labelled(count=EACH)
    affected = range(EACH, 2 * EACH, 4)
    for row in affected:
        images[row] = recompressed(images[row], 40)
    report = audit(Dataset.from_arrays(images, labels), probes="traces", report=f"csv:{tmp_path / 'files.csv'}")
    rows = csv.DictReader((tmp_path / "files.csv").read_text().splitlines())
    listed = {row["path"] for row in rows if row["traces"]}
    assert report.verdict == "biased"
    assert len(listed & {f"#{row}" for row in affected}) == pytest.approx(len(listed), rel=0.1)
    assert len(listed) == pytest.approx(len(affected), rel=0.1)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.integers(10, 40), min_size=2, max_size=60))
def test_the_few_images_for_contrasts_fill_their_classes(sizes):
    entries = [Entry(f"{label}/{number}", str(label)) for label, size in enumerate(sizes) for number in range(size)]
    few = Counter(entry.label for entry in a_few(draw(entries, 2000, 0)))
    assert few.total() <= 300
    assert len(few) == min(len(sizes), 20)
    assert min(few.values()) >= 10
