"""The accompanist: a harmony network finds the chords, and an ESN plays a groove over them."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy import ndarray as Array

import reservoir_torch as rt
from reservoir_torch import checks
from tasks.bass import scores
from tasks.bass.accompanist import grooves, phrasing, player, training
from tasks.bass.accompanist.analysis import SongAnalysis, analyse
from tasks.bass.accompanist.grooves import Grooves
from tasks.bass.accompanist.harmony import Harmony
from tasks.bass.accompanist.inputs import PAST_ONLY, WHOLE_SONG_DOUBLED
from tasks.bass.accompanist.phrasing import Touch
from tasks.bass.accompanist.player import Output, Played
from tasks.bass.accompanist.riffs import Riff
from tasks.bass.accompanist.training import TrainingSet
from tasks.bass.accompanist.voice_leading import Phrasing, Register
from tasks.bass.chart import Chart
from tasks.bass.corpus import Corpus, load
from tasks.bass.song import Song
from tasks.bass.style import Style
from tasks.common import networks, trainers
from tasks.common.networks import Config
from tasks.midi import Notes

_NO_RECURRENCE = {"spectral_radius": 0, "leak_rate": 1, "leak_spread": 1, "feedback_scaling": 0}
_SONGS_AT_ONCE = 16


class Guide(NamedTuple):
    """What a take goes by, beside the band."""

    pattern: Array | Riff  # a groove's table, or a riff
    sound: Touch
    style: str | None = None  # the name of the groove's
    given: Notes | None = None  # the riff's own notes


@dataclass
class _Experience:
    """What a fit leaves for a later one to go on from. It is not saved."""

    rate: float | None = None
    statistics: training.Learned = field(default_factory=dict)
    samples: list[grooves.SongGroove] = field(default_factory=list)


def _network(harmony: Harmony, config: Config) -> tuple[int, int, Config]:
    settings = config["model"] | {"feedback_size": player.OUTPUTS}
    return training.input_size(harmony.inputs), player.OUTPUTS, settings


def _phrasing(values: Config) -> Phrasing:
    for name, value in values.items():
        checks.within(f"phrasing.{name}", value, 0.0, 100.0)
    return Phrasing(**values)


def _grooves(training_set: TrainingSet, samples: Sequence[grooves.SongGroove]) -> Grooves:
    return Grooves.fit(
        samples, training_set.training.groove_songs, training_set.training.fewest_songs
    )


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
    experience: _Experience = field(default_factory=_Experience)

    @classmethod
    def fit(cls, config: Config, songs: Sequence[Song], earlier: Self | None = None) -> Self:
        """Learn `songs`, on top of what `earlier` has just learned."""
        power = config["sampler"]["power"]
        habits = _phrasing(config["phrasing"])
        player.note_sampler(power)  # if it is refused, then before the work
        _prepared.cache_clear()  # the sweep is over
        before = earlier.experience if earlier else _Experience()
        training_set = TrainingSet.of(config, songs, before.rate)
        known = _Experience(training_set.rate, {**before.statistics}, [*before.samples])
        harmony = training.fit_harmony(config, training_set, known.statistics)
        inputs, outputs, settings = _network(harmony, config)
        esn = networks.build(inputs, outputs, settings, config["device"])
        memoryless = esn.replace(**_NO_RECURRENCE)

        def batches() -> Iterator[Config]:
            """One pass over the songs serves both networks."""
            for batch in training.player_batches(harmony, training_set, known.samples):
                new = memoryless.statistics([batch])
                so_far = known.statistics.get("memoryless")
                known.statistics["memoryless"] = new.merge(so_far) if so_far else new
                yield batch

        new = trainers.statistics(esn, batches())
        known.statistics["player"] = networks.learn(
            esn.readout, new, before.statistics.get("player")
        )
        memoryless.readout.solve(known.statistics["memoryless"])
        register = earlier.register if earlier else training.register_of(songs)
        found = _grooves(training_set, known.samples)
        return cls(harmony, esn, found, register, habits, power, memoryless, known)

    @staticmethod
    def search(
        configs: Sequence[Config], corpus: Corpus, progress: Callable[[int], None]
    ) -> list[networks.Row]:
        keys = "data", "causal", "training", "harmony", "doubling", "device"
        prepared = _prepared(json.dumps({key: configs[0][key] for key in keys}))
        habits = _phrasing(configs[0]["phrasing"])
        samplers = [player.note_sampler(**config["sampler"]) for config in configs]
        powers = {one: c["sampler"]["power"] for one, c in zip(samplers, configs, strict=True)}

        def measure(esn: rt.ESN, sampler: rt.Sampler) -> dict[str, float]:
            parts = prepared.harmony, esn, prepared.grooves, prepared.register
            bassist = Accompanist(*parts, habits, powers[sampler])
            lines = bassist.lines(prepared.valid, Style())
            continued = scores.continued(bassist.continued_f1s(prepared.valid))
            return scores.summary(lines, corpus.valid) | continued

        # A line is more than the tokens that a sweep would draw, so `measure` plays the songs.
        glimpse = [prepared.examples[key][0][:2] for key in ("u", "y")]
        rows = networks.sweep(
            *_network(prepared.harmony, configs[0])[:2],
            [
                _network(prepared.harmony, config)[2] | {"sampler": sampler}
                for config, sampler in zip(configs, samplers, strict=True)
            ],
            configs[0]["device"],
            train=prepared.examples,
            valid=tuple(glimpse),
            score=lambda *_: 0.0,
            measure=measure,
            progress=progress,
        )
        return [row | {"score": row["note_f1"]} if "note_f1" in row else row for row in rows]

    def analyse(
        self, song: Song, chart: Chart | None = None, hindsight: bool = False
    ) -> SongAnalysis:
        return analyse(self.harmony, song, chart, hindsight)

    def groove_for(self, heard: SongAnalysis, style: Style) -> Guide:
        name, table = self.grooves.choose(style, heard.profile, self.phrasing.lean)
        return Guide(table, Touch(self.register), name)

    def groove_like(self, other: SongAnalysis, style: Style) -> Guide:
        """That of the song's own bass."""
        if (table := grooves.of_line(other.song.bass, other)) is None:
            raise ValueError("the song to play like has no bass under its band")
        sound = Touch(self.register).like(other.song.bass)
        return Guide(grooves.varied(table, style, style.seed or 0), sound)

    def riff_from(self, heard: SongAnalysis, given: Notes) -> Guide:
        if self.harmony.causal:
            raise ValueError("a causal model cannot continue a bass")
        given = heard.pulse.to_felt(given) if heard.pulse else given
        played = Played.of(given, heard.grid)
        if not len(played.steps):
            raise ValueError("it has no bass to continue")
        return Guide(Riff.of(heard, played), Touch(self.register).like(given), given=given)

    def perform(
        self, heard: Sequence[SongAnalysis], guides: Sequence[Guide], style: Style
    ) -> list[Notes]:
        """A free run, and then what the network expected at each step of it."""
        pairs = list(zip(heard, guides, strict=True))
        rows = [training.input_rows(one, guide.pattern) for one, guide in pairs]
        choices = self._free_run(rows, style)
        outputs = self.esn.predict(rows, teacher=choices, seed=style.seed)
        lines = []
        for (one, guide), drawn, scored in zip(pairs, choices, outputs, strict=True):
            riff = guide.pattern if isinstance(guide.pattern, Riff) else None
            played = drawn[:, Output.NOTE] > 0
            scored = scored.float().numpy(force=True)
            habits = self.phrasing.at(style.temperature, guide.style)
            line = phrasing.line(one, played, scored, habits, guide.sound, style.density, riff)
            if riff and guide.given is not None and style.density == 1:
                line = phrasing.with_copies(line, one, riff, guide.given)
            lines.append(one.pulse.to_written(line) if one.pulse else line)
        return lines

    def _free_run(self, rows: list[Array], style: Style) -> list[Array]:
        """What the network draws, one-hot."""
        sampler = player.note_sampler(player.heated(self.power, style.temperature))
        tokens = self.esn.predict(rows, sampler=sampler, seed=style.seed)
        return [player.fed_back(some.numpy(force=True)) for some in tokens]

    def lines(self, heard: Sequence[SongAnalysis], style: Style) -> list[Notes]:
        """Each in the groove that suits it."""
        return self._in_groups(heard, [self.groove_for(one, style) for one in heard], style)

    def _in_groups(
        self, heard: Sequence[SongAnalysis], guides: Sequence[Guide], style: Style
    ) -> list[Notes]:
        lines = []
        for start in range(0, len(heard), _SONGS_AT_ONCE):
            some = slice(start, start + _SONGS_AT_ONCE)
            lines += self.perform(heard[some], guides[some], style)
        return lines

    def analyses(self, songs: Sequence[Song]) -> Iterator[list[SongAnalysis]]:
        """A few at a time."""
        for start in range(0, len(songs), _SONGS_AT_ONCE):
            yield [self.analyse(song) for song in songs[start : start + _SONGS_AT_ONCE]]

    def play(self, songs: Sequence[Song], style: Style) -> list[Notes]:
        return [line for some in self.analyses(songs) for line in self.lines(some, style)]

    def continued_f1s(self, heard: Sequence[SongAnalysis]) -> list[float]:
        """The note F1 after the first bars of each real bass, when those are given."""
        songs = []
        guides = []
        truths = []
        for one in [] if self.harmony.causal else heard:
            bass = one.pulse.to_written(one.song.bass) if one.pulse else one.song.bass
            given, rest = scores.split(bass, training.GIVEN_BARS)
            if len(rest) >= 16 and one.song.bass["start"][0] < one.song.steps - 1:
                songs.append(one)
                guides.append(self.riff_from(one, given))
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
        heard = self.analyse(song)
        rows = training.input_rows(heard, self.groove_for(heard, Style()).pattern)
        (choices,) = self._free_run([rows], Style())
        fed = np.pad(choices[:-1], ((1, 0), (0, 0)))
        states = self.esn.reservoir(rows, feedback=fed)[0].numpy(force=True)
        return states[heard.grid.nearest(np.arange(song.steps)).clip(0, len(states) - 1)]

    def stored(self) -> tuple[dict[str, Any], Config]:
        modules = {
            "harmony": self.harmony.esn,
            "doubling": self.harmony.doubling,
            "player": self.esn,
            "guesser": self.grooves.guesser,
        }
        return {name: module for name, module in modules.items() if module is not None}, {
            "causal": self.harmony.causal,
            "register": self.register,
            "power": self.power,
            "phrasing": asdict(self.phrasing),
            "styles": self.grooves.styles,
            "grooves": self.grooves.tables.tolist(),
        }

    @classmethod
    def restore(cls, modules: Mapping[str, Any], settings: Config) -> Self:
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
            _phrasing(settings["phrasing"]),
            float(settings["power"]),
        )


class _Prepared(NamedTuple):
    """What the batches of a sweep share."""

    harmony: Harmony
    grooves: Grooves
    register: Register
    examples: Config
    valid: list[SongAnalysis]


@lru_cache(maxsize=1)
def _prepared(text: str) -> _Prepared:
    config = json.loads(text)
    songs = load(config["data"])
    training_set = TrainingSet.of(config, songs.train)
    harmony = training.fit_harmony(config, training_set, {})
    samples: list[grooves.SongGroove] = []
    examples = training.joined([*training.player_examples(harmony, training_set, samples)])
    return _Prepared(
        harmony,
        _grooves(training_set, samples),
        training.register_of(songs.train),
        examples,
        [analyse(harmony, song) for song in songs.valid],
    )
