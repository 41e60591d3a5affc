from pathlib import Path
from runpy import run_path

import numpy as np
import pytest
import torch
from matplotlib.figure import Figure
from scipy.integrate import solve_ivp

import reservoir_torch as rt
from reservoir_torch import plots

DOUBLE = {"dtype": torch.float64}


def test_lorenz_follows_an_accurate_solver():
    def move(_, p):
        return 10 * (p[1] - p[0]), p[0] * (28 - p[2]) - p[1], p[0] * p[1] - 8 / 3 * p[2]

    series = rt.datasets.lorenz(21, dt=0.05).numpy()
    exact = solve_ivp(move, (0, 1), series[0], t_eval=np.linspace(0, 1, 21), rtol=1e-10)
    np.testing.assert_allclose(series, exact.y.T, atol=0.01)


def test_mackey_glass_obeys_its_equation():
    x = rt.datasets.mackey_glass(500)[:, 0].numpy()
    slope = 0.2 * x[:-18] / (1 + x[:-18] ** 10) - 0.1 * x[17:-1]
    np.testing.assert_allclose((x[18:] - x[16:-2]) / 2, slope, atol=3e-3)
    assert x.std() > 0.2


def test_kuramoto_sivashinsky_follows_an_accurate_solver():
    field, k = rt.datasets.kuramoto_sivashinsky(21).numpy(), 2 * np.pi / 22 * np.arange(33)

    def move(_, u):
        slope, linear = (np.fft.irfft(f * np.fft.rfft(u)) for f in (1j * k, k**2 - k**4))
        return linear - u * slope

    exact = solve_ivp(move, (0, 5), field[0], "Radau", np.linspace(0, 5, 21), rtol=1e-6)
    np.testing.assert_allclose(field, exact.y.T, atol=2e-3)
    assert 1 < field.std() < 1.5


def test_narma_obeys_its_equation_and_stays_finite():
    u, y = (part[:, 0].numpy() for part in rt.datasets.narma(300_000))
    sums = np.convolve(y, np.ones(10), "valid")[:-1]
    np.testing.assert_allclose(y[10:], y[9:-1] * (0.3 + 0.05 * sums) + 1.5 * u[1:-9] * u[10:] + 0.1)
    assert y.max() <= 2


def test_valid_time_ends_at_the_first_miss():
    truth = torch.tensor([1.0, -1] * 5)[:, None] * torch.tensor([1, 100])
    errors = torch.tensor([0, 0.3, 0.3, 0.5, 0, 0, 0, 0, 0, 0])[:, None] * torch.tensor([1, 100])
    assert rt.valid_time(truth + errors, truth, step=0.5) == 1.5


def test_a_delay_line_remembers_as_many_steps_as_it_has_links():
    line = rt.Reservoir(1, 20, topology="delay_line", activation="identity", input_density=0.05)
    first = torch.eye(20)[:, :1]
    line = line.with_weights(line.dense_weights().recurrent, first, None).double()
    assert rt.memory_capacity(line) == pytest.approx(19, abs=0.05)


def test_the_echo_state_gap():
    gaps = [rt.echo_state_gap(rt.Reservoir(1, 200, spectral_radius=r, seed=0)) for r in (0.9, 3)]
    assert gaps[0] < 1e-5 and gaps[1] > 0.5


def test_plots_show_the_data():
    reservoir, (left, right) = rt.Reservoir(1, 30, seed=0), Figure().subplots(2)
    states = reservoir(torch.ones(2, 9, 1))[0]
    assert plots.states(states, 3, left).lines[2].get_ydata().tolist() == states[0, :, -1].tolist()
    points = plots.spectrum(reservoir, right).collections[0].get_offsets()
    assert np.hypot(*points.T).max() == pytest.approx(0.9, rel=1e-3)


def test_samples_cover_each_range():
    space = {
        "a": rt.Interval(1e-6, 1e2, log=True),
        "b": rt.Interval(1, 4, whole=True),
        "c": ["x", "y"],
    }
    a, b, c = zip(*(setting.values() for setting in rt.sample(space, 8)), strict=True)
    assert sorted(np.floor(np.log10(a))) == [*range(-6, 2)] and sorted(b) == [
        1,
        1,
        2,
        2,
        3,
        3,
        4,
        4,
    ]
    assert c.count("x") == 4 and rt.sample(space, 8) == rt.sample(space, 8) != rt.sample(
        space, 8, 1
    )


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("mackey_glass", 0, 3e-4),
        ("lorenz", 15, 37),
        ("narma", 0, 0.012),
        ("memory_capacity", 95, 100),
    ],
)
def test_the_published_results(name, low, high):
    assert (
        low < run_path(str(Path(__file__).parents[2] / "examples" / f"{name}.py"))["score"]() < high
    )
