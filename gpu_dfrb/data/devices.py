"""Recognise arrays that live on a GPU, without importing any GPU library for those that do not."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from gpu_dfrb import backends

_CUDA, _CUDA_MANAGED = 2, 13  # DLPack's device types.


def on_device(array: Any) -> bool:
    if isinstance(array, np.ndarray) or not hasattr(array, "__dlpack_device__"):
        return False
    try:
        return array.__dlpack_device__()[0] in (_CUDA, _CUDA_MANAGED)
    except (TypeError, BufferError):  # Arrow's answer for text and for arrays with gaps.
        return False


def device_number(array: Any) -> int:
    return int(array.__dlpack_device__()[1])


@contextmanager
def beside(array: Any) -> Iterator[Any]:
    """The Device that holds an array, selected. For a host array, None."""
    if not on_device(array):
        yield None
        return
    backend: Any = backends.load("cuda", device=device_number(array))
    with backends.using(backend):
        yield backend.device


def array_module(array: Any) -> Any:
    with beside(array) as device:
        return device.xp if device else np


def adopt(array: Any) -> Any:
    """A NumPy or CuPy view of another library's array."""
    if hasattr(array, "detach"):  # PyTorch exports no tensor that records gradients.
        array = array.detach()
    if not on_device(array):
        return np.asanyarray(array)
    with beside(array) as device:
        return device.adopt(array)


def to_host(array: Any) -> Any:
    """Anything that is not on a GPU is left as it is."""
    if not on_device(array):
        return array
    with beside(array) as device:
        return device.download(adopt(array))
