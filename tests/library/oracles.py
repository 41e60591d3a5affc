"""The equations of the manual in NumPy and float64, sharing no code with the library."""

import numpy as np
import torch

FUNCTIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "identity": lambda x: x,
}


def randn(*shape, seed=0, dtype=torch.float64):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed), dtype=dtype)


def stepper(reservoir):
    recurrent, inward, bias, back, leak = (w.double().numpy() for w in reservoir.dense_weights())

    def step(x, u, y=None):
        total = recurrent @ x + inward @ (np.asarray(u) + reservoir.input_offset) + bias
        total = total if y is None else total + back @ np.asarray(y)
        return (1 - leak) * x + leak * FUNCTIONS[reservoir.activation](total)

    return step


def states(reservoir, u, feedback=None):
    step, x, result = stepper(reservoir), np.zeros(reservoir.size), []
    for t in range(len(u)):
        result.append(x := step(x, u[t], None if feedback is None else feedback[t]))
    return np.array(result).reshape(len(u), reservoir.size)


def ridge(x, y, alpha, weights=None, intercept=True):
    """Weights (O, F) and intercept, by least squares on the augmented system."""
    x, y = np.asarray(x, float), np.asarray(y, float)
    w = np.ones(len(x)) if weights is None else np.asarray(weights, float)
    x_mean, y_mean = (np.average(part, 0, w) * intercept for part in (x, y))
    left = np.vstack([(x - x_mean) * w[:, None] ** 0.5, alpha**0.5 * np.eye(x.shape[1])])
    right = np.vstack([(y - y_mean) * w[:, None] ** 0.5, np.zeros((x.shape[1], y.shape[1]))])
    solution = np.linalg.lstsq(left, right, rcond=1e-10)[0]
    return solution.T, y_mean - x_mean @ solution


def assert_near(actual, expected, tolerance=1e-9):
    actual, expected = (torch.as_tensor(part).detach().cpu() for part in (actual, expected))
    torch.testing.assert_close(actual.double(), expected.double(), atol=tolerance, rtol=tolerance)
