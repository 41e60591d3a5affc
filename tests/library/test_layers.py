from itertools import combinations_with_replacement

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from oracles import assert_near, randn
from sklearn.linear_model import Ridge

import reservoir_torch as rt
from reservoir_torch.weights import TOPOLOGIES

DOUBLE = {"dtype": torch.float64}


def small(inputs=2, size=12, **options):
    return rt.Reservoir(inputs, size, seed=0, **options, **DOUBLE)


LAYERS = {
    "deep": rt.Deep(small(noise=0.1), small(12, 5)),
    "parallel": rt.Parallel(small(), rt.NVAR(2, 3, 2, 2, **DOUBLE)),
    "squared": rt.Squared(rt.Deep(rt.NVAR(2, 1, **DOUBLE), small(5), concatenate=False)),
    "es2n": rt.ES2N(small(), 0.2),
    "nvar": rt.NVAR(2, 3, 3, 2, **DOUBLE),
    "bidirectional": rt.bidirectional(small()),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_network_is_ridge_regression_on_each_sequences_own_features(name, tmp_path, monkeypatch):
    monkeypatch.setattr("reservoir_torch.engine.runner.chunk_shape", lambda *_: (40, 16))
    layer, lengths = LAYERS[name], (50, 3, 9, 70, 8)
    u, y = ([randn(n, 2, seed=n + side, **DOUBLE) for n in lengths] for side in (0, 100))
    network = rt.Network(layer, 2, alpha=0.1).fit(u, y, washout=4)
    x = [layer(one, sequence_ids=[n])[0] for n, one in enumerate(u)]
    ridge = Ridge(0.1).fit(*(torch.cat([one[4:] for one in side]) for side in (x, y)))
    rt.save(network, tmp_path / "n")
    for model in (network, rt.load(tmp_path / "n")):
        np.testing.assert_allclose(
            torch.cat(model.predict(u)), ridge.predict(torch.cat(x)), atol=1e-8
        )


@given(
    st.sampled_from([*LAYERS][:5]),
    st.integers(0, 9),
    st.lists(st.integers(0, 9), min_size=2, max_size=2),
)
def test_pieces_equal_the_whole(name, cut, lengths):
    layer, u, lengths = LAYERS[name], randn(2, 9, 2, **DOUBLE), np.array(lengths)
    first, state = layer(u[:, :cut], None, lengths.clip(max=cut))
    second, last = layer(u[:, cut:], state, (lengths - cut).clip(0), step=cut)
    torch.testing.assert_close((torch.cat([first, second], 1), last), layer(u, None, lengths))


@pytest.mark.parametrize("name", [*LAYERS][1:5])
@pytest.mark.parametrize("prefix", [2, 40])
def test_generating_is_predicting_ones_own_outputs(name, prefix):
    u = randn(2, 40, 2, **DOUBLE)
    network = rt.Network(LAYERS[name], 2, alpha=10).fit(u, u.roll(1, 2))
    future = network.generate(u := u[:, :prefix] / 4, 6)
    assert_near(network.predict(torch.cat([u, future], 1))[:, prefix - 1 : -1], future, 1e-9)


def test_a_reversed_layer_starts_at_each_sequences_own_end():
    u = randn(2, 9, 2)
    states = rt.Reversed(small())(u, lengths=[9, 4])[0][1]
    assert torch.equal(states[:4], small()(u[1, :4].flip(0))[0].flip(0)) and not states[4:].any()


def test_nvar_has_its_delays_and_their_products():
    u = randn(9, 2)
    linear = torch.cat([u[8], u[5]]).tolist()
    products = [a * b * c for a, b, c in combinations_with_replacement(linear, 3)]
    assert rt.NVAR(2, 2, 3, 3)(u)[0][8].tolist() == pytest.approx(linear + products, rel=1e-5)


def test_nvar_continues_the_henon_map_exactly():
    series = rt.datasets.henon(320)
    network = rt.Network(rt.NVAR(2, 1, **DOUBLE), 2, alpha=0, solver="qr")
    forecast = network.fit(series[:299], series[1:300]).generate(series[:300], 20)
    assert_near(forecast, series[300:], 1e-8)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_es2n_follows_its_equation(dtype):
    reservoir, u = rt.Reservoir(2, 100, seed=0, dtype=dtype), randn(50, 2, dtype=dtype)
    w, x, expected = reservoir.dense_weights(), torch.zeros(100, dtype=dtype), []
    for row in u:
        expected.append(
            x := 0.1 * (w.recurrent @ x + w.input @ row + w.bias).tanh() + 0.9 * x.roll(1)
        )
    tolerance = 1e-5 if dtype == torch.float32 else 1e-12
    assert_near(rt.ES2N(reservoir, 0.1, "ring")(u)[0], torch.stack(expected), tolerance)


def test_es2n_remembers_more_than_its_reservoir():
    reservoir = small(1, 50, input_scaling=0.1, bias_scaling=0)
    assert rt.memory_capacity(rt.ES2N(reservoir)) > 1.5 * rt.memory_capacity(reservoir)


def test_intrinsic_plasticity_reaches_the_wanted_moments():
    u = randn(2, 600, 2) + 1
    states = rt.intrinsic_plasticity(small(size=30, input_scaling=2), u, mean=0.1, std=0.2)(u)[0]
    assert (states.mean((0, 1)) - 0.1).abs().max() < 0.03
    assert (states.std((0, 1)) - 0.2).abs().max() < 0.03
    states = rt.intrinsic_plasticity(small(activation="sigmoid"), u, mean=0.1)(u)[0]
    assert (states.mean((0, 1)) - 0.1).abs().max() < 0.03


@pytest.mark.parametrize("size", [1, 2, 7, 150])
@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_every_topology_has_its_radius(topology, size):
    reservoir = small(size=size, topology=topology, spectral_radius=0.8)
    w = reservoir.dense_weights().recurrent
    if topology == "delay_line":
        assert torch.equal(w, 0.8 * torch.ones(size - 1, **DOUBLE).diag(-1))
    else:
        assert float(torch.linalg.eigvals(w).abs().max()) == pytest.approx(0.8, rel=2e-3)
    assert reservoir(randn(20, 2))[0].isfinite().all()


def test_topologies_have_their_marks():
    def matrix(topology):
        return small(size=300, topology=topology, spectral_radius=1).dense_weights().recurrent

    def clustering(links):
        return ((links @ links) * links).sum() / (links.sum(0) * (links.sum(0) - 1)).sum()

    assert torch.equal(matrix("ring"), torch.eye(300, **DOUBLE).roll(1, 0))
    assert_near(matrix("orthogonal") @ matrix("orthogonal").T, torch.eye(300, **DOUBLE), 2e-3)
    random, near, hubs = (
        (matrix(k) != 0).double() for k in ("erdos_renyi", "small_world", "scale_free")
    )
    assert clustering(near) > 8 * clustering(random) and hubs.sum(0).max() > 2 * random.sum(0).max()


def test_the_sequence_classifier(tmp_path):
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2], 20)
    u = [
        np.sin(np.arange(rng.integers(20, 60)) * (0.3 + 0.3 * k) + rng.random() * 6) for k in labels
    ]
    model = rt.SequenceClassifier(rt.Squared(small(1, 30)), 3, splits=[0.5]).fit(
        u[::2], labels[::2]
    )
    rt.save(model, tmp_path / "c")
    assert rt.load(tmp_path / "c").predict(u[1::2]).tolist() == labels[1::2].tolist()
    assert_near(model(u[5][:, None]).detach(), model.scores(u)[5], 1e-9)


def test_pooling_ignores_padding():
    x = -torch.arange(12.0).view(2, 6, 1)
    found = [rt.pool(x, [6, 1], summary, [0.5]).tolist() for summary in ("mean", "max", "last")]
    np.testing.assert_allclose(
        found, [[[-1, -4], [-6, -6]], [[0, -3], [-6, -6]], [[-2, -5], [-6, -6]]]
    )


def test_an_rnn_is_saved_whole(tmp_path):
    rnn, u = rt.ReservoirRNN(2, 6, 2, batch_first=True, bidirectional=True), randn(3, 5, 2)
    rt.save(rnn, tmp_path / "r")
    torch.testing.assert_close(rt.load(tmp_path / "r")(u), rnn(u))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: rt.Deep(small(), small()), "takes 2, but is fed 12"),
        (lambda: rt.Parallel(small(feedback_size=1)), "only be in an ESN"),
        (lambda: rt.ESN(LAYERS["deep"], 1), "a Network takes any layer"),
        (lambda: rt.NVAR(100, 10, 5), "number of features"),
        (lambda: rt.ES2N(small(leak_rate=0.5)), "default leak_rate"),
        (lambda: small(topology="ring", recurrent_density=0.5), "takes no recurrent_density"),
        (lambda: small().learn("size"), "learnable setting"),
    ],
)
def test_mistakes_are_named(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
