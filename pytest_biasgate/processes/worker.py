"""A process that runs this package's functions."""

import atexit
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.processes import server

# Work is shared out by image, so a library's own threads would only compete.
_ONE_THREAD = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "OPENCV_FOR_THREADS_NUM")
# glibc would hand each image's memory back to the system, and fault it in again for the next.
_KEPT_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}


class Worker:
    """It starts with the first call, and stays for later ones."""

    def __init__(self, environment: Mapping[str, str] | None = None, hidden_modules: Sequence[str] = ()) -> None:
        self._environment, self._hidden_modules = dict(environment or {}), hidden_modules
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        atexit.register(self._stop)

    def call(self, function: Callable[..., Any] | str, *arguments: Any) -> Any:
        """One call runs at a time. A function that this process must not import is given as `module:name`."""
        with self._lock:
            process = self._process = self._process or self._start()
            assert process.stdin and process.stdout
            try:
                pickle.dump((function, arguments), process.stdin, pickle.HIGHEST_PROTOCOL)
                process.stdin.flush()
                result, failure = pickle.load(process.stdout)
            except (EOFError, OSError, pickle.UnpicklingError):
                was_killed = process.wait() == -9
                last_words = Path(self._home.name, "log").read_text(errors="replace").strip().splitlines()[-1:]
                self._stop()
                raise BiasgateError(
                    server.OUT_OF_MEMORY if was_killed else f"A worker process stopped: {''.join(last_words)}"
                ) from None
            except BaseException:  # an interrupted call would leave its answer for the next one
                self._stop()
                raise
        if failure:
            raise failure
        return result

    def _start(self) -> subprocess.Popen[bytes]:
        self._home = tempfile.TemporaryDirectory(prefix="biasgate-", ignore_cleanup_errors=True)
        own = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "KERAS_HOME": self._home.name}
        with Path(self._home.name, "log").open("wb") as log:
            return subprocess.Popen(
                [sys.executable, "-P", server.__file__, *self._hidden_modules],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                pipesize=2**20,
                env=_KEPT_MEMORY | dict(os.environ) | dict.fromkeys(_ONE_THREAD, "1") | self._environment | own,
            )

    def _stop(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            process.communicate()
            self._home.cleanup()
