"""Faults that users of other reservoir libraries have reported."""

import gc
import weakref

import pytest
import torch
from oracles import assert_near, randn

import reservoir_torch as rt

U, Y = randn(3, 80, 2), randn(3, 80, 1, seed=1)


def esn(**options):
    return rt.ESN(rt.Reservoir(2, 30, seed=0, **options), 1, alpha=0.01)


def test_no_state_leaks_between_sequences_or_calls():
    model = esn(feedback_size=1, leak_rate=0.1).fit(U, Y)
    assert torch.equal(model.predict(list(U))[2], model.predict(U[2]))
    assert_near(
        esn(feedback_size=1, leak_rate=0.1).fit(U.flip(0), Y.flip(0)).predict(U),
        model.predict(U),
        1e-4,
    )


def test_washout_holds_for_every_series():
    spoiled = Y.clone()
    spoiled[:, :10] = 1e6
    fits = [esn().fit(list(U), list(y), washout=10).readout.weight for y in (Y, spoiled)]
    assert torch.equal(*fits)


def test_feedback_is_never_silently_zero():
    model = esn(feedback_size=1).fit(U, Y)
    assert not torch.allclose(model.predict(U), model.predict(U, teacher=0 * Y), atol=1e-3)
    with pytest.raises(ValueError, match="feedback"):
        model.reservoir(U)


def test_noise_differs_at_every_step_and_in_every_sequence():
    states = esn(noise=0.1, spectral_radius=0).reservoir(0 * U)[0]
    assert len(states.flatten(0, 1).unique(dim=0)) == 240


@pytest.mark.parametrize("setting", ["spectral_radius", "leak_rate", "input_scaling", "noise"])
def test_a_setting_changed_after_the_first_call_counts(setting):
    reservoir = esn().reservoir
    reservoir(U)
    setattr(reservoir, setting, 0.3)
    assert torch.equal(reservoir(U)[0], esn(**{setting: 0.3}).reservoir(U)[0])


@pytest.mark.parametrize("kind", [rt.ESN, rt.Network])
def test_a_forecast_starts_with_the_step_after_the_prefix(kind):
    wave = torch.sin(torch.arange(510.0))[:, None]
    model = kind(rt.Reservoir(1, 50, seed=0), 1).fit(wave[:499], wave[1:500], washout=100)
    assert_near(model.generate(wave[:500], 10), wave[500:], 1e-2)


@pytest.mark.parametrize("topology", ["diagonals", "erdos_renyi"])
@pytest.mark.parametrize(("size", "density"), [(1, 1), (2, 0.01), (5, 0.05), (100, 1e-4)])
def test_tiny_and_very_sparse_reservoirs_are_finite(size, density, topology):
    for seed in range(5):
        model = esn().replace(size=size, recurrent_density=density, topology=topology, seed=seed)
        assert model.fit(U, Y).predict(U).isfinite().all()


def test_a_sweep_can_start_from_and_pass_through_radius_zero():
    grid, delayed = {"spectral_radius": [0, 0.8]}, (U, U[..., :1].roll(1, 1))
    without, memory = rt.sweep(esn(spectral_radius=0), grid, delayed, delayed, washout=2).rows
    assert without["status"] == "ok" and memory["score"] < without["score"] / 2


def test_a_seed_alone_fixes_the_weights():
    first = esn().reservoir.state_dict()
    torch.rand(1), rt.Reservoir(2, 30)
    torch.testing.assert_close(esn().reservoir.state_dict(), first, rtol=0, atol=0)


def test_unbounded_states_are_an_error():
    with pytest.raises(rt.DivergenceError):
        esn(activation="identity", spectral_radius=9).fit(U, Y)


def test_trials_leave_nothing_behind():
    def trial(seed):
        model = esn().replace(seed=seed).fit(U, Y)
        model(U.clone().requires_grad_())[0].sum().backward()
        rt.sweep(model, {"leak_rate": [0.5, 1]}, (U, Y), (U, Y))
        return weakref.ref(model.reservoir.links)

    def tensors():
        gc.collect()
        return sum(type(one) is torch.Tensor for one in gc.get_objects())

    trial(0)
    before, weights = tensors(), [trial(seed) for seed in range(20)]
    assert tensors() <= before and not any(one() is not None for one in weights)
