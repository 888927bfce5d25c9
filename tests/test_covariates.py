"""Columns that predict the label."""

import csv
import json
import re
from collections import Counter

import numpy as np
import pytest
from forms import dicom, hugging_face, put
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import labelled, shots, write_images

from pytest_biasgate.checks.covariates.association import held_out
from pytest_biasgate.checks.covariates.names import acquisition_word
from pytest_biasgate.errors import SettingError
from pytest_biasgate.stats.folds import cross_validation

LABELS = np.repeat(["covid", "normal"], 100)
IS_COVID = LABELS == "covid"
ROWS = np.arange(200)
HEADLINE = "hospital predicts the label with 92% accuracy: 92% of covid has 'A', and 8% of normal."


def agreeing(percent, first="A", second="B"):
    return np.where((percent > ROWS % 100) == IS_COVID, first, second)


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pool")
    write_images(folder, shots("pool", 400))
    return folder


@pytest.fixture
def manifest(pool, tmp_path):
    def write(label=LABELS, path=None, **columns):
        path = path or [pool / f"{row:03}.png" for row in range(len(label))]
        with (tmp_path / "rows.csv").open("w", newline="") as file:
            csv.writer(file).writerows([["path", "label", *columns], *zip(path, label, *columns.values(), strict=True)])
        return tmp_path / "rows.csv"

    return write


@pytest.fixture
def check(audit):
    return lambda source, **settings: audit(source, **{"probes": "margin"} | settings)


def rows_of(report):
    return {row["name"]: row for row in report.details["covariates"]}


def verdicts(report):
    return {name: row["verdict"] for name, row in rows_of(report).items()}


def test_a_hospital_that_predicts_the_label_fails_and_is_named(gate, pytester, manifest):
    run = gate("-rf", "--biasgate-report=html:page.html", dataset=manifest(hospital=agreeing(92)), probes="margin")
    run.result.assert_outcomes(passed=2, failed=1)
    assert "FAILED biasgate::rows::covariates" in run.output
    assert run.report["summary"] == HEADLINE
    assert "covariate: hospital is 'A' in covid 92 and normal 8; 'B' in normal 92 and covid 8" in run.prose
    (row,) = run.report["covariates"]
    assert [row[key] for key in ("name", "accuracy", "chance", "limit")] == ["hospital", 0.92, 0.5, 0.7]
    assert row["verdict"] == "biased"
    assert row["counts"] == {"A": {"covid": 92, "normal": 8}, "B": {"covid": 8, "normal": 92}}
    assert re.search(r"<th>A</th><td[^>]*>92</td><td[^>]*>8</td>", (pytester.path / "page.html").read_text())


def test_without_columns_the_item_passes_with_no_row(gate, clean):
    run = gate("-v", dataset=clean, probes="margin")
    run.result.stdout.fnmatch_lines(["*::covariates*PASSED*"])
    assert [c["verdict"] for c in run.report["checks"] if c["name"] == "covariates"] == ["info"]
    assert run.report["covariates"] == []
    assert "covariates" not in run.output.partition("clean: PASS")[2]


@pytest.mark.parametrize(("percent", "verdict"), [(100, "biased"), (76, "biased"), (68, "pass"), (50, "pass")])
def test_the_limit_is_seventy_percent(check, manifest, percent, verdict):
    """The manifest stays in one place, so this also shows that the cached report follows a column."""
    assert check(manifest(site=agreeing(60))).passed
    assert check(manifest(site=agreeing(percent))).verdict == verdict


def test_the_limit_follows_the_threshold(check, manifest):
    source = manifest(site=agreeing(80))
    report = check(source, threshold="covariates=0.35")
    assert (report.verdict, rows_of(report)["site"]["limit"]) == ("pass", 0.85)
    with pytest.raises(SettingError, match="could never fail"):
        check(source, threshold="covariates=0.5")


def test_acquisition_is_known_by_name():
    usual = ["Site", "hospital_id", "CENTRE", "medical center", "Scanner Model", "deviceID", "camera-make", "batches"]
    usual += ["data_source", "source dataset", "ViewPosition", "InstitutionName", "ManufacturerModelName"]
    others = ["tumor_site", "anatom_site_general", "center_x", "x_center", "Support Devices", "hospital_days", "label"]
    others += ["source_url", "parasite", "review", "model", "batch_size", "labels", "campus"]
    assert list(filter(acquisition_word, usual + others)) == usual


def test_other_columns_inform_unless_named(check, manifest):
    age = np.where(IS_COVID, 45, 5) + ROWS % 43
    source = manifest(sex=agreeing(100, "F", "M"), age=["unknown", *age[1:]], site=agreeing(50))
    report = check(source)
    assert (report.verdict, verdicts(report)) == ("pass", {"site": "pass", "sex": "info", "age": "info"})
    assert "sex predicts the label with 100% accuracy" in " ".join(str(report).split())
    assert rows_of(report)["age"]["accuracy"] > 0.9
    assert sum(" to " in value for value in rows_of(report)["age"]["counts"]) == 4
    assert verdicts(check(source, covariates="Sex, AGE")) == {"site": "info", "sex": "biased", "age": "biased"}


def test_an_unknown_name_is_a_usage_error(gate, manifest):
    run = gate(dataset=manifest(site=agreeing(50)), probes="margin", covariates="ward")
    assert run.status == pytest.ExitCode.USAGE_ERROR
    assert "covariates names 'ward'" in run.prose
    assert "it has 'site'" in run.prose


def test_ids_dates_and_forms_of_the_label_raise_no_alarm(check, manifest):
    labels = np.repeat(["cat", "dog", "oak", "elm"], 100)
    rows, codes = np.arange(400), np.arange(400) // 100
    source = manifest(
        labels,
        patient=rows // 2,
        split=np.where(rows // 2 % 5, "train", "test"),
        accession=rows + 7000,
        study_id=rows // 30,
        taken=[f"2024-03-{1 + row // 30:02}" for row in rows],
        mask=[f"masks/{row // 30}.png" for row in rows],
        remark=[f"the {row // 30}th reader found this one rather hard to call" for row in rows],
        source=[f"archive/{label}/{row}" for row, label in enumerate(labels)],
        code=codes,
        latin=np.array(["felis", "canis", "quercus", "ulmus"])[codes],
        kingdom=np.where(codes < 2, "animal", "plant"),
        breed=[f"{label} {row % 3}" if row % 7 else "" for row, label in enumerate(labels)],
        is_cat=(codes == 0).astype(int),
        score=rows / 40,
    )
    report = check(source)
    assert (report.verdict, verdicts(report)) == ("pass", {})


def test_a_missing_value_is_a_value(check, manifest):
    report = check(manifest(scanner=np.where(IS_COVID, np.where(ROWS % 2, "", "NA"), "X1")))
    assert rows_of(report)["scanner"]["counts"] == {"(missing)": {"covid": 100}, "X1": {"normal": 100}}
    assert "100% of covid has no value, and 0% of normal" in report.deciding("biased")[0].headline


def test_one_class_of_many_that_is_given_away_fails(check, manifest):
    labels = np.array([f"c{row // 20:02}" for row in range(400)])
    report = check(manifest(labels, camera=np.where(labels == "c07", "new", np.arange(400) % 2)))
    row = rows_of(report)["camera"]
    assert row["accuracy"] < row["limit"]
    assert (row["verdict"], row["given_away"]) == ("biased", ["c07"])
    assert report.deciding("biased")[0].headline.startswith("camera tells c07 from the rest with 100% accuracy")


def test_groups_are_counted_and_not_images(check, manifest):
    assert verdicts(check(manifest(site=agreeing(80)))) == {"site": "biased"}
    report = check(manifest(site=agreeing(80), patient=ROWS // 20))
    assert verdicts(report) == {"site": "pass"}
    assert "could be luck" in " ".join(str(report).split())


def test_adding_images_as_advised_makes_it_pass(check, manifest):
    hospital = agreeing(92)
    (cue,) = check(manifest(hospital=hospital)).diagnosis.cues
    assert "as common in every class, starting with images of normal that have 'A'." in cue.fix
    assert "keep only" not in cue.fix
    labels, added = [*LABELS, *["normal"] * 84, *["covid"] * 84], ["A"] * 84 + ["B"] * 84
    assert check(manifest(labels, hospital=[*hospital, *added])).passed


def test_dropping_rows_as_advised_makes_it_pass(check, manifest, pool):
    labels, hospital = np.repeat(LABELS, 2), np.repeat(agreeing(78), 2)
    (cue,) = check(manifest(labels, hospital=hospital)).diagnosis.cues
    assert "keep only as many images in each class as the class with fewest has, which leaves at least 88" in cue.fix
    counts, seen, kept = Counter(zip(hospital, labels, strict=True)), Counter(), []
    for row, (value, label) in enumerate(zip(hospital, labels, strict=True)):
        seen[value, label] += 1
        if seen[value, label] <= min(counts[value, name] for name in ("covid", "normal")):
            kept.append(row)
    report = check(manifest(labels[kept], [pool / f"{row:03}.png" for row in kept], hospital=hospital[kept]))
    assert (report.verdict, report.classes) == ("pass", {"covid": 88, "normal": 88})


def test_the_pixels_are_read_within_a_class(check, manifest, tmp_path):
    def pixels(is_noisy, hospital):
        write_images(tmp_path, [shots("pool", 200, 4.0 if noisy else 1.0)[row] for row, noisy in enumerate(is_noisy)])
        source = manifest(path=[f"{row:03}.png" for row in ROWS], hospital=hospital)
        return rows_of(check(source, probes="noise"))["hospital"]["pixels"]

    shown = pixels(agreeing(80) == "A", agreeing(80))
    assert (shown["is_significant"], shown["images"]) == (True, 80)
    assert shown["accuracy"] > 0.9
    assert not pixels(IS_COVID, agreeing(80))["is_significant"]  # only the class shows
    assert pixels(IS_COVID, agreeing(100))["accuracy"] is None


def test_the_item_runs_alone(gate, manifest):
    run = gate("-k", "biasgate::rows::covariates", dataset=manifest(hospital=agreeing(92)))
    assert (run.report["summary"], run.report["covariates"][0]["pixels"]) == (HEADLINE, None)


def test_redaction_shows_no_value(gate, pytester, manifest):
    source = manifest(hospital=agreeing(85, "Mercy", "Karolinska"), age=np.where(IS_COVID, 7345, 7301) + ROWS % 50)
    assert "Mercy" in gate("--biasgate-report=html:page.html", dataset=source, probes="margin").output
    reports = ("--biasgate-report=html:page.html", "--biasgate-report=markdown:page.md", "--junitxml=junit.xml")
    run = gate("--biasgate-redact-paths", *reports, dataset=source, probes="margin")
    assert "85% of covid has 'value 1'" in run.report["summary"]
    gate("--biasgate-redact-paths", "--biasgate-update", dataset=source, probes="margin")
    files = ("page.html", "page.md", "junit.xml", "biasgate-baseline.json")
    everything = run.output + json.dumps(run.document) + "".join((pytester.path / name).read_text() for name in files)
    assert not re.search(r"Mercy|Karolinska|73\d\d to", everything)


def test_the_baseline_accepts_a_column_and_no_more(gate, manifest):
    def run(*flags, **columns):
        return gate(*flags, dataset=manifest(**columns), probes="margin")

    run("--biasgate-update", hospital=agreeing(80))
    accepted = run(hospital=agreeing(81))
    assert (accepted.status, accepted.report["covariates"][0]["verdict"]) == (0, "pass")
    assert run(hospital=agreeing(97)).report["verdict"] == "biased"
    assert run(hospital=agreeing(80), scanner=agreeing(78)).report["summary"].startswith("scanner predicts")
    assert "covariates was the default" in run("--biasgate-covariates=sex", sex=agreeing(50)).report["error"]


@pytest.mark.parametrize("form", ["hugging face", "splits", "embedded", "parquet", "jsonl"])
def test_every_table_carries_its_columns(check, pool, tmp_path, form):
    table, _ = hugging_face(None, shots("pool", 400)[:200], LABELS.tolist())
    table = table.add_column("hospital", agreeing(92).tolist()).class_encode_column("hospital")
    table = table.add_column("boxes", [[row, 1] for row in range(200)])
    source = tmp_path / "rows.parquet"
    if form == "hugging face":
        source = table
    elif form == "splits":
        source = {"train": table.select(range(0, 200, 2)), "test": table.select(range(1, 200, 2))}
    elif form == "embedded":
        source = tmp_path
        for shard in range(2):
            table.shard(2, shard).to_parquet(source / f"{shard}.parquet")
    else:
        table = table.remove_columns("image").add_column("path", [str(pool / f"{row:03}.png") for row in ROWS])
        table.to_parquet(source)
    if form == "jsonl":
        source = tmp_path / "rows.jsonl"
        words = zip(table, LABELS, agreeing(92), strict=True)
        source.write_text("\n".join(json.dumps(row | {"label": a, "hospital": b}) for row, a, b in words))
    report = check(source)
    assert (verdicts(report), report.deciding("biased")[0].headline) == ({"hospital": "biased"}, HEADLINE)


def test_dicom_tags_are_columns(check, tmp_path):
    for n, (image, label) in enumerate(zip(*labelled(), strict=True)):
        tags = {"Manufacturer": "Acme", "ManufacturerModelName": f"M{n % 2}", "StationName": f"ROOM-{label}"}
        put(tmp_path / label / f"{n}.dcm", dicom(image[..., 0].astype(np.uint16) * 16, **tags))
    assert verdicts(check(tmp_path)) == {"DICOM station": "biased", "DICOM model": "pass"}
    assert "ROOM" not in str(check(tmp_path, redact_paths=True).as_dict())


def random_columns(seed, images=200):
    """Ten columns that say nothing of the label, and for two seeds in three, patients who have one value of each."""
    random = np.random.default_rng(seed)
    patients = np.arange(images) // random.choice([1, 4, 10])
    days = random.integers(1, 28, images)[patients]
    columns = {"study_id": patients + 9000, "date": [f"2024-02-{day:02}" for day in days]}
    for name in ("hospital", "Site ID", "scanner", "camera", "batch", "source", "sex", "age"):
        values = 60 if name == "age" else random.choice([2, 2, 3, 5, 12, 40])
        columns[name] = random.choice(values, images, p=random.dirichlet(np.full(values, 2)))[patients]
    return columns | {"patient": patients}


def test_random_columns_pass(check, manifest):
    reports = [check(manifest(**random_columns(seed))) for seed in range(12)]
    assert all("pass" in verdicts(report).values() for report in reports)
    assert not [report for report in reports if "biased" in verdicts(report).values()]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(2, 5), st.integers(1, 8), st.integers(1, 4), st.integers(0, 99))
def test_a_score_ignores_the_values_names_and_repeats_within_a_group(classes, values, repeats, seed):
    random = np.random.default_rng(seed)
    labels, codes = np.arange(60) % classes, random.integers(values, size=60)
    design = cross_validation(labels, np.arange(60))
    rows = np.repeat(np.arange(60), random.integers(1, repeats + 1, 60))
    overall, by_class = held_out(codes, design)
    again, again_by_class = held_out(random.permutation(values)[codes][rows], design.of(rows))
    np.testing.assert_allclose([again, *again_by_class], [overall, *by_class], atol=1e-6)
    assert held_out(labels, design)[0].accuracy == 1
    assert held_out(np.arange(60), design)[0].accuracy == pytest.approx(1 / classes)


@pytest.mark.parametrize("form", ["{year}-{month:02}-{day:02}", "{year}/{month}/{day} 10:30", "{day}.{month}.{year}"])
def test_a_date_that_is_named_is_judged_by_its_period(check, manifest, form):
    def dates(years):
        return [form.format(year=year, month=1 + row % 12, day=1 + row % 25) for row, year in enumerate(years)]

    source = manifest(taken=dates(agreeing(100, 2021, 2019)), read=dates(2019 + ROWS % 3))
    assert verdicts(check(source, covariates="taken,read")) == {"taken": "biased", "read": "pass"}


def test_many_small_hospitals_fail_only_if_each_supplies_one_class(check, manifest):
    report = check(manifest(hospital=ROWS // 4, clinic=ROWS % 50, source=ROWS // 4))
    assert verdicts(report) == {"hospital": "biased", "clinic": "pass"}


def test_the_summary_names_a_column_that_fails_beside_leakage(gate, manifest):
    source = manifest(hospital=agreeing(92), split=np.where(ROWS % 4, "train", "test"), patient=ROWS // 2)
    output = " ".join(gate(dataset=source, probes="margin").output.split())
    assert re.search(r"have a group in train\..* Also hospital predicts the label", output)
