"""The accompanist: a harmony network finds the chords, and an ESN plays a groove over them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy import ndarray as Array
from torch import nn

import reservoir_torch as rt
from tasks.bass import scores
from tasks.bass.accompanist import grooves, phrasing, player, training
from tasks.bass.accompanist.analysis import SongAnalysis, analyse
from tasks.bass.accompanist.grooves import Grooves
from tasks.bass.accompanist.harmony import Harmony
from tasks.bass.accompanist.inputs import PAST_ONLY, WHOLE_SONG_DOUBLED
from tasks.bass.accompanist.phrasing import Touch
from tasks.bass.accompanist.player import Output, Played
from tasks.bass.accompanist.riffs import Riff
from tasks.bass.accompanist.voice_leading import Phrasing, Register
from tasks.bass.chart import Chart
from tasks.bass.song import Song
from tasks.bass.style import Style
from tasks.common.models import About
from tasks.midi import Notes

_SONGS_AT_ONCE = 16
_FEWEST_CONTINUED = 16  # notes after the given bars, for a song to be scored


class Guide(NamedTuple):
    """What a take goes by, beside the band."""

    pattern: Array | Riff  # a groove's table, or a riff
    touch: Touch
    style: str | None = None  # the name of the groove's
    given: Notes | None = None  # the riff's own notes


@dataclass(frozen=True, eq=False)
class Accompanist:
    """
    Attributes:
        memoryless: after a fit, the same network with no recurrence and no feedback.
    """

    harmony: Harmony
    esn: rt.ESN
    grooves: Grooves
    register: Register
    phrasing: Phrasing
    power: float
    memoryless: rt.ESN | None = None

    def analyse(
        self, song: Song, chart: Chart | None = None, hindsight: bool = False
    ) -> SongAnalysis:
        return analyse(self.harmony, song, chart, hindsight)

    def groove_for(self, analysis: SongAnalysis, style: Style) -> Guide:
        name, table = self.grooves.choose(style, analysis.profile, self.phrasing.lean)
        return Guide(table, Touch(self.register), name)

    def groove_like(self, other: SongAnalysis, style: Style) -> Guide:
        """That of the song's own bass."""
        table = grooves.of_line(other.song.bass, other)
        if table is None:
            raise ValueError("the song to play like has no bass under its band")
        touch = Touch(self.register).like(other.song.bass)
        return Guide(grooves.varied(table, style, style.seed or 0), touch)

    def riff_from(self, analysis: SongAnalysis, given: Notes) -> Guide:
        if self.harmony.causal:
            raise ValueError("a causal model cannot continue a bass")
        given = analysis.pulse.to_felt(given) if analysis.pulse else given
        played = Played.of(given, analysis.grid)
        if not len(played.steps):
            raise ValueError("it has no bass to continue")
        return Guide(Riff.of(analysis, played), Touch(self.register).like(given), given=given)

    def perform(
        self, analyses: Sequence[SongAnalysis], guides: Sequence[Guide], style: Style
    ) -> list[Notes]:
        """A free run, and then what the network expected at each step of it."""
        pairs = list(zip(analyses, guides, strict=True))
        rows = [training.input_rows(analysis, guide.pattern) for analysis, guide in pairs]
        choices = self._free_run(rows, style)
        outputs = self.esn.predict(rows, teacher=choices, seed=style.seed)
        lines = []
        for (analysis, guide), drawn, scored in zip(pairs, choices, outputs, strict=True):
            riff = guide.pattern if isinstance(guide.pattern, Riff) else None
            played = drawn[:, Output.NOTE] > 0
            scored = scored.float().numpy(force=True)
            habits = self.phrasing.at(style.temperature, guide.style)
            line = phrasing.line(analysis, played, scored, habits, guide.touch, style.density, riff)
            if riff and guide.given is not None and style.density == 1:
                line = phrasing.with_copies(line, analysis, riff, guide.given)
            lines.append(analysis.pulse.to_written(line) if analysis.pulse else line)
        return lines

    def _free_run(self, rows: list[Array], style: Style) -> list[Array]:
        """What the network draws, one-hot."""
        sampler = player.note_sampler(player.heated(self.power, style.temperature))
        tokens = self.esn.predict(rows, sampler=sampler, seed=style.seed)
        return [player.fed_back(drawn.numpy(force=True)) for drawn in tokens]

    def lines(self, analyses: Sequence[SongAnalysis], style: Style) -> list[Notes]:
        """Each in the groove that suits it."""
        return self._in_groups(
            analyses, [self.groove_for(analysis, style) for analysis in analyses], style
        )

    def _in_groups(
        self, analyses: Sequence[SongAnalysis], guides: Sequence[Guide], style: Style
    ) -> list[Notes]:
        lines = []
        for start in range(0, len(analyses), _SONGS_AT_ONCE):
            batch = slice(start, start + _SONGS_AT_ONCE)
            lines += self.perform(analyses[batch], guides[batch], style)
        return lines

    def analyses(self, songs: Sequence[Song]) -> Iterator[list[SongAnalysis]]:
        """A few at a time."""
        for start in range(0, len(songs), _SONGS_AT_ONCE):
            yield [self.analyse(song) for song in songs[start : start + _SONGS_AT_ONCE]]

    def play(self, songs: Sequence[Song], style: Style) -> list[Notes]:
        return [line for batch in self.analyses(songs) for line in self.lines(batch, style)]

    def continued_f1s(self, analyses: Sequence[SongAnalysis]) -> list[float]:
        """The note F1 after the first bars of each real bass, when those are given."""
        if self.harmony.causal:
            return []
        songs = []
        guides = []
        truths = []
        for analysis in analyses:
            bass = (
                analysis.pulse.to_written(analysis.song.bass)
                if analysis.pulse
                else analysis.song.bass
            )
            given, rest = scores.split(bass, training.GIVEN_BARS)
            if (
                len(rest) >= _FEWEST_CONTINUED
                and analysis.song.bass["start"][0] < analysis.song.steps - 1
            ):
                songs.append(analysis)
                guides.append(self.riff_from(analysis, given))
                truths.append((bass, rest))
        lines = self._in_groups(songs, guides, Style())
        return [
            scores.compare(scores.split(line, training.GIVEN_BARS, bass)[1], rest)["note_f1"]
            for line, (bass, rest) in zip(lines, truths, strict=True)
        ]

    def without_recurrence(self) -> Self:
        """Nor does the last note count for anything in the choice of the next."""
        assert self.memoryless is not None
        return replace(self, esn=self.memoryless, phrasing=replace(self.phrasing, move=0, step=0))

    def activations(self, song: Song) -> Array:
        analysis = self.analyse(song)
        rows = training.input_rows(analysis, self.groove_for(analysis, Style()).pattern)
        (choices,) = self._free_run([rows], Style())
        fed = np.pad(choices[:-1], ((1, 0), (0, 0)))
        states = self.esn.reservoir(rows, feedback=fed)[0].numpy(force=True)
        return states[analysis.grid.nearest(np.arange(song.steps)).clip(0, len(states) - 1)]

    def stored(self) -> tuple[dict[str, nn.Module], About]:
        modules = {
            "harmony": self.harmony.esn,
            "doubling": self.harmony.doubling,
            "player": self.esn,
            "guesser": self.grooves.guesser,
        }
        about = {
            "causal": self.harmony.causal,
            "register": self.register,
            "power": self.power,
            "phrasing": asdict(self.phrasing),
            "styles": self.grooves.styles,
            "grooves": self.grooves.tables.tolist(),
        }
        return {name: module for name, module in modules.items() if module is not None}, about

    @classmethod
    def restore(cls, modules: Mapping[str, Any], settings: About) -> Self:
        if settings["causal"]:
            harmony = Harmony(modules["harmony"], PAST_ONLY)
            guesser = None
        else:
            harmony = Harmony(modules["harmony"], WHOLE_SONG_DOUBLED, modules["doubling"])
            guesser = modules["guesser"]
        return cls(
            harmony,
            modules["player"],
            Grooves(settings["styles"], np.array(settings["grooves"], float), guesser),
            Register(*map(int, settings["register"])).checked(),
            Phrasing(**settings["phrasing"]),
            float(settings["power"]),
        )
