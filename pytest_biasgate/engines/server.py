"""The worker process: answers calls from `worker.Worker` until its pipe closes."""

import os
import pickle
import sys
from importlib import import_module

from pytest_biasgate.errors import BiasgateError

# Keras and TensorFlow import these if they can, which doubles their start-up. Nothing here needs them.
_UNUSED_BY_TENSORFLOW = ("jax", "torch", "pandas", "scipy", "sklearn", "matplotlib", "IPython")


def serve(library: str, device: str) -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever the back end prints must stay out of the answers
    if library == "tensorflow":
        sys.modules.update(dict.fromkeys(_UNUSED_BY_TENSORFLOW))  # type: ignore[arg-type]
    ops = import_module(f"pytest_biasgate.engines.{'numpy' if library == 'numpy' else 'keras'}_ops")
    answer: tuple[object, str | None]
    while True:
        name, arguments = pickle.load(sys.stdin.buffer)  # raises, and so ends the process, when the pipe closes
        module, function = name.split(".")
        try:
            if device == "gpu" and ops.gpu_capability() is None:
                raise BiasgateError(
                    f"device is gpu, but {library} sees no GPU. Check nvidia-smi, and install the plugin's [gpu] "
                    "extra for the CUDA libraries."
                )
            answer = (getattr(import_module(f"pytest_biasgate.engines.{module}"), function)(ops, *arguments), None)
        except BiasgateError as error:
            answer = None, str(error)
        except Exception as error:
            answer = None, f"The network failed with {type(error).__name__}: {str(error).strip()[-500:]}"
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()


if __name__ == "__main__":
    serve(*sys.argv[1:])
