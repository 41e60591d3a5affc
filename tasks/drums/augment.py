"""Other drums that a recorded one might have been: retuned, filtered, damped or badly sampled."""

import math
from dataclasses import dataclass

import torch
from scipy.fft import next_fast_len
from torch import Tensor
from torch.nn.functional import avg_pool1d, interpolate

from reservoir_torch.checks import within
from reservoir_torch.devices import to_device

_RIPPLES = 6  # cosines over the ten octaves that make up an equaliser curve


class _Draws:
    """Random settings (clips, 1), drawn on the CPU so that every device gets the same."""

    def __init__(self, clips: Tensor, generator: torch.Generator) -> None:
        self._count = len(clips)
        self._device = clips.device
        self._generator = generator

    def between(self, low: float, high: float) -> Tensor:
        drawn = low + (high - low) * torch.rand(self._count, 1, generator=self._generator)
        return to_device(drawn, self._device)

    def sometimes(self, chance: float, value: Tensor, otherwise: float) -> Tensor:
        return value.where(self.between(0, 1) < chance, otherwise)


@dataclass(frozen=True)
class Augmenter:
    """Each field is the most that is done; `conf/drums/augment` says in what."""

    pitch: float = 2.0
    equaliser: float = 4.0
    decay: float = 4.0
    lowpass: float = 0.3
    cut: float = 0.2
    distortion: float = 0.2
    noise: float = 0.2
    bit_depth: float = 0.2
    reverb: float = 0.0
    compression: float = 0.0
    treble: float = 0.0
    gate: float = 0.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            most = 24.0 if name in ("pitch", "equaliser", "decay") else 1.0
            within(f"augment.{name}", value, 0.0, most)

    def __call__(self, clips: Tensor, rate: int, generator: torch.Generator) -> Tensor:
        """(clips, samples) in and out, each with a peak of 1. `generator` is on the CPU."""
        draw = _Draws(clips, generator)
        clips = self._retuned_and_damped(clips, rate, draw)
        clips = self._filtered(clips, rate, draw)
        if self.reverb:
            chosen = to_device(_chosen(len(clips), self.reverb, generator), clips.device)
            clips[chosen] = _reverberated(clips[chosen], rate, generator)
        if self.gate:
            closing = draw.sometimes(self.gate, 10 ** (draw.between(-32, -12) / 10), 0)
            clips = _gated(clips, rate, closing, fade=draw.between(0.05, 0.6))
        if self.compression:
            amount = draw.sometimes(self.compression, draw.between(0.2, 0.6), 0)
            clips = _compressed(clips, rate, amount)
        return self._badly_sampled(clips, draw, generator)

    def _retuned_and_damped(self, clips: Tensor, rate: int, draw: _Draws) -> Tensor:
        length = clips.shape[1]
        steps = torch.arange(length, device=clips.device)
        semitones = draw.between(-self.pitch, self.pitch)
        clips = _read_at(clips, steps * 2 ** (semitones / 12))
        damping = draw.sometimes(0.5, draw.between(-0.3, 1) * self.decay, 0) * steps / rate
        clips *= damping.clamp(min=-1).neg().exp()
        clips *= steps < length * draw.sometimes(self.cut, draw.between(0.2, 0.9), 1)
        return clips

    def _filtered(self, clips: Tensor, rate: int, draw: _Draws) -> Tensor:
        length = clips.shape[1]
        size = next_fast_len(length + rate // 20, real=True)  # so that no ringing wraps round
        hertz = torch.fft.rfftfreq(size, 1 / rate, device=clips.device).clamp(min=20)
        orders = torch.arange(1, _RIPPLES + 1, device=clips.device)[:, None]
        ripples = torch.cos(math.pi * orders * (hertz / 20).log2() / 10) / orders.sqrt()
        depths = torch.cat([draw.between(-1, 1) for _ in range(_RIPPLES)], 1) * self.equaliser
        decibels = depths @ ripples
        corner = draw.sometimes(self.lowpass, 3500 * 2 ** draw.between(0, 2), math.inf)
        gain = (decibels * math.log(10) / 20).exp() * (1 + (hertz / corner) ** 16).rsqrt()
        if self.treble:
            gain *= hertz.clamp(150, 8000) ** draw.sometimes(self.treble, draw.between(0.1, 0.6), 0)
        spectra = torch.fft.rfft(clips, size) * gain
        return normalised(torch.fft.irfft(spectra, size)[:, :length])

    def _badly_sampled(self, clips: Tensor, draw: _Draws, generator: torch.Generator) -> Tensor:
        drive = draw.sometimes(self.distortion, draw.between(1, 4), 0.01)
        clips = (drive * clips).tanh() / drive.tanh()
        hiss = to_device(torch.randn(clips.shape[1], generator=generator), clips.device)
        clips += hiss * draw.sometimes(self.noise, 10 ** (draw.between(-70, -45) / 20), 0)
        levels = draw.sometimes(self.bit_depth, 2 ** draw.between(6, 11), 2**23)
        return (clips * levels).round() / levels


def _chosen(count: int, chance: float, generator: torch.Generator) -> Tensor:
    """The places of at least one clip."""
    return torch.randperm(count, generator=generator)[: math.ceil(count * chance)]


def _reverberated(clips: Tensor, rate: int, generator: torch.Generator) -> Tensor:
    """In rooms and halls, bright or dull. A third are gated, as in the eighties."""
    count, length = clips.shape
    decay, gate, wet, corner = to_device(torch.rand(4, count, 1, generator=generator), clips.device)
    time = torch.arange(length, device=clips.device) / rate
    fading = (-time / (0.03 * 8**decay)).exp()
    envelope = torch.where(gate < 1 / 3, time < 0.08 + 0.6 * gate, fading) * (time > 0.005)
    echoes = to_device(torch.randn(length, generator=generator), clips.device) * envelope
    size = next_fast_len(2 * length, real=True)
    hertz = torch.fft.rfftfreq(size, 1 / rate, device=clips.device)
    colour = (1 + (hertz / (2000 * 6**corner)) ** 2).rsqrt()
    room = torch.fft.rfft(echoes / echoes.norm(dim=1, keepdim=True), size) * colour
    spectra = torch.fft.rfft(clips, size) * (1 + 0.12 * 8**wet * room)
    return normalised(torch.fft.irfft(spectra, size)[:, :length])


def _envelope(clips: Tensor, rate: int) -> Tensor:
    """(clips, frames): the power over 25 ms, as a fraction of the clip's highest."""
    power = avg_pool1d(clips.square()[:, None], rate // 40, rate // 160, rate // 80)[:, 0]
    return power / (power.amax(1, keepdim=True) + 1e-20)


def _shaped(clips: Tensor, gain: Tensor) -> Tensor:
    """`gain` has a value for each frame of `_envelope`."""
    return normalised(clips * interpolate(gain[:, None], clips.shape[1], mode="linear")[:, 0])


def _gated(clips: Tensor, rate: int, closing: Tensor, fade: Tensor) -> Tensor:
    """Ended once it has died away to the power `closing`, as samples were to save memory.

    It fades out over the fraction `fade` of what is left.
    """
    envelope = _envelope(clips, rate)
    frames = torch.arange(envelope.shape[1], device=clips.device)
    end = ((envelope >= closing) * (frames + 2)).amax(1, keepdim=True)
    gain = ((end - frames) / (fade * end)).clamp(0, 1)
    return _shaped(clips, gain.where(end <= len(frames), 1))


def _compressed(clips: Tensor, rate: int, amount: Tensor) -> Tensor:
    """Levels within 30 dB of the loudest are brought nearer to it, by the fraction `amount`."""
    return _shaped(clips, (_envelope(clips, rate) + 1e-3) ** (-amount / 2))


def _read_at(clips: Tensor, places: Tensor) -> Tensor:
    """As an old sampler retunes: with no filter against aliasing."""
    before = places.long().clamp(max=clips.shape[1] - 2)
    between = torch.lerp(clips.gather(1, before), clips.gather(1, before + 1), places - before)
    return between * (places <= clips.shape[1] - 1)


def normalised(clips: Tensor) -> Tensor:
    return clips / clips.abs().amax(-1, keepdim=True).clamp(min=1e-30)
