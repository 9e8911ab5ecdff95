"""Recall against the share of the collection searched, with its baseline."""

from typing import Any, Unpack

import numpy as np

from gpu_dfrb.choices import DEFAULT_SHUFFLES
from gpu_dfrb.engine.request import Request, as_batch
from gpu_dfrb.engine.session import Session
from gpu_dfrb.errors import InputError
from gpu_dfrb.inference.summary import Observed, Summary
from gpu_dfrb.options import Options, Settings, takes_options
from gpu_dfrb.results.findings import RecallCurve
from gpu_dfrb.targets.judged import QrelsFamily, QrelsTask


@takes_options
def recall_curve(
    labels_pred: Any,
    *,
    qrels: Any,
    shares: Any = None,
    n_shuffles: int = DEFAULT_SHUFFLES,
    seed: int = 0,
    backend: str = "auto",
    **options: Unpack[Options],
) -> RecallCurve:
    """Mean recall when each topic searches its best clusters first, at ``shares`` of the items.

    The best cluster has the most relevant items, and the smaller of two equals goes first. Part of
    a cluster yields its share of them. ``labels_pred`` is one clustering or a dict of several.
    """
    settings = Settings(n_shuffles, seed, backend, **options)
    settings.refuse("recall_curve", "tolerance", "rank_by")
    try:
        points = np.unique(np.asarray(np.arange(101) / 100 if shares is None else shares, float))
    except (TypeError, ValueError):
        points = np.empty(0)
    if not len(points) or not 0 <= points[0] <= points[-1] <= 1:
        raise InputError("shares must be one or more numbers from 0 to 1.")
    request = Request(None, as_batch(labels_pred), None, qrels, "nccg", settings)
    (family,) = request.families
    assert isinstance(family, QrelsFamily)
    family.shares, rows = points, []
    with Session(request, "recall_curve") as session:
        for entry in session.entries():
            task = entry.task
            assert isinstance(task, QrelsTask)
            unit, shuffles = task.facts.topic_unit, range(settings.n_shuffles)
            nulls = session.draw(
                task, task.job(), shuffles, lambda r: r[:, 1:].T, len(points), entry.record
            )
            observed = Observed(entry.row[1:] / unit, 1.0, 1.0, 1e-12, 1e-12)
            summary = Summary(observed).add(nulls / unit)
            for share, figures in zip(points.tolist(), summary.figures(), strict=True):
                row = {"clustering": str(entry.name), "share": share, "recall": figures["score"]}
                kept = {
                    name: figures[name]
                    for name in ("baseline_mean", "baseline_std", "divergence", "pvalue")
                }
                rows.append(row | kept | {"method": "shuffle", "notes": entry.context["notes"]})
        return RecallCurve.of(session.run_record(), rows)
