"""What every back end is given.

A back end has the `backward_loop` that `gradients` describes; a
`piece_length(program, steps, like)` that tells `pieces` how long a lane should be, of so many steps
in all; and its main function,

    forward_loop(program, lanes, inputs, controls, state, out, loop) -> (state, fed)

that runs L lanes. A lane is a stretch of one sequence through one of S stacked models:

    program   the stages of a step; see `stages`
    lanes     (L, 10) int64, on the host; the columns are named below
    inputs    (rows, given channels); a closed loop supplies the remaining channels
    controls  (rows, 6 for each reservoir), in the order of CONTROLS
    state     (L, state size), before the first step; not written to
    out       (rows, F) features, or in a closed loop (rows, O) outputs or (rows, H) int64 tokens

Lanes address rows freely, so padded batches, packed corpora and many settings over the same
data are all the same call, and none of them copies its inputs.
"""

import math
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "identity": lambda values: values,
    "relu": torch.relu,
}
ACTIVATION_CODES = {name: code for code, name in enumerate(ACTIVATIONS)}
TANH, SIGMOID, IDENTITY, RELU = ACTIVATION_CODES.values()

# The settings that can change from step to step, with the least and the most that each may be.
CONTROL_RANGES = {
    "spectral_radius": (0, math.inf),
    "leak_rate": (math.ulp(0), 1),
    "input_scaling": (-math.inf, math.inf),
    "feedback_scaling": (-math.inf, math.inf),
    "input_offset": (-math.inf, math.inf),
    "noise": (0, math.inf),
}
CONTROLS = tuple(CONTROL_RANGES)
RADIUS, LEAK, INPUT_SCALE, FEEDBACK_SCALE, OFFSET, NOISE = range(6)

LENGTH, SOURCE, TARGET, SKIP, MODEL, CONTROL, CONTROL_STRIDE, SEED, SEQUENCE, STEP = range(10)

# Random bits are SplitMix64's mixer, chained over (seed, sequence, step, counter). Unit i has
# counter i, and sampler head h has counter -1 - h.
GOLDEN = 0x9E3779B97F4A7C15
MIX_A = 0xBF58476D1CE4E5B9
MIX_B = 0x94D049BB133111EB
# Noise is the sum of four 16-bit uniforms: bell-shaped, and the same on every back end.
NOISE_MEAN = 2 * 65535
NOISE_SCALE = 3**0.5 / 65536

_PINNING = {"cuda"}  # devices that can copy from pinned memory in their own time


class Rule(IntEnum):
    """How a sampler head turns scores into probabilities."""

    ARGMAX = 0
    POWER = 1
    SOFTMAX = 2


class Weights(NamedTuple):
    """S reservoirs of N units and C = inputs + feedback channels.

    What a unit keeps of the old state may pass through an orthogonal `rotation`, O, of R wrapped
    diagonals: `O[i, (i + d - 1) % N] = rotation[d, i]`. One is a ring, and N are any matrix.
    """

    links: Tensor  # (S, D * N) wrapped diagonals, or (S, M) values row by row
    indices: Tensor  # int32: (S, D) offsets, or (S, M) columns
    row_starts: Tensor  # int32: (S, 0) for diagonals, or (S, N + 1)
    drive: Tensor  # (S, C + 1, N): input rows, feedback rows, then the bias
    gains: Tensor  # (S, C + 1): a factor for each row of `drive`
    leaks: Tensor  # (S, N): a factor on each unit's leak
    rotation: Tensor  # (S, R, N); R is 0 for none
    input_size: int
    activation: int

    @property
    def tensors(self) -> dict[str, Tensor]:
        return {name: part for name, part in self._asdict().items() if isinstance(part, Tensor)}

    @property
    def size(self) -> int:
        return self.leaks.shape[1]

    @property
    def channels(self) -> int:
        return self.gains.shape[1] - 1

    @property
    def diagonals(self) -> int:
        """0 for compressed rows."""
        return 0 if self.row_starts.shape[1] else self.indices.shape[1]


class Loop(NamedTuple):
    """The readouts that close the loop, and the sampler if there are H > 0 heads.

    What is fed to the last E channels is the output, repeated as often as it fits, or the sum
    of the drawn tokens' embeddings; and that times `rescale[:, 0]`, plus `rescale[:, 1]`.
    """

    weight: Tensor  # (S, O, F) on the features, and perhaps on the inputs that follow them
    bias: Tensor  # (S, O)
    rescale: Tensor  # (S, 2, E)
    fed: Tensor  # (L, E), for the first step
    heads: Tensor  # int64 (H, 3): size, rule, rest token or -1
    sharpness: Tensor  # (H,): the power, or one over the temperature
    embeddings: Tensor  # (O, E)
    activation: int
    groups: int = 1  # each share of the outputs reads its own F features
    shocked: bool = False  # whether `out` holds values to add before the activation

    def blank(self, rows: int) -> Tensor:
        """An `out` for this loop, filled with what stands past the end of a sequence."""
        if len(self.heads):
            return self.heads.new_full((rows, len(self.heads)), -1)
        return self.bias.new_zeros(rows, self.bias.shape[1])


def rounding(dtype: torch.dtype) -> float:
    """A ReLU was off if its unit's state moved by less than this share, beside its leaking."""
    return 4 * torch.finfo(dtype).eps


def to_device(
    values: np.ndarray | Tensor, device: torch.device, dtype: torch.dtype | None = None
) -> Tensor:
    """A few values of the host on `device`, without waiting for the work that is queued there."""
    tensor = values if isinstance(values, Tensor) else torch.from_numpy(values)
    tensor = tensor if dtype is None else tensor.to(dtype)
    if device.type in _PINNING and tensor.is_cpu:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def make_lanes(
    length: ArrayLike,
    *,
    source: ArrayLike = 0,
    target: ArrayLike = 0,
    skip: ArrayLike = 0,
    model: ArrayLike = 0,
    control: ArrayLike = 0,
    control_stride: ArrayLike = 0,
    seed: ArrayLike = 0,
    sequence: ArrayLike = 0,
    step: ArrayLike = 0,
) -> np.ndarray:
    """The lane table, from columns that broadcast to the shape of `length`.

    At its step t, a lane reads `inputs[source + t]` and `controls[control + t * control_stride]`,
    draws random numbers for (`seed`, `sequence`, `step + t`), and from t = `skip` on writes
    `out[target + t - skip]`.
    """
    columns = (length, source, target, skip, model, control, control_stride, seed, sequence, step)
    lanes = np.zeros((*np.shape(length), len(columns)), dtype=np.int64)
    for place, column in enumerate(columns):
        if not isinstance(column, int) or column:
            lanes[..., place] = column
    return lanes.reshape(-1, len(columns))


def stretch_of(lanes: np.ndarray, first: np.ndarray | int, steps: np.ndarray | int) -> np.ndarray:
    """The lanes from their step `first` on, for at most so many `steps`."""
    part = lanes.copy()
    skips = lanes[:, SKIP] - first
    part[:, LENGTH] = (lanes[:, LENGTH] - first).clip(0, steps)
    part[:, SKIP] = skips.clip(0)
    part[:, TARGET] -= skips.clip(max=0)
    part[:, SOURCE] += first
    part[:, STEP] += first
    part[:, CONTROL] += first * lanes[:, CONTROL_STRIDE]
    return part
