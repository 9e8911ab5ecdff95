"""How far a batch's clusterings agree with each other, where there is no truth."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Unpack

import numpy as np

from dfrb_kernels.problem import Floats
from gpu_dfrb.api.all_pairs import Family, by_counting, by_engine, is_by_counting
from gpu_dfrb.api.groups import runs_by_group
from gpu_dfrb.choices import DEFAULT_PAIR_SHUFFLES
from gpu_dfrb.data.keys import id_array
from gpu_dfrb.engine.inputs import Inputs
from gpu_dfrb.engine.record import record_of
from gpu_dfrb.errors import InputError
from gpu_dfrb.measures import look_up
from gpu_dfrb.options import BASELINE_DATA, TARGET_OPTIONS, Options, Settings, takes_options
from gpu_dfrb.results.base import storable
from gpu_dfrb.results.documents import Row
from gpu_dfrb.results.families import Agreement
from gpu_dfrb.results.ranks import ranks_of

MOST_CLUSTERINGS = 5000
_FAMILIES = ("labels", "covers", "tables function", "labels function")
_NOT_QUALITY = (
    "agreement is not quality: runs can agree on a poor clustering, and a few large clusters often "
    "recur even in noise"
)


@takes_options
def agreement(
    clusterings: Mapping[Any, Any],
    *,
    measure: Any = None,
    groups: Any = None,
    n_shuffles: int = DEFAULT_PAIR_SHUFFLES,
    seed: int = 0,
    backend: str = "auto",
    **options: Unpack[Options],
) -> Agreement:
    """Score every two clusterings of a batch against each other, and against chance.

    ``measure`` is any label measure: by default ari, or omega if the first clustering overlaps.
    Baselines are exact where they can be. ``groups`` maps each clustering's name to its method or
    setting, to get each group's stability. The other parameters are those of ``evaluate``.
    """
    settings = Settings.of(n_shuffles, seed, backend, **options)
    settings.refuse("agreement", "tolerance", *TARGET_OPTIONS)
    inputs = Inputs(clusterings, settings, {})
    if not 2 <= len(inputs.names) <= MOST_CLUSTERINGS:
        raise InputError(
            f"agreement takes 2 to {MOST_CLUSTERINGS:,} clusterings, not {len(inputs.names):,}."
        )
    if inputs.is_tabulated:
        raise InputError("agreement needs the items themselves, not only counts of them.")
    chosen, *others = look_up(measure or ("omega" if inputs.first_overlaps else "ari"))
    if others or chosen.family not in _FAMILIES:
        raise InputError("agreement takes one measure, of those that compare two sets of labels.")
    runs = {} if groups is None else runs_by_group(groups, inputs.names)
    has_closed_form = chosen.exact and settings.given.keys().isdisjoint(BASELINE_DATA)
    if settings.method == "exact" and not chosen.exact:
        raise InputError(
            f"The baseline of {chosen.name} has no closed form. Use the method 'auto'."
        )
    if settings.method == "auto" and has_closed_form:
        settings.method = "exact"
    inputs.need_partitions = [] if chosen.overlaps else [chosen.name]
    family = Family(inputs)
    ranked_by = chosen.ranked_by(settings.rank_by)
    if is_by_counting(family, chosen):
        runner = family.runner()
        found = by_counting(family, chosen, runner.attempt(family.crossing.square_totals))
        record = record_of(inputs, [], runner.names)
    else:
        found, record = by_engine(family, chosen)
    figures = found.adjusted if ranked_by == "adjusted" else found.divergences
    fixed = {"measure": chosen.name, "ranked_by": ranked_by, "method": settings.method}
    rows = _rows(family, figures, found.scores, fixed, runs)
    stabilities = [_stability(name, own, figures, rows) for name, own in runs.items()]
    for group, own in zip(stabilities, runs.values(), strict=True):
        for run in own:  # For outputs that are nothing but rows.
            rows[run] |= {"group_stability": group["stability"], "group_error": group["error"]}
    ids = id_array(family.items)
    arrays: dict[str, Any] = {"ids": ids if family.shared is None else ids[family.shared]}
    if not family.overlaps:
        arrays["item_stability"] = partial(_item_stability, family)
    notes = [*family.notes, _NOT_QUALITY]
    if np.isnan(figures).any():
        notes.insert(0, f"{chosen.name} is undefined for some pairs, which the means leave out")
    return Agreement(
        record,
        rows,
        arrays | found._asdict(),
        keys=list(map(storable, inputs.names)),
        groups=stabilities,
        notes=notes,
    )


def _item_stability(family: Family) -> Floats:
    return family.runner().attempt(family.crossing.item_similarities)


def _means(table: Floats) -> Floats:
    """Of each clustering's pairs with the others, taken both ways."""
    counts = ~np.isnan(table) & ~np.eye(len(table), dtype=bool)
    values = np.where(counts, table, 0.0)
    n_pairs = counts.sum(axis=0) + counts.sum(axis=1)
    return (values.sum(axis=0) + values.sum(axis=1)) / np.where(n_pairs, n_pairs, np.nan)


def _rows(
    family: Family, figures: Floats, scores: Floats, fixed: Row, runs: dict[str, list[int]]
) -> list[Row]:
    means = _means(figures).tolist()
    ranks = ranks_of([{"ranked_by": "divergence", "divergence": mean} for mean in means])
    owners = {place: group for group, own in runs.items() for place in own}
    mean_scores = _means(scores).tolist()
    n_clusters = family.n_clusters()
    return [
        {
            "clustering": str(name),
            **({"group": owners[place]} if owners else {}),
            "rank": ranks[place],
            "mean_agreement": means[place],
            "mean_score": mean_scores[place],
            "n_clusters": n_clusters[place],
            "n_items": family.crossing.labels.shape[1],
            **fixed,
        }
        for place, name in enumerate(family.inputs.names)
    ]


def _stability(name: str, runs: list[int], figures: Floats, rows: list[Row]) -> Row:
    """Its error is by the jackknife, since pairs that share a run are not independent."""
    means = _means(figures[np.ix_(runs, runs)])
    n_runs = len(runs)
    error = np.nan
    if n_runs > 2:
        error = 2 * (n_runs - 1) / (n_runs - 2) * means.std(ddof=1) / np.sqrt(n_runs)
    return {
        "group": name,
        "n_runs": n_runs,
        "n_clusters": float(np.mean([rows[run]["n_clusters"] for run in runs])),
        "stability": float(means.mean()),
        "error": float(error),
        "medoid": rows[runs[int(np.nan_to_num(means, nan=-np.inf).argmax())]]["clustering"],
    }
