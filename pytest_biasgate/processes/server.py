"""A worker process: answers calls from `worker.Worker` until its pipe closes."""

import os
import pickle
import sys
import traceback
from pathlib import Path
from pkgutil import resolve_name

from pytest_biasgate.errors import BiasgateError

READY = b"biasgate worker ready\n"


def serve(*hidden_modules: str) -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must stay out of the answers
    answers.write(READY)
    sys.modules.update(dict.fromkeys(hidden_modules))  # type: ignore[arg-type]
    answer: tuple[object, BiasgateError | str | None]
    while True:
        answers.flush()
        function, arguments = pickle.load(sys.stdin.buffer)  # raises, and so ends the process, when the pipe closes
        try:
            if isinstance(function, str):
                function = resolve_name(function)
            answer = function(*arguments), None
        except BiasgateError as error:
            answer = None, error
        except Exception as error:  # as text, since a library's own exception may not unpickle
            frame = traceback.extract_tb(error.__traceback__)[-1]
            answer = None, f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}: {error}"
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)


if __name__ == "__main__":
    serve(*sys.argv[1:])
