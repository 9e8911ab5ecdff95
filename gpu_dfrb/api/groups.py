"""Which method, or setting, each clustering of a batch is a run of."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from gpu_dfrb.errors import InputError, near_match


def runs_by_group(groups: Any, names: list[Any]) -> dict[str, list[int]]:
    """Each group's clusterings by position, from {clustering: group} or {group: [clusterings]}."""
    groups = groups.to_dict() if hasattr(groups, "to_dict") else groups
    if not isinstance(groups, Mapping):
        raise InputError("groups must be a dict from each clustering's name to its group.")
    pairs = list(groups.items())
    if all(isinstance(value, list | set | range) for value in groups.values()):
        pairs = [(name, group) for group, own in pairs for name in own]
    places = {str(name): place for place, name in enumerate(names)}
    owners: dict[int, str] = {}
    spellings: dict[str, Any] = {}
    for name, group in pairs:
        if str(name) not in places:
            raise InputError(
                f"groups names {name!r}, which is no clustering of the batch."
                f"{near_match(str(name), places)} Use the batch's own names."
            )
        is_missing = group is None or group != group  # Only NaN differs from itself.
        if is_missing or spellings.setdefault(str(group), group) != group:
            raise InputError(
                f"The group of {name!r} is {group!r}. Give each group a name of its own."
            )
        if owners.setdefault(places[str(name)], str(group)) != str(group):
            raise InputError(f"The clustering {name!r} is in two groups. Put it in one.")
    found = defaultdict(list)
    for place, name in enumerate(names):
        if place not in owners:
            raise InputError(
                f"The clustering {name!r} is in no group. Give it one, or leave it out."
            )
        found[owners[place]].append(place)
    for group, runs in found.items():
        if len(runs) < 2:
            raise InputError(
                f"The group {group!r} has one run, which cannot show how its runs vary. Give it "
                "several, or if it always gives the same clustering, list that under two names."
            )
    return dict(found)
