"""The back end "auto" beside "cpu", with the emulator as a very slow card."""

import threading
import time
from collections.abc import Callable, Iterator
from functools import partial

import gpu_dfrb as dfrb
from benchmarks import Row
from benchmarks.report import print_rows
from gpu_dfrb.engine import choosing, sharing
from workloads import embeddings, inex, seconds, zipf_labels, zipf_pair


def _with_the_card_untried(work: Callable[[], object]) -> float:
    """The worst case: once a card has proved slow, "auto" leaves it alone for a minute."""
    choosing._resting_until, began = 0.0, time.perf_counter()
    work()
    taken = time.perf_counter() - began
    for thread in threading.enumerate():
        if thread.name == sharing.THREAD_NAME:
            thread.join()
    return taken


def rows() -> Iterator[Row]:
    name, *labels = inex()
    dense = embeddings(50_000, 128)
    jobs = {
        f"{name}, 500,000 tables, as the card starts": partial(
            dfrb.evaluate, *labels, n_shuffles=500_000
        ),
        f"{name}, 100,000 tables": partial(dfrb.evaluate, *labels, n_shuffles=100_000),
        "10⁶ items, 10⁵ x 10⁵": partial(dfrb.evaluate, *zipf_pair(10**6, 10**5, 10**5)),
        "`rmse`, 50,000 x 128": partial(
            dfrb.evaluate, None, zipf_labels(len(dense), 20, 0), X=dense, measures="rmse"
        ),
    }
    for work, job in jobs.items():
        job(backend="cpu", n_shuffles=64)
        on_cpu = seconds(partial(job, backend="cpu"))
        yield Row(work, _with_the_card_untried(job), "our CPU back end", on_cpu)


if __name__ == "__main__":
    print_rows(rows())
