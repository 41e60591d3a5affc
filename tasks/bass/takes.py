"""One song, analysed once, and any number of bass lines for it."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tasks import midi
from tasks.bass.accompanist import grooves
from tasks.bass.accompanist.analysis import SongAnalysis
from tasks.bass.accompanist.model import Accompanist, Guide
from tasks.bass.accompanist.styles import style_of
from tasks.bass.bassists import Bassist
from tasks.bass.song import Song
from tasks.bass.steering import Steering
from tasks.bass.style import NO_GROOVES, Style
from tasks.midi import Notes, Spans


class BassTake(NamedTuple):
    line: Notes
    style: str | None


def check(bassist: Bassist, steering: Steering, style: Style) -> None:
    """What would be refused for every song."""
    sources = {
        "--style": style.name is not None,
        "--like": steering.like is not None,
        "--continue": steering.carry_on,
    }
    given = [option for option, is_given in sources.items() if is_given]
    if len(given) > 1:
        raise ValueError(f"{given[0]} and {given[1]} each decide what the bass plays; choose one")
    if not isinstance(bassist, Accompanist):
        if given or steering.chart:
            raise ValueError(NO_GROOVES)
    elif style.name is not None:
        bassist.grooves.named(style.name)


class Takes:
    """A bassist that is ready to play one song.

    Attributes:
        spans: where the new bass plays, if not throughout.
    """

    def __init__(self, bassist: Bassist, song: Song, steering: Steering) -> None:
        self._bassist = bassist
        self._song = song
        self._steering = steering
        self.spans = steering.spans(song)
        self._kept = song.bass[:0]
        if self.spans is not None:
            self._kept = song.bass[~self.spans.hold(song.bass["start"])]
        if isinstance(bassist, Accompanist):
            # Whoever names bars wants a bass in them.
            analysis = bassist.analyse(song, steering.chart)
            self._analysis = replace(analysis, may_rest=not steering.bars)

    def remarks(self) -> list[str]:
        if not isinstance(self._bassist, Accompanist) or not self._analysis.pulse:
            return []
        _, sixteenth_seconds = self._analysis.song.file.tempos[0]
        tempo = 15 / sixteenth_seconds
        return [
            f"it does not keep to the file's bars; the bass follows it at about {tempo:.0f} BPM"
        ]

    def take(self, style: Style) -> BassTake:
        if isinstance(self._bassist, Accompanist):
            guide = self._guide(self._bassist, style)
            (line,) = self._bassist.perform([self._analysis], [guide], style)
            take = BassTake(line, guide.style or self._style_of(line))
        else:
            take = BassTake(self._bassist.play([self._song], style)[0], None)
        if self.spans is None:
            return take
        return take._replace(line=_fitted_in(take.line, self.spans, self._kept))

    def _style_of(self, line: Notes) -> str | None:
        analysis = self._analysis
        table = grooves.of_line(analysis.pulse.to_felt(line) if analysis.pulse else line, analysis)
        return None if table is None else style_of(table, analysis.song)

    def _guide(self, bassist: Accompanist, style: Style) -> Guide:
        if self._steering.carry_on:
            return bassist.riff_from(self._analysis, self._riff())
        if self._steering.like:
            guide = bassist.groove_like(_analysed_example(bassist, self._steering.like), style)
        else:
            guide = bassist.groove_for(self._analysis, style)
        return guide._replace(touch=guide.touch.like(self._kept)) if len(self._kept) else guide

    def _riff(self) -> Notes:
        """Without a last note that only lands on a downbeat, which would teach it to stop."""
        assert self.spans is not None
        positions, _, _ = self._song.file.bars_at(self.spans.starts[:1] + 1e-6)
        into_bar = positions[0]
        lands = into_bar > 0.01 and not self._steering.bars
        landing = self._kept["start"] >= self.spans.starts[0] - into_bar - 0.5
        return self._kept[~landing] if lands else self._kept


@lru_cache(maxsize=1)
def _analysed_example(bassist: Accompanist, song: Song) -> SongAnalysis:
    """A bass on its own tells its chords by what it plays."""
    if song.steps < song.bass["start"][0] + 1 or not len(song.band):
        return bassist.analyse(replace(song, band=midi.moved(song.bass, higher=12)), hindsight=True)
    return bassist.analyse(song)


def _fitted_in(line: Notes, spans: Spans, kept: Notes) -> Notes:
    """The notes within the spans, and not at once with one that was `kept`."""
    line = line[spans.hold(line["start"])]
    before = kept["start"].searchsorted(line["start"])
    kept_until = np.append(-np.inf, np.maximum.accumulate(kept["end"]))[before]
    is_free = line["start"] > kept_until - 1
    span_ends = spans.ends[spans.ends.searchsorted(line["start"] + 0.5, "right")]
    next_kept = np.append(kept["start"], np.inf)[before]
    line["end"] = np.minimum(line["end"], np.minimum(span_ends, next_kept))
    return line[is_free & (line["end"] > line["start"])]
