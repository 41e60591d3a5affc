"""The shipped patches in real Pure Data, played through their controls' receive names."""

import shutil
import socket
import subprocess
import time
from collections import Counter
from contextlib import ExitStack
from statistics import mode

import numpy as np
import pytest
from drum_audio import take, write
from live_server import PATIENCE

from tasks.mapping.serve import PATCHES

pytestmark = pytest.mark.skipif(not shutil.which("pd"), reason="needs Pure Data")

# Passes what the test says to [send], and what three [receive]s hear to the test.
PROBE = """#N canvas 0 0 400 400 12;
#X obj 0 0 loadbang;
#X msg 0 0 connect 127.0.0.1 {port};
#X obj 0 0 netsend;
#X obj 0 0 list;
#X obj 0 0 t l l;
#X obj 0 0 list split 1;
#X obj 0 0 list split 1;
#X obj 0 0 list trim;
#X obj 0 0 send;
#X obj 0 0 list trim;
#X obj 0 0 r {name}-out;
#X obj 0 0 list prepend send out;
#X obj 0 0 r {name}-says;
#X obj 0 0 list prepend send;
#X obj 0 0 r esn-level;
#X obj 0 0 list prepend send level;
"""
WIRES = "0 0 1 0,1 0 2 0,2 1 3 0,3 0 4 0,4 1 5 0,5 0 8 1,4 0 6 0,6 1 7 0,7 0 8 0,9 0 2 0"
WIRES += ",10 0 11 0,11 0 9 0,12 0 13 0,13 0 9 0,14 0 15 0,15 0 9 0"


class Pd:
    def __init__(self, connection):
        self.connection, self.lines = connection, connection.makefile()
        self.heard = Counter()

    def send(self, *messages):
        self.connection.sendall("".join(f"{message};\n" for message in messages).encode())

    def next(self):
        """The verb and the values of the next message, which may not be an error."""
        line = self.lines.readline()
        assert line, "Pure Data has quit"
        verb, *words = line.rstrip(";\n").split()
        assert verb != "error", line
        self.heard[verb] += 1
        return verb, [word if word[0].isalpha() else float(word) for word in words]

    def wait(self, verb, wanted=lambda values: True):
        deadline = time.monotonic() + PATIENCE / 3
        while time.monotonic() < deadline:
            heard, values = self.next()
            if heard == verb and wanted(values):
                return values
        raise AssertionError(f"no such {verb} came")

    def sounds(self):
        self.send("esn-volume 0.8")
        return self.wait("level", lambda values: values[0] > 55)


@pytest.fixture
def pd(server, tmp_path):
    def start(patch, name):
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.settimeout(PATIENCE)
        wires = "".join(f"#X connect {wire};\n" for wire in WIRES.split(","))
        probe = tmp_path / "probe.pd"
        probe.write_text(PROBE.format(port=listener.getsockname()[1], name=name) + wires)
        options = ["-nogui", "-noaudio", "-nomidi", "-noprefs", "-nrt", "-r", "44100", "-stderr"]
        command = ["pd", *options, "-send", f"esn-port {server.port}", probe, PATCHES / patch]
        log = stack.enter_context((tmp_path / "log").open("w"))
        stack.callback(stack.enter_context(subprocess.Popen(command, stderr=log)).kill)
        connection = stack.enter_context(listener.accept()[0])
        connection.settimeout(PATIENCE / 3)
        stack.enter_context((running := Pd(connection)).lines)
        running.wait("ready")
        return running

    with ExitStack() as stack:
        yield start
    log = (tmp_path / "log").read_text()
    assert not any(word in log for word in ("error", "couldn't", "failed", "no method")), log


def near(expected, tolerance):
    return lambda values: np.allclose(values, expected, rtol=0, atol=tolerance)


def test_the_help_patch_records_trains_and_plays(pd):
    patch = pd("esn-help.pd", "help")
    for x, y in ((0, 1), (0.5, 0.2), (1, 0.6)):
        patch.send(f"help-input {x}", f"help-target {y}", "help-record 1")
        time.sleep(0.3)
        patch.send("help-record 0")
        patch.wait("examples")
    patch.send("help-to train")
    assert patch.wait("trained")[0] < 0.05
    for x, y in ((0.5, 0.2), (0, 1)):
        patch.send(f"help-input {x}")
        patch.wait("out", near([y], 0.005))
    patch.send("help-to clear", "help-to arrays 1 help-x help-y")
    patch.wait("examples", near([1, 200], 0))
    patch.send("help-to train", "help-input 0.7")
    patch.wait("trained")
    patch.wait("out", near([0.49], 0.005))
    patch.send("help-to run 0")


def test_uncontrol(pd):
    patch = pd("uncontrol.pd", "uncontrol")
    assert patch.wait("trained")[0] < 0.02
    patch.send("uncontrol-input 0.5")
    patch.wait("out", near([np.sin(np.pi / 4)], 0.005))
    patch.sounds()
    patch.send("uncontrol-scale 2.5")
    patch.wait("out", lambda values: values[0] < 0.3)
    patch.send("uncontrol-to run 0")


def test_envelopes(pd):
    patch = pd("envelopes.pd", "envelopes")
    assert patch.wait("trained")[0] < 0.05
    patch.send("esn-volume 0.8", "envelopes-key 5")
    first = patch.wait("out", lambda values: values[0] > 0.1)
    assert first == pytest.approx([np.tanh(2.5)] * 3, abs=0.05)
    later = [patch.wait("out") for _ in range(5)][-1]
    assert later == pytest.approx(np.tanh(2.5) * np.array([0.95, 0.8, 0.88]) ** 5, abs=0.05)
    patch.sounds()
    patch.send("envelopes-to mutate output 2", "envelopes-mutant 3")
    assert patch.wait("auditioning") == [3]


def test_multiparametric(pd):
    patch = pd("multiparametric.pd", "multiparametric")
    patch.wait("trained")
    patch.send("multiparametric-x 1", "multiparametric-y 1")
    patch.wait("out", near(np.linspace(0, 1, 32), 0.005))
    patch.send("multiparametric-x 0")
    patch.wait("out", near(0.8 * (np.arange(32) % 4 == 0), 0.005))
    patch.sounds()
    patch.send("multiparametric-to run 0")
    assert patch.heard["examples"] == 6 and patch.heard["trained"] == 1


def test_the_bassist_on_midi_and_with_its_practice_band(pd):
    patch = pd("bassist.pd", "bass")
    patch.send("bass-density 3", "#midirealtimein list 0 250")
    patch.send(*(f"#notein list {pitch} 90 1" for pitch in (50, 57, 62)))
    patch.send(*["#midirealtimein list 0 248"] * 96, "#midirealtimein list 0 252")
    assert patch.wait("note")[0] % 12 == 2
    patch.send("bass-to panic", "bass-band 1")
    patch.wait("note", lambda values: values[0] % 12 == 9 and values[1])
    patch.sounds()
    patch.send("bass-band 0")


def test_the_bassist_hears_the_pedal(pd):
    patch = pd("bassist.pd", "bass")
    patch.send("bass-to panic", "bass-density 3", "#midirealtimein list 0 250")
    patch.send("#ctlin list 64 127 3")
    # The chord is let go before the first pulse, so only the pedal keeps its root under the tune.
    for velocity in (90, 0):
        patch.send(*(f"#notein list {pitch} {velocity} 3" for pitch in (39, 51, 58)))
    names = []
    for _ in range(8):
        patch.send(*["#notein list 79 90 1", *["#midirealtimein list 0 248"] * 12] * 8)
        names.append(patch.wait("note", lambda values: values[1])[0] % 12)
    patch.send("#midirealtimein list 0 252", "bass-to panic")
    assert Counter(names).most_common(1)[0][0] == 3


def bass_notes(patch, bars):
    """The names of the bassist's notes from a start, under a band that strikes D at each eighth."""
    strokes = [f"#notein list {pitch} 90 1" for pitch in (50, 57, 62)]
    patch.send("bass-to panic")
    patch.wait("silenced")
    patch.send("#midirealtimein list 0 250")
    names = []
    for _ in range(bars):  # a bar at a time, or the server's socket might overflow
        patch.send(*[*strokes, *["#midirealtimein list 0 248"] * 12] * 8, "bass-to names")
        verb = None
        while verb != "names":
            verb, values = patch.next()
            if verb == "note" and values[1]:
                names.append(values[0] % 12)
    patch.send("#midirealtimein list 0 252")
    return names


def test_the_bassist_takes_a_chart_and_a_style(pd):
    patch = pd("bassist.pd", "bass")
    patch.send("bass-to tempo 0", "bass-density 1")  # whatever an earlier test has left
    patch.send("bass-chords list Eb | Ab/C", "bass-style 3")
    eighths = bass_notes(patch, 2)
    assert (mode(eighths[:6]), mode(eighths[-6:])) == (3, 0)
    patch.send("bass-style 1")
    assert len(bass_notes(patch, 2)) < len(eighths) / 2
    # The server refuses a style that it does not have, and any error fails the test.
    patch.send(*(f"bass-style {button}" for button in reversed(range(12))))
    patch.send("bass-no-chart bang")
    assert mode(bass_notes(patch, 2)) == 2


def test_the_drum_recogniser(pd, tmp_path):
    patch = pd("drums.pd", "drums")
    path = write(tmp_path / "take.wav", take([(0.3, "kick"), (0.8, "snare")]), subtype="PCM_16")
    patch.send("esn-volume 0.8", f"drums-file symbol {path}")
    kick, snare = (patch.wait("hit", lambda v, k=k: v[0] == k) for k in ("kick", "snare"))
    assert snare[3] - kick[3] == pytest.approx(0.5, abs=0.01)
