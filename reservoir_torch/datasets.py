"""The usual benchmark series, as float64 tensors (steps, channels)."""

import numpy as np
import torch
from numpy import ndarray as Array
from torch import Tensor

from reservoir_torch.support import checks
from reservoir_torch.support.compiling import compiled

LORENZ_EXPONENT = 0.9056  # the largest Lyapunov exponent, per unit of time

_TRANSIENT = 1000  # steps that are dropped, so that a series starts on its attractor
_SETTLING = 250  # the same for a field, in its units of time


def _rng(steps: int, seed: int) -> np.random.Generator:
    checks.integer("steps", steps, 1, 10**8)
    return np.random.default_rng(checks.integer("seed", seed))


@compiled()
def _mackey_glass(history: Array, steps: int) -> Array:
    series = np.empty(steps)
    x = history[-1]
    for t in range(10 * steps):
        delayed = history[t % len(history)]
        history[t % len(history)] = x
        x += 0.1 * (0.2 * delayed / (1 + delayed**10) - 0.1 * x)
        series[t // 10] = x
    return series


def mackey_glass(steps: int, tau: float = 17, *, seed: int = 0) -> Tensor:
    """x' = 0.2 x(t - tau) / (1 + x(t - tau)^10) - 0.1 x, by every tenth Euler step of 0.1."""
    history = _rng(steps, seed).uniform(1.1, 1.3, round(10 * checks.number("tau", tau, 0.1)))
    return torch.from_numpy(_mackey_glass(history, steps + _TRANSIENT)[_TRANSIENT:, None])


@compiled()
def _lorenz(point: Array, steps: int, substeps: int, dt: float) -> Array:
    def move(p: Array) -> Array:
        x, y, z = p
        return dt * np.array([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])

    series = np.empty((steps, 3))
    for t in range(steps * substeps):
        a = move(point)
        b = move(point + a / 2)
        c = move(point + b / 2)
        point = point + (a + 2 * b + 2 * c + move(point + c)) / 6
        series[t // substeps] = point
    return series


def lorenz(steps: int, dt: float = 0.02, *, seed: int = 0) -> Tensor:
    """The Lorenz attractor (10, 28, 8/3), by Runge-Kutta steps of 0.02 at most."""
    start = _lorenz(_rng(steps, seed).normal([0, 0, 25]), _TRANSIENT, 1, 0.02)[-1]
    substeps = int(np.ceil(checks.fraction("dt", dt) / 0.02))
    return torch.from_numpy(_lorenz(start, steps, substeps, dt / substeps))


def kuramoto_sivashinsky(
    steps: int, length: float = 22, points: int = 64, dt: float = 0.25, *, seed: int = 0
) -> Tensor:
    """u' = -u u_x - u_xx - u_xxxx on a ring of this `length`, at so many `points`.

    It is integrated in Fourier space, by exponential Runge-Kutta steps (ETDRK4) of 0.25 at most.
    """
    rng = _rng(steps, seed)
    length = checks.number("length", length, 1)
    if checks.integer("points", points, 8, 2**16) < length:
        raise ValueError(f"a length of {length:g} needs at least as many points, got {points}")
    substeps = int(np.ceil(checks.number("dt", dt, 1e-4) / 0.25))
    h = dt / substeps
    k = 2 * np.pi / length * np.arange(points // 2 + 1)
    growth = h * (k**2 - k**4)
    whole = np.exp(growth)
    half = np.exp(growth / 2)
    # As means over a circle about each rate, since the formulas themselves cancel near zero.
    z = growth[:, None] + np.exp(1j * np.pi * (np.arange(32) + 0.5) / 32)
    e = np.exp(z)

    def coefficient(terms: Array) -> Array:
        return h * terms.mean(1).real

    to_half = coefficient((np.exp(z / 2) - 1) / z)
    first = coefficient((-4 - z + e * (4 - 3 * z + z**2)) / z**3)
    middle = coefficient(2 * (2 + z + e * (z - 2)) / z**3)
    last = coefficient((-4 - 3 * z - z**2 + e * (4 - z)) / z**3)
    slope = -0.5j * k * (2 * np.arange(len(k)) < points)

    def advection(modes: Array) -> Array:
        return slope * np.fft.rfft(np.fft.irfft(modes, points) ** 2)

    start = rng.normal(0, 0.5, points)
    skipped = int(_SETTLING / dt)
    v = np.fft.rfft(start - start.mean())
    series = np.empty((steps, points))
    for t in range(-skipped, steps):
        for _ in range(substeps):
            at_v = advection(v)
            a = half * v + to_half * at_v
            at_a = advection(a)
            at_b = advection(half * v + to_half * at_a)
            at_c = advection(half * a + to_half * (2 * at_b - at_v))
            v = whole * v + first * at_v + middle * (at_a + at_b) + last * at_c
        if t >= 0:
            series[t] = np.fft.irfft(v, points)
    return torch.from_numpy(series)


def henon(steps: int, *, seed: int = 0) -> Tensor:
    """(x, y) becomes (1 - 1.4 x^2 + y, 0.3 x)."""
    points = [tuple(_rng(steps, seed).uniform(0, 0.1, 2).tolist())]
    for _ in range(steps + _TRANSIENT):
        x, y = points[-1]
        points.append((1 - 1.4 * x * x + y, 0.3 * x))
    return torch.tensor(points[-steps:], dtype=torch.float64)


@compiled()
def _narma(u: Array, order: int, rng: np.random.Generator) -> Array:
    y = np.zeros(len(u) + 1)
    t = order - 1
    while t < len(u):
        memory = 0.3 * y[t] + 0.05 * y[t] * y[t - order + 1 : t + 1].sum()
        y[t + 1] = memory + 1.5 * u[t - order + 1] * u[t] + 0.1
        if y[t + 1] > 2:  # it is running away, as it now and then does
            back = max(t - 20 * order, order - 1)
            u[back : t + 1] = rng.uniform(0, 0.5, t + 1 - back)
            t = back - 1
        t += 1
    return y[1:]


def narma(steps: int, order: int = 10, *, seed: int = 0) -> tuple[Tensor, Tensor]:
    """Inputs u, uniform from 0 to 0.5, and in the same row the target y[t+1], where

        y[t+1] = 0.3 y[t] + 0.05 y[t] (y[t] + ... + y[t-order+1]) + 1.5 u[t-order+1] u[t] + 0.1

    Inputs that would send y to infinity are drawn again. Above order 10, nearly all would.
    """
    rng = _rng(steps, seed)
    u = rng.uniform(0, 0.5, steps)
    y = _narma(u, checks.integer("order", order, 1, 10), rng)
    return torch.from_numpy(u[:, None]), torch.from_numpy(y[:, None])
