"""Settings in state dicts, and settings that change after a fit."""

import copy
import pickle

import pytest
import torch
from oracles import randn

import reservoir_torch as rt

U, Y = randn(120, 2), randn(120, 2, seed=1)


def reservoir(inputs=2, **options):
    return rt.Reservoir(inputs, 12, **{"seed": 0, **options})


def esn(**options):
    return rt.ESN(reservoir(**options), 2, alpha=1).fit(U, Y)


@pytest.mark.parametrize(
    "options",
    [
        {"spectral_radius": 0.3},
        {"leak_rate": torch.linspace(0.1, 1, 12)},
        {"leak_spread": 5},
        {"input_scaling": [2, 0.1]},
        {"input_offset": 1, "bias_scaling": 0},
        {"noise": 0.1, "seed": 5},
        {"activation": "relu", "topology": "ring"},
    ],
)
def test_a_state_dict_carries_a_reservoirs_settings(options, tmp_path):
    source, other = esn(**options), esn()
    torch.save(source.state_dict(), tmp_path / "state")
    other.load_state_dict(torch.load(tmp_path / "state", weights_only=True))
    assert torch.equal(other.predict(U), source.predict(U))
    assert other.settings() == source.settings()


def test_a_state_dict_carries_the_other_settings():
    for source, other in (
        (rt.ESN(reservoir(), 2, output_activation="tanh"), esn()),
        (rt.Network(rt.ES2N(reservoir(), 0.4, "ring"), 2), rt.Network(rt.ES2N(reservoir()), 2)),
    ):
        other.load_state_dict(source.fit(U, Y.tanh()).state_dict())
        assert torch.equal(other.predict(U), source.predict(U)) and other.alpha == source.alpha
    source = rt.SequenceClassifier(reservoir(), 2, summary="max", splits=[0.2])
    other = rt.SequenceClassifier(reservoir(), 2, splits=[0.5])
    other.load_state_dict(source.fit(u := 90 * U.view(12, 10, 2), [0, 1] * 6).state_dict())
    assert torch.equal(other.predict_proba(u), source.predict_proba(u))


@pytest.mark.parametrize(
    ("source", "other", "cause"),
    [
        (rt.NVAR(2, stride=3), rt.NVAR(2), "stride = 3"),
        (rt.Reversed(reservoir()), rt.Parallel(reservoir()), "Reversed"),
        (reservoir(1, feedback_size=1), reservoir(2), "input_size = 1"),
        (rt.ESN(reservoir(), 2, differences=True), rt.ESN(reservoir(), 2), "differences"),
    ],
)
def test_a_state_dict_of_another_structure_is_refused(source, other, cause):
    with pytest.raises(RuntimeError, match=cause):
        other.load_state_dict(source.state_dict())


def test_a_state_dict_without_settings_gets_the_input_scaling_of_its_time():
    old = rt.Deep(reservoir(), reservoir(12, input_scaling=0.5))
    new = rt.Deep(reservoir(), reservoir(12))
    assert not torch.equal(new(U)[0], old(U)[0])
    new.load_state_dict({k: v for k, v in old.state_dict().items() if "_settings" not in k})
    assert torch.equal(new(U)[0], old(U)[0])


def deep():
    return rt.Network(rt.Deep(reservoir(), reservoir(12)), 2).fit(U, Y)


@pytest.mark.parametrize(
    ("make", "change", "cause"),
    [
        (esn, lambda m: setattr(m.reservoir, "leak_rate", 0.2), "leak_rate is 0.2"),
        (esn, lambda m: setattr(m, "alpha", 5), "alpha is 5"),
        (esn, lambda m: setattr(m.readout, "activation", "tanh"), "activation"),
        (esn, lambda m: setattr(m, "reservoir", reservoir(seed=1)), "seed is 1"),
        (esn, lambda m: m.reservoir.load_state_dict(reservoir(seed=1).state_dict()), "seed"),
        (deep, lambda m: setattr(m.layer.layers[1], "spectral_radius", 0), "1.spectral_radius"),
    ],
)
def test_a_stale_readout_is_refused_until_it_is_fitted_again(make, change, cause, tmp_path):
    model = pickle.loads(pickle.dumps(copy.deepcopy(make())))
    model.predict(U)
    change(model)
    for use in (model, model.predict, lambda u: model.generate(u, 1), lambda _: model.stream()):
        with pytest.raises(RuntimeError, match=cause):
            use(U)
    with pytest.raises(RuntimeError, match=cause):
        rt.save(model, tmp_path / "model")
    (other := make()).load_state_dict(model.state_dict())
    with pytest.raises(RuntimeError, match=cause):
        other.predict(U)
    assert model.fit(U, Y.tanh()).predict(U).isfinite().all()


def test_statistics_of_other_settings_make_a_stale_readout():
    model = esn()
    statistics = model.statistics(U, Y)
    model.reservoir.leak_rate = 0.2
    model.readout.solve(statistics)
    with pytest.raises(RuntimeError, match="leak_rate"):
        torch.export.export(model, (U,))


def test_what_does_not_make_a_readout_stale():
    model = esn(noise=0.1)
    model.reservoir.noise, model.reservoir.leak_rate = 0, 0.5
    model.reservoir.leak_rate = 1
    before = model.predict(U)
    model.reservoir.learn("leak_rate")
    model.reservoir.learned["leak_rate"].data += 0.3
    bent = model.predict(U)
    model.reservoir.spectral_radius = 0.1
    with pytest.raises(RuntimeError, match="spectral_radius"):
        model.partial_fit(U, Y)
    model.readout.keep()
    assert not torch.equal(before, bent) and not torch.equal(bent, model.predict(U))


def test_a_classifiers_summary_is_watched_too():
    model = rt.SequenceClassifier(reservoir(), 2).fit(u := U.view(12, 10, 2), [0, 1] * 6)
    model.summary = "max"
    with pytest.raises(RuntimeError, match="summary is 'max'"):
        model.predict(u)


@pytest.mark.parametrize(
    ("module", "name"),
    [
        (esn(), "leak_rate"),
        (esn(), "size"),
        (esn(), "washout"),
        (esn(), "output_activation"),
        (esn(), "input_to_readout"),
        (esn(), "differences"),
        (esn(), "normalise"),
        (deep(), "spectral_radius"),
        (deep().layer, "leak_rate"),
        (deep().layer, "concatenate"),
        (rt.NVAR(2), "delays"),
        (rt.ReservoirRNN(2, 3), "noise"),
        (rt.SequenceClassifier(reservoir(), 2), "input_scaling"),
        (rt.Ensemble(esn(), 2), "alpha"),
    ],
)
def test_an_assignment_that_would_do_nothing_is_refused(module, name):
    with pytest.raises(AttributeError, match=name):
        setattr(module, name, 0.2)


def test_divergence_crosses_process_boundaries():
    error = pickle.loads(pickle.dumps(rt.DivergenceError()))
    assert isinstance(error, rt.DivergenceError) and "diverged" in str(error)
