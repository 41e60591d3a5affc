"""A run's metrics, and a sweep's rows."""

import math
from collections.abc import Mapping
from typing import Any

type Metrics = dict[str, float | str]
type Row = dict[str, Any]  # "score", "status", other scores, and in a table the swept keys


def named[Value](prefix: str, values: Mapping[str, Value]) -> dict[str, Value]:
    return {f"{prefix}_{name}": value for name, value in values.items()}


def diverged() -> Row:
    return {"score": math.nan, "status": "failed"}


def refused(cause: str) -> Row:
    return {"score": math.nan, "status": "error", "error": cause}


def row_of(scores: Mapping[str, float]) -> Row:
    """A sweep's row of these scores. It is ranked by the first, and failed if that is NaN."""
    score = next(iter(scores.values()))
    if not math.isfinite(score):
        return diverged()
    return {"score": score, **scores, "status": "ok"}
