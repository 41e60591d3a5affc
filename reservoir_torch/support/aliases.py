"""The forms in which users give data. A tensor is an `ArrayLike` too."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from torch import Tensor

type Data = ArrayLike | Sequence[ArrayLike]
"""(B, T, K) or (T, K), as a tensor or an array, or a list of (T_i, K). K = 1 may be left out."""

type Outputs = Tensor | list[Tensor]
"""In the form of the `Data` that they are for: a list for a list of sequences."""

type PerSequence = int | Sequence[int] | np.ndarray | Tensor
"""One whole number for all sequences, or (B,) with one for each."""

type Batch = Sequence[Data | None] | Mapping[str, Data | None]
"""(u, y), (u, y, lengths), or a dict of `Network.fit`'s arguments."""

type Batches = Iterable[Batch]

type Prefix = Data | tuple[Data, Data]
"""A known past: the signal itself, or a pair (u, y) as given to `fit`."""

type Controls = Mapping[str, ArrayLike]
"""Settings to use for one call, each broadcast to (B, T)."""

type Matrix = ArrayLike | sparse.sparray | sparse.spmatrix
"""Dense or sparse, of torch, NumPy or SciPy."""


class RowOptions(TypedDict, total=False):
    """Which steps of the data count, and how much; see `Network.fit`."""

    lengths: PerSequence | None
    weights: Data | None


class FitOptions(RowOptions, total=False):
    """What goes with a network's data; see `Network.fit`."""

    washout: PerSequence
    feedback: Data | None
