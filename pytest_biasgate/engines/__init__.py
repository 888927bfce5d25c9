"""From views to held-out scores. Only `keras_ops` and `trainer` import Keras, and only in its worker process."""
