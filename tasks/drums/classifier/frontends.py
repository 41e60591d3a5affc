"""From clips to the frames that a reservoir is fed."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torchaudio import functional

import reservoir_torch as rt
from reservoir_torch.checks import choice, within
from reservoir_torch.devices import to_device
from tasks.drums.filterbank import triangles

_FLOOR = 1e-7  # of the loudest power: 70 dB
_MOST_VALUES = 2**22  # in the spectrogram of one clip
_CACHED = 16  # clips whose spectrograms stay in a CPU's cache


@dataclass(frozen=True)
class Frontend:
    """(clips, samples) at `rate` to (clips, frames, channels). No clip affects another."""

    kind: str
    rate: int
    seconds: float
    window: int
    hop: int
    bands: int = 40
    coefficients: int = 20
    trim: float = 0.0  # decibels below its loudest at which a sound has ended; 0 keeps all the clip
    centring: float = 0.0  # the fraction of a sound's mean frame that is taken from each frame

    def __post_init__(self) -> None:
        choice("frontend.kind", self.kind, _KINDS)
        rate = within("frontend.rate", self.rate, 4000, 192_000)
        seconds = within("frontend.seconds", self.seconds, 0.05, 60.0)
        samples = int(rate * seconds)
        within("frontend.window", self.window, 16, min(samples, 16384))
        within("frontend.hop", self.hop, 4, samples // 4)
        within("frontend.bands", self.bands, 1, 256)
        within("frontend.coefficients", self.coefficients, 1, 256)
        within("frontend.trim", self.trim, 0.0, 120.0)
        within("frontend.centring", self.centring, 0.0, 1.0)
        if samples // self.hop * self.window > _MOST_VALUES:
            raise ValueError(f"a clip may have {_MOST_VALUES:,} window samples; raise frontend.hop")

    @property
    def frames(self) -> int:
        return int(self.rate * self.seconds) // self.hop

    def __call__(self, clips: Tensor) -> Tensor:
        batch_size = _CACHED if clips.is_cpu else len(clips)
        batches = clips[:, : self.frames * self.hop].split(batch_size)
        frames = torch.cat([_KINDS[self.kind](self, batch) for batch in batches])
        if not self.centring:
            return frames
        return frames - self.centring * rt.pool(frames, self.lengths(clips))[:, None]

    def lengths(self, clips: Tensor) -> Tensor | None:
        """(clips,) how many frames each sound lasts; None if all the frames count."""
        if not self.trim:
            return None
        power = clips[:, : self.frames * self.hop].unflatten(1, (-1, self.hop)).square().sum(2)
        sounding = power >= power.amax(1, keepdim=True) * 10 ** (-self.trim / 10)
        return (sounding * torch.arange(1, self.frames + 1, device=clips.device)).amax(1)


def _beside(clips: Tensor, table: Tensor) -> Tensor:
    """`table`, on the device and in the dtype of `clips`."""
    return to_device(table, clips.device, clips.dtype)


def _power(clips: Tensor, window: Tensor, hop: int, center: bool = True) -> Tensor:
    """(clips, frames, bins), with a frame for each whole hop."""
    size = len(window)
    spectra = functional.spectrogram(
        clips,
        pad=0,
        window=_beside(clips, window),
        n_fft=size,
        hop_length=hop,
        win_length=size,
        power=None,
        normalized=False,
        center=center,
        pad_mode="constant",
    )
    spectra = spectra.mT[:, : clips.shape[1] // hop]
    return spectra.real.square() + spectra.imag.square()


def _top(power: Tensor) -> Tensor:
    return power.amax((1, 2), keepdim=True) + 1e-20


def _bels(power: Tensor) -> Tensor:
    return (power / _top(power) + _FLOOR).log10()


def magnitudes(clips: Tensor, window: int, hop: int) -> Tensor:
    """As Kiefer's: a short transform with no window and no scaling, without its last bin."""
    return _power(clips, torch.ones(window), hop, center=False)[..., :-1].sqrt()


def _fft(frontend: Frontend, clips: Tensor) -> Tensor:
    return magnitudes(clips, frontend.window, frontend.hop)


def _logmel(frontend: Frontend, clips: Tensor) -> Tensor:
    power = _power(clips, torch.hann_window(frontend.window), frontend.hop)
    rate = frontend.rate
    filters = functional.melscale_fbanks(power.shape[2], 20, rate / 2, frontend.bands, rate)
    return _bels(power @ _beside(clips, filters))


def _mfcc(frontend: Frontend, clips: Tensor) -> Tensor:
    cosines = functional.create_dct(frontend.coefficients, frontend.bands, "ortho")
    return _logmel(frontend, clips) @ _beside(clips, cosines)


def _timbre(frontend: Frontend, clips: Tensor) -> Tensor:
    """What differs between kinds of drum more than between kits. The factors weigh the cues."""
    power = _power(clips, torch.hann_window(frontend.window), frontend.hop)
    hertz = torch.fft.rfftfreq(frontend.window, 1 / frontend.rate)
    filters = triangles(hertz, 20, frontend.rate / 2, frontend.bands, knee=150)
    bands = power @ _beside(clips, filters)
    floor = _FLOOR * _top(bands)
    shape = (bands / (bands.amax(2, keepdim=True) + 100 * floor)).sqrt().sqrt()

    octaves = triangles(hertz, 150, frontend.rate / 2, 6)
    octaves = _beside(clips, octaves / octaves.sum(0).clamp(min=1e-9))
    levels = power @ octaves
    decays = (levels / (levels.amax(1, keepdim=True) + 100 * floor) + 1e-4).log10()
    logs = power.add_(floor).log_()
    flatness = logs @ octaves - (levels + floor).log()
    # Ringing partials keep their shape from frame to frame, and rattling wires do not.
    earlier = (torch.arange(logs.shape[1], device=logs.device) - 3).clamp(min=0)
    change = logs - logs[:, earlier]
    unrest = (change.square() @ octaves - (change @ octaves).square()).clamp(min=0).sqrt()

    bursts = _bursts(clips, frontend.hop, frames=power.shape[1])
    cues = [3 * shape, _bels(bands) / 8, decays / 2, flatness, 3 * unrest, 6 * bursts]
    return torch.cat(cues, 2)


def _bursts(clips: Tensor, hop: int, frames: int) -> Tensor:
    """(clips, frames, 2): the rises and falls over four looks within each frame, as of a clap."""
    power = _power(clips, torch.hann_window(128), hop // 4)[:, : 4 * frames, 3:]
    loudness = power.sum(2, keepdim=True)
    envelope = (loudness / _top(loudness)).sqrt()[..., 0]
    slopes = envelope.diff(prepend=torch.zeros_like(envelope[:, :1])).unflatten(1, (-1, 4))
    return torch.stack([slopes.clamp(min=0).sum(2), slopes.clamp(max=0).sum(2)], 2)


def _transients(frontend: Frontend, clips: Tensor) -> Tensor:
    """`_timbre`, whose long window blurs an attack, and what a window a quarter as long shows."""
    window = frontend.window // 4
    power = _power(clips, torch.hann_window(window), frontend.hop)
    hertz = torch.fft.rfftfreq(window, 1 / frontend.rate)
    bands = power @ _beside(clips, triangles(hertz, 20, frontend.rate / 2, 20, knee=300))
    level = bands.sum(2, keepdim=True)
    level = level / _top(level)
    # The pitch of the shell, in octaves from 180 Hz. A kick's falls fast, and a tom's slowly.
    low = 1 + 1000 * window // frontend.rate
    peaks = (power[..., :low] / _top(power)).square() + 1e-12
    octaves = _beside(clips, (hertz[:low, None] + 20).log2())
    pitch = (peaks @ octaves) / peaks.sum(2, keepdim=True) - 7.5
    cues = [
        _timbre(frontend, clips),
        3 * (bands / _top(bands)).sqrt().sqrt(),
        3 * level.sqrt(),
        (level + 1e-6).log10() / 3,
        2 * pitch * level**0.15,
    ]
    return torch.cat(cues, 2)


_KINDS: dict[str, Callable[[Frontend, Tensor], Tensor]] = {
    "fft": _fft,
    "logmel": _logmel,
    "mfcc": _mfcc,
    "timbre": _timbre,
    "transients": _transients,
}
