"""The worker processes that decode images and run the networks."""

import io
import os
import signal
import subprocess
import sys
import threading
from collections import Counter
from contextlib import closing
from dataclasses import replace
from enum import StrEnum
from pathlib import Path

import loky
import psutil
import pytest
from PIL import ImageFile
from scenes import write_dataset

from pytest_biasgate import BiasgateError, Dataset, load_dataset
from pytest_biasgate.processes import threads
from pytest_biasgate.processes.pool import Pool
from pytest_biasgate.processes.worker import Worker


@pytest.fixture(scope="module", autouse=True)
def _own_workers(kept_workers):
    """Here each run starts and ends its own, on all the cores."""
    kept_workers.close()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loky, "cpu_count", loky.backend.context.cpu_count)
        yield
    kept_workers.callback(Pool().close)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ((bytearray, 2**60), "ran out of memory. Advice."),
        ((exec, "raise RuntimeError('RESOURCE_EXHAUSTED: OOM when allocating')"), "ran out of memory"),
        ((signal.raise_signal, 9), "was killed, most likely for lack of memory"),
        (("json:loads", "x"), r"failed with JSONDecodeError at decoder\.py:\d+"),
        ((sys.exit, "last words"), "stopped: last words"),
    ],
)
def test_a_failure_is_a_clear_message(call, message):
    with closing(Worker("Advice.")) as worker, pytest.raises(BiasgateError, match=message):
        worker.call(*call)


def test_the_projects_paths_and_start_up_files_do_no_harm(tmp_path, monkeypatch):
    (tmp_path / "types.py").write_text("raise ImportError")
    (tmp_path / "sitecustomize.py").write_text("print('hello', end='', flush=True)")
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path, tmp_path])
    monkeypatch.setenv("PYTHONWARNINGS", "error")
    with closing(Worker("")) as worker:
        assert worker.call("warnings:warn", "broken EXIF") is None
        assert worker.call("os:getppid") == os.getpid()


def test_no_worker_outlives_its_run(audit, clean):
    before = psutil.Process().children()
    assert audit(clean, seed=31).passed
    with pytest.raises(BiasgateError, match="roi lies outside"):
        audit(clean, roi="500,500,600,600")
    assert psutil.Process().children() == before


def test_an_image_that_changes_during_the_run_is_an_error(audit, clean):
    dataset, reads = load_dataset(clean), Counter()

    def read(entry):
        reads[entry] += 1
        return (clean / entry.path).read_bytes() + bytes(reads[entry])

    assert "An image changed" in audit(replace(dataset, reader=lambda _: read)).error


@pytest.mark.parametrize("change", [lambda file: file.write_bytes(file.read_bytes() + b"more"), Path.unlink])
def test_a_worker_notices_a_file_that_changed_on_disk(audit, tmp_path, monkeypatch, change):
    folder, run = write_dataset(tmp_path / "data"), Pool.run
    files = [min(folder.rglob("*.png"))]

    def run_late(pool, task):
        with lock:
            while files:
                change(files.pop())
        return run(pool, task)

    lock = threading.Lock()
    monkeypatch.setattr(Pool, "run", run_late)
    assert "An image changed" in audit(folder, cache_dir=tmp_path / "cache", probes="metadata").error


def test_workers_need_not_import_the_type_of_a_label(audit, clean, tmp_path):
    found = load_dataset(clean)
    kind = StrEnum("Kind", list(found.classes))
    entries = [entry._replace(label=kind(entry.label)) for entry in found.entries]
    assert audit(Dataset.from_files(clean, entries), cache_dir=tmp_path, probes="levels").passed


@pytest.mark.parametrize("slow", [0, 1000])
def test_files_keep_their_order_with_threads_or_without(monkeypatch, slow):
    monkeypatch.setattr(threads, "_SLOW_FILE", slow)
    assert list(threads.for_each_file(str, range(700))) == list(map(str, range(700)))


def test_figures_do_not_depend_on_the_cores_or_on_where_the_work_runs(audit, noisy, tmp_path, monkeypatch):
    def report(name):
        return audit(noisy, weights="random", max_images=70, cache_dir=tmp_path / name)

    usual = report("usual")
    for cores in (1, 5):
        monkeypatch.setattr(threads, "usable_cores", lambda cores=cores: cores)
        assert report(str(cores)) == usual
    monkeypatch.setattr(Pool, "run", lambda _, task: task())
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
    monkeypatch.setattr(Pool, "run", lambda _, task: task())  # as with a conftest's region
    assert [skipped.reason for skipped in audit(tmp_path / "data").skipped] == ["truncated or damaged"]
    assert ImageFile.LOAD_TRUNCATED_IMAGES


@pytest.mark.parametrize(("quota", "workers"), [("max 100000", 4), ("150000 100000", 2), ("50000 100000", 1)])
def test_a_containers_cpu_quota_bounds_the_workers(monkeypatch, quota, workers):
    exists = os.path.exists
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(4)), raising=False)
    monkeypatch.setattr(os.path, "exists", lambda path: path == "/sys/fs/cgroup/cpu.max" or exists(path))
    monkeypatch.setattr("loky.backend.context.open", lambda _: io.StringIO(quota), raising=False)
    assert threads.usable_cores() == workers
