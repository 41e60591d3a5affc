"""The chords as a bassist needs them, and the roles that a note can have in them.

A role such as the third takes whichever pitch the music offers, major or minor. So one groove
fits every chord.
"""

from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np
from numpy import ndarray as Array

import reservoir_torch as rt
from tasks.bass.accompanist.bars import Bars
from tasks.bass.accompanist.grid import Grid


class Role(IntEnum):
    ROOT = 0
    LIKELIEST = 1  # by the harmony network at this very step, so it follows a riff
    RUNNER_UP = 2  # the likeliest that is not the root
    FIFTH = 3
    THIRD = 4
    SECOND = 5
    FOURTH = 6
    SIXTH = 7
    SEVENTH = 8
    NEXT_ROOT = 9
    LEADING_NOTE = 10  # a semitone under the next root
    STEP_BELOW = 11  # of the scale, from the next root
    STEP_ABOVE = 12


ROLES = len(Role)
CHANGE_WIDTH = 15

_SURE = 0.7  # what the harmony network gives a plain chord's root
_LIKELY = 0.1  # and its other notes


@rt.compiled(nogil=True)
def _best_path(scores: Array, costs: Array, anchor: int) -> Array:
    """The pitch class at each step with the greatest sum, less the `costs` of its changes."""
    origins = np.empty((len(scores), 12), np.int8)
    totals = np.zeros(12)  # counted from the anchor, so that ties fall alike in every key
    for t in range(len(scores)):
        best = totals.argmax()
        changed = totals[best] - costs[t]
        for k in range(12):
            origins[t, k] = k if totals[k] >= changed else best
            totals[k] = max(totals[k], changed) + scores[t, (anchor + k) % 12]
    path = np.empty(len(scores), np.int64)
    k = int(totals.argmax())
    for t in range(len(scores) - 1, -1, -1):
        path[t] = (anchor + k) % 12
        k = origins[t, k]
    return path


def steady_roots(scores: Array, grid: Grid, bars: Bars, anchor: int) -> Array:
    """Roots that follow scores (steps, 12), and would rather change on a strong beat."""
    on_bar = bars.positions == 0
    on_half = bars.positions % 8 == 0
    on_quarter = bars.positions % 4 == 0
    on_eighth = bars.positions % 2 == 0
    weights = np.select([on_quarter, on_eighth], [1.5, 1], 0.5) * np.diff(grid.times)
    costs = np.select([on_bar, on_half, on_eighth], [0.3, 0.6, 1], 1.3)
    return _best_path(scores * weights[:, None], costs, anchor)


def plain_scores(roots: Array, tones: Array) -> Array:
    """Scores (steps, 12) for chords that are given, in place of the harmony network's."""
    scores = (_LIKELY * tones.clip(max=1) ** 2).astype(np.float32)
    steps = np.arange(len(roots))
    scores[steps, (roots + 7) % 12] *= 1.5
    scores[steps, roots] = _SURE
    return scores


class Chords(NamedTuple):
    """A song's harmony, step by step.

    Attributes:
        scores: (steps, 12) the chance that a bass note has each pitch class.
        tones: (steps, 12) how much each belongs to the chord, and less so to the key.
        roots, next_roots: (steps,) the bass note of this chord, and of the one after.
        since, until: (steps,) sixteenths from the last change, and to the next.
    """

    scores: Array
    tones: Array
    roots: Array
    next_roots: Array
    since: Array
    until: Array

    @classmethod
    def along(cls, times: Array, scores: Array, tones: Array, roots: Array) -> Self:
        """With a change wherever the root does. `times` has one more, for the end."""
        changes = np.diff(roots, prepend=-1) != 0
        firsts = np.flatnonzero(changes)
        chord = changes.cumsum() - 1
        return cls(
            scores=scores,
            tones=tones,
            roots=roots,
            next_roots=np.append(roots[firsts[1:]], roots[-1])[chord],
            since=times[:-1] - times[firsts][chord],
            until=np.append(times[firsts[1:]], np.inf)[chord] - times[:-1],
        )

    def unforeseen(self) -> Self:
        """As a live player knows them: with no next chord."""
        return self._replace(next_roots=self.roots, until=np.full(len(self.roots), np.inf))

    def roles(self) -> tuple[Array, Array]:
        """Each role's pitch class (steps, ROLES), and rows (steps, 2 ROLES + CHANGE_WIDTH)."""
        return _roles(*self)


@rt.compiled(nogil=True)
def _either(tones: Array, usual: int, other: int, odds: float) -> int:
    """The `usual` pitch class, unless the `other`'s weight times `odds` is greater."""
    return other % 12 if odds * tones[other % 12] > tones[usual % 12] else usual % 12


@rt.compiled(nogil=True)
def _roles(
    scores: Array, tones: Array, roots: Array, next_roots: Array, since: Array, until: Array
) -> tuple[Array, Array]:
    keys = np.empty((len(roots), ROLES), np.int64)
    rows = np.empty((len(roots), 2 * ROLES + CHANGE_WIDTH), np.float32)
    for t in range(len(roots)):
        root = roots[t]
        goal = next_roots[t]
        scale = tones[t]
        runner_up = (root + 7) % 12
        for interval in range(1, 12):
            if scores[t, (root + interval) % 12] > scores[t, runner_up]:
                runner_up = (root + interval) % 12
        is_root_beaten = scores[t, runner_up] > scores[t, root]
        altered_fifth = _either(scale, root + 6, root + 8, 0.7)
        keys[t] = (  # in the order of `Role`
            root,
            runner_up if is_root_beaten else root,
            runner_up,
            _either(scale, root + 7, altered_fifth, 0.3),
            _either(scale, root + 4, root + 3, 0.8),
            _either(scale, root + 2, root + 1, 0.8),
            _either(scale, root + 5, root + 6, 0.8),
            _either(scale, root + 9, root + 8, 0.8),
            _either(scale, root + 10, root + 11, 0.8),
            goal,
            (goal - 1) % 12,
            _either(scale, goal - 2, goal - 1, 0.8),
            _either(scale, goal + 2, goal + 1, 0.8),
        )
        for role in range(ROLES):
            rows[t, role] = 2 * scores[t, keys[t, role]]
            rows[t, ROLES + role] = scale[keys[t, role]]

        # How far off the last change and the next are, and by what interval the root will move.
        move = (goal - root) % 12
        near = np.exp(-until[t] / 4)
        change = rows[t, 2 * ROLES :]
        change[:3] = since[t] < 0.01, since[t] < 2.01, since[t] < 3.99
        change[3:7] = until[t] < 1.01, until[t] < 2.01, until[t] < 4.01, until[t] < 8.01
        change[7:12] = move == 5, move == 7, 1 <= move <= 2, move >= 10, 3 <= move <= 4
        change[7:12] *= near
        change[12] = near
        change[13] = np.exp(-since[t] / 4)
        change[14] = is_root_beaten
    return keys, rows
