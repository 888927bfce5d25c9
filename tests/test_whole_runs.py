"""Everything that is named is run, and the exit status, the JSON, the job summary and the step's output agree."""

import json
import signal

import pytest

pytestmark = pytest.mark.usefixtures("on_github")


@pytest.fixture(autouse=True)
def _project(pytester, clean, noisy):
    (pytester.path / "clean").symlink_to(clean)
    (pytester.path / "noisy").symlink_to(noisy)


def told(run, pytester):
    """Whether each of the four says that the run passed."""
    summary, output = ((pytester.path / name).read_text() for name in ("summary.md", "output.txt"))
    assert output == f"verdict={run.document['verdict']}\n"
    return {run.status == 0, run.document["verdict"] == "pass", not any(sign in summary for sign in "💥❌❔")}


def verdicts(run):
    return {report["name"]: report["verdict"] for report in run.datasets}


@pytest.mark.parametrize(
    ("markers", "body", "message"),
    [
        (["'clean', 'noisy'"], "pass", "judges one dataset"),
        (["['clean', 'noisy']"], "pass", "judges one dataset"),
        (["'clean', dataset='noisy'"], "pass", "judges one dataset"),
        (["'noisy'", "'clean'"], "pass", "judges one dataset"),
        (["'clean'"], "biasgate.check(dataset='noisy')", "dataset= would be ignored"),
        (["'noisy', update=True"], "pass", "Run pytest with --biasgate-update"),
        (["'noisy'"], "biasgate.check(update=True)", "Run pytest with --biasgate-update"),
    ],
)
def test_what_a_marker_cannot_do_is_a_usage_error(gate, pytester, markers, body, message):
    marks = "".join(f"@pytest.mark.biasgate({arguments})\n" for arguments in markers)
    pytester.makepyfile(f"import pytest\n{marks}def test({'biasgate' if 'biasgate' in body else ''}): {body}")
    run = gate()
    assert (run.status, told(run, pytester)) == (pytest.ExitCode.USAGE_ERROR, {False})
    assert message in run.report["error"]
    assert not {"None", "biasgate-baseline.json"} & {file.name for file in pytester.path.iterdir()}


def test_the_settings_of_every_marker_apply(gate, pytester):
    pytester.makepyfile("""
        import pytest
        pytestmark = pytest.mark.biasgate(threshold=0.3, probes="crop")
        @pytest.mark.biasgate("clean", probes="margin")
        def test(): pass
    """)
    assert [(probe["name"], probe["limit"]) for probe in gate().report["probes"]] == [("margin", 0.8)]


def test_a_fixture_cannot_put_another_dataset_in_place_of_the_markers(gate, pytester):
    pytester.makepyfile("""
        import pytest
        @pytest.fixture
        def biasgate_dataset(): return "clean"
        @pytest.mark.biasgate("noisy")
        def test(): pass
    """)
    assert gate().status == pytest.ExitCode.USAGE_ERROR


def test_audit_takes_one_dataset(audit, clean, noisy):
    with pytest.raises(ValueError, match="dataset= would be ignored"):
        audit(clean, dataset=noisy)


def test_a_configured_dataset_carries_the_marker(gate, pytester):
    pytester.makeini("[pytest]\nbiasgate_datasets = noisy")
    pytester.makepyfile("import pytest\n@pytest.mark.biasgate('clean')\ndef test(): pass\ndef test_other(): 1 / 0")
    run = gate("-m", "biasgate")
    assert (verdicts(run), told(run, pytester)) == ({"clean": "pass", "noisy": "biased"}, {False})


def test_what_the_selection_leaves_out_is_named(gate, pytester):
    pytester.makeini("[pytest]\nbiasgate_datasets = clean")
    pytester.makepyfile("""
        import pytest
        @pytest.mark.biasgate("clean", name="passed before")
        def test_passing(): pass
        @pytest.mark.biasgate("noisy")
        def test_failing(): pass
    """)
    gate()
    run = gate("--lf")
    assert (verdicts(run), run.document["not_run"]) == ({"noisy": "biased"}, ["clean", "passed before"])
    for text in (run.prose, (pytester.path / "summary.md").read_text()):
        assert "Not judged, since no test that ran checks them: clean and passed before." in text


@pytest.mark.parametrize("workers", [(), ("-n", "1")])
@pytest.mark.parametrize("stop", ["assert False", "pytest.exit('enough', returncode=0)"])
def test_a_run_that_stops_early_does_not_pass(gate, pytester, stop, workers):
    pytester.makepyfile(f"""
        import pytest
        @pytest.mark.biasgate("clean")
        def test_first(): pass
        def test_unrelated(): {stop}
        @pytest.mark.biasgate("noisy")
        def test_last(): pass
    """)
    run = gate("-x", *workers, subprocess=bool(workers))
    assert verdicts(run)["clean"] == "pass"
    assert verdicts(run)["noisy"] in ("error", "biased")  # a worker may have begun it
    assert told(run, pytester) == {False}


@pytest.mark.parametrize("restarts", [0, 1])
def test_a_dead_worker_is_no_pass(gate, pytester, restarts):
    pytester.makeconftest("""
        import os
        def pytest_runtest_call(item):
            if item.name == "margin":
                os._exit(1)
    """)
    run = gate("-n", "1", f"--max-worker-restart={restarts}", dataset="clean", subprocess=True)
    assert (verdicts(run), told(run, pytester)) == ({"clean": "error"}, {False})


@pytest.mark.parametrize(("assertion", "passes"), [("< 0.9", True), ("< 0.1", False)])
def test_a_tests_own_assertion_decides_the_run(gate, pytester, assertion, passes):
    pytester.makepyfile(f"""
        import pytest
        @pytest.mark.biasgate("clean")
        def test(biasgate): assert biasgate.probe("crop").accuracy {assertion}
    """)
    assert told(gate(), pytester) == {passes}


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL, None])
def test_no_passing_report_outlives_a_run_that_is_killed_or_refused(gate, pytester, ending):
    reports = [f"--biasgate-report={kind}:kept.{kind}" for kind in ("json", "markdown", "html")]
    assert gate(*reports, dataset="clean").status == 0
    if ending:
        pytester.makeconftest(f"import os\ndef pytest_runtest_call(): os.kill(os.getpid(), {ending.value})")
    run = gate(*reports, *([] if ending else ["--biasgate-typo"]), dataset="clean", subprocess=True)
    assert run.status == (-ending if ending else pytest.ExitCode.USAGE_ERROR)
    assert json.loads((pytester.path / "kept.json").read_text())["verdict"] == "error"
    for kind in ("markdown", "html"):
        assert "The run or its test ended before this was judged." in (pytester.path / f"kept.{kind}").read_text()


def test_a_full_disk_under_the_job_summary_is_one_line_and_no_pass(gate, pytester, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "/dev/full")
    run = gate(dataset="clean")
    assert run.document["problems"] == ["/dev/full cannot be written: No space left on device."]
    assert (run.status, (pytester.path / "output.txt").read_text()) == (pytest.ExitCode.USAGE_ERROR, "verdict=error\n")
    assert "Traceback" not in run.output


def test_a_listener_that_raises_is_one_line_and_no_pass(gate, pytester):
    pytester.makeconftest("def pytest_biasgate_report(): 1 / 0")
    run = gate(dataset="clean")
    assert (verdicts(run), told(run, pytester)) == ({"clean": "pass"}, {False})
    assert "ZeroDivisionError at conftest.py:1" in run.document["problems"][0]


def test_an_audit_is_true_only_if_it_passes(audit, clean, noisy):
    assert [bool(audit(source)) for source in (clean, noisy, "missing")] == [True, False, False]
    assert (audit(noisy).partial, audit(noisy).traces[0]["name"]) == (False, "noisy")
