"""The causal drum recogniser on blocks of audio."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from tasks.drums import Listener, Transcriber
from tasks.live.commands import Reply
from tasks.live.instrument import Instrument, Resources


class Drums(Instrument):
    """Answers each block of audio with the hits that a `Listener` finds in it."""

    kind = "drums"
    task = "drum transcriber"
    _listener: Listener

    def __init__(self, name: str, resources: Resources) -> None:
        super().__init__(name, resources)
        self._sample_rate = 44100
        self._threshold: float | None = None  # None leaves each model its own

    def use(self, path: Path | None) -> None:
        model = Transcriber.load(path)
        if self._threshold is not None:
            model = replace(model, threshold=self._threshold)
        self._listener = Listener(self._sample_rate, model)

    def tick(self, now: float) -> None:
        """Its time is the audio's."""

    def on_audio(self, reply: Reply, *samples: float) -> None:
        for hit in self._listener(np.clip(samples, -1e6, 1e6)):
            reply("hit", hit.label, hit.velocity, hit.confidence, hit.time)

    def on_samplerate(self, reply: Reply, hertz: int) -> None:
        if hertz != self._listener.rate:
            self._listener = Listener(hertz, self._listener.model)
            self._sample_rate = hertz

    def on_threshold(self, reply: Reply, confidence: float) -> None:
        self._listener.model = replace(self._listener.model, threshold=confidence)
        self._threshold = confidence

    def on_reset(self, reply: Reply) -> None:
        self._listener.reset()
