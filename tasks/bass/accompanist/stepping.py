"""What each kind of causal bassist carries from one sixteenth to the next."""

from collections import deque
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array
from torch import Tensor

from tasks.bass.accompanist import analysis, grooves, phrasing, player
from tasks.bass.accompanist.bars import slots_at
from tasks.bass.accompanist.chords import Chords
from tasks.bass.accompanist.context import Context
from tasks.bass.accompanist.model import Accompanist
from tasks.bass.accompanist.player import LENGTHS, Output
from tasks.bass.accompanist.root_player import RootPlayer
from tasks.bass.accompanist.voice_leading import FREE, Hand
from tasks.bass.style import Style

_NEVER = np.array([np.inf])
_RECENT = 32  # steps, by which a density is judged


class BassNote(NamedTuple):
    """A note that starts now, with a MIDI pitch and velocity."""

    pitch: int
    velocity: int
    length: float  # in sixteenths, unless the next note comes first


class Sixteenth(NamedTuple):
    """The sixteenth that is to be played."""

    context: Context
    position: int
    bar: int  # its length, and its beat's
    beat: int
    may_play: bool
    band_sounds: bool
    chord: Chords | None  # if a chart gives it


class RootStepper:
    def __init__(self, bassist: RootPlayer, style: Style) -> None:
        self._bassist = bassist
        esn, sampler = bassist.styled(style)
        self._stream = esn.stream(sampler=sampler, seed=style.seed)
        self.reset()

    def restyle(self, style: Style) -> None:
        esn, _ = self._bassist.styled(style)
        self._stream.readout = esn.readout

    def reset(self) -> None:
        self._best: int | None = None
        self._pitch = self._bassist.register.middle
        self._stream.reset()

    def step(self, moment: Sixteenth) -> BassNote | None:
        keys, rows = self._bassist.rows(moment.context, self._best)
        _, candidate, length = self._stream(rows[0]).tolist()
        self._best = keys[0, 0]
        if candidate < 0 or not moment.may_play:
            return None
        self._pitch = self._bassist.place(int(keys[0, candidate]), self._pitch)
        velocity = int(self._bassist.velocities(rows)[0])
        return BassNote(self._pitch, velocity, float(LENGTHS[length]))


class _Step(NamedTuple):
    drawn: bool
    chance: float
    strength: float


class GrooveStepper:
    def __init__(self, bassist: Accompanist, style: Style) -> None:
        self._bassist = bassist
        sampler = player.note_sampler(player.heated(bassist.power, style.temperature))
        self._loop = bassist.esn.stream(sampler=sampler, seed=style.seed)
        self._weight = bassist.esn.readout.weight.numpy(force=True)
        self._bias = bassist.esn.readout.bias.numpy(force=True)
        self.restyle(style)
        self.reset()

    def restyle(self, style: Style) -> None:
        _, self._table = self._bassist.grooves.choose(style, None, 0)
        self._groove = grooves.inputs(self._table)
        self._phrasing = self._bassist.phrasing.at(style.temperature, style.name)
        self._style = style

    def reset(self) -> None:
        self._loop.reset()
        self._hand = Hand(self._bassist.register)
        self._root = FREE
        self._since = 0
        self._owes_root = True
        self._silence = 0  # steps in which the band has played alone
        self._recent = deque[_Step](maxlen=_RECENT)

    def step(self, moment: Sixteenth) -> BassNote | None:
        chord = moment.chord or self._chord_by_ear(moment.context)
        keys, rows = analysis.rows_of(self._bassist.harmony.inputs, moment.context, chord)
        slot = _slot(moment.position, moment.bar, moment.beat)
        row = np.concatenate([rows[0], self._groove[slot]])
        tokens = self._loop(row).numpy(force=True)
        scores = self._outputs(row)

        drawn = tokens[0] == Output.NOTE
        if moment.chord and chord.since[0] == 0:
            self._owes_root = True
            drawn |= not self._style.name or self._table[slot, Output.NOTE] > phrasing.ON_THE_CHANGE
        # Under a held chord a real bassist might stay out, but this one was asked to play.
        if moment.band_sounds:
            self._silence += 1
            drawn |= self._silence >= moment.bar and moment.position % 8 == 0
        position = np.array([moment.position])
        strength = phrasing.strengths_of(scores, chord.since, position)[0]
        self._recent.append(_Step(drawn, scores[0, Output.NOTE], strength))
        if not (moment.may_play and self._plays()):
            return None
        fixed = chord.roots if moment.chord and self._owes_root else np.array([FREE])
        self._owes_root = False
        self._silence = 0
        pitch = self._hand.pitches(scores, keys, self._phrasing, position, chord.since, fixed)[0]
        velocity = phrasing.velocities_of(scores, self._phrasing, phrasing.VELOCITY)[0]
        return BassNote(int(pitch), int(velocity), float(phrasing.lengths_of(scores)[0]))

    def _outputs(self, row: Array) -> Array:
        """(1, OUTPUTS): what the loop has just drawn from."""
        state = self._loop.state
        assert isinstance(state, Tensor)
        features = np.concatenate([state.numpy(force=True)[0], row])[: self._weight.shape[1]]
        return (np.einsum("of,f->o", self._weight, features) + self._bias)[None]

    def _chord_by_ear(self, context: Context) -> Chords:
        scores, tones, roots = analysis.chords_so_far(self._bassist.harmony, context)
        self._since = self._since + 1 if roots[0] == self._root else 0
        self._root = roots[0]
        since = np.array([float(self._since)])
        return Chords(scores, tones, roots, next_roots=roots, since=since, until=_NEVER)

    def _plays(self) -> bool:
        """Whether this is among the strongest recent steps, as many as the density asks for."""
        now = self._recent[-1]
        density = self._style.density
        if density == 1 or now.drawn == (density > 1):  # thinning adds none, and filling drops none
            return now.drawn
        notes = [step for step in self._recent if step.drawn]
        if density < 1:
            stronger = sum(step.strength > now.strength for step in notes)
            return stronger < max(density * len(notes) - 0.5, 1)
        likelier = sum(step.chance >= now.chance for step in self._recent)
        expected = sum(max(step.chance, phrasing.UNLIKELY) for step in self._recent)
        return likelier <= density * (len(notes) or expected)


@lru_cache(maxsize=256)
def _slot(position: int, bar: int, beat: int) -> Array:
    return slots_at(*np.array([[position], [bar], [beat]], float))[0]
