"""Recognise arrays that live on a GPU, without importing any GPU library for those that do not."""

from typing import Any

import numpy as np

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


def device_of(array: Any) -> Any:
    from gpu_dfrb.backends import load

    return load("cuda", device=device_number(array)).device  # type: ignore[attr-defined]


def array_module(array: Any) -> Any:
    return device_of(array).xp if on_device(array) else np


def adopt(array: Any) -> Any:
    """A NumPy or CuPy view of another library's array."""
    if hasattr(array, "detach"):  # PyTorch exports no tensor that records gradients.
        array = array.detach()
    return device_of(array).adopt(array) if on_device(array) else np.asanyarray(array)


def to_host(array: Any) -> Any:
    return device_of(array).download(array) if on_device(array) else array
