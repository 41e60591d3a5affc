"""Following a beat through the strengths of onsets."""

import numpy as np
from numpy import ndarray as Array

import reservoir_torch as rt


@rt.compiled(nogil=True)
def track(strengths: Array, period: int, tightness: float) -> Array:
    """The frames of the beats that meet the most onsets, about a `period` apart (Ellis, 2007).

    `tightness` is what a beat of the wrong length costs, beside an onset that it meets.
    """
    totals = strengths.copy()  # of the best run of beats that ends at each frame
    previous = np.full(len(totals), -1)  # the beat before, in that run
    costs = tightness * np.log(np.arange(1, 2 * period) / period) ** 2
    for frame in range(len(totals)):
        best = 0.0
        for gap in range(period // 2, min(2 * period, frame + 1)):
            total = totals[frame - gap] - costs[gap - 1]
            if total > best:
                best = total
                previous[frame] = frame - gap
        totals[frame] += best
    beats = [totals.argmax()]
    while previous[beats[-1]] >= 0:
        beats.append(previous[beats[-1]])
    return np.array(beats[::-1])
