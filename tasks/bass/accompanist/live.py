"""The causal accompanist, a sixteenth at a time."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tasks import midi
from tasks.bass import bassists
from tasks.bass.accompanist import context, hearing, player
from tasks.bass.accompanist.inputs import LONGEST_MEMORY
from tasks.bass.accompanist.model import Accompanist
from tasks.bass.style import Style


class BassNote(NamedTuple):
    pitch: int
    velocity: int
    length: float  # in sixteenths, unless the next note comes first


class LiveBassist:
    """Plays along with what it has heard so far.

    Args:
        model: a file from `python -m tasks.bass model=causal`; the shipped one by default.
        metre: beats in a bar, and the note value of a beat.
        tempo: quarter notes a minute.

    `metre`, `tempo` and `density` can be assigned at any time, as can `position`, the sixteenth of
    the bar that the next call plays.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        metre: tuple[int, int] = (4, 4),
        tempo: float = 120,
        seed: int = 0,
        temperature: float = 1,
        density: float = 1,
    ) -> None:
        bassist = bassists.load(model or bassists.CAUSAL).bassist
        if not (isinstance(bassist, Accompanist) and bassist.harmony.causal):
            raise ValueError(f"{model} was not trained with model=causal, so it cannot play live")
        self._bassist, self._style = bassist, Style(seed, temperature, density)
        esn, sampler = bassist.styled(self._style)
        self._stream, self.tempo = esn.stream(sampler=sampler, seed=seed), tempo
        self._signals = np.zeros((0, hearing.WIDTH + context.PAST_WIDTH), np.float32)
        self.metre = metre
        self.reset()
        self.step()  # loads the kernels now, and not on the first beat
        self.reset()

    @property
    def metre(self) -> tuple[int, int]:
        return self._bar // self._beat, 16 // self._beat

    @metre.setter
    def metre(self, metre: tuple[int, int]) -> None:
        if metre[0] not in range(1, 65) or metre[1] not in (1, 2, 4, 8, 16):
            raise ValueError(f"a metre is 1 to 64 beats of 1, 2, 4, 8 or 16; got {metre}")
        self._beat, self._bar = 16 // metre[1], metre[0] * (16 // metre[1])
        rows = LONGEST_MEMORY * self._bar + 8
        self._signals = np.pad(self._signals, ((rows, 0), (0, 0)))[-rows:]

    @property
    def density(self) -> float:
        return self._style.density

    @density.setter
    def density(self, density: float) -> None:
        self._style = replace(self._style, density=density)
        self._stream.readout = self._bassist.styled(self._style)[0].readout

    def reset(self) -> None:
        """Forget the song so far; the next call plays the first sixteenth of a bar."""
        self.position, self._best, self._pitch = 0, -1, self._bassist.register[1]
        self._levels = np.zeros(context.PAST_WIDTH, np.float32)
        self._signals[:] = 0
        self._pedalled = np.zeros((1, 128), bool)
        self._stream.reset()

    def step(
        self,
        struck: Mapping[int, int] | None = None,
        sounding: Iterable[int] = (),
        drums: Mapping[int, int] | None = None,
        pedal: bool = False,
    ) -> BassNote | None:
        """The note that starts on this sixteenth, given what the band did on the one before.

        Args:
            struck: the velocity of each pitch that started.
            sounding: the pitches that were still held.
            drums: the velocity of each General MIDI drum that was hit.
            pedal: whether the sustain pedal was down all the time, so that earlier notes rang on.
        """
        if not self.tempo > 0:
            raise ValueError(f"tempo must be above 0, got {self.tempo}")
        frames = np.zeros((2, hearing.WIDTH), np.float32)
        frames[0] = self._signals[-1, : hearing.WIDTH]
        new = _roll(struck)
        held = _roll(dict.fromkeys(sounding, 1)).astype(np.int16)
        if pedal:
            held |= self._pedalled
        self._pedalled = (held > 0) | (new > 0)
        new[:, : midi.LOWEST_PITCH] = held[:, : midi.LOWEST_PITCH] = 0  # keyswitches
        hearing.hear(frames, new, held, _roll(drums))
        averages = context.traces(frames[1:, context.AVERAGED].copy(), self._levels)
        self._signals[:-1] = self._signals[1:]
        self._signals[-1] = np.concatenate([frames[1], averages[0]])

        clock = _clock(self.position % self._bar, self._bar, self._beat, self.tempo)
        places = np.array([len(self._signals)]), np.array([self._bar])
        anchors = context.anchors_of(frames[1:])
        now = context.Context(self._signals, *places, clock, anchors)
        harmony = self._bassist.harmony
        keys, scores = harmony.rank(now)
        moved = np.array([self._best not in (-1, keys[0, 0])])
        rows = player.input_rows(harmony.inputs, now, scores, moved)
        _, candidate, length = self._stream(rows[0]).tolist()
        self.position, self._best = (self.position + 1) % self._bar, keys[0, 0]
        if candidate < 0 or not frames[1, hearing.Cue.FLOOR]:  # it waits to hear a key
            return None
        self._pitch = player.place(int(keys[0, candidate]), self._pitch, self._bassist.register)
        velocity = int(self._bassist.velocities(rows)[0])
        return BassNote(self._pitch, velocity, float(player.LENGTHS[length]))


@lru_cache(maxsize=256)
def _clock(position: int, bar: int, beat: int, tempo: float) -> np.ndarray:
    return context.clock(*np.array([[position, bar, beat, 15 / tempo]]).T)


def _roll(velocities: Mapping[int, int] | None) -> np.ndarray:
    roll = np.zeros((1, 128), np.uint8)
    for pitch, velocity in (velocities or {}).items():
        if pitch not in range(128) or velocity not in range(128):
            raise ValueError(f"pitches and velocities go from 0 to 127, got {pitch} at {velocity}")
        roll[0, int(pitch)] = velocity
    return roll
