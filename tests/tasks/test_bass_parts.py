"""Nothing but a bass line is replaced, and the new one follows what sounds."""

import io
import shutil
import struct
import sys

import numpy as np
import pretty_midi
import pytest
from midi_files import GS, XG, control, events_of, make_file, named, note, program, roland, rpn
from scipy.io import wavfile
from test_playback import SOUNDFONT, needs_fluidsynth

from tasks import midi
from tasks.bass import LiveBassist, accompany, synthesis
from tasks.live import osc
from tasks.live.bass import Bass
from tasks.live.commands import Reply
from tasks.live.folder import Folder
from tasks.live.instrument import Resources

ROOTS = (38, 35, 31, 33) * 2


def line(channel, intervals, every=4, length=4):
    return [
        event
        for tick in range(0, 128, every)
        for interval in intervals
        for event in note(tick, length, ROOTS[tick // 16] + interval, channel)
    ]


def beat(channel):
    keys = (36, 42, 38, 42)
    return [e for step in range(64) for e in note(2 * step, 1, keys[step % 4], channel)]


KEYS = named("Keys") + line(0, (24, 28, 31), 16, 16)
BASS = program(1, 33) + line(1, [0])


def struck(track):
    return [(tick, m.note) for tick, m in track if m.type == "note_on"]


@pytest.fixture
def play(command, tmp_path_factory):
    """Returns what was printed, and the notes of each track that was written."""

    def run(*tracks, options=()):
        folder = tmp_path_factory.mktemp("song")
        (folder / "in.mid").write_bytes(make_file(*tracks))
        done = command("tasks.bass.play", folder / "in.mid", "-o", folder / "out.mid", *options)
        assert done.error is None
        return done.output, list(map(struck, events_of((folder / "out.mid").read_bytes())))

    return run


@pytest.mark.parametrize(
    "drums",
    [
        GS + roland("40 1a 15 02") + program(10, 32) + beat(10),
        XG + control(0, 0, 127, 8) + program(8, 32) + beat(8),
        named("Drums") + beat(0),
    ],
)
def test_any_kit_stays_and_gives_the_bass_of_channel_10(play, drums):
    assert play(KEYS, drums)[1] == play(KEYS, beat(9))[1]


def test_pedalled_and_transposed_notes_give_the_bass_of_written_ones(play):
    pedals = [
        e for t in range(0, 128, 16) for e in control(t + 1, 64, 127) + control(t + 16, 64, 0)
    ]
    tune = line(2, [40], 2, 2)
    written = play(KEYS, tune)[1][-1]
    assert play(pedals + line(0, (24, 28, 31), 16, 2), tune)[1][-1] == written
    assert play(rpn(2, 67) + line(0, (21, 25, 28), 16, 16), tune)[1][-1] == written
    assert play(line(0, (24, 28, 31), 16, 2), tune)[1][-1] != written


def test_keyswitches_stay_and_are_not_heard(play):
    tracks = play(KEYS + note(0, 64, 1), BASS + note(0, 1, 12, 1), note(5, 1, 3, 4))[1]
    assert (0, 1) in tracks[0] and tracks[1:3] == [[(0, 12)], [(5, 3)]]
    assert tracks[-1] == play(KEYS, BASS)[1][-1]


@pytest.mark.parametrize(
    "other",
    [
        program(2, 38) + line(2, [40]),
        program(2, 38) + line(2, [19], every=2),
        program(2, 39) + line(2, (5, 9, 12)),
        named("Melody") + program(2, 35) + line(2, [7]),
        XG + control(0, 0, 64, 2) + program(2, 33) + line(2, [0]),
    ],
)
def test_other_parts_on_bass_programs_stay(play, other):
    tracks = play(KEYS, BASS, other)[1]
    assert not tracks[1] and sorted(tracks[2]) == sorted(struck(other))


@pytest.mark.parametrize(
    "basses",
    [
        [program(1, 33) + line(1, [19])],
        [program(1, 38) + line(1, (0, 7, 12))],
        [BASS, program(2, 38) + line(2, [24])],
    ],
)
def test_a_bass_may_be_high_or_doubled(play, basses):
    output, tracks = play(KEYS, *basses)
    assert not any(tracks[1:-1]) and "two basses" not in output


def test_notes_before_a_bass_program_stay(play):
    tracks = play(KEYS, line(1, [0]) + program(1, 33, tick=64))[1]
    assert tracks[1] == struck(line(1, [0]))[:16]


@pytest.mark.parametrize(
    "bass",
    [
        program(1, 58) + line(1, [0]),
        program(1, 81) + line(1, [12]),
        named("Bass") + line(0, [12]),
    ],
)
def test_a_bass_on_another_program_is_remarked_on(play, bass, tmp_path):
    output, tracks = play(KEYS, bass)
    assert "two basses" in output and "--bass 2 replaces it" in output and tracks[1]
    output, tracks = play(KEYS, bass, options=["--bass", "2"])
    assert "two basses" not in output and not tracks[1]
    (path := tmp_path / "song.mid").write_bytes(make_file(KEYS, bass))
    with pytest.warns(UserWarning, match=r"bass=\[2\]"):
        accompany(path)


@pytest.mark.parametrize(
    ("name", "encoding", "typed"),
    [
        ("Flûte", "latin-1", "FLU\u0302TE"),
        ("Flûte", "utf-8", "flûte"),
        ("ﾋﾟｱﾉ", "shift_jis", "ピアノ"),
    ],
)
def test_names_print_and_match(play, name, encoding, typed):
    output = play(KEYS, named(name, encoding) + line(1, [36]), options=["--band", typed])[0]
    assert f"band: 2 {name}\n" in output


def test_riff_files_are_played_into_plain_ones(command, tmp_path):
    content = make_file(KEYS)
    body = b"RMIDdata" + struct.pack("<I", len(content)) + content
    (folder := tmp_path / "in").mkdir()
    (folder / "song.RMI").write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)
    assert "Played 1 of 1" in command("tasks.bass.play", folder, "-o", tmp_path / "out").output
    assert command("tasks.bass.play", folder / "song.RMI", "-o", tmp_path / "out").error is None
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["song.mid"]
    assert "name it x.mid" in command("tasks.bass.play", folder / "song.RMI", "-o", "x.rmi").error
    (folder / "song.mid").write_bytes(content)
    assert command("tasks.bass.play", folder, "-o", tmp_path / "both").error is None
    assert {path.name for path in (tmp_path / "both").iterdir()} == {"song.mid", "song.RMI.mid"}


def test_a_pretty_midi_keeps_its_names_and_keyswitches():
    song = pretty_midi.PrettyMIDI(io.BytesIO(make_file(KEYS, BASS + note(0, 1, 12, 1))))
    song.instruments[0].name = "ピアノ"
    keys, old, new = accompany(song, band="ピアノ").instruments
    assert keys.name == "ピアノ" and [one.pitch for one in old.notes] == [12] and new.notes


def test_the_live_bassist_hears_pedalled_notes_as_held_ones_and_no_keyswitches():
    def played(pedal, held, extra):
        live = LiveBassist(density=2)
        notes = []
        for step in range(64):
            chord = [ROOTS[step // 16] + interval for interval in (12, 19, 28)]
            is_first = step % 16 == 0
            new = dict.fromkeys([*chord, *extra] if is_first else [77], 90)
            sounding = [*chord, *[77] * (not is_first)] if held else []
            notes.append(live.step(new, sounding, pedal=pedal and not is_first))
        return notes

    written = played(pedal=False, held=True, extra=[])
    assert played(pedal=True, held=False, extra=[1]) == written
    assert played(pedal=False, held=False, extra=[]) != written


def test_the_server_has_a_pedal_for_each_channel(tmp_path):
    def played(before, after):
        """The share of late notes that come from a first chord, which later ones lie above."""
        bass = Bass("bass", Resources(Folder(tmp_path), None, None))
        bass.restore({})
        chord = [["note", pitch, 90, 2] for pitch in (37, 49, 56)]
        later = [["note", pitch, 90] for pitch in (50, 55, 62)] + [["clock"]] * 12
        sent = []
        for verb, *values in (["density", 3], ["start"], *before, *chord, *after, *later * 32):
            bass.handle(verb, Reply(sent.append, ""), values)
        bass.close()
        seen = list(map(osc.decode, sent))
        assert {address for address, _ in seen} == {"/note"}
        names = [pitch % 12 for _, (pitch, velocity) in seen if velocity]
        return np.isin(names[len(names) // 2 :], (1, 8)).mean()

    let_go = [["note", pitch, 0, 2] for pitch in (37, 49, 56)]
    assert played([["control", 64, 127, 2]], let_go) > 0.2
    assert played([["control", 64, 127, 2]], [*let_go, ["control", 64, 0, 2]]) < 0.1
    assert played([["control", 64, 127, 5]], let_go) < 0.1


@needs_fluidsynth
def test_a_preview_needs_only_the_fluidsynth_program(command, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "fluidsynth", None)
    (song := tmp_path / "song.mid").write_bytes(make_file(KEYS + control(10**6, 7, 0)))
    run = command("tasks.bass.play", song, "-o", tmp_path / "out", "--soundfont", SOUNDFONT)
    rate, sound = wavfile.read(tmp_path / "out" / "song.wav")
    assert run.error is None and len(sound) / rate == pytest.approx(17, abs=0.5)
    spectrum = abs(np.fft.rfft(sound))
    assert spectrum[: 100 * len(sound) // rate].max() > 0.1 * spectrum.max()  # below the keys


@needs_fluidsynth
def test_a_preview_plays_named_drums_as_drums_and_a_second_port_apart():
    def sound(content):
        return synthesis.render(content, SOUNDFONT, 8000)

    assert np.array_equal(sound(make_file(named("Drums") + beat(0))), sound(make_file(beat(9))))
    full = midi.read(make_file([e for n in range(16) for e in note(8, 8, 84, n)]))
    both = midi.with_part(full, midi.make_notes([0], [1], [40]), "Bass", 33)
    later = [sound(content)[8000:16000] for content in (full.content, both)]
    assert np.corrcoef(later)[0, 1] > 0.99


@needs_fluidsynth
def test_a_broken_soundfont_is_named(tmp_path):
    (font := tmp_path / "broken.sf2").write_bytes(b"no SoundFont")
    with pytest.raises(ValueError, match=r"broken\.sf2"):
        synthesis.render(make_file(KEYS), font, 8000)


def test_a_missing_fluidsynth_is_named(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda _: None)
    monkeypatch.setattr(
        pretty_midi.PrettyMIDI, "fluidsynth", lambda *_: __import__("no_fluidsynth")
    )
    with pytest.raises(ValueError, match="needs the program fluidsynth"):
        synthesis.render(make_file(KEYS), SOUNDFONT, 8000)
