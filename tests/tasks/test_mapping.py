import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tasks.mapping import Evolution, Mapper, Player, Take, recordings, train
from tasks.mapping.mapper import LAYERS
from tasks.mapping.player import BENDS

X = np.sin(np.arange(400) / 9)[:, None] * [60, 30] + np.cos(np.arange(400) / 4)[:, None] * [3, 20]
Y = np.stack([440 + X[:, 0] * X[:, 1] / 10, X[:, 0] / 60], 1)


@pytest.fixture(scope="module")
def mapper():
    return train([Take(X, Y)], size=40, leak_rate=0.7, feedback=True, input_offset=0.1)


def test_bends_follow_the_papers_equation(mapper):
    rng, w = np.random.default_rng(0), mapper.weights()
    bends = {name: rng.uniform(0.5, 1.4, 50) for name in BENDS if name != "noise"}
    x, y, expected = np.zeros(40), np.zeros(2), []
    for t, u in enumerate(mapper.inputs.inward(X[:50])):
        now = {name: values[t] for name, values in bends.items()}
        total = now["reservoir_scale"] * w["reservoir"] @ x + w["bias"]
        total += now["input_scale"] * w["input"] @ (u + 0.1 + now["input_bias"])
        total += now["feedback_scale"] * w["feedback"] @ y
        x += 0.7 * now["leak_scale"] * (np.tanh(total) - x)
        expected.append(mapper.outputs.outward(y := w["output"] @ x + w["output_bias"]))
    np.testing.assert_allclose(Player(mapper)(X[:50], **bends), expected, rtol=1e-8)


@given(st.lists(st.integers(1, 59), unique=True).map(sorted))
def test_pieces_equal_the_whole(mapper, cuts):
    whole, pieces = Player(mapper), Player(mapper)
    for player in (whole, pieces):
        player.follow, player.smooth, player.bends = {"input_bias": 1}, 4, {"noise": 0.01}
    parts = [pieces(part) for part in np.split(X[:60], cuts)]
    np.testing.assert_allclose(np.concatenate(parts), whole(X[:60]), rtol=1e-8)


def test_the_energy_rises_with_speed_and_dies_away(mapper):
    player = Player(mapper)
    player.follow = {"noise": 1}
    player(np.concatenate([X[:1].repeat(50, 0), X[:100], X[99:100].repeat(200, 0)]))
    assert player.energy[49] == 0 and player.energy[149] > 0.5 and player.energy[-1] < 1e-3


@given(st.dictionaries(st.sampled_from([*BENDS]), st.floats(-3e38, 3e38)), st.floats(-3e38, 3e38))
def test_the_output_is_finite_and_clamped_however_hard_it_is_driven(bends, value):
    player = Player(Mapper.random(1, 2, size=9, activation="identity", feedback=True))
    assert np.isfinite(np.float32([player([[value]], **bends) for _ in range(80)])).all()
    player.clamp, player.smooth = (0, 1), 5
    outputs = player(np.full((80, 1), value), **bends)
    assert 0 <= outputs.min() <= outputs.max() <= 1


def test_smoothing_has_its_time_constant(mapper):
    plain, smoothed = Player(mapper), Player(mapper)
    smoothed.smooth = 10
    raw, outputs = plain(X), smoothed(X)
    np.testing.assert_allclose(np.diff(outputs, axis=0), -np.expm1(-0.1) * (raw[1:] - outputs[:-1]))


@pytest.mark.parametrize("layer", LAYERS)
def test_a_mutation_changes_one_layer_and_survives_saving(mapper, layer, tmp_path):
    evolution = Evolution(mapper, seed=0)
    evolution.mutate(layer, 0.1, 2)
    evolution.pick(2).save(tmp_path / "m")
    before, after = mapper.weights(), Mapper.load(tmp_path / "m").weights()
    assert [name for name in LAYERS if not np.allclose(before[name], after[name])] == [layer]
    assert ((before[layer] == 0) == (after[layer] == 0)).all()
    assert evolution.undo() is mapper


def test_training_keeps_an_evolved_reservoir_until_the_settings_change(mapper):
    evolved = Evolution(mapper).mutate("reservoir", count=1)[0]
    for changes, kept in (({"alpha": 1}, True), ({"leak_rate": 1}, False)):
        again = train([Take(X, Y)], like=evolved, **mapper.settings | changes)
        assert np.array_equal(again.weights()["reservoir"], evolved.weights()["reservoir"]) == kept


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("in1,in2,out1\n1,2.5,3\n4,5,6\n", {}),
        ("My gig;;;\n\nTime;IN 1;In 2;Output\n[s];(V);(V);Hz\n0:01;1;2,5;3\n;;;\n0:02;4;5;6", {}),
        (",pitch,x,y,note\n0,3,1,2.5,a\n1,6,4,5,\n", {"inputs": ["X", "y"], "targets": "pitch"}),
        ("log of 2026\ntime x y z\n0 1 2.5 3\ntime x y z\n1 4 5 6\n", {"inputs": 2}),
        ("Take one\nx,y,z\n1,2.5,3\n4,5,6\n", {"targets": ["z"]}),
        ("out1,in10,in2\n3,2.5,1\n6,5,4\n", {}),
        ("step,index,ring,pitch\n0,1,2.5,3\n1,4,5,6\n", {"inputs": ["index", "ring"]}),
        ("1 2.5 3;\n4 5 6;\n", {"inputs": 2}),
    ],
)
def test_recordings_as_people_save_them(tmp_path, text, columns):
    (path := tmp_path / "take.csv").write_text(text)
    (take,) = recordings.read(path, **columns).takes
    assert (take.inputs.tolist(), take.targets.tolist()) == ([[1, 2.5], [4, 5]], [[3], [6]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y\n1,2\n", "cannot tell the inputs"),
        ("in,out\nn/a,2\n1,2\n", "line 2: in is 'n/a'"),
        ("in,out\n1,2\n3,\n1,2\n", "line 3: out is empty"),
        ("in,out\n1,2\n3,4\n0,5,0,25\n", "line 4: it has more than 2 cells"),
        ("in,out\n", "no rows"),
    ],
)
def test_a_doubtful_recording_is_refused(tmp_path, text, cause):
    (path := tmp_path / "take.csv").write_text(text)
    with pytest.raises(ValueError, match=cause):
        recordings.read(path)


def test_a_finger_called_index_is_no_row_number(tmp_path):
    (path := tmp_path / "glove.csv").write_text("frame,index,ring,pitch\n0,5,1,1\n1,2,1,1\n2,7,1,1")
    assert recordings.read(path, 2).inputs == ["index", "ring"]


def test_training_and_sweeping_on_a_table(experiment, tmp_path):
    takes = [Take(*parts) for parts in zip(np.split(X, 5), np.split(Y, 5), strict=True)]
    (path := tmp_path / "take.csv").write_bytes(recordings.as_table(takes))
    assert len(recordings.read(path).takes) == 5
    axes = "model.size=5,80", "model.washout=5,10", "model.algorithm=ridge,least_squares"
    run = experiment("tasks.mapping", "-m", f"data.train={path}", *axes)
    rows, metrics = run.table(), run.metrics
    assert len(rows) == 8 and float(rows[0]["score"]) == pytest.approx(metrics["nrmse"], rel=1e-3)
    assert metrics["nrmse"] < metrics["baseline_nrmse"] / 10 and not metrics["synthetic"]
    outputs = Player(Mapper.load(run.folder / "model.safetensors"))(X)
    np.testing.assert_allclose(outputs[20:], Y[20:], rtol=0.02, atol=0.02)


def test_uncontrol(experiment):
    run = experiment("tasks.mapping", "experiment=uncontrol")
    assert run.metrics["nrmse"] < 0.0064 and (run.folder / "figure3.png").is_file()
    assert 1 / 0.9 < run.metrics["oscillation_scale"] <= 1.19 and run.metrics["swing_at_1"] < 1e-9


def test_envelopes(experiment):
    metrics = experiment("tasks.mapping", "experiment=envelopes").metrics
    assert metrics["nrmse"] < 0.05 and metrics["left_at_the_end"] < 0.01
    assert metrics["shape_difference"] > 0.1


def test_multiparametric(experiment):
    metrics = experiment("tasks.mapping", "experiment=multiparametric").metrics
    assert metrics["preset_error"] < 0.01 and metrics["bent_difference"] > 0.1
    assert metrics["largest_step"] < 1.1 * metrics["ideal_largest_step"]
