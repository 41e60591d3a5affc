"""The bassists that version 0.1 saved. They draw among the harmony's candidates, with no groove."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from numpy import ndarray as Array

import reservoir_torch as rt
from tasks import midi
from tasks.bass.accompanist import player
from tasks.bass.accompanist.context import Context
from tasks.bass.accompanist.harmony import CANDIDATES, Harmony
from tasks.bass.accompanist.inputs import PAST_ONLY, WHOLE_SONG
from tasks.bass.accompanist.player import LENGTHS, Output
from tasks.bass.accompanist.voice_leading import Register
from tasks.bass.song import Song
from tasks.bass.style import Style
from tasks.common.models import About
from tasks.midi import Notes

_FIRSTS = 2, 2 + CANDIDATES  # the outputs are rest, note, the candidates and the lengths
_OUTPUTS = _FIRSTS[-1] + len(LENGTHS)
_VELOCITY = 96
_SPARSEST = 32  # sixteenths to a note
_MOST_DENSITY = 10


@dataclass(frozen=True)
class RootPlayer:
    harmony: Harmony
    esn: rt.ESN
    touch: rt.Ridge  # how far a note's velocity is from the usual
    register: Register
    power: float

    @classmethod
    def restore(cls, modules: Mapping[str, Any], settings: About) -> Self:
        harmony = Harmony(modules["harmony"], PAST_ONLY if settings["causal"] else WHOLE_SONG)
        register = Register(*map(int, settings["register"])).checked()
        return cls(harmony, modules["player"], modules["touch"], register, float(settings["power"]))

    def styled(self, style: Style) -> tuple[rt.ESN, rt.Sampler]:
        """The network needs `density` times less of a reason to play."""
        style.refuse_name()
        esn = self.esn
        if style.density != 1:
            bias = esn.readout.bias.detach().clone()
            bias[Output.REST] /= style.density
            esn = esn.around(esn.reservoir, esn.alpha)
            esn.readout.assign(self.esn.readout.weight, bias)
        power = player.heated(self.power, style.temperature)
        return esn, player.sampler(power, torch.eye(_OUTPUTS)[:, Output.NOTE :], _FIRSTS)

    def rows(self, context: Context, best_before: int | None) -> tuple[Array, Array]:
        """The candidates, and the network's inputs."""
        keys, scores = self.harmony.rank(context)
        before = keys[0, 0] if best_before is None else best_before
        moved = np.diff(keys[:, 0], prepend=before) != 0
        rhythm = context.read(self.harmony.inputs.rhythm)[:, 0]
        return keys, np.concatenate([rhythm, scores, moved[:, None]], 1)

    def velocities(self, rows: Array) -> Array:
        weight = self.touch.weight.numpy(force=True)
        bias = self.touch.bias.numpy(force=True)
        return (_VELOCITY + np.einsum("ij,j->i", rows, weight[0]) + bias).round().clip(40, 127)

    def place(self, pitch_class: int, previous: int) -> int:
        """The octave that is near the note before, and near the middle of the register."""
        low, middle, high = self.register
        options = range(low + (pitch_class - low) % 12, high + 1, 12)
        return min(options, key=lambda pitch: abs(pitch - middle) + 0.6 * abs(pitch - previous))

    def play(self, songs: Sequence[Song], style: Style) -> list[Notes]:
        return [self._line(song, style) for song in songs]

    def _line(self, song: Song, style: Style) -> Notes:
        causal = self.harmony.causal
        grid = self.harmony.grid(song)
        keys, rows = self.rows(Context.of(song, grid, causal), None)
        esn, sampler = self.styled(style)
        tokens = esn.predict(rows, sampler=sampler, seed=style.seed).numpy(force=True)
        _, candidate, length = tokens.T
        if causal:
            entry = grid.nearest(song.band["start"]).min(initial=len(grid)) + 1
        else:
            entry = grid.nearest(song.onsets[0])
        steps = entry + np.flatnonzero(candidate[entry:] >= 0)
        # Under some bands a real bassist would stay out, but this one was asked to play.
        too_few = len(steps) < min(song.steps / _SPARSEST, len(song.onsets))
        if too_few and 1 <= style.density < _MOST_DENSITY and not causal:
            return self._line(song, replace(style, density=style.density * 1.2))
        pitches = [self.register.middle]
        for key in keys[steps, candidate[steps]].tolist():
            pitches.append(self.place(key, pitches[-1]))
        starts = (grid.times if causal else grid.as_played(song.onsets))[steps]
        limits = np.append(starts[1:], song.steps + 1)[: len(starts)]
        ends = np.minimum(starts + LENGTHS[length[steps]], limits)
        return midi.make_notes(starts, ends, pitches[1:], self.velocities(rows)[steps])
