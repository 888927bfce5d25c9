"""Time whole processes beside cleanlab and Deepchecks, and print ratios and peak memory."""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import psutil
from forms import FORMS
from workloads import WORKLOADS, build

from pytest_biasgate import load_dataset

PYTEST = [sys.executable, "-m", "pytest", "--biasgate", "--biasgate-cache-dir=cache", "--biasgate-report=json:out.json"]
NO_TESTS = [*PYTEST, "--ignore=test_marked.py"]
FLAG = [*NO_TESTS, "--biasgate-dataset=data"]
AUDIT = "from pytest_biasgate import audit; audit('data', cache_dir='cache', report='json:out.json')"
MODEL = """
import os
from pytest_biasgate import audit
names = sorted(os.listdir("data"))
predict = lambda images: [names[int(image[::8, ::8].mean()) % len(names)] for image in images]
audit("data", model=predict, cache_dir="cache", report="json:out.json")
"""
MARKED = """
import pytest
pytestmark = pytest.mark.biasgate("data")
def test_marker(): pass
def test_fixture(biasgate): biasgate.check()
"""
INTERFACES = {
    "flag": FLAG,
    "marker": [*PYTEST, "test_marked.py::test_marker"],
    "fixture": [*PYTEST, "test_marked.py::test_fixture"],
    "audit": [sys.executable, "-c", AUDIT],
    "n2": [*FLAG, "-n", "2"],
    "html": [*FLAG, "--biasgate-report=html:out.html"],
    "csv": [*FLAG, "--biasgate-report=csv:out.csv"],
    "multi-label": [*NO_TESTS, "--biasgate-dataset=labels.csv"],
    "coco": [*NO_TESTS, "--biasgate-dataset=coco.json", "--biasgate-images=data"],
    "zip": [*NO_TESTS, "--biasgate-dataset=data.zip"],
    "bucket": [*NO_TESTS, "--biasgate-dataset=s3://data"],
    "predictions": [*FLAG, "--biasgate-predictions=predictions.csv"],
    "model": [sys.executable, "-c", MODEL],
    "repair": [*FLAG, "--biasgate-report=manifest:repaired.csv"],
    "study": [*FLAG, "--biasgate-study"],
    "all-images": [*FLAG, "--biasgate-max-images=all"],
    "paper-probes": [*FLAG, "--biasgate-probes=crop,scramble:1,scramble:16,scramble:32"],
}
WAYS_IN = ("flag", "marker", "fixture", "audit", "n2", "html")
CASES = [
    *(f"200:{interface}" for interface in (*WAYS_IN, "study")),
    *(f"13k:{interface}" for interface in WAYS_IN),
    *(f"{workload}:flag" for workload in ("130k", "1000-classes", "2000-classes", "x-rays", "24-megapixels")),
    *(f"{workload}:{form}" for form in ("multi-label", "coco", "zip", "bucket") for workload in ("200", "5k")),
    *(f"{size}-faulty:{task}" for task in ("predictions", "model", "repair") for size in ("200", "5k")),
    *("5k:all-images", "50k:all-images"),
]


def timed(command: list, folder: Path, limit: float = 3600) -> tuple[float, float, int | None]:
    """Seconds, peak gigabytes of the process and its children together, and the exit status if it finished."""
    began, peak = time.perf_counter(), 0
    process = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while time.perf_counter() - began < limit:
        with suppress(psutil.TimeoutExpired):
            status = process.wait(0.2)
            return time.perf_counter() - began, peak / 1e9, status
        with suppress(psutil.Error):
            peak = max(peak, sum(member.memory_info().rss for member in (process, *process.children(recursive=True))))
    for member in (*process.children(recursive=True), process):
        member.kill()
    return limit, peak / 1e9, None


def faster_peer(peers: dict[str, str], data: Path) -> float | None:
    """A peer is stopped once another has beaten it, or after five minutes."""
    best = None
    for name, python in peers.items():
        seconds, memory, status = timed(
            [python, Path(__file__).resolve().with_name("peers.py"), name, data], data.parent, best or 300
        )
        outcome = {0: f"{seconds:.1f} s, {memory:.2f} GB", None: "slower"}.get(status, "failed")
        print(f"{data.name:14}{name:14}{outcome}", flush=True)
        best = seconds if status == 0 else best
    return best


@contextmanager
def one_percent_changed(data: Path):
    """Bytes after an image's end change its content's hash, and leave it readable."""
    originals = {file: file.read_bytes() for file in sorted(data.rglob("*.*"))[::100]}

    def rewrite(tail: bytes) -> None:
        for file, content in originals.items():
            file.unlink()  # it is a link into the pool
            file.write_bytes(content + tail)

    try:
        rewrite(b"\0")
        yield
    finally:
        rewrite(b"")


def timed_runs(interface: str, project: Path) -> list[tuple[float, float]]:
    """A first run, an unchanged one and, unless the files were copied elsewhere, one with 1% of them changed."""

    def run() -> tuple[float, float]:
        (project / "out.json").unlink(missing_ok=True)
        seconds, memory, _ = timed(INTERFACES[interface], project)
        if '"verdict": "error"' in (project / "out.json").read_text():
            raise SystemExit((project / "out.json").read_text())
        return seconds, memory

    for stored in (project / "cache").rglob("*.sqlite"):
        stored.unlink()
    first, unchanged = run(), run()
    if interface in ("zip", "bucket"):
        return [first, unchanged]
    with one_percent_changed(project / "data"):
        return [first, unchanged, run()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="photographs in class folders")
    parser.add_argument("work", type=Path, help="where the timed datasets are built and kept (2 GB)")
    parser.add_argument("--deepchecks", metavar="PYTHON")
    parser.add_argument("--cleanlab", metavar="PYTHON")
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument(
        "--cases",
        nargs="+",
        default=CASES,
        metavar="WORKLOAD:INTERFACE",
        help=f"workloads: as-is, {', '.join(WORKLOADS)}; interfaces: {', '.join(INTERFACES)}",
    )
    parser.add_argument("--python", default=sys.executable, help="that has the plugin, if it is not this one")
    arguments = parser.parse_args()
    for command in INTERFACES.values():
        command[0] = arguments.python
    peers = {name: python for name in ("deepchecks", "cleanlab") if (python := getattr(arguments, name))}
    photographs, work, peer_seconds = load_dataset(arguments.folder), arguments.work.resolve(), defaultdict(list)

    with tempfile.TemporaryDirectory() as folder:
        project, copy = Path(folder, "project"), Path(folder, "as-is")  # pytest would search a copy in the project
        project.mkdir()
        (project / "test_marked.py").write_text(MARKED)
        for workload, interface in (case.split(":") for case in arguments.cases):
            if workload == "as-is":  # a copy, since some files get changed
                data = shutil.copytree(arguments.folder, copy, copy_function=shutil.copyfile, dirs_exist_ok=True)
            else:
                data = build(workload, photographs, work)
            (project / "data").unlink(missing_ok=True)
            (project / "data").symlink_to(data)
            if not (project / "cache").exists():  # fetch the weights outside the timings
                timed([*INTERFACES["flag"], "--biasgate-max-images=20", "--biasgate-probes=crop,full"], project)
            runs = []
            for _ in range(arguments.repeats):  # the tools take turns, since a machine's speed drifts
                if len(peer_seconds[workload]) < arguments.repeats:
                    peer_seconds[workload].append(faster_peer(peers, data))
                with FORMS.get(interface, nullcontext)(project):
                    runs.append(timed_runs(interface, project))
            finished = list(filter(None, peer_seconds[workload]))
            cells, peer = [], statistics.median(finished) if finished else None
            for state, results in zip(("first", "unchanged", "1% changed"), zip(*runs, strict=True), strict=False):
                seconds = statistics.median(seconds for seconds, _ in results)
                cells.append(f"{state} {seconds:.2f} s" + (f" ({seconds / peer:.2f}× peer)" if peer else ""))
            print(f"{workload:14}{interface:14}{', '.join(cells)}, {max(run[0][1] for run in runs):.2f} GB", flush=True)


if __name__ == "__main__":
    main()
