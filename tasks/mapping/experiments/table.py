"""Training on a musician's own recording."""

from pathlib import Path

import numpy as np

from tasks.common import console, files
from tasks.common.results import Metrics
from tasks.mapping import recordings
from tasks.mapping.experiments.multiparametric import MultiparametricTask
from tasks.mapping.experiments.task import MappingSettings, MappingTask, TableSettings, TakeSplits
from tasks.mapping.mapper import Mapper
from tasks.mapping.player import Player
from tasks.mapping.training import Take

_STEPS_DRAWN = 2000
_CHANNELS_DRAWN = 6


def _split(takes: list[Take], fraction: float) -> tuple[list[Take], list[Take]]:
    """Whole takes where there are enough. Never single rows, whose neighbours give them away."""
    held = int(len(takes) * fraction)
    if held:
        shuffled = [takes[place] for place in np.random.default_rng(0).permutation(len(takes))]
        return shuffled[held:], shuffled[:held]
    starts = []
    ends = []
    for inputs, targets in takes:
        cut = len(inputs) - int(len(inputs) * fraction)
        starts.append(Take(inputs[:cut], targets[:cut]))
        if cut < len(inputs):
            ends.append(Take(inputs[cut:], targets[cut:]))
    return starts, ends


class TableTask(MappingTask[MappingSettings]):
    schema = MappingSettings

    @staticmethod
    def prepare(data: TableSettings) -> TakeSplits:
        if data.train is None:
            if data.test is not None:
                raise ValueError("data.test needs data.train")
            return MultiparametricTask.prepare(data)
        table = recordings.read(Path(data.train).expanduser(), data.inputs, data.targets)
        takes, inputs, targets = table
        console.say(f"From {', '.join(inputs)} to {', '.join(targets)}")
        test = []
        if data.test is not None:
            test = recordings.read(Path(data.test).expanduser(), inputs, targets).takes
        train, valid = _split(takes, data.valid_fraction)
        return TakeSplits(train, valid, test, everything=takes)

    def explore(self, data: TakeSplits, mapper: Mapper, folder: Path) -> Metrics:
        take = (data.test or data.valid or data.train)[0]
        inputs = take.inputs[:_STEPS_DRAWN]
        targets = take.targets[:_STEPS_DRAWN]
        outputs = Player(mapper)(inputs)
        shown = min(targets.shape[1], _CHANNELS_DRAWN)
        with files.figure(folder / "outputs.png", 10, 2 + 1.2 * shown) as drawing:
            top, *rest = drawing.subplots(1 + shown, sharex=True)
            top.plot(inputs[:, :_CHANNELS_DRAWN], linewidth=1)
            top.set_ylabel("inputs")
            for n, axes in enumerate(rest):
                axes.plot(targets[:, n], color="0.75", linewidth=3, label="target")
                axes.plot(outputs[:, n], color="C3", linewidth=1, label="output")
                axes.set_ylabel(f"output {n + 1}")
            rest[0].legend(loc="upper right")
            rest[-1].set_xlabel("step")
        synthetic = self.settings.data.train is None
        if synthetic:
            console.say("This gesture is synthetic. For your own, give data.train=TABLE.")
        return {"synthetic": synthetic}
