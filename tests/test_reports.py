"""Markdown, annotations, the study and the HTML page."""

import html
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from PIL import Image
from scenes import labelled, stamped, write_dataset

from pytest_biasgate import Dataset, Report
from pytest_biasgate.reports.markdown import as_markdown
from pytest_biasgate.reports.outcome import Outcome
from pytest_biasgate.reports.terminal import as_text
from pytest_biasgate.results import over_limit

NAMES = ("<script>", "a|b", "[red]", "::error::x", "##[error]y", "two\n::error::lines\x1b[31m")
BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
EVERY_REPORT = ("--biasgate-report=html:page.html", "--biasgate-report=markdown:page.md", "--junitxml=junit.xml")


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text_everywhere(gate, pytester, on_github, name):
    data = write_dataset(pytester.path / name, ("gear", "nut"), faulty="nut")
    (data / "nut").rename(data / name)
    (data / f"{name}.txt").touch()
    run = gate(*EVERY_REPORT, "-v", dataset=data)
    assert run.report["diagnosis"]["classes"] == [name]
    commands = [line for line in run.output.splitlines() if line.lstrip().startswith("::")]
    assert commands
    assert all(re.match(r"::error (file=[^:,]*,)?title=biasgate%3A [^:,]*::", line) for line in commands)
    assert "##[" not in run.output
    assert "\x1b" not in run.output
    shown = name.encode("unicode_escape").decode()
    assert shown in run.output or name == "##[error]y"
    rendered = MarkdownIt("gfm-like", {"linkify": False}).render((pytester.path / "summary.md").read_text())
    for page in (rendered, (pytester.path / "page.html").read_text()):
        assert html.escape(shown) in page
        assert "<script" not in page


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.text("<>&[]()*_`|#:!@\\~ \n\r\x1b-+=aw./1", max_size=30))
def test_any_text_stays_text(text):
    report = Report(text, error=f"x {text}")
    rendered = MarkdownIt("gfm-like", {"linkify": False}).render(as_markdown(Outcome([report])))
    assert re.findall(r"<(\w+)", rendered) == ["h2", "p"]
    assert not re.search(r"(?m)^\s*::|##\[|\x1b", as_text([report], 12, colour=False))


def test_redact_paths_keeps_file_names_and_groups_out_of_every_output(gate, pytester, on_github):
    data = write_dataset(pytester.path / "data", faulty="nut")
    for file in list(data.rglob("*.png")):
        file.rename(file.with_name(f"SECRET{file.name}"))
    shutil.copy(data / "nut" / "SECRET000.png", data / "gear" / "SECRET999.png")
    (data / "nut" / "SECRET900.png").touch()
    for group in (r"SECRET\d+".replace("SECRET", "[A-Z]+"), "000"):
        run = gate(*EVERY_REPORT, "--biasgate-redact-paths", "--biasgate-update", dataset=data, group=group)
        assert run.report["skipped"]
        written = [file.read_text() for file in pytester.path.glob("*.*") if file.is_file()]
        assert len(written) >= 6
        assert "secret" not in "".join([run.output, *written]).lower()


@pytest.fixture(scope="module")
def study(audit):
    dataset = Dataset.from_arrays(*labelled(faulty="nut", fault=lambda image: stamped(image, (0.78, 0.93)), count=18))
    return audit(dataset, study=True)


def test_the_study_has_the_papers_grid_and_never_gates(study):
    filters = ("", "+grey", "+fourier", "+haar", "+db2", "+median", "+median+fourier", "+median+haar")
    rows = {row.name: row for row in study.study.rows}
    ensembles = (" ensemble, vote", " ensemble, weighted")
    expected = {region + rest for region in ("full", "crop") for rest in filters + ensembles}
    assert set(rows) == expected | {"scramble:1", "scramble:16", "scramble:32"}
    assert {row.verdict for row in rows.values()} == {"info"}
    assert rows["full"].accuracy > 0.9 > 0.7 > rows["crop"].accuracy == study.probe("crop").accuracy
    assert "The paper's rule reads" in str(study)


def test_the_study_says_whether_its_own_model_follows_the_stamp(study):
    assert (study.reliance["source"], study.reliance["verdict"]) == ("study", "info")
    assert study.reliance["accuracy"] > 0.9
    assert study.reliance["moved"] > 0.5


def test_activation_maps_peak_on_the_stamp(study):
    assert study.attention.peaks["nut"] == pytest.approx((0.83, 0.9), abs=0.07)
    assert study.attention.border_share > 0.5


def test_many_classes_fit_a_screen(audit):
    images = np.random.default_rng(0).integers(0, 256, (1000, 32, 32), np.uint8)
    report = audit(Dataset.from_arrays(images, np.arange(1000) % 100), probes="margin,noise,levels")
    assert report.passed
    assert len(str(report).splitlines()) < 24
    assert len(report._repr_html_()) < 1_000_000


@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
def test_the_page_renders_alone_in_a_browser(study, tmp_path):
    from pytest_biasgate.reports.html import as_html

    (tmp_path / "page.html").write_text(as_html(Outcome([study])))
    quiet = ("gpu", "quic", "background-networking", "component-update", "sync")
    command = [
        BROWSER,
        "--headless",
        "--no-first-run",
        *(f"--disable-{what}" for what in quiet),
        f"--user-data-dir={tmp_path}/profile",
    ]
    command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command += [
        "--dump-dom",
        f"--screenshot={tmp_path}/shot.png",
        "--window-size=1000,1400",
        (tmp_path / "page.html").as_uri(),
    ]
    page = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert re.search(r"<h1>arrays: <b>biased</b>", page)
    assert len(re.findall("<h2>", page)) == 10
    assert {source[:11] for source in re.findall(r'(?:src|href)="([^"]*)', page)} == {"data:image/"}
    shot = np.asarray(Image.open(tmp_path / "shot.png").convert("RGB"))
    assert (shot[:300] == (0xC2, 0x32, 0x2B)).all(axis=2).sum() > 500


@pytest.mark.parametrize(
    ("share", "limit", "words"),
    [
        (0.98, 0.967, "98%, over the limit of 97%"),
        (0.972, 0.967, "97.2%, over the limit of 96.7%"),
        (0.0383, 0.0379, "3.83%, over the limit of 3.79%"),
    ],
)
def test_a_figure_does_not_look_equal_to_the_limit_that_it_is_over(share, limit, words):
    assert over_limit(share, limit) == words
