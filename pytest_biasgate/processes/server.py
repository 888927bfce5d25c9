"""A worker process: answers calls from `worker.Worker` until its pipe closes."""

import os
import pickle
import re
import sys
from pkgutil import resolve_name

from pytest_biasgate.errors import BiasgateError

OUT_OF_MEMORY = "A worker process ran out of memory. Lower batch-size, input-size or max-images, or free the device."


def serve(*hidden_modules: str) -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must stay out of the answers
    sys.modules.update(dict.fromkeys(hidden_modules))  # type: ignore[arg-type]
    answer: tuple[object, BiasgateError | None]
    while True:
        function, arguments = pickle.load(sys.stdin.buffer)  # raises, and so ends the process, when the pipe closes
        try:
            answer = (resolve_name(function) if isinstance(function, str) else function)(*arguments), None
        except BiasgateError as error:
            answer = None, error
        except Exception as error:
            answer = None, explained(error)
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()


def explained(error: Exception) -> BiasgateError:
    failure = f"{type(error).__name__}: {str(error).strip()}"
    if re.search("resource_?exhausted|out of memory|memoryerror", failure.lower()):
        return BiasgateError(OUT_OF_MEMORY)
    return BiasgateError(f"A worker process failed with {failure[:500]}")


if __name__ == "__main__":
    serve(*sys.argv[1:])
