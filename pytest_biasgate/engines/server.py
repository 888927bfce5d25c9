"""The worker process: answers calls from `worker.Worker` until its pipe closes."""

import gc
import os
import pickle
import sys
from importlib import import_module

from pytest_biasgate.errors import BiasgateError


def serve(device: str, cpu_precision: str) -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever the back end prints must stay out of the answers
    if os.environ["KERAS_BACKEND"] == "tensorflow":
        # Keras and TensorFlow import these if they can, which doubles their start-up. Nothing here needs them.
        unused = ("jax", "torch", "pandas", "scipy", "sklearn", "matplotlib", "IPython")
        sys.modules.update(dict.fromkeys(unused))  # type: ignore[arg-type]
    gc.disable()
    backend = import_module("pytest_biasgate.engines.backend")
    gc.freeze()
    gc.enable()
    answer: tuple[object, str | None]
    while True:
        name, arguments = pickle.load(sys.stdin.buffer)  # raises, and so ends the process, when the pipe closes
        module, function = name.split(".")
        try:
            target = backend.target(device, cpu_precision)
            answer = (getattr(import_module(f"pytest_biasgate.engines.{module}"), function)(target, *arguments), None)
        except BiasgateError as error:
            answer = None, str(error)
        except Exception as error:
            answer = None, f"The network failed with {type(error).__name__}: {str(error).strip()[-500:]}"
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()


if __name__ == "__main__":
    serve(*sys.argv[1:])
