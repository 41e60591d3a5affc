"""Estimators for scikit-learn's pipelines and searches."""

from collections.abc import Iterable
from typing import Any, Self, final

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from reservoir_torch.layers import Reservoir
from reservoir_torch.models.classifier import SequenceClassifier
from reservoir_torch.models.esn import ESN
from reservoir_torch.support.aliases import Data
from reservoir_torch.support.checks import is_masked, unmasked
from reservoir_torch.support.configured import Settings

type RandomState = int | np.random.RandomState | None

_FEW_STEPS = 8


def _is_list(x: object) -> bool:
    objects = isinstance(x, np.ndarray) and x.dtype == object and x.ndim == 1
    return objects or isinstance(x, list | tuple)


def _is_many(x: Any) -> bool:
    """Whether it is (B, T, K) or a list of (T_i, K), and not one table."""
    first = x[0] if _is_list(x) and len(x) else 0
    return getattr(x, "ndim", 0) == 3 or np.ndim(first) == 2


def _series(data: Any, many: bool) -> Iterable[np.ndarray]:
    """Each series of `data`, which is `many` of them or one."""
    return data if many else [data]


def _is_ragged(x: Any) -> bool:
    """Whether it is sequences of one channel, of unequal lengths."""
    return _is_list(x) and all(np.ndim(item) == 1 for item in x) and len(set(map(len, x))) > 1


def _likeness(x: np.ndarray, axis: int) -> float:
    """How alike neighbours along `axis` are: 1 for a smooth curve, and 0 for noise."""
    variance = x.var(axis).mean()
    return 1 - np.square(np.diff(x, axis=axis)).mean() / (2 * variance) if variance else 0


def _has_channels_first(sequences: list[np.ndarray]) -> bool:
    """Whether these are plainly (channels, steps)."""
    firsts = {sequence.shape[0] for sequence in sequences}
    lasts = {sequence.shape[1] for sequence in sequences}
    if len(firsts) > 1 or len(lasts) > 1:
        return len(firsts) == 1
    rows, columns = sequences[0].shape
    if rows == 1 or columns <= rows:
        return rows == 1 < columns
    if rows <= _FEW_STEPS and columns >= 16 * rows:
        return True
    x = np.stack(sequences[:: len(sequences) // 64 + 1]).astype(float)
    x -= x.mean(0) if len(x) > 1 else 0  # what all share says nothing about time
    return _likeness(x, 2) > max(_likeness(x, 1), 0) + 0.25


class _Estimator(BaseEstimator):
    size: int
    settings: Settings | None
    random_state: RandomState

    def _reservoir(self, inputs: int) -> Reservoir:
        names = "spectral_radius", "leak_rate", "input_scaling"
        seed = int(check_random_state(self.random_state).randint(2**31))
        options = {name: getattr(self, name) for name in names}
        options |= {"seed": seed, "dtype": torch.float64}
        options |= self.settings or {}
        return Reservoir(inputs, self.size, **options)


@final
class ESNRegressor(RegressorMixin, _Estimator):
    """The rows of X are the steps of one series, so split it by `TimeSeriesSplit`.

    X may also be (B, T, K) or a list of series, with y likewise. `settings` are any others of a
    `Reservoir`, and `alpha`, `differences` and `normalise` are the `ESN`'s. Masked targets are
    left out. The fitted model is `esn_`.
    """

    def __init__(
        self,
        size: int = 200,
        *,
        spectral_radius: float = 0.9,
        leak_rate: float = 1.0,
        input_scaling: float = 0.5,
        alpha: float | None = None,
        washout: int = 0,
        differences: bool = False,
        normalise: bool = True,
        settings: Settings | None = None,
        random_state: RandomState = None,
    ) -> None:
        self.size = size
        self.spectral_radius = spectral_radius
        self.leak_rate = leak_rate
        self.input_scaling = input_scaling
        self.alpha = alpha
        self.washout = washout
        self.differences = differences
        self.normalise = normalise
        self.settings = settings
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Data, y: Data) -> Self:
        """Learn `y` (steps,) or (steps, outputs) from `X` (steps, channels), or several of each."""
        many = _is_many(X)
        pairs = zip(_series(X, many), _series(y, many), strict=True)
        u, targets = zip(*(self._checked(*pair) for pair in pairs), strict=True)
        self._flat = targets[0].ndim == 1
        options = {name: getattr(self, name) for name in ("alpha", "differences", "normalise")}
        esn = ESN(self._reservoir(u[0].shape[1]), targets[0][:1].size, **options)
        self.esn_ = esn.fit(list(u), list(targets), washout=self.washout)
        return self

    def _checked(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """scikit-learn would drop a mask."""
        filled = y.filled(0) if is_masked(y) else y
        u, targets = validate_data(
            self, unmasked("X", x), filled, multi_output=True, y_numeric=True
        )
        return u, np.ma.array(targets, mask=y.mask) if is_masked(y) else targets

    def predict(self, X: Data) -> np.ndarray | list[np.ndarray]:
        """For `X` (steps, channels) or several such, in the form of the targets."""
        check_is_fitted(self)
        series = _series(X, _is_many(X))
        u = [validate_data(self, unmasked("X", item), reset=False) for item in series]
        y = [
            (item[:, 0] if self._flat else item).numpy(force=True) for item in self.esn_.predict(u)
        ]
        if not _is_many(X):
            return y[0]
        return y if _is_list(X) else np.stack(y)

    def score(self, X: Data, y: Data, sample_weight: Data | None = None) -> float:
        """R^2 over the steps after each washout. Scorers such as "r2" would count those too."""

        def kept(rows: Data) -> np.ndarray:
            series = _series(rows, _is_many(X))
            return np.ma.concatenate([np.ma.asarray(item)[self.washout :] for item in series])

        truth = kept(y)
        shown = ~np.ma.getmaskarray(truth).reshape(len(truth), -1).any(1)
        weights = None if sample_weight is None else kept(sample_weight)[shown]
        return float(r2_score(truth[shown], kept(self.predict(X))[shown], sample_weight=weights))


@final
class ESNClassifier(ClassifierMixin, _Estimator):
    """One label for each sequence: X is (B, T, K), a list of (T_i, K), or (B, T) of one channel.

    `summary`, `splits`, `alpha` and `normalise` are `SequenceClassifier`'s, and the fitted one is
    `classifier_`.

    Args:
        channels_first: whether X is (B, K, T), as aeon and sktime have it. If that is not said
            but plain, the fit is refused.
    """

    def __init__(
        self,
        size: int = 200,
        *,
        spectral_radius: float = 0.9,
        leak_rate: float = 0.5,
        input_scaling: float = 0.5,
        alpha: float | None = None,
        summary: str = "mean",
        splits: tuple[float, ...] = (0.5,),
        channels_first: bool | None = None,
        normalise: bool = True,
        settings: Settings | None = None,
        random_state: RandomState = None,
    ) -> None:
        self.size = size
        self.spectral_radius = spectral_radius
        self.leak_rate = leak_rate
        self.input_scaling = input_scaling
        self.alpha = alpha
        self.summary = summary
        self.splits = splits
        self.channels_first = channels_first
        self.normalise = normalise
        self.settings = settings
        self.random_state = random_state

    def _sequences(self, X: Any, reset: bool) -> np.ndarray | list[np.ndarray]:
        if _is_ragged(X):
            X = [np.asanyarray(item)[:, None] for item in X]
        elif not _is_many(X):
            return validate_data(self, unmasked("X", X), reset=reset)[..., None]
        elif self.channels_first:
            X = [np.transpose(item) for item in X]
        elif self.channels_first is None and reset and _has_channels_first([*map(np.asarray, X)]):
            raise ValueError(
                f"the sequences, such as {np.shape(X[0])}, look like (channels, steps), but "
                "(steps, channels) is expected: give channels_first=True, or False if they are so"
            )
        each = (unmasked("X", item) for item in X)
        return [validate_data(self, item, reset=reset and not n) for n, item in enumerate(each)]

    def fit(self, X: Data, y: ArrayLike) -> Self:
        """Learn labels `y` (sequences,) of `X` (sequences, steps, channels), or of a list."""
        hidden = None
        if is_masked(y):
            hidden = np.ma.getmaskarray(y).ravel()
            y = y.filled(y.compressed()[0])
        y = validate_data(self, y=y)
        u = self._sequences(X, reset=True)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        labels = labels if hidden is None else np.ma.array(labels, mask=hidden)
        names = "summary", "splits", "alpha", "normalise"
        options = {name: getattr(self, name) for name in names}
        model = SequenceClassifier(self._reservoir(u[0].shape[1]), len(self.classes_), **options)
        self.classifier_ = model.fit(u, labels)
        return self

    def decision_function(self, X: Data) -> np.ndarray:
        """Scores (sequences, classes); for two classes, (sequences,) in favour of the second."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Data) -> np.ndarray:
        """(sequences,) labels."""
        best = self._scores(X).argmax(1)
        return self.classes_[best]

    def predict_proba(self, X: Data) -> np.ndarray:
        """(sequences, classes) probabilities, in the order of `classes_`."""
        check_is_fitted(self)
        return self.classifier_.predict_proba(self._sequences(X, reset=False)).numpy(force=True)

    def _scores(self, X: Data) -> np.ndarray:
        check_is_fitted(self)
        return self.classifier_.scores(self._sequences(X, reset=False)).numpy(force=True)
