"""The networks run in a process of their own.

So they never wait for decoding to let go of the interpreter, Keras's chatter stays off the terminal, and the
user's tests keep their environment, random state, Keras settings and GPU memory.
"""

import atexit
import functools
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

from pytest_biasgate.engines.hardware import Runtime, own_gpu
from pytest_biasgate.errors import BiasgateError

_OUT_OF_MEMORY = "The network ran out of memory. Lower batch-size, input-size or max-images, or free the device."


class Worker:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        atexit.register(self.stop)

    def start(self) -> subprocess.Popen[bytes]:
        """Begin its imports, without waiting for it."""
        if self._process is None:
            self._home = tempfile.TemporaryDirectory(prefix="biasgate-", ignore_cleanup_errors=True)
            server = Path(__file__).with_name("server.py")
            with Path(self._home.name, "log").open("wb") as log:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", str(server), self._runtime.library, self._runtime.device],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    pipesize=2**20,
                    env=self._environment(),
                )
        return self._process

    def call(self, function: str, *arguments: Any) -> Any:
        """Run `module.function(ops, *arguments)` of this package there. One call runs at a time."""
        with self._lock:
            process = self.start()
            assert process.stdin and process.stdout
            try:
                pickle.dump((function, arguments), process.stdin, pickle.HIGHEST_PROTOCOL)
                process.stdin.flush()
                result, failure = pickle.load(process.stdout)
            except (EOFError, OSError, pickle.UnpicklingError):
                was_killed = process.wait() == -9
                last_words = Path(self._home.name, "log").read_text(errors="replace").strip().splitlines()[-1:]
                self.stop()
                raise BiasgateError(
                    _OUT_OF_MEMORY if was_killed else f"The network's process stopped: {''.join(last_words)}"
                ) from None
            except BaseException:  # an interrupted call would leave its answer for the next one
                self.stop()
                raise
        if failure:
            raise BiasgateError(explained(failure))
        return result

    def stop(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            process.communicate()
            self._home.cleanup()

    def _environment(self) -> dict[str, str]:
        defaults = {"TF_FORCE_GPU_ALLOW_GROWTH": "true", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        # glibc would hand each batch's memory back to the system, and fault it in again for the next.
        defaults |= dict.fromkeys(("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"), str(2**25))
        fixed = {"KERAS_BACKEND": self._runtime.library, "KERAS_HOME": self._home.name}
        # Small batches side by side beat one that is split over the cores.
        fixed |= dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")
        if self._runtime.device == "cpu":
            fixed |= {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}
        elif (card := own_gpu()) is not None:
            fixed["CUDA_VISIBLE_DEVICES"] = card
        return defaults | dict(os.environ) | fixed | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}


def explained(failure: str) -> str:
    signs = ("resourceexhausted", "resource_exhausted", "out of memory", "memoryerror")
    return _OUT_OF_MEMORY if any(sign in failure.lower() for sign in signs) else failure


@functools.cache
def worker_for(runtime: Runtime) -> Worker:
    return Worker(runtime)
