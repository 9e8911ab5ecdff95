"""The Dask cluster that --scheduler names."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gpu_dfrb.errors import BackendError


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client

        client = Client(address, timeout=10, set_as_default=False)
    except ImportError:
        raise BackendError(
            "--scheduler needs Dask. Install this package with the extra dask."
        ) from None
    except (OSError, ValueError) as error:
        raise BackendError(f"Cannot reach a Dask scheduler at {address}: {error}.") from None
    with client:
        yield client
