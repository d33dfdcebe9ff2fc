"""Packing of class labels into compact text.

An array holds the true or predicted class of each test image, in the order of the recorded split.
"""

import base64
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray


def pack(labels: NDArray[Any]) -> str:
    return base64.b64encode(zlib.compress(labels.astype("<u4").tobytes())).decode()


def unpack(packed: str) -> NDArray[np.int64]:
    return np.frombuffer(zlib.decompress(base64.b64decode(packed)), "<u4").astype(np.int64)
