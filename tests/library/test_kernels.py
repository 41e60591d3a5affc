"""The numba kernel against the plain-torch reference."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from kernel_cases import COMPOSITIONS, TOLERANCE, compare
from oracles import assert_near, randn

import reservoir_torch as rt
from reservoir_torch.kernels import cpu


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("topology", ["diagonals", "erdos_renyi"])
@pytest.mark.parametrize("size", [1, 7, 32, 33, 317])
def test_open_loop(size, topology, dtype):
    assert compare(cpu, size, dtype, topology=topology).std() > 0.01


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("loop", ["values", "power", "softmax"])
@pytest.mark.parametrize(("size", "topology"), [(5, "diagonals"), (317, "erdos_renyi")])
def test_closed_loop(size, topology, loop, dtype):
    assert len(compare(cpu, size, dtype, loop, topology=topology).unique()) > 2


@pytest.mark.parametrize("loop", [None, "values", "power"])
@pytest.mark.parametrize("name", COMPOSITIONS)
@pytest.mark.parametrize(
    ("size", "dtype", "topology"),
    [(5, torch.float32, "diagonals"), (70, torch.float64, "erdos_renyi")],
)
def test_compositions(size, dtype, topology, name, loop):
    options = {"compose": COMPOSITIONS[name], "topology": topology, "shocked": loop == "values"}
    assert len(compare(cpu, size, dtype, loop, **options).unique()) > 2


@given(
    size=st.integers(1, 130),
    activation=st.sampled_from(["tanh", "sigmoid", "identity", "relu"]),
    loop=st.sampled_from([None, "values", "power", "softmax"]),
    lengths=st.lists(st.integers(0, 12), min_size=1, max_size=4),
    seed=st.integers(0, 2**40),
)
def test_any_shape(size, activation, loop, lengths, seed):
    compare(cpu, size, torch.float64, loop, lengths, seed, activation=activation)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 3e-7), (torch.float64, 1e-15)])
def test_tanh_is_accurate_and_bounded(dtype, tolerance):
    reservoir = rt.Reservoir.from_weights(np.zeros((1, 1)), np.ones((1, 1)), dtype=dtype)
    u = torch.cat([torch.linspace(-25, 25, 20001), torch.tensor([1e30, -1e30, 1e-20])]).to(dtype)
    x = reservoir(u[:, None])[0][:, 0]
    assert_near(x, u.double().tanh(), tolerance)
    assert x.abs().max() <= 1


def test_threads_do_not_change_the_result():
    reservoir, u = rt.Reservoir(2, 200, noise=0.1, seed=0), randn(7, 900, 2)
    before = torch.get_num_threads()
    try:
        torch.set_num_threads(1)
        alone = reservoir(u)[0]
        torch.set_num_threads(3)
        assert torch.equal(reservoir(u)[0], alone)
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize("loop", [None, "values", "power"])
def test_a_run_in_stretches_equals_the_reference(loop, monkeypatch):
    monkeypatch.setattr(cpu.launch, "_WORK_AT_ONCE", 4000)
    assert compare(cpu, 33, torch.float64, loop).unique().numel() > 2


def test_weights_changed_behind_the_modules_back_count():
    reservoir, u = rt.Reservoir(2, 40, bias_scaling=0, seed=0), randn(9, 2)
    before = reservoir(u)[0]
    reservoir.drive.data.neg_()
    assert torch.equal(reservoir(u)[0], -before)
