"""From a file to a clip that is the same whatever its gain, rate, channels or leading silence."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy import ndarray as Array
from torch import Tensor

from tasks import audio
from tasks.drums.augment import normalised

BATCH = 64
_GPU_BATCH = 512

_ONSET = 0.05  # of the peak
LEAD = 0.002  # seconds kept before the onset
_INAUDIBLE = 1e-6
_HISS = 2e-3  # RMS below which a steady sound is no sound
_EIGHT_BIT_HISS = 1 / 128


class Sound(NamedTuple):
    """The start of a sound, at its own rate."""

    samples: Array
    rate: int


def batch_size(device: torch.device) -> int:
    """A CPU's batch stays in its cache; a GPU's makes each launch worth while."""
    return BATCH if device.type == "cpu" else _GPU_BATCH


def cut(samples: Array, rate: int, seconds: float, hiss: float = _HISS) -> Sound | None:
    """`seconds` from just before the onset, with a peak of 1; None for silence."""
    if not len(samples):
        return None
    swing = float(samples.max()) - float(samples.min())
    if swing < _INAUDIBLE:
        return None
    # The quartiles of a few samples tell whether it rests away from zero.
    probe = samples[:: len(samples) // 255 + 1]
    low, median, high = np.sort(probe)[np.array([1, 2, 3]) * len(probe) // 4]
    if high - low < 0.01 * swing < abs(median):
        samples = samples - median
    heights = abs(samples)
    peak = heights.max()
    if swing < 16 * hiss and _is_hiss(samples, rate, hiss):
        return None
    onset = int((heights > _ONSET * peak).argmax())
    lead = round(LEAD * rate)
    part = samples[max(onset - lead, 0) : onset - lead + round(seconds * rate)] / peak
    return Sound(np.concatenate([np.zeros(max(lead - onset, 0), part.dtype), part]), rate)


def _is_hiss(samples: Array, rate: int, hiss: float) -> bool:
    """Whether it is faint, and stays at one level. Even a soft ride cymbal dies away."""
    width = rate // 20
    frames = samples[: len(samples) // width * width].reshape(-1, width)
    levels = np.diff(frames).std(1)  # without the rumble, which is never steady
    levels = levels[levels > 0]
    is_steady = len(levels) > 1 and levels.max() < 1.4 * levels.min()
    return bool(is_steady and frames.std(1).max() < hiss)


def _read(seconds: float, path: Path) -> Sound | Exception | None:
    try:
        with audio.Reader.open(path) as reader:
            hiss = _EIGHT_BIT_HISS if reader.eight_bit else _HISS
            return cut(reader.mono(), reader.rate, seconds, hiss)
    except (ValueError, OSError) as error:
        return error


def read(
    paths: Sequence[Path], seconds: float, batch: int = BATCH
) -> Iterator[list[Sound | Exception | None]]:
    """Batches of what each file holds: a sound, silence, or why it cannot be read."""
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        for start in range(0, len(paths), batch):
            yield list(pool.map(partial(_read, seconds), paths[start : start + batch]))


def stack(sounds: Sequence[Sound], rate: int, seconds: float, device: torch.device) -> Tensor:
    """(sounds, samples) at `rate`, each with a peak of 1."""
    clips = torch.zeros(len(sounds), round(seconds * rate), device=device)
    by_rate = defaultdict(list)
    for place, sound in enumerate(sounds):
        by_rate[sound.rate].append(place)
    for source_rate, places in by_rate.items():
        batch = np.zeros((len(places), round(seconds * source_rate)), np.float32)
        for row, place in zip(batch, places, strict=True):
            row[: len(sounds[place].samples)] = sounds[place].samples[: len(row)]
        resampled = audio.resample(torch.from_numpy(batch).to(device), source_rate, rate)
        clips[places, : resampled.shape[1]] = resampled[:, : clips.shape[1]]
    return normalised(clips)
