"""What a musician tells the bassist about one song: its chords, which bars, and what to go by."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from reservoir_torch import checks
from tasks import midi
from tasks.bass.chart import Chart
from tasks.bass.song import Song
from tasks.midi import Spans

BarNumbers = str | int | Iterable[int]

_RANGE = re.compile(r"(\d{1,9})(?:\s*(?:[-:\u2013]|\.\.)\s*(\d{1,9}|))?")
_LAST_BAR = 10**9


@dataclass(frozen=True)
class Steering:
    """The options that concern one song, and not one take of it.

    Attributes:
        bars: ranges of first and last bars, from 1: the only ones to write.
        carry_on: keep the song's bass, and continue its riff.
        like: a song whose bass gives the groove.
    """

    chart: Chart | None = None
    bars: tuple[tuple[int, int], ...] = ()
    carry_on: bool = False
    like: Song | None = None

    def spans(self, song: Song) -> Spans | None:
        """Where the new bass plays, if not throughout."""
        if self.carry_on and not len(song.bass):
            raise ValueError("it has no bass to continue; name its part with --bass")
        if not self.bars:
            return _after_the_bass(song) if self.carry_on else None
        lines = song.file.bar_lines(song.onsets[-1])
        lines = song.file.bar_lines(max(lines[-2], song.steps - 2))
        chosen = np.zeros(len(lines) - 1, bool)
        for first, last in self.bars:
            if first > len(chosen):
                raise ValueError(f"it has no bar {first}; it has {len(chosen)} bars")
            chosen[first - 1 : last] = True
        edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False))
        return Spans(lines[edges[::2]], lines[edges[1::2]])


def _after_the_bass(song: Song) -> Spans:
    """From the next bar; but if the bass only lands on a downbeat, from the end of that note."""
    last = song.bass[-1]
    start, end = song.file.bar_lines(last["start"] + 0.5)[-2:]  # of its last bar
    in_bar = song.bass["start"] >= start - 0.5
    in_two_before = song.bass["start"] >= 3 * start - 2 * end - 0.5
    if last["start"] < start + 0.5 and in_two_before.sum() >= 7 * in_bar.sum():
        end = min(end, max(np.ceil(last["end"] - 0.25), start + 1))
    if end >= song.steps - 2:
        raise ValueError("its bass already plays to the end; choose bars to rewrite with --bars")
    return Spans(np.array([end]), np.array([np.inf]))


def bar_ranges(bars: BarNumbers) -> tuple[tuple[int, int], ...]:
    """From "17-24", "1-4,9", "33-" or numbers."""
    if not isinstance(bars, str):
        bars = ",".join(map(str, bars)) if isinstance(bars, Iterable) else str(bars)
    ranges = []
    for word in re.split(r"[,;]", bars):
        found = _RANGE.fullmatch(word.strip())
        if not found:
            raise ValueError(f"bars are given like 17-24, or 1-4,9; got {word.strip()!r}")
        first = int(found[1])
        last = first if found[2] is None else int(found[2] or _LAST_BAR)
        if not 1 <= first <= last:
            raise ValueError(f"bars count up from 1, as in 17-24; got {word.strip()!r}")
        ranges.append((first, last))
    return tuple(ranges)


def metre_of(metre: str | tuple[int, int]) -> tuple[int, int]:
    """Beats in a bar and the note value of a beat, from "3/4" or (3, 4)."""
    words = metre.split("/") if isinstance(metre, str) else [str(number) for number in metre]
    if len(words) != 2 or not all(word.strip().isdecimal() for word in words):
        raise ValueError(f"a metre is given like 3/4; got {metre!r}")
    beats, value = map(int, words)
    if beats not in range(1, 65) or value not in (1, 2, 4, 8, 16):
        raise ValueError(f"a metre is 1 to 64 beats of 1, 2, 4, 8 or 16; got {metre}")
    return beats, value


def sketch(chart: Chart, tempo: float | None, metre: str | tuple[int, int] | None) -> bytes:
    """A song of the chart alone, on a piano."""
    tempo = checks.within("the tempo", 120 if tempo is None else tempo, 20.0, 400.0)
    seconds = 15 / tempo  # of a sixteenth
    beats, value = metre_of(metre or (4, 4))
    bar = 16 * beats // value
    times = np.arange(len(chart.bars) * bar + 1.0)
    notes = chart.notes(times, times[:-1] / bar)
    return midi.compose([midi.Part(0, 0, 0, "Chords")], notes, seconds, (beats, value))


def example(source: Path | bytes) -> Song:
    """The song to play like."""
    try:
        song = Song.of("", midi.read(source))
        if not len(song.bass):
            raise ValueError("it has no bass (a low line on General MIDI programs 32 to 39)")
    except (ValueError, OSError) as error:
        name = source if isinstance(source, Path) else "that song"
        raise ValueError(f"cannot play like {name}: {error}") from error
    return song
