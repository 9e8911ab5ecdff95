"""From a call's measures to the targets that score them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gpu_dfrb.engine.catalogue import KINDS, MEASURES, TARGETS
from gpu_dfrb.engine.inputs import Inputs, describe
from gpu_dfrb.errors import InputError
from gpu_dfrb.measures import Measure, look_up
from gpu_dfrb.options import Settings
from gpu_dfrb.targets.target import Target


class Request:
    """What a run is to score. An analysis that reads statistics directly has no measures."""

    def __init__(
        self, inputs: Inputs, targets: Sequence[Target], measures: Sequence[Measure] = ()
    ) -> None:
        self.inputs, self.targets, self.measures = inputs, targets, measures
        self.settings, self.names = inputs.settings, inputs.names
        self.ranked_by = {one.name: one.ranked_by(self.settings.rank_by) for one in measures}
        if self.settings.method == "table" and not any(one.takes_tables for one in targets):
            raise InputError("The method 'table' is for label measures. Use 'auto' or 'shuffle'.")

    def fetch(self, name: Any) -> tuple[Any, tuple[str, ...]]:
        """What its targets are to align, and notes on how that was read."""
        clustering = self.inputs.clustering(name)
        return clustering, tuple(self.inputs.notes_on(clustering))


def request_for(
    clusterings: Any, measures: Any, settings: Settings, n_defaults: int | None = None
) -> Request:
    """With no ``measures``, the defaults of all the data given, or the first few of them."""
    if measures is None:
        inputs = Inputs(clusterings, settings, None)
        chosen = look_up(_defaults(inputs)[:n_defaults])
    else:
        chosen = [_for_data_given(one, settings) for one in look_up(measures)]
        inputs = Inputs(clusterings, settings, {one.name: TARGETS[one.family] for one in chosen})
    inputs.need_partitions = [one.name for one in chosen if not one.overlaps]
    if settings.method == "exact" and (inexact := [one.name for one in chosen if not one.exact]):
        families = {one.family for one in chosen}
        exact = [name for name, one in MEASURES.items() if one.exact and one.family in families]
        raise InputError(
            f"The baseline of {', '.join(inexact)} has no closed form. Use the method 'auto'"
            + (f", or choose from: {', '.join(exact)}." if exact else ".")
        )
    targets: list[Target] = []
    for kind in inputs.kinds:
        if own := [one for one in chosen if one.family == kind.family]:
            targets += kind.prepare(inputs.given(kind), own)
    return Request(inputs, targets, chosen)


def _for_data_given(measure: Measure, settings: Settings) -> Measure:
    own = TARGETS[measure.family]
    for kind in KINDS:
        if measure.name in kind.borrows and measure is MEASURES[measure.name]:
            if kind.takes.keyword not in settings.given:
                continue
            if own.takes.keyword in settings.given:
                raise InputError(
                    f"{measure.name} could be of {describe(own.takes)} or of "
                    f"{describe(kind.takes)}. Give only one of them with it."
                )
            return replace(measure, family=kind.family)
    return measure


def _defaults(inputs: Inputs) -> list[str]:
    names = [name for kind in inputs.kinds for name in kind.default_measures(inputs.given(kind))]
    if not names:
        ways = ", or ".join(dict.fromkeys(describe(kind.takes) for kind in KINDS))
        raise InputError(f"There is nothing to score against. Give {ways}.")
    return names
