"""The marker, the fixtures and the hooks."""

import json
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def _project(pytester, clean, noisy):
    (pytester.path / "clean").symlink_to(clean)
    (pytester.path / "noisy").symlink_to(noisy)


def test_a_marked_test_runs_the_whole_gate(gate, pytester, noisy):
    pytester.makepyfile("""
        import pytest
        @pytest.mark.biasgate("clean")
        def test_clean(): pass
        @pytest.mark.biasgate("noisy")
        def test_noisy(): pass
        @pytest.mark.biasgate("missing")
        def test_missing(): pass
    """)
    run = gate()
    run.result.assert_outcomes(passed=1, failed=2)
    assert {d["name"]: d["verdict"] for d in run.datasets} == {"clean": "pass", "missing": "error", "noisy": "biased"}
    assert "pytest_biasgate/" not in run.output
    assert run.datasets[2]["probes"] == gate("-k", "biasgate::", "--ignore-glob=*.py", dataset=noisy).report["probes"]


def test_the_fixture_measures_and_checks(gate, pytester):
    pytester.makepyfile("""
        import pytest
        pytestmark = pytest.mark.biasgate("noisy")
        def test_measuring_never_fails(biasgate, biasgate_dataset):
            assert list(biasgate_dataset.classes) == ["gear", "nut"]
            result = biasgate.probe("noise")
            assert result.accuracy > 0.95 and result.chance == 0.5
            assert biasgate.contrast()["crop+median"].change < 0
        def test_passing_probes(biasgate):
            assert biasgate.check(probes=["levels"]).passed
        def test_failing_probes(biasgate):
            biasgate.check(probes=["noise", "scramble:16"])
        def test_unused(biasgate):
            pass
    """)
    run = gate()
    run.result.assert_outcomes(passed=2, failed=2)
    run.result.stdout.fnmatch_lines(["*test_failing_probes*", "biased: *", "*test_unused*", "*never uses it*"])


def test_overriding_the_dataset_fixture_brings_any_source(gate, pytester):
    pytester.syspathinsert(Path(__file__).parent)
    pytester.makepyfile("""
        import pytest, scenes
        from pytest_biasgate import Dataset
        @pytest.fixture
        def biasgate_dataset():
            return Dataset.from_arrays(*scenes.labelled(faulty="nut"))
        @pytest.mark.biasgate
        def test_arrays(): pass
    """)
    report = gate().report
    assert (report["name"], report["verdict"]) == ("test_arrays", "biased")


def test_a_bad_keyword_is_one_clear_message(gate, pytester):
    pytester.makepyfile("import pytest\n@pytest.mark.biasgate('clean', treshold=1)\ndef test(): pass")
    run = gate()
    assert run.status != 0
    assert "There is no setting 'treshold'" in run.output
    assert "pytest_biasgate/" not in run.output


def test_without_the_flag_the_plugin_is_dormant(pytester):
    pytester.makeini("[pytest]\nbiasgate_datasets = missing")
    pytester.makepyfile("""
        import sys, pytest
        @pytest.mark.biasgate("missing")
        def test_marked(): pass
        def test_fixture(biasgate): pass
        def test_nothing_heavy():
            assert not {"numpy", "cv2", "rich", "tensorflow", "keras"} & set(sys.modules)
    """)
    result = pytester.runpytest_subprocess("-rs", "--strict-markers")
    result.assert_outcomes(passed=1, skipped=2)
    result.stdout.fnmatch_lines(["*only checked with --biasgate*"])


def test_other_tests_find_their_state_as_it_was(gate, pytester):
    pytester.makepyfile("""
        import os, random, sys, warnings, cv2, numpy, pytest, threadpoolctl
        from PIL import Image
        def state():
            blas = {pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
            return (dict(os.environ), random.getstate(), numpy.random.get_state()[1].tolist(), blas,
                    cv2.getNumThreads(), Image.MAX_IMAGE_PIXELS, list(warnings.filters))
        @pytest.mark.biasgate("clean", seed=11)
        def test(biasgate):
            import scipy.linalg, scipy.sparse, scipy.spatial, scipy.special
            before = state()
            biasgate.check()
            assert state() == before
            assert not {"keras", "tensorflow"} & set(sys.modules)
    """)
    gate("-W", "error", subprocess=True).result.assert_outcomes(passed=1)


def test_hooks_add_a_loader_a_region_and_a_filter_and_get_the_report(gate, pytester):
    pytester.makeconftest("""
        from pathlib import Path
        from pytest_biasgate import load_dataset
        def pytest_biasgate_load_dataset(source):
            if isinstance(source, Path) and source.suffix == ".alias":
                return load_dataset(source.read_text())
        def pytest_biasgate_regions():
            return {"strip": lambda image: image[:8, :64]}
        def pytest_biasgate_filters():
            return {"blank": lambda image: image * 0}
        def pytest_biasgate_report(report):
            Path("seen").write_text(f"{report.name} {report.verdict}")
    """)
    (pytester.path / "parts.alias").write_text("noisy")
    run = gate(dataset="parts.alias", probes="strip,strip+blank,crop+blank")
    assert [probe["verdict"] for probe in run.report["probes"]] == ["biased", "info", "info"]
    assert (pytester.path / "seen").read_text() == "parts biased"


def test_a_plugins_changed_code_is_never_answered_from_the_cache(gate, pytester):
    verdicts = []
    for factor in (1, 0):
        pytester.makeconftest(
            f"def pytest_biasgate_regions(): return {{'own': lambda image: image[:20, :20] * {factor}}}"
        )
        verdicts.append(gate(dataset="noisy", probes="own", subprocess=True).report["verdict"])
    assert verdicts == ["biased", "inconclusive"]


def test_audit_prints_shows_and_writes(audit, noisy, tmp_path):
    report = audit(noisy, report=f"json:{tmp_path}/report.json")
    assert str(report).startswith("noisy: BIASED")
    assert "data:image/jpeg" in report._repr_html_()
    assert json.loads((tmp_path / "report.json").read_text())["datasets"] == [json.loads(json.dumps(report.as_dict()))]


def test_the_examples_show_a_pass_and_a_caught_fault(cache_dir):
    command = [sys.executable, "-m", "pytest", "--biasgate", f"--biasgate-cache-dir={cache_dir}", "examples"]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
    assert "fair: PASS" in done.stdout
    assert "two-cameras: BIASED" in done.stdout
    assert "Not judged" not in done.stdout
