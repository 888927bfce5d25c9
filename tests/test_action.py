"""The action's own shell steps, run in a scratch repository."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from repository import commit, git
from scenes import shots, write_dataset, write_images

PROJECT = Path(__file__).parents[1]
ACTION = yaml.safe_load((PROJECT / "action.yml").read_text())
INSTALL, *STEPS = (step for step in ACTION["runs"]["steps"] if "run" in step)


class Job:
    def __init__(self, temp, cache_dir):
        self.temp = temp
        (temp / "biasgate-cache").symlink_to(cache_dir)
        self._environment = os.environ | {
            "RUNNER_TEMP": str(temp),
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTION_PATH": str(PROJECT),
            "GITHUB_OUTPUT": str(temp / "output"),
            "GITHUB_STEP_SUMMARY": str(temp / "summary"),
        }
        done = self._step(INSTALL, temp, {})
        assert done.returncode == 0, done.stderr

    def run(self, workspace, **inputs):
        for name in ("output", "summary"):
            (self.temp / name).write_text("")
        for step in STEPS:
            if "if" not in step or inputs.get("since"):
                done = self._step(step, workspace, inputs, GITHUB_WORKSPACE=str(workspace))
        return done, (self.temp / "output").read_text(), (self.temp / "summary").read_text()

    def _step(self, step, folder, inputs, **variables):
        values = {f"inputs.{name}": inputs.get(name, "") for name in ACTION["inputs"]}
        values["steps.python.outputs.python-path"] = sys.executable
        variables |= {name: values[re.fullmatch(r"\$\{\{ (.*) \}\}", text)[1]] for name, text in step["env"].items()}
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        return subprocess.run(
            command, cwd=folder, env=self._environment | variables, capture_output=True, text=True, check=False
        )


def test_the_action_follows_a_datasets_history(tmp_path, cache_dir):
    origin, temp = tmp_path / "origin", tmp_path / "temp"
    temp.mkdir()
    job, data = Job(temp, cache_dir), write_dataset(origin / "my data")
    (origin / "conftest.py").write_text("import not_installed")
    (origin / "test_other.py").write_text("import not_installed")
    (origin / "pytest.ini").write_text("[pytest]\naddopts = --cov\nbiasgate_alpha = 0.02")

    def pull_request(base, **inputs):
        head = commit(origin)
        git(tmp_path, "clone", "-q", "--depth=1", origin.as_uri(), head)
        return head, *job.run(tmp_path / head, dataset="my data\n", since=base, **inputs)

    first, done, output, summary = pull_request("")
    assert (done.returncode, output) == (0, "verdict=pass\n"), done.stdout + done.stderr
    assert summary == (temp / "biasgate-reports" / "report.md").read_text()
    assert {file.name for file in (temp / "biasgate-reports").iterdir()} == {"junit.xml", "report.json", "report.md"}

    write_images(data / "nut", shots("more", 30), "more")
    second, done, output, summary = pull_request(first, args="-k 'not levels'", html="true")
    assert (done.returncode, output) == (0, "verdict=pass\n"), done.stdout + done.stderr
    assert "New or changed images: 30" in summary
    assert "Partial run, without levels" in summary
    assert (temp / "biasgate-reports" / "report.html").exists()

    write_dataset(data, ["bolt"], faulty="bolt")
    _, done, output, summary = pull_request(second, threshold="noise=0.4", engine="fast", device="cpu")
    assert (done.returncode, output) == (1, "verdict=biased\n")
    assert "**Classes** bolt" in summary
    assert re.search(r"^::error file=my data/bolt/\d+\.png,title=biasgate%3A noise::bolt", done.stdout, re.MULTILINE)


def test_no_input_is_written_into_a_script():
    assert not [step for step in (INSTALL, *STEPS) if "${{" in step["run"]]


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_the_workflows_pass_actionlint():
    workflows = [*PROJECT.glob(".github/workflows/*.yml"), *PROJECT.glob("examples/workflows/*.yml")]
    done = subprocess.run(["actionlint", *workflows], cwd=PROJECT, capture_output=True, text=True, check=False)
    assert (len(workflows), done.returncode, done.stdout) == (4, 0, "")
