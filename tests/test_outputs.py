"""Nothing of the user's is overwritten or lost."""

import json
import os
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest


@pytest.fixture
def project(pytester, clean):
    data = Path(shutil.copytree(clean, pytester.path / "data"))
    rows = (f"data/{file.parent.name}/{file.name},{file.parent.name}" for file in data.glob("*/*"))
    (pytester.path / "labels.csv").write_text("\n".join(["path,label", *rows]))
    (pytester.path / "alias.json").symlink_to("labels.csv")
    return lambda: {file: file.read_bytes() for file in (pytester.path / "labels.csv", *data.rglob("*.*"))}


@pytest.mark.parametrize("way_in", ["flag", "marker", "fixture"])
@pytest.mark.parametrize(
    ("dataset", "target"),
    [
        ("labels.csv", "labels.csv"),
        ("labels.csv", "alias.json"),
        ("labels.csv", "data/nut/000.png"),
        ("data", "data/nut/report.json"),
    ],
)
def test_a_report_is_never_written_into_the_dataset(gate, pytester, project, way_in, dataset, target):
    before, settings = project(), {"report": f"json:{target}", "probes": "margin"}
    if way_in == "flag":
        settings["dataset"] = dataset
    elif way_in == "marker":
        pytester.makepyfile(f"import pytest\n@pytest.mark.biasgate({dataset!r})\ndef test(): pass")
    else:
        fixture = f"@pytest.fixture\ndef biasgate_dataset(): return {dataset!r}"
        pytester.makepyfile(f"import pytest\n{fixture}\ndef test(biasgate): biasgate.check()")
    run = gate(**settings)
    assert (run.status, project()) == (pytest.ExitCode.USAGE_ERROR, before)
    assert "report would write " in run.prose


@pytest.mark.parametrize(
    "settings", [{"report": "json:data/x.json"}, {"baseline": "data/x.json", "update": True}, {"cache_dir": "data/x"}]
)
def test_audit_writes_nothing_into_the_dataset(audit, project, settings):
    before = project()
    with pytest.raises(ValueError, match="would write into the dataset"):
        audit("data", **settings)
    assert project() == before


@pytest.mark.parametrize("name", ["baseline.json", "files.sha256", "other.csv", "elsewhere.png", "tox.ini"])
def test_a_report_never_replaces_a_file_that_the_user_needs(gate, pytester, clean, name):
    gate("--biasgate-update", dataset=clean, baseline="baseline.json")
    for other in ("files.sha256", "other.csv", "elsewhere.png", "tox.ini"):
        Path(other).write_text("# mine")
    before = Path(name).read_text()
    assert gate(dataset=clean, report=f"json:{name}", since="files.sha256").status == pytest.ExitCode.USAGE_ERROR
    assert Path(name).read_text() == before


def test_a_project_that_is_its_own_dataset_can_have_reports(gate, pytester, clean):
    shutil.copytree(clean, pytester.path, dirs_exist_ok=True)
    assert gate(dataset=".", probes="margin", exclude="__pycache__").status == 0


def test_links_pipes_and_devices_are_written_through_and_the_mode_is_kept(gate, clean):
    private, behind, pipe = Path("private.json"), Path("behind.json"), Path("pipe")
    private.touch(0o600)
    private.write_text("old")
    Path("link.json").symlink_to(behind)
    Path("device").symlink_to(os.devnull)
    os.mkfifo(pipe)
    with ThreadPoolExecutor(1) as reader:
        piped = reader.submit(pipe.read_text)
        run = gate(
            *(f"--biasgate-report=json:{name}" for name in (private, "link.json", pipe, "device")), dataset=clean
        )
    assert [json.loads(text) for text in (private.read_text(), behind.read_text(), piped.result())] == [
        run.document
    ] * 3
    assert (stat.S_IMODE(private.stat().st_mode), Path("link.json").is_symlink(), pipe.is_fifo()) == (0o600, True, True)
    assert Path("device").is_char_device()
