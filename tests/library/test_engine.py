"""Every layer generates, streams and sweeps. The reference is its own `forward`, step by step."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from oracles import assert_near, randn
from torch import nn

import reservoir_torch as rt

DOUBLE = {"dtype": torch.float64}
U = randn(2, 150, 2)
Y = U.roll(1, 2).tanh()


def reservoir(inputs=2, size=14, seed=0, **options):
    return rt.Reservoir(inputs, size, seed=seed, **options, **DOUBLE)


class Mean(rt.Layer):
    """A running mean, written as the manual says."""

    def __init__(self, channels):
        super().__init__()
        self.input_size = self.size = channels

    def forward(self, u, state=None, lengths=None):
        state, means = torch.zeros_like(u[:, 0]) if state is None else state, []
        for row in u.unbind(1):
            means.append(state := 0.7 * state + 0.3 * row)
        return torch.stack(means, 1), state


def linear(*sizes):
    layer = nn.Linear(*sizes, **DOUBLE)
    layer.load_state_dict({"weight": randn(*sizes[::-1]) / 3, "bias": randn(sizes[1])})
    return layer


BUILT_IN = {
    "reservoir": lambda: reservoir(activation="relu", leak_rate=np.linspace(0.2, 1, 14)),
    "deep": lambda: rt.Deep(reservoir(noise=0.05), reservoir(14, 40, 7, noise=0.1)),
    "last": lambda: rt.Deep(rt.NVAR(2, 2, 1, 3, **DOUBLE), reservoir(4), concatenate=False),
    "mixture": lambda: rt.Parallel(rt.Squared(reservoir()), rt.NVAR(2, 3, **DOUBLE)),
    "es2n": lambda: rt.Deep(rt.ES2N(reservoir(), 0.3), rt.ES2N(reservoir(14), 0.5, "ring")),
    "nvar": lambda: rt.NVAR(2, 2, 3, 2, **DOUBLE),
    "local": lambda: rt.Local(rt.Squared(reservoir(3)), groups=2, overlap=1),
}
LAYERS = BUILT_IN | {
    "own": lambda: Mean(2).double(),
    "own within": lambda: rt.Deep(reservoir(noise=0.1), Mean(14)),
    "modules": lambda: rt.Deep(linear(2, 5), nn.GELU(), reservoir(5)),
}


def fitted(name, readout=2, **options):
    options = {"alpha": 30, **options} if readout == 2 else options
    return rt.Network(LAYERS[name](), readout, **options).fit(U, Y)


@torch.no_grad()
def by_hand(model, prefix, steps, feed=lambda y: y):
    y, state = model(prefix)
    outputs = [y[:, -1:]]
    for step in range(prefix.shape[1], prefix.shape[1] + steps - 1):
        y, state = model(feed(outputs[-1]), state, step=step)
        outputs.append(y)
    return torch.cat(outputs, 1)


@pytest.mark.parametrize("name", LAYERS)
def test_predicting_generating_and_streaming(name):
    model, prefix = fitted(name, input_to_readout=name != "local"), U[:, :30] / 2
    with torch.enable_grad():
        assert_near(model.predict(U), model(U)[0])
    expected = by_hand(model, prefix, 12)
    assert_near(model.generate(prefix, 12), expected)
    live = model.stream()
    pieces = [live(prefix[:, :9]), live(prefix[:, 9:])[:, -1:], live(steps=4), live(steps=7)]
    assert_near(torch.cat(pieces[1:], 1), expected)


@pytest.mark.parametrize("name", LAYERS)
def test_sampled_tokens_are_fed_back(name):
    model, prefix = fitted(name), torch.eye(2).double()[(U[:, :20, 0] > 0).long()]
    tokens = model.generate(prefix, 15, sampler=rt.Sampler([rt.Head(2, temperature=0)]))
    expected = by_hand(model, prefix, 15, lambda y: torch.eye(2).double()[y.argmax(2)])
    assert torch.equal(tokens[..., 0], expected.argmax(2))


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_layers_are_never_called(name, monkeypatch):
    for kind in (rt.Reservoir, rt.NVAR, rt.ES2N):
        monkeypatch.setattr(kind, "forward", lambda *_, **__: pytest.fail("a Python call"))
    assert fitted(name).generate(U[:, :9] / 2, 5).shape == (2, 5, 2)


@pytest.mark.parametrize("readout", [rt.RLS(54, 2), rt.LMS(54, 2, activation="tanh")])
def test_any_readout_closes_the_loop(readout):
    model = fitted("deep", readout)
    assert_near(model.generate(U, 6), by_hand(model, U, 6))


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("u", [U, U[0]])
def test_predict_goes_on_from_a_state(name, u):
    model = fitted(name)
    first, state = model.predict(u[..., :40, :], return_state=True)
    torch.testing.assert_close(state, model(u[..., :40, :])[1])
    second = model.predict(u[..., 40:, :], state=state, step=40)
    assert_near(torch.cat([first, second], -2), model.predict(u))


@given(
    st.sampled_from([*BUILT_IN]),
    st.sampled_from([(2,), (1, 2), (1, 1, 2)]),
    st.sampled_from([np.asarray, torch.as_tensor]),
    st.booleans(),
)
def test_single_steps_equal_one_run(name, shape, form, sampled):
    model, u = fitted(name), U[0, :12]
    sampler = rt.Sampler([rt.Head(2, temperature=0.3)]) if sampled else None
    live, steps = model.stream(sampler=sampler, seed=4), []
    for number, row in enumerate(u):
        steps.append(live(form(row.view(shape))))
        assert steps[-1].shape[:-1] == shape[:-1] and live.step == number + 1
        if number == 5:
            with pytest.raises(ValueError, match="NaN or infinity"):
                live(form((row / 0).view(shape)))
            live = copy.deepcopy(live)
    whole = model.stream(sampler=sampler, seed=4)
    assert torch.equal(torch.stack(steps).view(12, -1), whole(u))
    torch.testing.assert_close(live.state, whole.state, atol=0, rtol=0)


def test_single_steps_are_packed_once_and_follow_every_change(monkeypatch):
    model, twin, row = fitted("deep"), fitted("deep"), U[0, 0]
    live, slow = model.stream(), twin.stream()

    def agree(**options):
        for _ in range(4):
            assert torch.equal(live(row, **options), slow(row[None], lengths=[1], **options)[0])
        twin.readout.keep()
        ahead = twin.predict(row[None, None], state=live.state, step=live.step)[0]
        assert torch.equal(live(row), ahead[0]) and torch.equal(slow(row[None], lengths=[1]), ahead)

    agree()
    agree(controls={"leak_rate": 0.3, "input_offset": np.array([0.2])})
    with monkeypatch.context() as patch:
        patch.setattr(rt.kernels.cpu.launch, "prepare", lambda *_: pytest.fail("packed again"))
        stepped = live(row)
    assert torch.equal(stepped, slow(row[None], lengths=[1])[0])
    for one in (model, twin):
        one.readout.weight.data.mul_(0.5)
    agree()
    for one in (model, twin):
        nn.utils.vector_to_parameters(randn(110) / 9, one.parameters())
    agree()
    for one in (model, twin):
        one.layer.layers[1].spectral_radius = 0.2
    agree()
    for one in (model, twin):
        one.fit(U, -Y)
    agree()
    with pytest.raises(ValueError, match="leak_rate"):
        live(row, controls={"leak_rate": 2})


def test_local_readouts_are_each_groups_own_network():
    part = rt.Squared(reservoir(4))
    u, y = randn(300, 6), randn(300, 6, seed=1)
    y[:, :2] = u[:, :2].roll(1, 0)
    model = rt.Network(rt.Local(part, groups=3, overlap=1), 6).fit(u, y, washout=20)
    for group, window in enumerate([[5, 0, 1, 2], [1, 2, 3, 4], [3, 4, 5, 0]]):
        own = slice(2 * group, 2 * group + 2)
        alone = rt.Network(part, 2).fit(u[:, window], y[:, own], washout=20)
        assert_near(model.predict(u)[:, own], alone.predict(u[:, window]), 1e-7)
        assert model.alpha[2 * group] == alone.alpha


def test_local_reservoirs_forecast_a_field(tmp_path):
    field = rt.datasets.kuramoto_sivashinsky(6100, length=22, points=32)
    layer = rt.Local(rt.Squared(rt.Reservoir(4 + 12, 200, input_scaling=0.1, seed=0)), 8, 6)
    rt.save(rt.Network(layer, 32).fit(field[:6000], field[1:6001], washout=50), tmp_path / "m")
    truth = field[6001:]
    held = rt.valid_time(field[6000].expand_as(truth), truth)
    assert rt.valid_time(rt.load(tmp_path / "m").generate(field[:6001], 99), truth) > 3 * held


@pytest.mark.parametrize("every", [1, 3])
@pytest.mark.parametrize("name", ["reservoir", "mixture"])
def test_force_is_rls_on_its_own_outputs(name, every):
    model, y = rt.Network(LAYERS[name](), 1), Y[0, :50, :1]
    stream = rt.force(model, U[0, :50, :1], y, alpha=2, every=every)
    rule, state, output = rt.RLS(model.layer.size, 1, alpha=2, **DOUBLE), None, y[:1] * 0
    for step, row in enumerate(U[0, :50, :1].split(1), 1):
        x, state = model.layer(torch.cat([row, output], 1), state)
        output = rule(x).detach() if rule.fitted else output
        if step % every == 0 or step == 50:
            rule.partial_fit(x, y[step - 1 : step])
    assert_near(model.readout.weight, rule.weight)
    assert_near(stream(row), rule(model.layer(torch.cat([row, output], 1), state)[0]))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: rt.Deep(nn.GELU(), reservoir()), "Stepwise"),
        (lambda: rt.Deep(reservoir(), nn.GRU(14, 3)), "subclass rt.Layer"),
        (lambda: rt.Network(rt.Layer(), 1), "must set self.input_size"),
        (lambda: rt.Network(rt.bidirectional(reservoir()), 2).fit(U, Y).generate(U, 2), "causal"),
        (lambda: fitted("deep").predict(U, state=torch.zeros(2, 54), step=0), "tuple of 2"),
        (lambda: rt.Network(rt.Local(reservoir(3), 2, 1), 3), "equal groups"),
        (lambda: reservoir(leak_rate=[0.5, 0.5]), "one value or 14"),
    ],
)
def test_mistakes_are_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.parametrize("batch_size", [None, 4])
@pytest.mark.parametrize(
    ("name", "grid"),
    [
        ("deep", {"size": [5, 9], "1.leak_rate": [0.3, 1], "seed": [0, 1], "alpha": [None, 3]}),
        ("last", {"delays": [1, 3], "input_to_readout": [False, True], "differences": [True]}),
        ("mixture", {"0.spectral_radius": [0.1, 1], "order": [1, 2], "intercept": [False]}),
        ("es2n", {"proximity": [0.1, 0.6], "1.size": [6], "seed": [3, 4]}),
        ("local", {"overlap": [0, 1], "leak_rate": [0.5, 1], "alpha": [None, 1]}),
        ("own within", {"leak_rate": [0.5, 1]}),
    ],
)
def test_sweep_rows_equal_lone_runs(name, grid, batch_size):
    model, valid = fitted(name), (U.flip(1), Y.flip(1))
    result = rt.sweep(model, grid, (U, Y), valid, washout=5, batch_size=batch_size)
    for row in result.rows:
        alone = model.replace(**{key: row[key] for key in grid}).fit(U, Y, washout=5)
        assert row["score"] == pytest.approx(
            rt.nrmse(alone.predict(valid[0])[:, 5:], valid[1][:, 5:])
        )
    assert len({row["score"] for row in result.rows}) == len(result.rows)
    best = rt.nrmse(result.model.predict(valid[0])[:, 5:], valid[1][:, 5:])
    assert best == pytest.approx(result.best["score"])


def test_bare_keys_set_every_reservoir_and_dotted_ones_set_one():
    changes = {"leak_rate": 0.5, "1.leak_rate": 0.2, "size": 100, "seed": 3}
    first, second = fitted("deep").replace(**changes).layer.layers
    assert (first.leak_rate, second.leak_rate, second.input_size) == (0.5, 0.2, 100)
    assert first.seed == 3 != second.seed and second.input_scaling == 0.15
    for key, cause in (("2.size", "its parts are: 0, 1"), ("delays", "unknown setting")):
        with pytest.raises(ValueError, match=cause):
            fitted("deep").replace(**{key: 3})


def test_swept_washouts_are_scored_on_the_same_steps():
    model = fitted("reservoir")
    for row in rt.sweep(model, {"washout": [0, 60]}, (U, Y), (U, Y)).rows:
        alone = model.replace().fit(U, Y, washout=row["washout"]).predict(U)
        assert row["score"] == pytest.approx(rt.nrmse(alone[:, 60:], Y[:, 60:]))


def test_online_readouts_and_backward_layers_are_swept():
    model = rt.Network(rt.bidirectional(reservoir()), rt.LMS(28, 2, normalised=False))
    good, wild = rt.sweep(model, {"rate": [0.01, 1e6]}, (U, Y), (U, Y)).rows
    assert good["score"] == pytest.approx(
        rt.nrmse(model.replace(rate=0.01).fit(U, Y).predict(U), Y)
    )
    assert wild["status"] == "failed"


@pytest.mark.parametrize("batch_size", [None, 2])
def test_a_classifier_is_swept(batch_size):
    u = [one[: 6 + n % 5] for n, one in enumerate(randn(80, 10, 2))]
    labels = [int(one[-2, 0] > 0) for one in u]
    model = rt.SequenceClassifier(reservoir(size=30), 2)
    grid = {"summary": ["mean", "last"], "spectral_radius": [0, 0.7], "alpha": [None, 100]}
    sets = (u[:50], labels[:50]), (u[50:], labels[50:])
    result = rt.sweep(model, grid, *sets, batch_size=batch_size)
    for row in result.rows:
        alone = model.replace(**{key: row[key] for key in grid}).fit(*sets[0])
        assert row["score"] == np.mean(alone.predict(u[50:]).numpy() == labels[50:])
    assert (result.best["summary"], result.best["spectral_radius"]) == ("last", 0.7)
    assert np.mean(result.model.predict(u[50:]).numpy() == labels[50:]) == result.best["score"]


@pytest.mark.parametrize("alpha", [None, 1])
def test_probabilities_are_calibrated(alpha):
    labels = np.arange(3000) % 3
    u = randn(3000, 4, 2) + 0.5 * torch.eye(3)[labels, None, :2]
    model = rt.SequenceClassifier(reservoir(), 3, alpha=alpha).fit(u[:1500], labels[:1500])
    chance, guess = model.predict_proba(u[1500:]).max(1)
    right = (guess.numpy() == labels[1500:]).mean()
    assert 0.4 < right < 0.8 and float(chance.mean()) == pytest.approx(right, abs=0.04)


@pytest.mark.parametrize(
    "model",
    [
        rt.Network(LAYERS["deep"](), 1, input_to_readout=True),
        rt.Network(LAYERS["own within"](), 1, differences=True),
        rt.ESN(reservoir(feedback_size=1), 1),
    ],
)
def test_a_horizon_scores_free_runs_from_several_origins(model):
    x = 50 + 9 * torch.cat([U[0, :, :1], U[1, :, :1].cumsum(0).sin()], 1)
    u, y = x[:-1], x[1:, 1:]
    grid, seen = {"leak_rate": [0.5], "noise": [0], "alpha": [1]}, []

    def score(*pair):
        seen.append(pair)
        return 0

    options = {"washout": 20, "horizon": 10, "origins": 3}
    result = rt.sweep(model, grid, (u, y), (u, y), **options)
    rt.sweep(model, grid, (u, y), (u, y), **options, score=score)
    ((forecasts, truths),), origins = seen, (20, 80, 139)
    assert torch.equal(truths, torch.stack([y[t : t + 10] for t in origins]))
    for forecast, t in zip(forecasts, origins, strict=True):
        assert_near(forecast, result.model.generate((u[:t], y[:t]), inputs=u[t : t + 10, :1]))
    assert result.best["score"] == pytest.approx(rt.nrmse(forecasts, truths))


def test_a_horizon_needs_a_loop_and_room():
    with pytest.raises(ValueError, match="a loop to close"):
        rt.sweep(fitted("deep"), {"seed": [0]}, (U, Y), (U, Y), horizon=5)
    series = U[:, :-1], U[:, 1:]
    with pytest.raises(ValueError, match="longest sequence has 149 steps"):
        rt.sweep(fitted("deep"), {"seed": [0]}, series, series, horizon=140, washout=10)


@pytest.mark.parametrize("name", ["deep", "local", "own within"])
def test_an_ensemble_is_its_members_run_alone(name, tmp_path):
    model, x = rt.Network(LAYERS[name](), 2), 100 + 10 * U
    ensemble = rt.Ensemble(model, members=3).fit(x, Y + x, washout=5)
    alone = [
        one.fit(x, Y + x, washout=5) for one in (model, *(model.replace(seed=n) for n in (1, 2)))
    ]
    forecasts = torch.stack([one.generate(x, 6) for one in alone])
    assert_near(ensemble.forecasts(x, 6), forecasts, 1e-7)
    assert_near(ensemble.generate(x, 6), forecasts.median(0).values, 1e-7)
    predicted = torch.stack([one.predict(x) for one in alone]).median(0).values
    assert_near(ensemble.predict(x), predicted, 1e-7)
    assert_near(ensemble(x), predicted, 1e-7)
    bands = ensemble.quantiles(x, 6, paths=4)
    assert bands.shape == (3, 2, 6, 2) and (bands.diff(dim=0) > 0).all()
    if name != "own within":
        rt.save(ensemble, tmp_path / "e")
        assert torch.equal(rt.load(tmp_path / "e").quantiles(x, 6, paths=4), bands)


@pytest.mark.parametrize("differences", [False, True])
def test_quantiles_are_those_of_a_known_process(differences):
    keep, x = 1 if differences else 0.8, [0.0]
    for shock in randn(3000).tolist():
        x.append(keep * x[-1] + shock)
    x = 500 + 20 * np.array(x)
    model = rt.ESN(reservoir(1, 30), 1, differences=differences)
    low, high = rt.Ensemble(model, 4).fit(x[:-1], x[1:]).quantiles(x, 8, [0.1, 0.9], paths=500)
    deviations = 20 * np.sqrt(np.cumsum(keep ** (2 * np.arange(8.0))))
    assert (high - low)[:, 0].numpy() == pytest.approx(2 * 1.2816 * deviations, rel=0.12)


class Keyed(Mean):
    def forward(self, u, state=None, lengths=None):
        means, last = super().forward(u, state and state["mean"])
        return means, {"mean": last}


@pytest.mark.parametrize("kind", [Mean, Keyed])
def test_padding_never_moves_the_state_of_a_users_layer(kind):
    model = rt.Network(rt.Deep(reservoir(), kind(14)), 2, alpha=1).fit(U, Y)
    whole, pasts = model.predict(U[0]), [U[0, :30], U[0, :50]]
    for state in (
        model.predict(pasts, return_state=True)[1],
        model(U[[0, 0], :60], None, [30, 50])[1],
    ):
        assert_near(model.predict([U[0, 30:40], U[0, 50:60]], state=state)[0], whole[30:40])
    assert_near(model.generate(pasts, 5)[0], model.generate(pasts[0], 5))
    assert_near(model(U[0, 30:], model(U[0, :30])[1])[0], whole[30:])
    assert rt.Ensemble(model, 2).fit(U, Y).quantiles(U, 3, paths=2).shape == (3, 2, 3, 2)


def test_plain_modules_are_evaluated_and_copied():
    def network(*modules):
        return rt.Network(rt.Deep(reservoir(), linear(14, 5), *modules), 2, alpha=1).fit(U, Y)

    plain, model = network(nn.ReLU(), nn.Identity()), network(nn.ReLU(True), nn.Dropout())
    assert torch.equal(model.generate(U, 4), plain.generate(U, 4)) and model.layer.training
    model.replace().layer.layers[1].module.weight.data.zero_()
    assert torch.equal(model.predict(U), plain.predict(U))


def test_a_closed_loop_goes_on_from_a_state_or_says_why_not():
    model, u = rt.ESN(reservoir(), 1, alpha=1).fit(9 + U, 9 + Y[..., 1:]), 9 + U[..., :1]
    state = model.predict(u[:, :40], return_state=True)[1]
    assert_near(model.predict(u[:, 40:], state=state), model.predict(u)[:, 40:])
    assert_near(model.predict(u, state=0 * state), model.predict(u))
    model = rt.ESN(reservoir(feedback_size=2), 2).fit(U, Y)
    for options in ({"teacher": Y}, {"sampler": rt.Sampler([rt.Head(2)])}):
        with pytest.raises(ValueError, match="what was last fed back"):
            model.predict(U, state=state, **options)


def test_quantiles_pass_through_the_output_activation():
    y = (0.5 * randn(2000, 1)).sigmoid()
    ensemble = rt.Ensemble(rt.ESN(reservoir(1), 1, output_activation="sigmoid"), 2)
    band = ensemble.fit(y[:-1], y[1:]).quantiles(y, 1, [0.1, 0.9], paths=2000)
    assert_near(band.flatten(), y.quantile(torch.tensor([0.1, 0.9]).double()), 0.02)
