"""The causal drum recogniser on blocks of audio."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tasks.drums import Listener, Transcriber
from tasks.live.commands import Reply
from tasks.live.unit import House, Unit


class Drums(Unit):
    kind = "drums"
    task = "drum transcriber"

    def __init__(self, name: str, house: House) -> None:
        super().__init__(name, house)
        self._rate = 44100
        self._changes = dict[str, Any]()

    def use(self, path: Path | None) -> None:
        self._ears = Listener(self._rate, replace(Transcriber.load(path), **self._changes))

    def tick(self, now: float) -> None:
        """Its time is the audio's."""

    def on_audio(self, reply: Reply, *samples: float) -> None:
        for hit in self._ears(np.clip(samples, -1e6, 1e6)):
            reply("hit", hit.label, hit.velocity, hit.confidence, hit.time)

    def on_samplerate(self, reply: Reply, hertz: int) -> None:
        if hertz != self._ears.rate:
            self._ears = Listener(hertz, self._ears.model)
            self._rate = hertz

    def on_threshold(self, reply: Reply, confidence: float) -> None:
        self._ears.model = replace(self._ears.model, threshold=confidence)
        self._changes = {"threshold": confidence}

    def on_reset(self, reply: Reply) -> None:
        self._ears.reset()
