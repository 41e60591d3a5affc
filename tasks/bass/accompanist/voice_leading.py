"""From the chances of a note's roles to its pitch, given the note that was played before it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

import reservoir_torch as rt
from reservoir_torch import checks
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


@dataclass
class Phrasing:
    """The `phrasing` part of a config; conf/bass/model/accompanist.yaml explains it."""

    lean: float
    move: float
    step: float
    octave: float
    accent: float

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            checks.within(f"phrasing.{name}", value, 0.0, 100.0)

    def at(self, temperature: float, style: str | None = None) -> "Phrasing":
        """At 0, every note is the likeliest. Asked to walk, it steps at any cost."""
        heat = min(temperature, 4) ** 0.5
        step = heat * self.step
        if style == "walking":
            step *= 4
        return replace(self, move=heat * self.move, step=step)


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
        is_off_beat = positions % 4 != 0
        return _pitches(
            chances=np.ascontiguousarray(scores[:, Output.ROLE : Output.ROLE + keys.shape[1]]),
            keys=keys,
            fixed=fixed,
            copies=np.full(len(keys), FREE) if copies is None else copies,
            move_bonus=phrasing.move * means[:, Output.MOVE].clip(max=1),
            step_bonus=phrasing.step * means[:, Output.STEP].clip(max=0.6) ** 2,
            goes_below=below > within + above,
            goes_above=above > within,
            may_jump=(above + phrasing.octave * jumps > within) & (is_off_beat | (jumps > 0.3)),
            register=np.array(self.register),
            place=self.place,
        )


@rt.compiled(nogil=True)
def _interval(pitch: int, key: int) -> int:
    """From a pitch to the nearest one of a pitch class: -6 to 5 semitones."""
    return (key - pitch + 6) % 12 - 6


@rt.compiled(nogil=True)
def _placed_root(root: int, previous: int, base: int, low: int, middle: int) -> int:
    """The pitch of a new root: near the last note, and a little under the register's middle."""
    if previous == FREE:
        near = middle
    elif previous >= base + 12:
        near = previous - 12
    else:
        near = previous
    lower = low + (root - low) % 12
    upper = lower + 12
    lower_cost = abs(lower - near) + abs(lower - middle + 2)
    upper_cost = abs(upper - near) + abs(upper - middle + 2)
    return upper if upper_cost < lower_cost and upper <= middle + 6 else lower


@rt.compiled(nogil=True)
def _best_key(
    chances: Array, keys: Array, move_bonus: float, step_bonus: float, earlier: int, previous: int
) -> int:
    """The pitch class of one note, from the `chances` and `keys` (roles,) of its roles."""
    best_key = keys[0]
    best = -np.inf
    for role in range(len(keys)):
        distance = 0 if previous == FREE else abs(_interval(previous, keys[role]))
        bonus = move_bonus * (distance > 0) + step_bonus * (0 < distance <= 2)
        worth = chances[role] * (1 + bonus)
        if keys[role] == earlier % 12 and distance > 2 and earlier != FREE:
            worth /= 1 + step_bonus / 2  # a line that walks does not rock to and fro
        if worth > best:
            best_key = keys[role]
            best = worth
    return best_key


@rt.compiled(nogil=True)
def _within_reach(pitch: int, previous: int, reach: int, low: int, high: int) -> int:
    """`pitch`, moved by octaves to within `reach` of the last note and then into the register."""
    while previous != FREE and abs(pitch - previous) > reach:
        pitch += 12 if pitch < previous else -12
    if pitch < low:
        return pitch + 12
    if pitch > high:
        return pitch - 12
    return pitch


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
    earlier, previous, base = place  # the last two pitches, and that of the root
    pitches = np.empty(len(keys), np.int64)
    for n in range(len(keys)):
        root = keys[n, 0]
        if base == FREE or base % 12 != root:
            base = _placed_root(root, previous, base, low, middle)
        key = fixed[n]
        if key == FREE:
            key = _best_key(chances[n], keys[n], move_bonus[n], step_bonus[n], earlier, previous)

        move = _interval(previous, key)
        if key == root:
            rises = goes_above[n] or (may_jump[n] and previous == base)
            if rises and base + 12 > high and base - 12 >= low:
                base -= 12
            runs_up_to_octave = 0 < abs(move) <= 2 and previous + move == base + 12 <= middle + 8
            pitch = base + 12 if rises or runs_up_to_octave else base
        elif previous != FREE and abs(move) <= 2:
            pitch = previous + move
        else:
            pitch = base + (key - root) % 12
            if goes_below[n]:
                pitch -= 12
            if pitch > middle + 11:
                pitch -= 12
        # Only an octave figure drops further, to start again on the next root.
        reach = 19 if previous == earlier + 12 and pitch == base else 12
        pitch = _within_reach(pitch, previous, reach, low, high)
        pitches[n] = pitch if copies[n] == FREE else pitches[copies[n]]
        earlier = previous
        previous = pitches[n]
    place[0] = earlier
    place[1] = previous
    place[2] = base
    return pitches
