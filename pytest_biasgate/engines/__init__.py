"""From views to held-out scores. Only `keras_ops` and `from_scratch` import Keras, and only in its worker process."""
