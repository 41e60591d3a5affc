"""From the chances of a note's roles to its pitch, given the note that was played before it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

import reservoir_torch as rt
from tasks.bass.accompanist.player import Output

FREE = -1


class Register(NamedTuple):
    """MIDI pitches."""

    low: int
    middle: int
    high: int

    def checked(self) -> "Register":
        if not 0 <= self.low <= self.high - 11 <= 116:
            raise ValueError("its register is not an octave or more of MIDI pitches")
        return self


@dataclass(frozen=True)
class Phrasing:
    """The `phrasing` part of a config; conf/bass/model/accompanist.yaml explains it."""

    lean: float
    move: float
    step: float
    octave: float
    accent: float

    def at(self, temperature: float, style: str | None = None) -> "Phrasing":
        """At 0, every note is the likeliest. Asked to walk, it steps at any cost."""
        heat = min(temperature, 4) ** 0.5
        return replace(
            self, move=heat * self.move, step=heat * self.step * (4 if style == "walking" else 1)
        )


class Hand:
    """Where a bassist's hand is: the last two pitches, and that of the root."""

    def __init__(self, register: Register) -> None:
        self.register = register
        self.place = np.array([FREE, FREE, FREE])

    def pitches(
        self,
        scores: Array,
        keys: Array,
        phrasing: Phrasing,
        positions: Array,
        since: Array,
        fixed: Array,
        copies: Array | None = None,
    ) -> Array:
        """The pitches of the next notes.

        The likeliest note is nearly always the root, so a line of likeliest notes is a drone. A
        note therefore counts for more if it moves as the network expects the line to.

        Args:
            scores: (notes, OUTPUTS).
            keys: (notes, roles) pitch classes, of which the first is the root.
            positions, since: (notes,) sixteenths into the bar, and into the chord.
            fixed: (notes,) the pitch class that each must have, or FREE.
            copies: (notes,) an earlier note whose pitch each takes, or FREE.
        """
        means = scores.clip(0) / scores[:, [Output.NOTE]].clip(0.05)
        below, within, above = means[:, Output.BELOW : Output.ACCENT].T
        means[(since == 0) & (positions == 0), Output.MOVE : Output.JUMP] = 0  # it states the chord
        jumps = np.minimum(above, means[:, Output.JUMP])
        return _pitches(
            np.ascontiguousarray(scores[:, Output.ROLE : Output.ROLE + keys.shape[1]]),
            keys,
            fixed,
            np.full(len(keys), FREE) if copies is None else copies,
            phrasing.move * means[:, Output.MOVE].clip(max=1),
            phrasing.step * means[:, Output.STEP].clip(max=0.6) ** 2,
            below > within + above,
            above > within,
            (above + phrasing.octave * jumps > within) & ((positions % 4 != 0) | (jumps > 0.3)),
            np.array(self.register),
            self.place,
        )


@rt.compiled(nogil=True)
def _pitches(
    chances: Array,
    keys: Array,
    fixed: Array,
    copies: Array,
    move_bonus: Array,
    step_bonus: Array,
    goes_below: Array,
    goes_above: Array,
    may_jump: Array,
    register: Array,
    place: Array,
) -> Array:
    low, middle, high = register
    earlier, previous, base = place
    pitches = np.empty(len(keys), np.int64)
    for n in range(len(keys)):
        root = keys[n, 0]
        if base == FREE or base % 12 != root:
            near = middle if previous == FREE else previous - 12 * (previous >= base + 12)
            base = low + (root - low) % 12
            nearer = abs(base - near) - abs(base + 12 - near)
            nearer += abs(base - middle + 2) - abs(base + 12 - middle + 2)
            base += 12 * (nearer > 0 and base + 12 <= middle + 6)

        name = root
        best = -np.inf
        for role in range(keys.shape[1]):
            distance = abs((keys[n, role] - previous + 6) % 12 - 6) if previous != FREE else 0
            bonus = move_bonus[n] * (distance > 0) + step_bonus[n] * (0 < distance <= 2)
            worth = chances[n, role] * (1 + bonus)
            if keys[n, role] == earlier % 12 and distance > 2 and earlier != FREE:
                worth /= 1 + step_bonus[n] / 2  # a line that walks does not rock to and fro
            if worth > best:
                name = keys[n, role]
                best = worth
        name = name if fixed[n] == FREE else fixed[n]

        move = (name - previous + 6) % 12 - 6
        if name == root:
            rises = goes_above[n] or (may_jump[n] and previous == base)
            base -= 12 * (rises and base + 12 > high and base - 12 >= low)
            pitch = base + 12 * rises
            if 0 < abs(move) <= 2 and previous + move == base + 12 <= middle + 8:
                pitch = base + 12  # a run up to the octave
        elif previous != FREE and abs(move) <= 2:
            pitch = previous + move
        else:
            pitch = base + (name - root) % 12 - 12 * goes_below[n]
            pitch -= 12 * (pitch > middle + 11)
        # Only an octave figure drops further, to start again on the next root.
        reach = 19 if previous == earlier + 12 and pitch == base else 12
        while previous != FREE and abs(pitch - previous) > reach:
            pitch += 12 if pitch < previous else -12
        pitch += 12 * (pitch < low) - 12 * (pitch > high)
        pitches[n] = pitch if copies[n] == FREE else pitches[copies[n]]
        earlier = previous
        previous = pitches[n]
    place[0] = earlier
    place[1] = previous
    place[2] = base
    return pitches
