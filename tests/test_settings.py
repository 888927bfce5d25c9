import pytest

from pytest_biasgate import BiasgateError


@pytest.mark.parametrize(
    ("setting", "value", "message"),
    [
        ("probes", "crop,sky", "There is no probe 'sky'. A probe is a region (crop, corners"),
        ("probes", "crop+blur", "There is no probe 'crop+blur'"),
        ("probes", "scramble:0", "takes a size from 1 to 112"),
        ("probes", "metadata+grey", "no pixels to filter"),
        ("probes", "full", "never gates"),
        ("threshold", "30", "a fraction from 0 to under 1"),
        ("threshold", "nan", "a fraction from 0 to under 1"),
        ("threshold", "-0.1", "a fraction from 0 to under 1"),
        ("threshold", "crap=0.2", "threshold names 'crap'"),
        ("threshold", "0.5", "could never fail"),
        ("engine", "slow", "one of fast, train"),
        ("max_images", "many", "or all"),
        ("roi", "0.9,0,0.1,1", "left,top,right,bottom"),
        ("report", "pdf:x", "json, markdown, html"),
        ("label", "(", "not a regular expression"),
    ],
)
def test_a_bad_value_is_a_usage_error_that_lists_the_good_ones(gate, clean, setting, value, message):
    run = gate(dataset=clean, **{setting: value})
    assert run.status == pytest.ExitCode.USAGE_ERROR
    assert message in run.prose
    assert "Traceback" not in run.output


def test_audit_raises_on_a_bad_setting(audit, clean):
    with pytest.raises(BiasgateError, match="There is no setting 'treshold'"):
        audit(clean, treshold=0.1)


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("pytest.ini", "[pytest]\nbiasgate_datasets = {}\nbiasgate_threshold = 0.3\nbiasgate_probes = crop, noise"),
        (
            "pyproject.toml",
            "[tool.pytest.ini_options]\nbiasgate_datasets = ['{}']\n"
            "biasgate_threshold = 0.3\nbiasgate_probes = ['crop', 'noise']",
        ),
        (
            "pyproject.toml",
            "[tool.pytest]\nbiasgate_datasets = ['{}']\nbiasgate_threshold = 0.3\nbiasgate_probes = ['crop', 'noise']",
        ),
        (
            "pyproject.toml",
            "[tool.pytest]\nbiasgate_datasets = '{}'\nbiasgate_threshold = '0.3'\nbiasgate_probes = 'Crop,noise'",
        ),
    ],
)
def test_settings_files_in_any_style(gate, pytester, monkeypatch, clean, file, text):
    if text.startswith("[tool.pytest]") and pytest.version_tuple < (9,):
        pytest.skip("native TOML came with pytest 9")
    (pytester.path / "data").symlink_to(clean)
    (pytester.path / file).write_text(text.format("data"))
    monkeypatch.chdir(pytester.mkdir("elsewhere"))
    assert {probe["name"]: probe["limit"] for probe in gate().report["probes"]} == {"crop": 0.8, "noise": 0.8}


def test_keyword_beats_flag_beats_ini_and_zero_counts(gate, pytester, clean):
    pytester.makeini("[pytest]\nbiasgate_threshold = 0.4\nbiasgate_probes = crop")
    assert gate(dataset=clean, threshold=0).probe("crop")["limit"] == 0.5
    pytester.makepyfile(f"import pytest\n@pytest.mark.biasgate({str(clean)!r}, threshold=0.25)\ndef test(): pass")
    assert gate(threshold=0.3).probe("crop")["limit"] == 0.75


def test_a_threshold_reaches_a_family_of_probes_and_the_most_particular_wins(audit, clean):
    report = audit(clean, threshold="scramble=0.4, scramble:16 = 0.45,crop=0.3")
    limits = [report.probe(name).limit for name in ("scramble:1", "scramble:16", "crop+haar", "noise")]
    assert limits == pytest.approx([0.9, 0.95, 0.8, 0.88], abs=0.001)
