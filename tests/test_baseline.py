import json
import shutil
from pathlib import Path

import msgspec
import pytest
from scenes import recompressed, shots, stamped, write_dataset, write_images

from pytest_biasgate.baseline import file as baseline_file

STORED = Path(__file__).parent / "stored"


@pytest.fixture
def data(pytester, noisy):
    return Path(shutil.copytree(noisy, pytester.path / "data"))


@pytest.fixture
def accepted(gate, pytester, data):
    assert gate("--biasgate-update", dataset=data).status == 0
    return pytester.path / "biasgate-baseline.json"


def test_accepted_bias_passes_and_is_still_shown(gate, data, accepted):
    for file in list(data.rglob("*.png"))[::20]:
        file.unlink()
    run = gate(dataset=data)
    assert (run.status, run.report["verdict"], run.report["diagnosis"]["kind"]) == (0, "pass", "capture")
    run.result.stdout.fnmatch_lines(["noise *100% → 100%*accepted"])


def test_a_new_cue_fails_even_at_100_percent(gate, data, accepted):
    write_images(data / "nut", map(stamped, shots("nut", 90, 4.0)))
    run = gate("-k", "noise", dataset=data)
    assert (run.status, run.report["diagnosis"]["cues"][0]["name"]) == (1, "mark")
    assert run.probe("noise")["findings"][0]["kind"] == "cue"


def test_a_new_class_is_judged_with_no_baseline(gate, data, accepted):
    write_images(data / "bolt", shots("bolt"))
    assert gate(dataset=data).status == 0
    write_images(data / "bolt", map(recompressed, shots("bolt")))
    run = gate(dataset=data)
    assert (run.status, run.report["diagnosis"]["classes"][0]) == (1, "bolt")


def test_an_improvement_suggests_tightening(gate, data, accepted):
    write_dataset(data)
    run = gate(dataset=data)
    assert run.status == 0
    assert "Tighten it with --biasgate-update" in run.prose


def test_inconclusive_can_be_accepted_and_error_cannot(gate, pytester):
    write_dataset(write_dataset(pytester.path / "small", count=15), ["rare"], count=2)
    assert gate(dataset="small").report["verdict"] == "inconclusive"
    assert gate("--biasgate-update", "--biasgate-dataset=missing", dataset="small").status == 1
    assert gate(dataset="small").status == 0
    assert list(json.loads((pytester.path / "biasgate-baseline.json").read_text())["datasets"]) == ["small"]


def test_a_dataset_where_nothing_ran_cannot_be_accepted(gate, pytester):
    write_dataset(pytester.path / "tiny", count=2)
    assert gate("--biasgate-update", dataset="tiny").status == 1


@pytest.mark.parametrize(
    ("edit", "settings", "message"),
    [
        (str, {"seed": 1}, "seed was the default, is 1"),
        (lambda text: text.replace('"method": ', '"method": 9'), {}, "another version of the method"),
        (lambda text: text[:-20], {}, "is damaged"),
        (lambda text: text.replace('"tolerance"', '"other"'), {}, "is damaged"),
    ],
)
def test_a_stale_baseline_is_an_error_that_the_given_command_mends(gate, data, accepted, edit, settings, message):
    accepted.write_text(edit(accepted.read_text()))
    run = gate(dataset=data, **settings)
    assert (run.status, run.report["verdict"]) == (1, "error")
    assert message in run.report["error"]
    assert run.report["error"].endswith("run again with --biasgate-update.")
    gate("--biasgate-update", dataset=data, **settings)
    assert gate(dataset=data, **settings).status == 0


def test_a_newer_baseline_is_never_overwritten(gate, data, accepted):
    accepted.write_text('{"schema": 99}')
    assert gate("--biasgate-update", dataset=data).status != 0
    assert accepted.read_text() == '{"schema": 99}'


def test_a_named_baseline_must_exist(gate, clean):
    assert "cannot be read" in gate(dataset=clean, baseline="typo.json").report["error"]


def test_an_update_keeps_what_did_not_run(gate, data, accepted, clean):
    before = accepted.read_text()
    gate("--biasgate-update", "-k", "margin", dataset=data)
    assert accepted.read_text() == before
    gate("--biasgate-update", dataset=clean)
    assert json.loads(accepted.read_text())["datasets"]["data"] == json.loads(before)["datasets"]["data"]


def test_audit_takes_a_baseline(audit, noisy, tmp_path):
    assert audit(noisy, baseline=tmp_path / "accepted.json", update=True).passed
    assert audit(noisy, baseline=tmp_path / "accepted.json").passed
    assert not audit(noisy).passed


def test_two_datasets_cannot_share_an_entry(gate, pytester, clean, noisy):
    marks = (
        f"@pytest.mark.biasgate({str(path)!r}, name='same')\ndef test_{path.name}(): pass\n" for path in (clean, noisy)
    )
    pytester.makepyfile("import pytest\n" + "".join(marks))
    run = gate("--biasgate-update")
    assert run.status == pytest.ExitCode.USAGE_ERROR
    assert "name=" in run.output


def test_a_stored_baseline_of_schema_1_opens_whole(audit, noisy):
    stored = STORED / "baseline-1.json"
    assert msgspec.to_builtins(baseline_file.read(stored)) == json.loads(stored.read_text())
    assert audit(noisy, baseline=stored).passed


def test_a_report_keeps_every_key_of_schema_1(gate, noisy):
    def keys(value, path=""):
        if isinstance(value, dict):
            return {path} | {key for name, item in value.items() for key in keys(item, f"{path}.{name}")}
        return keys(value[0], path) if isinstance(value, list) and value else {path}

    stored = json.loads((STORED / "report-1.json").read_text())["datasets"][0]
    assert keys(stored) <= keys(gate(dataset=noisy, probes="crop+median+haar,noise").report)
