"""The worker processes that decode images and run the networks."""

import os
import signal
import subprocess
import sys

import pytest
from PIL import ImageFile
from scenes import write_dataset

from pytest_biasgate import BiasgateError
from pytest_biasgate.processes import threads
from pytest_biasgate.processes.worker import Worker


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ((bytearray, 2**60), "ran out of memory"),
        ((exec, "raise RuntimeError('RESOURCE_EXHAUSTED: OOM when allocating')"), "Lower batch-size"),
        ((signal.raise_signal, 9), "ran out of memory"),
        ((int, "x"), "failed with ValueError"),
        ((sys.exit, "last words"), "stopped: last words"),
    ],
)
def test_a_failure_is_a_clear_message_and_the_next_call_works(call, message):
    worker = Worker()
    with pytest.raises(BiasgateError, match=message):
        worker.call(*call)
    assert worker.call("os:getppid") == os.getpid()


def test_figures_do_not_depend_on_the_cores_or_on_where_the_work_runs(audit, noisy, tmp_path, monkeypatch):
    def report(name):
        return audit(noisy, weights="random", cache_dir=tmp_path / name)

    usual = report("usual")
    for cores in (1, 5):
        monkeypatch.setattr(threads, "usable_cores", lambda cores=cores: cores)
        assert report(str(cores)) == usual
    monkeypatch.setattr("pytest_biasgate.reading.darkroom.apart", lambda task: task())
    assert report("threads") == usual


def test_a_script_needs_no_main_guard(clean, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, pytest_biasgate\nprint('began')\n"
        "print(pytest_biasgate.audit(sys.argv[1], weights='random', cache_dir=sys.argv[2]).verdict)"
    )
    done = subprocess.run([sys.executable, script, clean, tmp_path], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("began\npass\n", "")


def test_a_truncated_file_is_left_out_even_if_the_project_lets_pillow_load_it(audit, tmp_path, monkeypatch):
    file = next(write_dataset(tmp_path / "data").rglob("*.png"))
    file.write_bytes(file.read_bytes()[:5000])
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    assert [skipped.reason for skipped in audit(tmp_path / "data").skipped] == ["truncated or damaged"]
