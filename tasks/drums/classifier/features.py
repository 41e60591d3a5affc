"""What a classifier learns from: the frames of every sound and of its augmented copies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from numpy import ndarray as Array
from torch import Tensor

import reservoir_torch as rt
from tasks.common import console
from tasks.drums import clips, corpus, drum_machine
from tasks.drums.classifier.dataset import Dataset
from tasks.drums.classifier.frontends import Frontend
from tasks.drums.classifier.recipes import Augmentation

MARGIN = 1.15  # more is read than is heard, for copies that are played faster


@dataclass(frozen=True)
class Features:
    data: Dataset
    examples: Sequence[corpus.Example]  # the data's, which are scored, and then any that only help
    truth: Array  # (examples,) places in the data's labels
    frames: Tensor  # (copies * examples, frames, channels), scaled; the first copy is plain
    lengths: Tensor | None  # (copies * examples,) on the CPU
    scale: rt.Scale

    @property
    def copies(self) -> int:
        return len(self.frames) // len(self.examples)


@lru_cache(maxsize=4)
def prepare(
    data: Dataset, frontend: Frontend, augment: Augmentation, device: torch.device
) -> Features:
    if augment.synthetic_kits and not {*data.labels} & {*drum_machine.VOICES}:
        drums = ", ".join(drum_machine.VOICES)
        raise ValueError(f"augment.synthetic_kits needs a class among {drums}")
    rate = frontend.rate
    seconds = frontend.seconds * MARGIN
    examples = [*data.examples, *corpus.machine_kits(augment.synthetic_kits, seconds, data.labels)]
    truth = np.searchsorted(data.labels, [example.label for example in examples])

    copies = augment.copies_of(len(examples))
    shape = frontend(torch.zeros(1, round(seconds * rate))).shape[1:]
    frames = torch.empty(copies, len(examples), *shape, device=device)
    lengths = torch.empty(copies, len(examples), dtype=torch.long, device=device)
    generator = torch.Generator().manual_seed(0)
    batch = clips.BATCH  # on any device, so that all draw the same copies
    with console.progress("features", len(examples)) as advance:
        for start in range(0, len(examples), batch):
            part = slice(start, start + batch)
            plain = clips.stack(
                [example.sound for example in examples[part]], rate, seconds, device
            )
            for copy in range(copies):
                varied = augment.augmenter(plain, rate, generator) if copy else plain
                frames[copy, part] = frontend(varied)
                ends = frontend.lengths(varied)
                if ends is not None:
                    lengths[copy, part] = ends
            advance(len(plain))

    sounding = frames[0].flatten(0, 1)
    if frontend.trim:
        sounding = frames[0][torch.arange(shape[0], device=device) < lengths[0, :, None]]
    # To a total variance of 1, so that one input scaling suits every front end.
    variance, centre = torch.var_mean(sounding, 0)
    spread = max(float(variance.sum().sqrt()), 1e-6)
    return Features(
        data,
        examples,
        truth,
        frames.sub_(centre).div_(spread).flatten(0, 1),
        lengths.flatten().cpu() if frontend.trim else None,
        rt.Scale(centre.numpy(force=True), np.full(len(centre), spread)),
    )
