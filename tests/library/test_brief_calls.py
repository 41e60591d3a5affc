"""The prepared way for brief calls, against the usual one, which `lengths` asks for."""

import copy
import gc
import weakref

import pytest
import torch
from oracles import randn

import reservoir_torch as rt
from reservoir_torch.kernels import op

U = randn(3, 20, 2, dtype=torch.float32)


def usual(reservoir, u, state=None):
    return reservoir(u, state, lengths=u.shape[-2])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("topology", ["diagonals", "erdos_renyi"])
@pytest.mark.parametrize("part", [slice(None), 1])
def test_it_gives_the_same_bits(monkeypatch, dtype, topology, part):
    reservoir = rt.Reservoir(2, 70, leak_rate=0.5, topology=topology, seed=0, dtype=dtype)
    u = U.to(dtype)[part][..., ::2, :]
    first = randn(70, 3, dtype=dtype).T[part]
    before, expected = first.clone(), usual(reservoir, u, first)
    monkeypatch.delattr(op, "run_batch")
    assert all(map(torch.equal, reservoir(u, first), expected))
    assert torch.equal(first, before)


CHANGES = {
    "in place": lambda one: one.links.mul_(0.5),
    "through NumPy": lambda one: one.drive.numpy().fill(0.3),
    "new data": lambda one: setattr(one.drive, "data", 2 * one.drive),
    "a setting": lambda one: setattr(one, "leak_rate", 0.2),
    "the activation": lambda one: setattr(one, "activation", "relu"),
    "noise": lambda one: setattr(one, "noise", 0.1),
    "a state dict": lambda one: one.load_state_dict(rt.Reservoir(2, 30, seed=1).state_dict()),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_it_notices_a_change(change):
    reservoir = rt.Reservoir(2, 30, seed=0)
    before = reservoir(U)[0]
    change(reservoir)
    after = reservoir(U)[0]
    assert torch.equal(after, usual(reservoir, U)[0]) and not torch.equal(after, before)


def test_a_called_reservoir_can_be_copied_and_is_let_go():
    reservoir = rt.Reservoir(2, 30, seed=0)
    states = reservoir(U)[0]
    other, alive = copy.deepcopy(reservoir), weakref.ref(reservoir)
    del reservoir
    gc.collect()
    assert alive() is None and torch.equal(other(U)[0], states)
