"""The conftest of the projects in test_sharing.py. It makes a small dataset worth sharing, and stages a fault."""

import os
import signal
import time
from dataclasses import replace
from pathlib import Path

import loky
import pytest

from pytest_biasgate.features import passes
from pytest_biasgate.images.picture import Unreadable
from pytest_biasgate.leakage import inventory
from pytest_biasgate.leakage.fingerprint import fingerprints
from pytest_biasgate.plugin.workers import teammate
from pytest_biasgate.processes.pool import Pool

WORKER = os.environ.get("PYTEST_XDIST_WORKER", "serial")
FAULT = Path("fault").read_text()
teammate._LEAST_TASKS = 2
inventory._FILES_PER_TASK = 16
if FAULT == "there is one core":
    loky.cpu_count = lambda: 1
    teammate._LEAST_TASKS = 1000
else:  # a machine with more cores than one worker takes
    loky.cpu_count = lambda: 2
    passes.MOST_PROCESSES = teammate.MOST_PROCESSES = 1
call_board, run, load = teammate.Teammate._board, Pool.run, teammate.Teammate._dataset
is_owner = False


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    config.option.biasgate_cache_dir = f"cache-{WORKER}"


def log(*words):
    with Path("log").open("a") as file:
        print(WORKER, *words, file=file)


def count(word):
    return Path("log").read_text().split().count(word)


def die():
    if not count("killed"):
        log("killed")
        os.kill(os.getpid(), signal.SIGKILL)


def staged_call(self, method, *arguments):
    global is_owner
    excuses = count("excuse")
    answer = call_board(self, method, *arguments)
    if method == "give":
        log("give", f"pass-{arguments[0]}")
    if method == "excuse":
        log("excuse")
    if method == "offer":
        log("offer")
        is_owner, deadline = True, time.monotonic() + 120
        # However slow the machine, the helper gets its turn.
        while count("excuse") == excuses and not any(map(count, (f"pass-{answer}", "killed", "unreadable"))):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        if FAULT == "owner is killed":
            die()
    if method == "take" and FAULT == "helper is killed" and count("give"):
        die()
    return answer


def logged_run(self, task):
    if FAULT == "helper sees other images" and not is_owner:
        log("unreadable")
        return [Unreadable("no codec")] * len(task.args[-1])
    log("began", "copies" if task.args[0] is fingerprints else "features", len(task.args[-1]))
    results = run(self, task)
    log("ended")
    return results


def helpers_dataset(self, judged):
    dataset = load(self, judged)
    if FAULT == "helper sees other images" and not count("excuse"):  # first other files, and then no codec
        return replace(dataset, reader=lambda _: lambda _: b"older")
    return dataset


teammate.Teammate._board, Pool.run, teammate.Teammate._dataset = staged_call, logged_run, helpers_dataset
