"""The data and the scores that all entrants share. NumPy alone, so that no peer loads torch."""

from typing import Any

import numpy as np

LORENZ_STEP = 0.02
LORENZ_EXPONENT = 0.906


def noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(-1, 1, shape)


def narma(steps: int) -> tuple[np.ndarray, np.ndarray]:
    """NARMA-10: the input, rescaled to [-1, 1], and the target. Both are (steps, 1)."""
    u = noise(steps, 1)
    drive = ((u[:, 0] + 1) / 4).tolist()
    y = [0.0] * 10
    for t in range(10, steps):
        memory = 0.3 * y[-1] + 0.05 * y[-1] * sum(y[-10:])
        y.append(
            min(memory + 1.5 * drive[t - 9] * drive[t] + 0.1, 1.0)
        )  # unbounded, it can blow up
    return u, np.array(y)[:, None]


def lorenz(steps: int) -> np.ndarray:
    """The Lorenz attractor by Runge-Kutta, standardised: (steps, 3)."""

    def move(point: np.ndarray) -> np.ndarray:
        x, y, z = point.tolist()
        return LORENZ_STEP * np.array([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])

    points = [np.array([-6.0, -8.0, 22.0])]
    for _ in range(steps - 1):
        a = move(point := points[-1])
        b = move(point + a / 2)
        c = move(point + b / 2)
        points.append(point + (a + 2 * b + 2 * c + move(point + c)) / 6)
    series = np.array(points)
    return (series - series.mean(0)) / series.std(0)


def on_host(values: Any) -> np.ndarray:
    return np.asarray(values.cpu() if hasattr(values, "cpu") else values, float)


def nrmse(prediction: Any, target: Any, washout: int) -> float:
    """RMS error over the target's standard deviation, after the washout."""
    prediction, target = (on_host(part)[washout:] for part in (prediction, target))
    return float(np.sqrt(np.mean((prediction.reshape(target.shape) - target) ** 2) / target.var()))


def valid_time(forecast: Any, truth: np.ndarray) -> float:
    """Lyapunov times until a Lorenz forecast is first 0.4 standard deviations off."""
    close = np.sqrt(np.mean((on_host(forecast) - truth) ** 2, 1)) < 0.4
    return float(close.cumprod().sum() * LORENZ_STEP * LORENZ_EXPONENT)
