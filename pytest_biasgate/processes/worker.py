"""A process that runs this package's functions."""

import os
import pickle
import re
import subprocess
import sys
import sysconfig
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.processes import server

# Work is shared out by image, so a library's own threads would only compete.
_ONE_THREAD = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "OPENCV_FOR_THREADS_NUM")
# glibc would hand each image's memory back to the system, and fault it in again for the next.
_KEPT_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}
_OUT_OF_MEMORY = re.compile("resource_?exhausted|out of memory|memoryerror", re.IGNORECASE)


class Worker:
    """It runs until it is closed. `to_save_memory` is the advice if it runs out."""

    def __init__(
        self, to_save_memory: str, environment: Mapping[str, str] | None = None, hidden_modules: Sequence[str] = ()
    ) -> None:
        self._advice = to_save_memory
        self._lock = threading.Lock()
        self._is_ready = False
        try:
            self._log = tempfile.TemporaryFile()  # noqa: SIM115
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-W", "ignore", server.__file__, *hidden_modules],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env=_inherited() | dict(environment or {}),
            )
        except OSError as error:
            raise BiasgateError(f"A worker process cannot be started: {error.strerror}.") from None

    def call(self, function: Callable[..., Any] | str, *arguments: Any) -> Any:
        """One call runs at a time. A function that this process must not import is given as `module:name`."""
        calls, answers = self._process.stdin, self._process.stdout
        assert calls and answers
        with self._lock:
            try:
                if not self._is_ready:  # Python's start-up files may have printed something first
                    self._is_ready = any(line.endswith(server.READY) for line in answers)
                pickle.dump((function, arguments), calls, pickle.HIGHEST_PROTOCOL)
                calls.flush()
                result, failure = pickle.load(answers)
            except (EOFError, OSError, pickle.UnpicklingError):
                raise BiasgateError(self._cause_of_death()) from None
        if isinstance(failure, str):
            cause = f"ran out of memory. {self._advice}" if _OUT_OF_MEMORY.search(failure) else f"failed with {failure}"
            raise BiasgateError(f"A worker process {cause[:500]}")
        if failure:
            raise failure
        return result

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
        self._log.close()

    def _cause_of_death(self) -> str:
        if (status := self._process.wait()) == -9:
            return f"A worker process was killed, most likely for lack of memory. {self._advice}"
        self._log.seek(0)
        last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        return f"A worker process stopped: {last_words or f'exit status {status}'}"


def _inherited() -> dict[str, str]:
    # The standard library goes first, since pytest puts the project's folders before it.
    folders = (sysconfig.get_path("stdlib"), *map(os.path.abspath, sys.path))
    return {**_KEPT_MEMORY, **os.environ, **dict.fromkeys(_ONE_THREAD, "1"), "PYTHONPATH": os.pathsep.join(folders)}
