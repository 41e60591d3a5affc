"""Estimators for scikit-learn's pipelines and searches."""

from typing import Any, Self, final

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from reservoir_torch.classifier import SequenceClassifier
from reservoir_torch.esn import ESN
from reservoir_torch.layers import Reservoir


def _is_many(x: Any) -> bool:
    """Whether it is (B, T, K) or a list of (T_i, K), and not one table."""
    first = x[0] if isinstance(x, list | tuple) and x else 0
    return getattr(x, "ndim", 0) == 3 or np.ndim(first) == 2


class _Estimator(BaseEstimator):
    size: int
    settings: dict[str, Any] | None
    random_state: Any

    def _reservoir(self, inputs: int) -> Reservoir:
        names = "spectral_radius", "leak_rate", "input_scaling"
        seed = int(check_random_state(self.random_state).randint(2**31))
        own: Any = {name: getattr(self, name) for name in names} | {
            "seed": seed,
            "dtype": torch.float64,
        }
        return Reservoir(inputs, self.size, **own | (self.settings or {}))


@final
class ESNRegressor(RegressorMixin, _Estimator):
    """The rows of X are the steps of one series, so split it by `TimeSeriesSplit`.

    X may also be (B, T, K) or a list of series, with y likewise. `settings` are any others of a
    `Reservoir`. The fitted model is `esn_`.
    """

    def __init__(
        self,
        size: int = 200,
        *,
        spectral_radius: float = 0.9,
        leak_rate: float = 1.0,
        input_scaling: float = 0.5,
        alpha: float = 1e-3,
        washout: int = 0,
        settings: dict[str, Any] | None = None,
        random_state: Any = None,
    ) -> None:
        self.size, self.spectral_radius, self.leak_rate = size, spectral_radius, leak_rate
        self.input_scaling, self.alpha, self.washout = input_scaling, alpha, washout
        self.settings, self.random_state = settings, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        pairs = zip(X, y, strict=True) if _is_many(X) else [(X, y)]
        options = {"multi_output": True, "y_numeric": True}
        u, targets = zip(*(validate_data(self, *pair, **options) for pair in pairs), strict=True)
        self._flat = targets[0].ndim == 1
        self.esn_ = ESN(self._reservoir(u[0].shape[1]), targets[0][0].size, alpha=self.alpha)
        self.esn_.fit(list(u), list(targets), washout=self.washout)
        return self

    def predict(self, X: Any) -> Any:
        check_is_fitted(self)
        u = [validate_data(self, one, reset=False) for one in (X if _is_many(X) else [X])]
        y = [(one[:, 0] if self._flat else one).numpy(force=True) for one in self.esn_.predict(u)]
        return y[0] if not _is_many(X) else y if isinstance(X, list | tuple) else np.stack(y)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R^2 over the steps after each washout. Scorers such as "r2" would count those too."""

        def kept(rows: Any) -> np.ndarray:
            series = rows if _is_many(X) else [rows]
            return np.concatenate([np.asarray(one)[self.washout :] for one in series])

        weights = None if sample_weight is None else kept(sample_weight)
        return float(r2_score(kept(y), kept(self.predict(X)), sample_weight=weights))


@final
class ESNClassifier(ClassifierMixin, _Estimator):
    """One label for each sequence: X is (B, T, K), a list of (T_i, K), or (B, T) of one channel.

    `summary`, `splits` and `alpha` are `SequenceClassifier`'s, and the fitted one is `classifier_`.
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
        settings: dict[str, Any] | None = None,
        random_state: Any = None,
    ) -> None:
        self.size, self.spectral_radius, self.leak_rate = size, spectral_radius, leak_rate
        self.input_scaling, self.alpha = input_scaling, alpha
        self.summary, self.splits = summary, splits
        self.settings, self.random_state = settings, random_state

    def _sequences(self, X: Any, reset: bool) -> Any:
        if _is_many(X):
            return [validate_data(self, one, reset=reset and not n) for n, one in enumerate(X)]
        return validate_data(self, X, reset=reset)[..., None]

    def fit(self, X: Any, y: Any) -> Self:
        y = validate_data(self, y=y)
        u = self._sequences(X, reset=True)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        options = {name: getattr(self, name) for name in ("summary", "splits", "alpha")}
        model = SequenceClassifier(self._reservoir(u[0].shape[1]), len(self.classes_), **options)
        self.classifier_ = model.fit(u, labels)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        best = self._scores(X).argmax(1)
        return self.classes_[best]

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.classifier_.scores(self._sequences(X, reset=False)).numpy(force=True)
