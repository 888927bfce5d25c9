"""The array types of the annotations."""

from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
Weights = list[tuple[Array, Array]]  # kernel (outputs, inputs, 3, 3) and bias of each convolution
