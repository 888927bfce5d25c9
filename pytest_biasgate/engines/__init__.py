"""From views to held-out scores. Only `vgg` and `trainer` import Keras, and only in the worker process."""
