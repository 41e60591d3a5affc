"""From clips to the frames that a reservoir is fed."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torchaudio import functional

from tasks.common.checks import one_of, within
from tasks.drums.filterbank import triangles

_FLOOR = 1e-7  # of the loudest power: 70 dB
_MOST_VALUES = 2**22  # in the spectrogram of one clip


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

    def __post_init__(self) -> None:
        one_of("frontend.kind", self.kind, _KINDS)
        samples = within("frontend.rate", self.rate, 4000, 192_000)
        samples = int(samples * within("frontend.seconds", self.seconds, 0.05, 60.0))
        within("frontend.window", self.window, 16, min(samples, 16384))
        within("frontend.hop", self.hop, 4, samples // 4)
        within("frontend.bands", self.bands, 1, 256)
        within("frontend.coefficients", self.coefficients, 1, 256)
        if samples // self.hop * self.window > _MOST_VALUES:
            raise ValueError(f"a clip may have {_MOST_VALUES:,} window samples; raise frontend.hop")

    def __call__(self, clips: Tensor) -> Tensor:
        frames = int(self.rate * self.seconds) // self.hop
        return _KINDS[self.kind](self, clips[:, : frames * self.hop])


def _power(clips: Tensor, window: Tensor, hop: int, center: bool = True) -> Tensor:
    """(clips, frames, bins), with a frame for each whole hop."""
    size = len(window)
    spectra = functional.spectrogram(
        clips, 0, window.to(clips), size, hop, size, None, False, center, "constant"
    ).mT[:, : clips.shape[1] // hop]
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
    return _bels(power @ filters.to(power))


def _mfcc(frontend: Frontend, clips: Tensor) -> Tensor:
    cosines = functional.create_dct(frontend.coefficients, frontend.bands, "ortho")
    return _logmel(frontend, clips) @ cosines.to(clips)


def _timbre(frontend: Frontend, clips: Tensor) -> Tensor:
    """What differs between kinds of drum more than between kits. The factors weigh the cues."""
    power = _power(clips, torch.hann_window(frontend.window), frontend.hop)
    hertz = torch.fft.rfftfreq(frontend.window, 1 / frontend.rate, device=clips.device)
    bands = power @ triangles(hertz, 20, frontend.rate / 2, frontend.bands, knee=150)
    floor = _FLOOR * _top(bands)
    shape = (bands / (bands.amax(2, keepdim=True) + 100 * floor)).sqrt().sqrt()

    octaves = triangles(hertz, 150, frontend.rate / 2, 6)
    octaves /= octaves.sum(0).clamp(min=1e-9)
    levels = power @ octaves
    decays = (levels / (levels.amax(1, keepdim=True) + 100 * floor) + 1e-4).log10()
    logs = power.add_(floor).log_()
    flatness = logs @ octaves - (levels + floor).log()
    # Ringing partials keep their shape from frame to frame, and rattling wires do not.
    change = logs - logs[:, (torch.arange(logs.shape[1]) - 3).clamp(min=0)]
    unrest = (change.square() @ octaves - (change @ octaves).square()).clamp(min=0).sqrt()

    # Four looks within each frame, for the several bursts of a clap.
    fine = _power(clips, torch.hann_window(128), frontend.hop // 4)[:, : 4 * power.shape[1], 3:]
    loudness = fine.sum(2, keepdim=True)
    fine = (loudness / _top(loudness)).sqrt()[..., 0]
    slopes = fine.diff(prepend=torch.zeros_like(fine[:, :1])).unflatten(1, (-1, 4))
    bursts = torch.stack([slopes.clamp(min=0).sum(2), slopes.clamp(max=0).sum(2)], 2)
    cues = [3 * shape, _bels(bands) / 8, decays / 2, flatness, 3 * unrest, 6 * bursts]
    return torch.cat(cues, 2)


_KINDS: dict[str, Callable[[Frontend, Tensor], Tensor]] = {
    "fft": _fft,
    "logmel": _logmel,
    "mfcc": _mfcc,
    "timbre": _timbre,
}
