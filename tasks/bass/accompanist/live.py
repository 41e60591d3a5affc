"""The causal accompanist, a sixteenth at a time."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np

from tasks import midi
from tasks.bass import bassists
from tasks.bass.accompanist import analysis, band_frames, context
from tasks.bass.accompanist.chords import Chords
from tasks.bass.accompanist.grid import Grid
from tasks.bass.accompanist.inputs import LONGEST_MEMORY
from tasks.bass.accompanist.model import Accompanist
from tasks.bass.accompanist.root_player import RootPlayer
from tasks.bass.accompanist.stepping import BassNote, GrooveStepper, RootStepper, Sixteenth
from tasks.bass.chart import BASS_OCTAVE, CHORD_OCTAVE, CHORD_VELOCITY, Chart
from tasks.bass.steering import metre_of
from tasks.bass.style import NO_GROOVES, Style


class _Loop:
    """A chart, a sixteenth at a time."""

    def __init__(self, chart: Chart, bar: int) -> None:
        self._steps = len(chart.bars) * bar
        grid = Grid(np.arange(2 * self._steps + 1.0))  # twice, to see past its end
        roots, self._tones, self._sounds = chart.at(grid.times[:-1] / bar)
        self._chords = analysis.known_chords(grid, roots, self._tones)

    def at(self, step: int) -> Chords | None:
        """None where it has no chord."""
        step %= self._steps
        if not self._sounds[step]:
            return None
        return Chords(*(field[step : step + 1] for field in self._chords))

    def sounding(self, step: int) -> list[int]:
        """The pitches of its chord, as a piano would play them."""
        step %= self._steps
        if not self._sounds[step]:
            return []
        tones = CHORD_OCTAVE + np.flatnonzero(self._tones[step] >= 1)
        return [BASS_OCTAVE + self._chords.roots[step], *tones]


class LiveBassist:
    """Plays along with what the band has played so far; call `step` on each sixteenth.

    Args:
        model: a file from `python -m tasks.bass model=causal`; the shipped one by default.
        metre: beats in a bar, and the note value of a beat.
        tempo: quarter notes a minute.
        seed, temperature, density: as for `accompany`.
        style: a name, as for `accompany`. Without one, it goes by the band alone.
        chords: a chart or its file, which it plays round and round.

    `metre`, `tempo`, `density`, `style` and `chords` can be assigned at any time. So can
    `position`, the sixteenth of the bar that the next call plays, and `bar`, that of the chart,
    from 0. A new chart starts with the next bar.
    """

    bar: int
    _position: int
    _stepper: GrooveStepper | RootStepper

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        metre: tuple[int, int] = (4, 4),
        tempo: float = 120,
        seed: int = 0,
        temperature: float = 1,
        density: float = 1,
        style: str | None = None,
        chords: str | os.PathLike[str] | Chart | None = None,
    ) -> None:
        bassist = bassists.load(model or bassists.CAUSAL).bassist
        if not (isinstance(bassist, Accompanist | RootPlayer) and bassist.harmony.causal):
            raise ValueError(f"{model} was not trained with model=causal, so it cannot play live")
        self._style = Style(seed, temperature, density, style)
        if isinstance(bassist, Accompanist):
            self._stepper = GrooveStepper(bassist, self._style)
        else:
            self._stepper = RootStepper(bassist, self._style)
        self.tempo = tempo
        self._chart: Chart | None = None
        self._signals = np.zeros((0, band_frames.WIDTH + context.PAST_WIDTH), np.float32)
        self.metre = metre
        self.reset()
        for _ in range(2 * self._bar):  # loads the kernels now, and not on the first beat
            if self.step({48: 90}, [48], {36: 90}):
                break
        self.reset()
        self.chords = chords

    @property
    def metre(self) -> tuple[int, int]:
        """Beats in a bar, and the note value of a beat."""
        return self._bar // self._beat, 16 // self._beat

    @metre.setter
    def metre(self, metre: tuple[int, int]) -> None:
        beats, value = metre_of(metre)
        self._beat = 16 // value
        self._bar = beats * self._beat
        rows = LONGEST_MEMORY * self._bar + 8
        self._signals = np.pad(self._signals, ((rows, 0), (0, 0)))[-rows:]
        self._loop = _Loop(self._chart, self._bar) if self._chart else None

    @property
    def position(self) -> int:
        """The sixteenth of the bar that the next `step` plays, from 0."""
        return self._position

    @position.setter
    def position(self, position: int) -> None:
        # The nearer way round, so that a nudge over a bar line keeps its place in the chart.
        self.bar += round((self._position - position % self._bar) / self._bar)
        self._position = position % self._bar

    @property
    def chords(self) -> Chart | None:
        """The chart that it plays; None if it finds the chords by ear."""
        return self._chart

    @chords.setter
    def chords(self, chords: str | os.PathLike[str] | Chart | None) -> None:
        if chords is not None and isinstance(self._stepper, RootStepper):
            raise ValueError(NO_GROOVES)
        self._chart = chords if chords is None or isinstance(chords, Chart) else Chart.read(chords)
        self._loop = _Loop(self._chart, self._bar) if self._chart else None
        self.bar = -1 if self._position else 0

    @property
    def style(self) -> str | None:
        """The name of its style; None if it goes by the band alone."""
        return self._style.name

    @style.setter
    def style(self, name: str | None) -> None:
        self._restyle(replace(self._style, name=name))

    @property
    def density(self) -> float:
        """The fraction of its notes that it keeps, or above 1 how many more it plays."""
        return self._style.density

    @density.setter
    def density(self, density: float) -> None:
        self._restyle(replace(self._style, density=density))

    def _restyle(self, style: Style) -> None:
        self._stepper.restyle(style)
        self._style = style

    def reset(self) -> None:
        """Forget the song so far; the next call plays the first sixteenth of a bar, and a chart."""
        self._position = 0
        self.bar = 0
        self._has_band = False
        self._levels = np.zeros(context.PAST_WIDTH, np.float32)
        self._signals[:] = 0
        self._pedalled = np.zeros((1, 128), bool)
        self._stepper.reset()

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
        new, held = self._band_rolls(struck, sounding, pedal)
        position = self._position % self._bar
        in_chart = self.bar * self._bar + position
        loop = self._loop if self.bar >= 0 else None
        if loop and not self._has_band and in_chart:
            # Alone with a chart, it imagines the chords; or it would wait for the band to come in.
            held[0, loop.sounding(in_chart - 1)] = 1
            if position == 1:  # the step before was the downbeat
                new = CHORD_VELOCITY * held
        frame = self._add_frame(new, held, _roll(drums))

        if loop:
            chord = loop.at(in_chart)
            may_play = chord is not None
        else:
            chord = None
            may_play = bool(frame[band_frames.Cue.FLOOR])  # it waits for the band's first note
        now = context.Context(
            signals=self._signals,
            rows=np.array([len(self._signals)]),
            bars=np.array([self._bar]),
            clock=_clock(position, self._bar, self._beat, self.tempo),
            anchors=context.anchors_of(frame[None]),
        )
        self._position = (position + 1) % self._bar
        if self._position == 0:
            self.bar += 1
        band_sounds = bool(frame[band_frames.Cue.SOUNDING])
        moment = Sixteenth(now, position, self._bar, self._beat, may_play, band_sounds, chord)
        return self._stepper.step(moment)

    def _band_rolls(
        self, struck: Mapping[int, int] | None, sounding: Iterable[int], pedal: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """The new notes and the held ones, as piano rolls (1, 128)."""
        new = _roll(struck)
        held = _roll(dict.fromkeys(sounding, 1))
        if pedal:
            held |= self._pedalled
        self._pedalled = (held > 0) | (new > 0)
        new[:, : midi.LOWEST_PITCH] = 0  # keyswitches
        held[:, : midi.LOWEST_PITCH] = 0
        self._has_band |= bool(new.any() or held.any())
        return new, held

    def _add_frame(self, new: np.ndarray, held: np.ndarray, drums: np.ndarray) -> np.ndarray:
        """Shift one step into the signals, and return its frame."""
        frames = np.zeros((2, band_frames.WIDTH), np.float32)
        frames[0] = self._signals[-1, : band_frames.WIDTH]
        band_frames.fill_frames(frames, new, held, drums)
        averages = context.traces(frames[1:, context.AVERAGED].copy(), self._levels)
        self._signals[:-1] = self._signals[1:]
        self._signals[-1] = np.concatenate([frames[1], averages[0]])
        return frames[1]


@lru_cache(maxsize=256)
def _clock(position: int, bar: int, beat: int, tempo: float) -> np.ndarray:
    seconds = 15 / tempo  # of a sixteenth
    return context.clock(*np.array([[position], [bar], [beat], [seconds]]))


def _roll(velocities: Mapping[int, int] | None) -> np.ndarray:
    roll = np.zeros((1, 128), np.uint8)
    for pitch, velocity in (velocities or {}).items():
        if pitch not in range(128) or velocity not in range(128):
            raise ValueError(f"pitches and velocities go from 0 to 127, got {pitch} at {velocity}")
        roll[0, int(pitch)] = velocity
    return roll
