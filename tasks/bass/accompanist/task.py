"""Training and sweeping the accompanist."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import reservoir_torch as rt
from tasks.bass import scores
from tasks.bass.accompanist import doubling, player, training
from tasks.bass.accompanist.analysis import analyse
from tasks.bass.accompanist.context import CLOCK_WIDTH
from tasks.bass.accompanist.grooves import Grooves, SongGroove
from tasks.bass.accompanist.harmony import Harmony
from tasks.bass.accompanist.inputs import PAST_ONLY, WHOLE_SONG_DOUBLED
from tasks.bass.accompanist.model import Accompanist
from tasks.bass.accompanist.training import Training, TrainingSet
from tasks.bass.accompanist.voice_leading import Phrasing
from tasks.bass.corpus import Corpus
from tasks.bass.song import Song
from tasks.bass.style import Style
from tasks.bass.task import BassSettings, BassTask, Evaluation, announce, require_validation
from tasks.common import console, networks
from tasks.common.devices import find_device
from tasks.common.networks import Arguments
from tasks.common.results import Row
from tasks.common.task import Progress, Refit, Search
from tasks.common.trainers import DIRECT, Trainer

_NO_RECURRENCE = {"spectral_radius": 0, "leak_rate": 1, "leak_spread": 1, "feedback_scaling": 0}
_RANDOM_FEATURES = {"spectral_radius": 0, "recurrent_density": 1e-9, "input_to_readout": True}


@dataclass
class PowerSettings:
    power: float


@dataclass(kw_only=True)
class AccompanistSettings(BassSettings):
    """conf/bass/model/accompanist.yaml explains them."""

    causal: bool
    harmony: dict[str, Any]
    doubling: dict[str, Any]
    training: Training
    phrasing: Phrasing
    sampler: PowerSettings


@dataclass
class _Learned:
    """What the songs so far have taught, so that more songs need no second pass over those."""

    statistics: dict[str, rt.Statistics] = field(default_factory=dict)  # of each network
    grooves: list[SongGroove] = field(default_factory=list)

    def add(self, network: str, new: rt.Statistics) -> rt.Statistics:
        """Returns all that the network has seen."""
        if network in self.statistics:
            new = new.merge(self.statistics[network])
        self.statistics[network] = new
        return new


def _player_arguments(settings: AccompanistSettings) -> Arguments:
    return settings.model | {"feedback_size": player.OUTPUTS}


class AccompanistTask(BassTask[AccompanistSettings, Accompanist]):
    schema = AccompanistSettings

    def fit(self, data: Corpus, trainer: Trainer) -> Refit[Accompanist]:
        announce(data)
        player.note_sampler(self.settings.sampler.power)  # if it is refused, then before the work

        learned = _Learned()
        training_set = TrainingSet.of(data.train, self.settings.training)
        validated = self._learn(data, training_set, learned, trainer)
        if not (self.settings.training.learn_validation and data.valid):
            return Refit(validated, validated)
        console.say(
            f"The saved and tested model also learns the {len(data.valid)} validation songs"
        )
        final = self._learn(data, training_set._replace(songs=data.valid), learned, trainer)
        return Refit(validated, final)

    def _learn(
        self, data: Corpus, training_set: TrainingSet, learned: _Learned, trainer: Trainer
    ) -> Accompanist:
        """A bassist of `training_set` and of what has been `learned`, which it adds to."""
        settings = self.settings
        harmony = self._learn_harmony(training_set, learned, trainer)
        inputs = training.input_size(harmony.inputs)
        esn = networks.build(inputs, player.OUTPUTS, _player_arguments(settings), settings.device)
        memoryless = esn.replace(**_NO_RECURRENCE)

        def batches() -> Iterator[Arguments]:
            """One pass over the songs serves both networks."""
            examples = training.player_examples(harmony, training_set, learned.grooves)
            for batch in training.batched(examples):
                learned.add("memoryless", memoryless.statistics([batch]))
                yield batch

        esn.readout.solve(learned.add("player", trainer.statistics(esn, batches())))
        memoryless.readout.solve(learned.statistics["memoryless"])
        return Accompanist(
            harmony=harmony,
            esn=esn,
            grooves=self._grooves(learned),
            register=training.register_of(data.train),
            phrasing=settings.phrasing,
            power=settings.sampler.power,
            memoryless=memoryless,
        )

    def _learn_harmony(
        self, training_set: TrainingSet, learned: _Learned, trainer: Trainer
    ) -> Harmony:
        settings = self.settings
        device = str(find_device(settings.device))
        if not any(song.bass["start"][0] < song.steps - 0.5 for song in training_set.songs):
            raise ValueError("the bass never plays while the band does")

        def build(name: str, arguments: Arguments, inputs: int, outputs: int) -> rt.ESN:
            try:
                return networks.build(inputs, outputs, arguments | _RANDOM_FEATURES, device)
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from error

        def fit(name: str, esn: rt.ESN, examples: Iterator[Arguments]) -> None:
            new = trainer.statistics(esn, training.batched(examples))
            esn.readout.solve(learned.add(name, new))

        inputs = PAST_ONLY if settings.causal else WHOLE_SONG_DOUBLED
        width = inputs.harmony.shape[1] + CLOCK_WIDTH
        harmony = Harmony(build("harmony", settings.harmony, width, 1), inputs)
        if not settings.causal:
            judge = build("doubling", settings.doubling, doubling.INPUTS, doubling.OUTPUTS)
            fit("doubling", judge, training_set.examples("parts", training.doubling_example))
            harmony = harmony._replace(doubling=judge)
        example_of = partial(training.harmony_example, harmony)
        fit("harmony", harmony.esn, training_set.examples("harmony", example_of))
        return harmony

    def _grooves(self, learned: _Learned) -> Grooves:
        sizes = self.settings.training
        return Grooves.fit(learned.grooves, sizes.groove_songs, sizes.fewest_songs)

    def evaluate(self, name: str, bassist: Accompanist, songs: Sequence[Song]) -> Evaluation:
        lines = []
        memoryless = []
        continued = []
        with console.progress(name, len(songs)) as advance:
            for analyses in bassist.analyses(songs):
                lines += bassist.lines(analyses, Style())
                memoryless += bassist.without_recurrence().lines(analyses, Style())
                continued += bassist.continued_f1s(analyses)
                advance(len(analyses))
        extras = scores.continued(continued)
        return Evaluation(songs, lines, memoryless, extras, self.settings.causal)

    def search(self, data: Corpus) -> Search[AccompanistSettings]:
        require_validation(data)
        phrasing = self.settings.phrasing
        learned = _Learned()
        training_set = TrainingSet.of(data.train, self.settings.training)
        harmony = self._learn_harmony(training_set, learned, DIRECT)
        train = training.joined(
            list(training.player_examples(harmony, training_set, learned.grooves))
        )
        grooves = self._grooves(learned)
        register = training.register_of(data.train)
        valid = [analyse(harmony, song) for song in data.valid]

        def search(batch: Sequence[AccompanistSettings], progress: Progress) -> list[Row]:
            powers = {}
            grid = []
            for settings in batch:
                sampler = player.note_sampler(settings.sampler.power)
                powers[sampler] = settings.sampler.power
                grid.append(_player_arguments(settings) | {"sampler": sampler})

            def measure(esn: rt.ESN, sampler: rt.Sampler) -> dict[str, float]:
                bassist = Accompanist(harmony, esn, grooves, register, phrasing, powers[sampler])
                lines = bassist.lines(valid, Style())
                continued = scores.continued(bassist.continued_f1s(valid))
                return scores.summary(lines, data.valid) | continued

            # A line is more than the tokens that a sweep would draw, so `measure` plays the songs,
            # and the sweep's own validation is two steps that count for nothing.
            rows = networks.sweep(
                training.input_size(harmony.inputs),
                player.OUTPUTS,
                grid,
                self.settings.device,
                train=train,
                valid=(train["u"][0][:2], train["y"][0][:2]),
                score=lambda *_: 0.0,
                measure=measure,
                progress=progress,
            )
            return [row | {"score": row["note_f1"]} if "note_f1" in row else row for row in rows]

        return search

    def steps(self, data: Corpus) -> int:
        return min(data.train_steps, self.settings.training.steps)
