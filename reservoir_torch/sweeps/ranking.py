"""Ranking a sweep's rows, with the seeds of one setting taken together."""

import math
import statistics
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

type Row = dict[str, Any]


class _Standing(NamedTuple):
    """The better setting sorts first."""

    failed: float  # the share of its rows
    loss: float
    places: list[int]


def rank(rows: Sequence[Row], settings: Sequence[Hashable], maximize: bool) -> list[int]:
    """Give each row a "rank", and return the rows' places from best to worst.

    Rows with equal `settings` are repeats with other seeds. They are ranked by their mean, behind
    any setting that failed less often, and get "score_mean" and "score_std".
    """
    groups = defaultdict(list)
    for place, setting in enumerate(settings):
        groups[setting].append(place)

    def loss(score: float) -> float:
        if math.isnan(score):
            return math.inf
        return -score if maximize else score

    standings = []
    for places in groups.values():
        scores = [rows[place]["score"] for place in places if rows[place]["status"] == "ok"]
        mean = statistics.fmean(scores) if scores else math.nan
        if len(groups) < len(rows):
            spread = statistics.stdev(scores) if len(scores) > 1 else math.nan
            for place in places:
                rows[place].update(score_mean=mean, score_std=spread)
        failed = 1 - len(scores) / len(places)
        standings.append(_Standing(failed, loss(mean), places))

    order = []
    for position, standing in enumerate(sorted(standings), 1):
        for place in standing.places:
            rows[place]["rank"] = position
        order += sorted(standing.places, key=lambda place: loss(rows[place]["score"]))
    return order
