"""Recall against the share of the collection searched, with its baseline."""

from typing import Any, Unpack

import numpy as np

from gpu_dfrb.choices import DEFAULT_SHUFFLES
from gpu_dfrb.data.devices import to_host
from gpu_dfrb.engine.inputs import Inputs, as_batch
from gpu_dfrb.engine.request import Request
from gpu_dfrb.engine.run import Run
from gpu_dfrb.errors import InputError
from gpu_dfrb.inference.summary import Observed, Summary
from gpu_dfrb.measures.retrieval import TopicFacts
from gpu_dfrb.options import Options, Settings, takes_options
from gpu_dfrb.results.findings import RecallCurve
from gpu_dfrb.targets.judged import QrelsTarget

_KEPT = "baseline_mean", "baseline_std", "divergence", "pvalue"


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
    settings = Settings.of(n_shuffles, seed, backend, qrels=qrels, **options)
    settings.need_shuffles("recall_curve")
    settings.refuse("recall_curve", "tolerance", "rank_by")
    try:
        points = np.unique(
            np.asarray(np.arange(101) / 100 if shares is None else to_host(shares), float)
        )
    except (TypeError, ValueError):
        points = np.empty(0)
    if not len(points) or not 0 <= points[0] <= points[-1] <= 1:
        raise InputError("shares must be one or more numbers from 0 to 1.")
    inputs = Inputs(as_batch(labels_pred), settings, {"A recall curve": QrelsTarget})
    target = QrelsTarget(inputs.given(QrelsTarget), [], points)
    rows = []
    with Run(Request(inputs, [target]), "recall_curve") as run:
        for one, _ in run.each():
            assert isinstance(one.facts, TopicFacts)
            unit = one.facts.topic_unit
            (nulls,) = run.draw([one], range(settings.n_shuffles))
            summary = Summary(Observed(one.row / unit, 1.0, 1.0, 1e-12, 1e-12)).add(nulls / unit)
            for share, figures in zip(points.tolist(), summary.figures(), strict=True):
                row = {"clustering": str(one.name), "share": share, "recall": figures["score"]}
                row |= {name: figures[name] for name in _KEPT}
                rows.append(row | {"method": "shuffle", "notes": one.context["notes"]})
        return RecallCurve(run.record(), rows)
