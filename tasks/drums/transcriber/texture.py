"""How much of each part of the spectrum is partials, and whether those have been ringing.

Bands of equal power can be a hi-hat's hiss, a new cymbal, or one that was struck a second ago.
"""

import numpy as np
from numpy import ndarray as Array

import reservoir_torch as rt

REGIONS = 12

_EDGES = np.geomspace(900, 14700, REGIONS + 1) - 700  # hertz
_QUICK = 0.12  # the leak a frame: about 30 ms
_SLOW = 0.005  # about 0.8 s
_REACH = 2  # bins from a partial's peak to its foot


@rt.compiled(nogil=True, fastmath={"reassoc"}, error_model="numpy")
def _follow(spectra: Array, floors: Array, edges: Array, memory: Array, out: Array) -> None:
    smooth = memory[0]
    lasting = memory[1]
    quick = np.float32(_QUICK)
    slow = np.float32(_SLOW)
    for t in range(len(spectra)):
        powers = spectra[t]
        floor = np.float32(floors[t])
        for k in range(len(smooth)):
            # The floor also keeps silence from decaying into subnormal numbers, which are slow.
            smooth[k] += quick * (np.sqrt(powers[k]) + floor - smooth[k])
        for region in range(REGIONS):
            first = edges[region]
            end = edges[region + 1]
            below = smooth[first - _REACH :]
            above = smooth[first + _REACH :]
            middle = smooth[first:end]
            past = lasting[first:end]
            depth = np.float32(0)
            likeness = np.float32(0)
            for k in range(len(middle)):
                peak = middle[k] + middle[k]
                feet = below[k] + above[k]
                ripple = (peak - feet) / (peak + feet)
                depth += ripple * ripple
                likeness += ripple * past[k]
                past[k] += slow * (ripple - past[k] + np.float32(1e-9))
            if end > first:
                out[t, region] = 4 * np.sqrt(depth / (end - first))
                out[t, REGIONS + region] = 4 * np.sqrt(max(likeness, 0) / (end - first))


class Texture:
    """`hertz` is the frequency of each bin of the spectra that it will be given."""

    def __init__(self, hertz: Array) -> None:
        self._edges = hertz.searchsorted(_EDGES).clip(_REACH, len(hertz) - _REACH)
        self._memory = np.zeros((2, len(hertz)), np.float32)

    def __call__(self, spectra: Array, floors: Array) -> Array:
        """Powers (T, bins), and amplitudes (T,) too faint to count, to (T, 2 * REGIONS)."""
        out = np.zeros((len(spectra), 2 * REGIONS), np.float32)
        _follow(spectra, floors, self._edges, self._memory, out)
        return out
