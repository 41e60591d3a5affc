"""Data in any units gives about the result of standardised data."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from oracles import assert_near, randn
from statsmodels import datasets

import reservoir_torch as rt
from reservoir_torch.sklearn import ESNClassifier, ESNRegressor

DOUBLE = {"dtype": torch.float64}
TIME = torch.arange(700.0, dtype=torch.float64)[:, None]
WAVES = torch.cat([(TIME / 5).sin(), (TIME / 7).cos() + 0.3 * (TIME / 3).sin()], 1)
STANDARD = (WAVES - WAVES[:600].mean(0)) / WAVES[:600].std(0, correction=0)
CENTRE, SPREAD = torch.tensor([[1e8, -3e-6], [1, 1e-7]], dtype=torch.float64)
RAW = STANDARD * SPREAD + CENTRE


def standard(values):
    return (values - CENTRE) / SPREAD


def reservoir(inputs=2, size=60, **options):
    return rt.Reservoir(inputs, size, seed=0, **options)


MODELS = {
    "esn": lambda: rt.ESN(reservoir(), 2, alpha=1e-3),
    "automatic alpha": lambda: rt.ESN(reservoir(), 2, input_to_readout=True),
    "feedback": lambda: rt.ESN(reservoir(feedback_size=2, feedback_scaling=0.2), 2, alpha=1e-2),
    "deep": lambda: rt.Network(rt.Deep(reservoir(), reservoir(60, 30)), 2, alpha=1e-3),
    "nvar": lambda: rt.Network(rt.NVAR(2, 4), 2, alpha=1e-2),
    "es2n": lambda: rt.Network(rt.ES2N(reservoir(), 0.5), 2, alpha=1e-2),
    "rls": lambda: rt.Network(reservoir(), rt.RLS(60, 2)),
    "module": lambda: rt.Network(rt.Deep(reservoir(), torch.nn.Tanh()), 2, alpha=1e-3),
}


@pytest.mark.parametrize("name", MODELS)
def test_every_way_to_run_a_model_answers_in_the_users_units(name, tmp_path):
    plain, raw = (MODELS[name]().fit(x[:600], x[1:601], washout=50) for x in (STANDARD, RAW))
    expected = plain.generate(STANDARD[:601], 20)
    assert rt.nrmse(expected[:10], STANDARD[601:611]) < 0.7

    live = raw.stream().prime(RAW[:601])
    stepped = torch.cat([live(steps=1) for _ in range(20)])
    copies = [MODELS[name]()]
    copies[0].load_state_dict(raw.state_dict())
    if name != "module":
        rt.save(raw, tmp_path / "model")
        copies.append(rt.load(tmp_path / "model"))
    for forecast in (stepped, *(one.generate(RAW[:601], 20) for one in (raw, *copies))):
        assert_near(standard(forecast), expected, 5e-3)
    for outputs in (raw.predict(RAW), raw(RAW)[0], raw.stream()(RAW)):
        assert_near(standard(outputs)[50:], plain.predict(STANDARD)[50:], 5e-3)


@given(st.floats(-12, 12), st.floats(-1e6, 1e6))
def test_any_factor_and_offset(power, offset):
    wave = (STANDARD[:, :1] + offset) * 10**power
    esn = rt.ESN(reservoir(1), 1).fit(wave[:600], wave[1:601], washout=50)
    assert rt.nrmse(esn.generate(wave[:601], 50), wave[601:651]) < 0.02


def test_large_whole_numbers_keep_their_digits():
    counts = (1e9 + 20 * STANDARD[:, 0]).round().long().numpy()
    esn = rt.ESN(reservoir(1), 1).fit(counts[:-1], counts[1:], washout=50)
    assert rt.nrmse(esn.predict(counts[:-1])[50:], counts[51:]) < 0.05


def test_float32_targets_give_float32_and_extreme_ones_are_named():
    wave = (1e5 + 1e3 * STANDARD[:, :1]).float()
    forecast = rt.ESN(reservoir(1), 1).fit(wave[:600], wave[1:601]).generate(wave[:601], 50)
    assert forecast.dtype == torch.float32 and rt.nrmse(forecast, wave[601:651]) < 0.01
    with pytest.raises(ValueError, match="float64"):
        rt.ESN(reservoir(), 2).fit(STANDARD, STANDARD * 1e-40)


def test_raw_lorenz_is_forecast_as_long_as_standardised():
    raw = rt.datasets.lorenz(4000)
    times = []
    for x in (raw, (raw - raw[:3000].mean(0)) / raw[:3000].std(0)):
        esn = rt.ESN(reservoir(3, 300), 3).fit(x[:3000], x[1:3001], washout=100)
        times.append(rt.valid_time(esn.generate(x[:3001], 999), x[3001:], step=0.018))
    assert times[0] > max(0.7 * times[1], 2)


@pytest.mark.parametrize(
    "rows",
    [
        randn(500, 3),
        rt.datasets.narma(500)[0],
        rt.datasets.mackey_glass(500),
        torch.eye(500)[:, :4],
        torch.ones(9, 1),
        torch.linspace(0, 1, 99)[:, None],
    ],
)
def test_data_of_order_one_is_left_alone(rows):
    assert rt.Scale.of(rows, series=True) == rt.Scale.none(rows.shape[1])


def test_sparse_channels_keep_their_zeros_and_trends_get_room():
    rows = torch.cat([100 * torch.eye(400)[:, :1], 50 + randn(400, 1), TIME[:400]], 1)
    scale = rt.Scale.of(rows, series=True)
    assert scale.centre == pytest.approx([0, rows[:, 1].mean().item(), 199.5])
    deviations = rows.std(0, correction=0).tolist()
    assert scale.spread == pytest.approx([100, deviations[1], 5 * deviations[2]])


def test_given_matrices_and_normalise_decide_what_is_heard():
    own = rt.Reservoir.from_weights(np.zeros((2, 2)), np.eye(2), activation="identity")
    x, fixed = 100 + 10 * STANDARD, rt.Scale([1, 2], [3, 4])
    assert rt.ESN(own, 2).fit(x, x).scale == rt.Scale.none(2)
    assert rt.ESN(reservoir(), 2, normalise=False).fit(x, x).scale == rt.Scale.none(2)
    assert rt.ESN(reservoir(), 2, normalise=fixed).replace(size=9).fit(x, x).scale == fixed
    assert rt.ESN(own, 2, normalise=True).fit(x, x).scale.centre == pytest.approx(100, abs=1)


def test_batches_and_partial_fits_share_one_scale():
    pieces = [(u, u.roll(1, 0)) for u in RAW.split(100)]
    whole = MODELS["esn"]().fit(*map(list, zip(*pieces, strict=True)))

    def reusing_one_array():
        u, y = torch.empty_like(pieces[0][0]), torch.empty_like(pieces[0][0])
        for pair in pieces:
            yield u.copy_(pair[0]), y.copy_(pair[1])

    streamed = MODELS["esn"]().fit(reusing_one_array())
    assert streamed.scale == whole.scale
    assert_near(standard(streamed.predict(RAW)), standard(whole.predict(RAW)), 1e-4)

    first = MODELS["esn"]().partial_fit(*pieces[0])
    scale, before = first.scale, first.predict(RAW)
    with pytest.raises(ValueError, match=r"channel 0 is about .* times as large"):
        first.partial_fit(STANDARD, STANDARD)
    with pytest.raises(ValueError, match="NaN"):
        first.fit([(STANDARD, STANDARD), (STANDARD, STANDARD / 0)])
    assert torch.equal(first.predict(RAW), before)
    assert first.partial_fit(*pieces[1]).scale == scale


def test_statistics_carry_their_units():
    one, other = MODELS["esn"](), MODELS["esn"]()
    statistics = one.statistics(RAW, RAW)
    other.readout.solve(statistics)
    assert rt.nrmse(other.predict(RAW), RAW) < 0.01
    with pytest.raises(ValueError, match="different units"):
        statistics.merge(MODELS["esn"]().statistics(STANDARD, STANDARD))


def test_a_sweep_ranks_as_on_standardised_data():
    def scores(x):
        sets = (x[:500], x[1:501]), (x[500:-1], x[501:])
        grid = {"leak_rate": [0.2, 1], "alpha": [1e-2, 10]}
        result = rt.sweep(MODELS["esn"](), grid, *sets, washout=50)
        assert rt.nrmse(result.model.predict(x[:-1])[50:], x[51:]) < 0.05
        return [row["score"] for row in result.rows]

    assert scores(RAW) == pytest.approx(scores(STANDARD), rel=0.05)


def test_force_in_the_users_units():
    y = 1e6 + 50 * (torch.arange(2200.0, dtype=torch.float64) / 15).sin()[:, None]
    chaotic = reservoir(0, 200, spectral_radius=1.3, leak_rate=0.1, feedback_size=1)
    stream = rt.force(rt.ESN(chaotic, 1), None, y[:2000], every=2)
    assert rt.nrmse(stream(steps=200), y[2000:]) < 0.1


def test_classifiers_and_estimators():
    labels = np.arange(60) % 2
    u = 1e5 + 1e3 * np.sin(np.arange(40) * (0.3 + 0.3 * labels[:, None]) + np.arange(60)[:, None])
    model = rt.SequenceClassifier(reservoir(1), 2).fit(u[:40, :, None], labels[:40])
    assert model.predict(u[40:, :, None]).tolist() == labels[40:].tolist()
    assert model(torch.from_numpy(u[40:, :, None])).argmax(1).tolist() == labels[40:].tolist()
    assert ESNClassifier(40, random_state=0).fit(u[:40], labels[:40]).score(u, labels) == 1
    x = RAW.numpy()
    assert (
        ESNRegressor(60, washout=50, random_state=0).fit(x[:-1], x[1:]).score(x[:-1], x[1:]) > 0.999
    )


def test_intrinsic_plasticity_adapts_to_raw_data():
    u = 300 + 40 * randn(2, 400, 2)
    states = rt.intrinsic_plasticity(reservoir(size=20), u, rounds=4)(u)[0]
    assert (states.std((0, 1)) - 0.2).abs().max() < 0.05


def test_deep_layers_do_not_saturate_unless_told_to():
    def saturated(**options):
        layers = reservoir(2, 500), *(reservoir(500, 500, **options) for _ in range(2))
        return (rt.Deep(*layers)(STANDARD)[0][:, 1000:].abs() > 0.9).float().mean()

    assert saturated() < 0.05 and saturated(input_scaling=0.5) > 0.5


@pytest.mark.parametrize("exogenous", [0, 1])
def test_differences_are_a_model_of_the_differenced_series(exogenous):
    x = (STANDARD + 0.2).cumsum(0)
    u = torch.cat([randn(700, exogenous), x], 1)
    changes = torch.cat([u[:, :exogenous], x.diff(dim=0, prepend=x[:1])], 1)
    ours, theirs = (
        rt.ESN(reservoir(2 + exogenous, **DOUBLE), 2, alpha=0.1, differences=on)
        for on in (True, False)
    )
    ours.fit(u[:600], x[1:601])
    theirs.fit(changes[:600], x.diff(dim=0)[:600])
    for outputs in (ours.predict(u), ours(u)[0]):
        assert_near(outputs, x + theirs.predict(changes))
    future = {"inputs": u[600:620, :exogenous]}
    expected = theirs.generate((changes[:600], x.diff(dim=0)[:600]), **future).cumsum(0) + x[600]
    assert_near(ours.generate((u[:600], x[1:601]), **future), expected)
    live = ours.stream()
    live(u[:300]), live(u[300:601])
    pieces = [live(part) for part in future["inputs"][1:].split(7)]
    assert_near(torch.cat(pieces), expected[1:])
    if not exogenous:
        assert_near(ours.generate([x[:601], x[:9]], 20)[0], expected)


def free_run_error(series, steps, **options):
    errors = []
    for seed in range(10):
        known = series[:-steps]
        esn = rt.ESN(rt.Reservoir(1, 100, seed=seed), 1, **options).fit(known[:-1], known[1:])
        errors.append(
            np.sqrt(np.mean((esn.generate(known, steps).numpy()[:, 0] - series[-steps:]) ** 2))
        )
    return np.median(errors)


def test_real_series_with_no_settings_but_a_size():
    sunspots = datasets.sunspots.load_pandas().data["SUNACTIVITY"].to_numpy()
    co2 = datasets.co2.load_pandas().data["co2"].resample("MS").mean().interpolate().to_numpy()
    assert free_run_error(sunspots, 22) < 25
    assert free_run_error(co2, 24) < 1.4
    assert free_run_error(co2, 24, differences=True) < 0.5


def test_units_go_with_a_readout(tmp_path):
    model = rt.Network(reservoir(), 2, alpha=1).fit(RAW, RAW)
    expected, blank = model.predict(RAW), rt.Network(reservoir(), 2)
    blank.readout.load_state_dict(model.readout.state_dict())
    rt.save(model.readout, tmp_path / "readout")
    rejoined = (
        rt.Network(reservoir(), one) for one in (rt.load(tmp_path / "readout"), model.readout)
    )
    for other in (blank, *rejoined):
        assert torch.equal(other.predict(RAW), expected)


def test_a_change_of_dtype_keeps_the_digits_of_an_offset():
    model = rt.ESN(reservoir(**DOUBLE), 2, alpha=1).fit(RAW, RAW)
    expected, single = standard(model.predict(RAW)), rt.ESN(reservoir(), 2)
    single.load_state_dict(model.state_dict())
    for other in (single, model.float(), model.float().double()):
        assert_near(standard(other.predict(RAW)), expected, 1e-4)


def test_a_rule_that_learns_row_by_row_reaches_a_far_target():
    rule, y = rt.RLS(2, 1), 1e8 + STANDARD[:, :1]
    for pair in zip(STANDARD[:60].split(1), y[:60].split(1), strict=True):
        rule.partial_fit(*pair)
    assert rt.nrmse(rule(STANDARD), y) < 0.01


def test_differences_of_whole_numbers_and_of_the_wrong_channel():
    x = (120 + 60 * STANDARD).to(torch.uint8)
    model = rt.ESN(reservoir(), 2, differences=True).fit(x[:-1], x[1:])
    assert_near(model(x)[0], model.predict(x), 1e-3)
    with pytest.raises(ValueError, match="target 0 continues input 0"):
        rt.ESN(reservoir(), 1, differences=True).fit(x[:-1], x[1:, :1])
