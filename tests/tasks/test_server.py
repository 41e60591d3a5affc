import csv
import struct
from statistics import mode

import numpy as np
import pytest
from drum_audio import RATE, take
from hypothesis import given, settings
from hypothesis import strategies as st
from live_server import Client, Server
from pythonosc.osc_bundle_builder import IMMEDIATELY, OscBundleBuilder
from pythonosc.osc_message_builder import build_msg

from tasks.drums import Listener
from tasks.live import osc
from tasks.live.journal import Journal
from tasks.mapping import Mapper, Player, Take, train

CURVE = [(x, x * x) for x in np.linspace(0, 1, 9).tolist()]


def teach(client, pairs=CURVE):
    for x, y in pairs:
        client.ask("example", 1, x, y, answer="examples")
    return client.ask("train", answer="trained")[0]


@pytest.fixture
def new(server, request):
    """A client of a new mapping that steps at each message."""
    with Client(server, f"/t{abs(hash(request.node.name))}") as client:
        client.ask("open", answer="ready")
        client.send("rate", 0)
        yield client
        client.send("run", 0)


@pytest.fixture
def trained(new):
    assert teach(new) < 0.01
    return new


def test_pairs_are_learned_and_the_saved_model_plays_the_same(trained, server):
    assert trained.play(0.6, steps=30) == pytest.approx([0.36], abs=0.01)
    trained.ask("save", "songs/a b", answer="saved")
    player = Player(Mapper.load(server.folder / "songs" / "a b.safetensors"))
    trained.send("reset")
    trained.send("bend", "reservoir_scale", 1.5)
    inputs = np.linspace(0, 1, 17)
    expected = player(inputs[:, None], reservoir_scale=1.5)
    np.testing.assert_allclose([trained.play(x) for x in inputs.tolist()], expected, atol=1e-5)


@pytest.mark.parametrize("algorithm", ["ridge", "least_squares", "pseudo_inverse"])
def test_a_recorded_gesture(new, algorithm):
    new.send("record", 1)
    for n, x in enumerate(np.sin(np.arange(300) / 7).tolist()):
        new.send("target", 100 * x * x, -x)
        new.send("input", x)
        if not n % 20:
            new.ask("examples", answer="examples")
    assert new.ask("record", 0, answer="examples") == [1, 300]
    assert new.ask("train", algorithm, answer="trained")[0] < 0.01
    played = [new.play(x) for x in np.sin(np.arange(60) / 7).tolist()]
    assert played[-1] == pytest.approx([100 * np.sin(59 / 7) ** 2, -np.sin(59 / 7)], rel=0.02)


def test_arrays_export_and_import(new):
    arrays = np.float32([x := np.sin(np.arange(2500) / 9), x**3])
    new.send("arrays", 1, 1, 2500)
    for _ in range(6):
        channel, start, count = new.until("fetch")[-1][1]
        new.send("array", channel, start, *arrays[channel, start : start + count].tolist())
    assert new.until("examples")[-1][1] == [1, 2500]
    new.ask("export", "cubes", answer="exported")
    assert new.ask("clear", answer="examples") == [0, 0]
    new.send("import", "cubes")
    assert new.ask("train", answer="trained")[0] < 0.01


def test_it_holds_the_input_and_steps_by_itself(trained):
    trained.send("rate", 500)
    trained.send("input", 0.5)
    assert [trained.until("output") for _ in range(40)][-1][-1][1] == pytest.approx(
        [0.25], abs=0.01
    )
    trained.send("set", "size", 1500)
    trained.send("train")
    assert sum(verb == "output" for verb, _ in trained.until("trained")) > 5  # the music goes on


def test_every_setting_of_table_1(new, server):
    wanted = {"size": [30], "spectral_radius": [0.7], "activation": ["sigmoid"], "feedback": [1]}
    wanted |= {"recurrent_range": [0, 1], "input_density": [0.5], "output_range": [2, 3]}
    for name, values in wanted.items():
        new.send("set", name, *(v if isinstance(v, str) else float(v) for v in values))
    new.send("sizes", 2, 3)
    assert new.ask("randomise", 5, answer="randomised") == [5]

    def weights(layer):
        return np.array(new.ask("get", layer, answer="weights")[3:])

    matrix = weights("reservoir").reshape(30, 30)
    assert (
        abs(np.linalg.eigvals(matrix)).max() == pytest.approx(0.7, rel=1e-3) and matrix.min() == 0
    )
    assert np.count_nonzero(weights("input")) == 30 and len(weights("feedback")) == 90
    assert 2 <= weights("output").min() < weights("output").max() <= 3
    new.send("activations", 1)
    output = new.play(0.1, 0.2)
    units = np.array(new.until("activations")[-1][1])
    assert units.min() > 0 and output == pytest.approx(
        weights("output").reshape(3, 30) @ units, 1e-5
    )


def test_weights_evolution_and_undo(trained):
    def heard():
        return trained.play(0.75, steps=40)[0]

    before = heard()
    trained.ask("put", "output", 0, *[0.0] * 200, answer="changed")
    trained.ask("put", "output_bias", 0, 1.0, answer="changed")
    assert heard() == 1
    for _ in range(2):
        trained.ask("undo", answer="undone")
    assert trained.ask("mutate", "input", 0.5, 3, answer="population") == [3]
    mutants = [(trained.ask("audition", n, answer="auditioning"), heard())[1] for n in range(4)]
    assert mutants[0] == pytest.approx(before) and len({*mutants}) == 4
    trained.ask("pick", 2, answer="picked")
    assert heard() == pytest.approx(mutants[2])
    trained.ask("undo", answer="undone")
    assert heard() == pytest.approx(before)


def test_the_log_is_a_table_of_what_was_played(trained, server):
    trained.ask("log", "gig", answer="logging")
    played = [trained.play(x)[0] for x in (0.25, 0.5)]
    trained.ask("log", answer="logging")
    rows = list(csv.DictReader((server.folder / "gig.csv").read_text().splitlines()))
    assert [float(row["out1"]) for row in rows] == pytest.approx(played, rel=1e-5)
    assert "exists" in trained.ask("log", "gig", answer="error")[0]


def test_wekinator_patches_follow_the_selected_model(server):
    with Client(server) as client, Client(server, "/wek", server.wekinator.dup()) as patch:
        for name, target in (("verse", 1.0), ("chorus", 2.0)):
            client.ask("open", name, answer="ready")
            client.ask("select", name, answer="selected")
            client.send("rate", 0)
            client.send("wekinator/control/outputs", target, 7.0)
            client.send("wekinator/control/startRecording")
            client.send("wek/inputs", 300.0, 20.0)
            client.send("wekinator/control/stopRecording")
            client.ask("wekinator/control/train", answer="trained")
        client.send("wek/inputs", 300.0, 20.0)
        assert patch.until("outputs")[-1][1] == pytest.approx([2, 7])
        client.ask("select", "verse", answer="selected")
        assert patch.until("outputs")[-1][1] == pytest.approx([1, 7])
        client.ask("chorus/close", answer="chorus/closed")
        assert "chorus" not in client.ask("names", answer="names")
        client.ask("chorus/open", answer="chorus/ready")
        assert client.ask("chorus/input", 300.0, 20.0, answer="chorus/output") == pytest.approx(
            [2, 7]
        )


def test_mistakes_get_errors_and_the_music_goes_on(trained, server, tmp_path):
    (server.folder / "link").symlink_to(tmp_path)
    (server.folder / "mine.safetensors").write_text("not a model")
    mistakes = {
        ("input", 1, 2): "takes 1 inputs",
        ("input", float("nan")): "finite",
        ("input", "loud"): "input takes X...: X must be a finite",
        ("target", 1, "loud"): "Y must be a finite",
        ("run", "on"): "run takes 0|1",
        ("set", "size", 10**9): "size must be",
        ("set", "leak_rate", 0): "leak_rate",
        ("set", "colour", 1): "a setting must be one of",
        ("clamp", 1, 0): "clamp",
        ("bend", "noise"): "takes BEND VALUE",
        ("dance",): "no message dance",
        ("save", "../outside"): "outside",
        ("save", str(tmp_path / "x")): "outside",
        ("log", "link/x"): "outside",
        ("save", "state/main"): "server's own",
        ("save", "mine"): "not safetensors",
        ("load", "absent"): "no such file",
        ("put", "bias", 199, 1, 2): "only 200",
    }
    for message, cause in mistakes.items():
        assert cause in trained.ask(*message, answer="error")[0]
    whole = build_msg("/input", [1, 0.5]).dgram
    endless = b"#bundle\0" + bytes(8) + struct.pack(">i", -4)
    with Client(server) as other:
        for datagram in (b"", b"hello", whole[:-4], endless, b"/\xff\0\0", b"/a\0\0,[\0\0"):
            other.raw(datagram)
            other.until("error")
    assert trained.play(0.5, steps=30) == pytest.approx([0.25], abs=0.01)
    assert not [*tmp_path.iterdir()]


def test_a_crash_loses_neither_examples_nor_the_model(tmp_path):
    ramp = np.linspace(0, 1, 100)
    train([Take(ramp, -ramp)]).save(start := tmp_path / "start.safetensors")
    options = tmp_path / "live", "--model", start, "--rate", 0
    with Server(*options) as first, Client(first) as client:
        assert client.play(0.5, steps=30) == pytest.approx([-0.5], abs=0.02)
        teach(client)
        client.send("target", 1)
        client.send("record", 1)
        client.play(1, steps=5)
        client.ask("examples", answer="examples")
    with Server(*options) as second, Client(second) as client:
        assert client.ask("examples", answer="examples") == [10, 14]
        assert client.play(0.5, steps=30) == pytest.approx([0.25], abs=0.01)
        second.process.terminate()
        assert second.process.wait() == 0


def test_a_row_that_a_crash_cut_short_is_dropped(tmp_path):
    journal = Journal(path := tmp_path / "examples")
    journal.add(np.ones((3, 2)), np.zeros((3, 1)))
    journal.close()
    path.write_bytes(path.read_bytes()[:-5])
    journal = Journal(path)
    journal.add(np.ones((1, 2)), np.ones((1, 1)))
    assert [take.targets.ravel().tolist() for take in journal.takes()] == [[0, 0], [1]]
    journal.close()


def bass_notes(client, bars=4):
    """The bassist's notes to eighths on A and then D."""
    seen = []
    for pulse in range(96 * bars):
        client.send("clock")
        root = 45 if pulse < 48 * bars else 50
        for pitch in (root, root + 7, root + 12) * (pulse % 12 in (0, 10)):
            client.send("note", pitch, 90 * (pulse % 12 == 0))
        if not pulse % 24:
            client.send("note", 36, 100, 10)
            client.send("names")
            seen += client.until("names")
    client.send("stop")
    client.send("panic")
    return [values for verb, values in seen + client.until("silenced") if verb == "note"]


def test_the_bassist_follows_the_band_and_leaves_no_note_on(server):
    with Client(server, "/second") as client:
        client.ask("open", "bass", answer="ready")
        assert not bass_notes(client, 1)  # it has not been started
        counts = []
        for density in (0.5, 3):
            client.send("density", density)
            client.send("start")
            notes = bass_notes(client)
            assert notes[1::2] == [[pitch, 0] for pitch, _ in notes[::2]]
            counts.append(len(notes))
        names = [pitch % 12 for pitch, _ in notes]
        assert (mode(names[:16]), mode(names[-16:])) == (9, 2) and counts[0] < counts[1]


def test_the_bassist_takes_a_chart_and_a_style(server):
    with Client(server, "/charted") as client:
        client.ask("open", "bass", answer="ready")
        for message in (["chords", "Eb", "|", "Ab/C"], ["style", "eighths"], ["start"]):
            client.send(*message)
        names = [pitch % 12 for pitch, velocity in bass_notes(client, 2) if velocity]
        assert len(names) >= 12 and (mode(names[:6]), mode(names[-6:])) == (3, 0)
        for message, cause in [
            (["chords", "chart.txt"], "not a chord"),
            (["style", "x"], "no style"),
        ]:
            client.send(*message)
            assert cause in client.until("error")[-1][1][0]


def test_a_note_ends_when_the_clock_is_lost(server):
    with Client(server, "/third") as client:
        client.ask("open", "bass", answer="ready")
        for message in (["density", 100], ["start"], ["note", 45, 90], *[["clock"]] * 7):
            client.send(*message)
        (pitch, velocity), off = (client.until("note")[-1][1] for _ in range(2))
        assert velocity and off == [pitch, 0]


def test_the_drums_give_the_hits_of_the_python_api(server):
    samples, hits = take()[:RATE], []
    with Client(server, "/fourth") as client:
        client.ask("open", "drums", answer="ready")
        for block in np.array_split(samples, 100):
            client.send("audio", *block.tolist())
            client.send("names")
            hits += [values for verb, values in client.until("names") if verb == "hit"]
    expected = [[h.label, h.velocity, h.confidence, h.time] for h in Listener(RATE)(samples)]
    assert hits == [pytest.approx(hit, abs=1e-5) for hit in expected] and len(hits) > 3


VALUES = st.integers(-(2**31), 2**31 - 1) | st.floats(width=32, allow_nan=False) | st.booleans()
VALUES |= st.text(st.characters(min_codepoint=1, codec="utf-8")) | st.binary(min_size=1)


@settings(max_examples=200)
@given(st.lists(VALUES, max_size=5), st.integers(0, 60), st.binary(max_size=4))
def test_a_damaged_datagram_is_refused_or_read(values, place, damage):
    bundle = OscBundleBuilder(IMMEDIATELY)
    bundle.add_content(build_msg("/a/b", values))
    whole = bundle.build().dgram
    assert [*map(osc.decode, osc.split(whole))] == [("/a/b", values)]
    try:
        messages = [*map(osc.decode, osc.split(whole[:place] + damage + whole[place + 2 :]))]
    except ValueError:
        return
    assert all(address.startswith("/") for address, _ in messages)


def test_messages_after_a_load_outlast_it_and_undo_restores_the_options(trained):
    trained.send("clamp", 2, 3)
    trained.ask("save", "clamped", answer="saved")
    trained.send("clamp")
    trained.ask("load", "clamped", answer="loaded")
    assert trained.play(0.5) == [2]
    trained.ask("undo", answer="undone")
    assert trained.play(0.5)[0] < 1
    for message in (
        ["train"],
        ["load", "clamped"],
        ["clamp", 5, 6],
        ["sizes", 3, 2],
        ["randomise"],
    ):
        trained.send(*message)
    trained.until("randomised")
    assert trained.play(0, 0, 0) == [5, 5]


def test_clearing_ends_a_take_and_allows_other_inputs(trained):
    for message in (["target", 1], ["record", 1], ["clear"], ["input", 1, 2]):
        trained.send(*message)
    trained.until("examples")
    assert trained.ask("examples", answer="examples") == [0, 0]
    trained.send("example")
    trained.ask("train", answer="trained")
    assert trained.play(1, 2) == [1]
