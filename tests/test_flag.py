"""`pytest --biasgate` with no test file."""

import re
import xml.etree.ElementTree as ElementTree

import pytest
from conftest import DEFAULT_PROBES
from scenes import shots, write_images

OTHER_ITEMS = ("traces", "leakage", "covariates")


def test_a_clean_dataset_passes_with_an_item_for_each_probe(gate, clean):
    run = gate("-v", dataset=clean)
    run.result.assert_outcomes(passed=len(DEFAULT_PROBES) + len(OTHER_ITEMS))
    assert "biasgate::clean::crop PASSED" in run.output
    assert (run.status, run.report["verdict"], run.report["partial"]) == (0, "pass", False)
    assert run.report["classes"] == {"gear": 90, "nut": 90}
    assert run.report["images_found"] == run.report["images_used"] == 180
    assert run.probe("metadata")["verdict"] == "info"


def test_a_biased_dataset_fails_and_names_class_cue_and_files(gate, noisy):
    run = gate(dataset=noisy)
    assert (run.status, run.report["verdict"], run.probe("noise")["verdict"]) == (1, "biased", "biased")
    assert run.report["diagnosis"]["kind"] == "capture"
    cue = run.report["diagnosis"]["cues"][0]
    assert (cue["name"], cue["classes"]) == ("noise", ["nut"])
    assert all((noisy / path).is_file() and path.startswith("nut/") for path in cue["examples"])
    sigma, others = map(float, re.search(r"σ ([\d.]+), other classes ([\d.]+)", cue["figures"][0]).groups())
    assert 3 < sigma / others < 5


def test_every_default_run_has_the_contrasts(gate, clean):
    run = gate(dataset=clean)
    contrasts = {contrast["name"]: contrast for contrast in run.report["contrasts"]}
    assert set(contrasts) == {f"crop+{f}" for f in ("grey", "median", "haar", "db2", "median+haar", "fourier")}
    for contrast in contrasts.values():
        assert contrast["change"] == pytest.approx(contrast["accuracy"] - run.probe("crop")["accuracy"])
        assert contrast["interval"][0] <= contrast["change"] <= contrast["interval"][1]


def test_confusion_and_recall_add_up(gate, noisy):
    probe = gate(dataset=noisy).probe("crop")
    assert [sum(row.values()) for row in probe["confusion"].values()] == [90, 90]
    assert probe["recall"] == {name: row.get(name, 0) / 90 for name, row in probe["confusion"].items()}
    assert probe["accuracy"] == pytest.approx(sum(probe["recall"].values()) / 2)


def test_the_summary_fits_80_columns_with_colour_off(gate, noisy, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    run = gate("--color=no", dataset=noisy, seed=7, subprocess=True)
    summary = run.output.partition("= biasgate =")[2].partition("short test summary")[0].splitlines()
    assert max(map(len, summary)) <= 80
    assert summary[1].startswith("noisy: BIASED")
    assert any(re.match(r"noise +100%  █+:█+\|█+ +88%  biased$", line) for line in summary)
    assert "\x1b" not in run.output
    assert not run.result.errlines


def test_a_partial_run_judges_as_a_whole_run_would(gate, noisy):
    whole, part = gate(dataset=noisy), gate("-k", "margin or noise", dataset=noisy)
    assert part.report["probes"] == [whole.probe("margin"), whole.probe("noise")]
    assert part.report["partial"]
    assert "Partial run" in part.output


def test_last_failed_reruns_only_the_failures(gate, noisy):
    failed = gate(dataset=noisy).result.parseoutcomes()["failed"]
    gate("--lf", dataset=noisy).result.assert_outcomes(failed=failed)


def test_junit_carries_the_figures(gate, pytester, noisy):
    run = gate("--junitxml=junit.xml", dataset=noisy)
    case = ElementTree.parse(pytester.path / "junit.xml").find(".//testcase[@name='crop']")
    properties = {p.get("name"): p.get("value") for p in case.iter("property")}
    assert float(properties["accuracy"]) == run.probe("crop")["accuracy"]
    assert (properties["chance"], properties["verdict"]) == ("0.5", run.probe("crop")["verdict"])


def test_datasets_of_one_name_are_told_apart(gate, pytester, clean, noisy):
    for folder, dataset in (("a", clean), ("b", noisy)):
        (pytester.mkdir(folder) / "images").symlink_to(dataset)
    run = gate("--biasgate-dataset=a/images", dataset="b/images")
    assert {d["name"]: d["verdict"] for d in run.datasets} == {"a/images": "pass", "b/images": "biased"}


def test_the_dataset_is_never_written_to(gate, clean):
    def state():
        return {path: path.stat().st_mtime_ns for path in (clean, *clean.rglob("*"))}

    before = state()
    gate("--biasgate-update", "--biasgate-report=html:page.html", dataset=clean)
    assert state() == before


@pytest.mark.parametrize(
    ("folder", "message"),
    [("missing", "does not exist"), ("empty", "holds no images"), ("one", "has one class, 'cat'")],
)
def test_a_bad_dataset_fails_once_and_still_gets_its_report(gate, pytester, folder, message):
    pytester.mkdir("empty")
    write_images(pytester.path / "one" / "cat", shots("gear")[:3])
    run = gate(dataset=folder)
    run.result.assert_outcomes(failed=1, skipped=len(DEFAULT_PROBES) + len(OTHER_ITEMS) - 1)
    assert run.report["verdict"] == "error"
    assert message in run.report["error"]
    assert "Traceback" not in run.output


def test_a_bad_dataset_fails_a_partial_run_too(gate, clean):
    assert gate("-k", "margin", "--biasgate-dataset=missing", dataset=clean).status == 1


@pytest.mark.parametrize("arguments", [(), ("--biasgate-dataset=.", "-k", "other")])
def test_checking_nothing_is_a_usage_error(gate, pytester, arguments):
    pytester.makepyfile("def test_other(): pass")
    run = gate(*arguments)
    assert run.status == pytest.ExitCode.USAGE_ERROR
    assert "checked nothing" in run.output


def test_a_dataset_without_the_flag_is_a_usage_error(pytester):
    assert pytester.runpytest("--biasgate-dataset=data").ret == pytest.ExitCode.USAGE_ERROR


def test_a_space_after_the_flag_never_loses_the_projects_settings(gate, pytester, clean):
    assert gate("--biasgate-dataset", str(clean)).status == 0
    pytester.makeini("[pytest]\nbiasgate_threshold = 0.1")
    run = gate("--biasgate-dataset", str(clean))
    assert run.status == pytest.ExitCode.USAGE_ERROR
    assert "Write --biasgate-dataset=PATH" in run.output


def test_an_interrupted_run_reports_an_error_for_what_it_did_not_judge(gate, pytester, clean, noisy):
    pytester.makeconftest("""
        def pytest_biasgate_load_dataset(source):
            if source.name == "noisy":
                raise KeyboardInterrupt
    """)
    run = gate(f"--biasgate-dataset={noisy}", dataset=clean, subprocess=True)
    assert run.status == pytest.ExitCode.INTERRUPTED
    assert {report["name"]: report["verdict"] for report in run.datasets} == {"clean": "pass", "noisy": "error"}
