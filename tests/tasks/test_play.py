import io
from functools import partial

import numpy as np
import pretty_midi
import pytest
from midi_files import events_of, make_file, note, program
from mido import MetaMessage
from scipy.io import wavfile

import reservoir_torch as rt
from tasks import midi
from tasks.bass import accompany, synthetic


def part(name, channel, number, pitches):
    notes = [e for step in range(0, 256, 2) for p in pitches for e in note(step, 2, p, channel)]
    return [(0, MetaMessage("track_name", name=name)), *program(channel, number), *notes]


PIANO, DRUMS = part("Piano", 0, 0, [57, 60, 64]), part("Kit", 9, 0, [36])
BASS, TUBA = part("Low", 1, 34, [31]), part("Tuba", 2, 58, [34])


@pytest.fixture
def play(command, tmp_path):
    """Plays a file of these tracks; returns the run, and the tracks that it wrote."""

    def run(*tracks, options=()):
        (source := tmp_path / "Song, [live].MID").write_bytes(make_file(*tracks))
        done = command("tasks.bass.play", source, "-o", tmp_path / "out", *options)
        assert source.read_bytes() == make_file(*tracks)
        return done, done.error or events_of((tmp_path / "out" / source.name).read_bytes())

    return run


def struck(track):
    return [(tick, m.note, m.velocity) for tick, m in track if m.type == "note_on"]


def test_a_bass_is_replaced_a_lookalike_stays_and_neither_is_heard(play):
    plain = struck(play(PIANO, DRUMS)[1][-1])
    run, tracks = play(PIANO, DRUMS, BASS, TUBA)
    assert struck(tracks[-1]) == plain and {pitch % 12 for _, pitch, _ in plain} <= {9, 0, 4}
    assert [tracks[n] for n in (0, 1, 3)] == events_of(make_file(PIANO, DRUMS, TUBA))
    assert not struck(tracks[2]) and len(plain) > 30
    for line in ("band: 1 Piano", "drums: 2 Kit", "replaced: 3 Low", "kept but not heard: 4 Tuba"):
        assert line in run.output
    kept = play(PIANO, DRUMS, BASS, options=["--keep-bass"])[1]
    assert len(struck(kept[2])) == 128 and struck(kept[-1]) == plain


def test_overrides(play):
    run, tracks = play(PIANO, TUBA, BASS, options=["--bass", "tuba", "--band", "1,low"])
    assert "band: 1 Piano, 3 Low" in run.output and not struck(tracks[1]) and struck(tracks[2])
    assert "no part 'harp'; it has 1 Piano" in play(PIANO, options=["--band", "harp"])[1]


@pytest.mark.parametrize("only", [PIANO, DRUMS])
def test_a_band_or_drums_alone_will_do(play, only):
    assert len(struck(play(only)[1][-1])) > 10


def test_takes_and_a_preview(play, tmp_path):
    play(PIANO, options=["--takes", "2", "--temperature", "2", "--wav"])
    first, second = (path.read_bytes() for path in (tmp_path / "out").glob("*.MID"))
    rate, sound = wavfile.read(tmp_path / "out" / "Song, [live]-take2.wav")
    assert first != second and len(sound) / rate == pytest.approx(32, abs=1.5)
    spectrum = abs(np.fft.rfft(sound))
    assert spectrum[: 130 * len(sound) // rate].max() > 0.02 * spectrum.max()  # below the piano


def test_a_preview_replaces_only_an_earlier_preview(play, tmp_path):
    for _ in range(2):
        assert play(PIANO, options=["--wav"])[0].error is None
    (recording := tmp_path / "out" / "Song, [live].wav").write_bytes(b"my own take")
    assert "--force" in play(PIANO, options=["--wav"])[1]
    assert recording.read_bytes() == b"my own take"


def test_a_folder_names_and_skips_what_is_broken(command, tmp_path):
    (tmp_path / "in" / "deep").mkdir(parents=True)
    for name, content in {
        "a.kar": make_file(PIANO),
        "deep/a.midi": make_file(PIANO),
        "b.mid": b"?",
    }.items():
        (tmp_path / "in" / name).write_bytes(content)
    for _ in range(2):  # the second time, the results lie among the songs
        run = command("tasks.bass.play", tmp_path / "in", "-o", out := tmp_path / "in" / "out")
        assert "were skipped" in run.error and "b.mid: it is not a MIDI file" in run.output
        assert sorted(path.name for path in out.rglob("*.*")) == ["a.kar", "a.midi"]


def test_songs_are_never_overwritten(command, tmp_path):
    play = partial(command, "tasks.bass.play")
    for name in ("a.mid", "b.mid"):
        (tmp_path / name).write_bytes(make_file(PIANO))
    (tmp_path / "link.mid").symlink_to(song := tmp_path / "a.mid")
    for source, output in [
        (song, song),
        (song, tmp_path),
        (tmp_path, tmp_path),
        (song, tmp_path / "link.mid"),
    ]:
        assert "never overwritten" in play(source, "-o", output, "--force").error
    assert "--force" in play(song, "-o", tmp_path / "b.mid").error
    assert {path.read_bytes() for path in tmp_path.iterdir()} == {make_file(PIANO)}
    assert play(song, "-o", tmp_path / "b.mid", "--force").error is None


def test_mistakes_name_their_cause(play, tmp_path):
    rt.save(rt.Reservoir(1, 3), other := tmp_path / "other.safetensors", {"task": "drums"})
    assert "not a bass model" in play(PIANO, options=["--model", other])[1]
    assert "density" in play(PIANO, options=["--density", "0"])[1]
    assert "no band or drums" in play(BASS)[1]
    assert "longer than" in play(note(10**6, 1, 60))[1]


def test_a_thesis_model_plays_too(play, experiment):
    model = experiment("tasks.bass", "experiment=thesis").folder / "model.safetensors"
    assert len(struck(play(PIANO, DRUMS, options=["--model", model])[1][-1])) > 10


def test_from_python(tmp_path):
    content = synthetic.songs([2])[0].file.content
    song = pretty_midi.PrettyMIDI(io.BytesIO(content))
    (path := tmp_path / "song.mid").write_bytes(content)
    results = accompany(song), accompany(path, tmp_path / "new.mid")
    assert [one.name for one in song.instruments] == ["Guitar", "Bass", "Drums"]
    for result in results:
        assert [one.program for one in result.instruments] == [29, 0, 33]
        starts = [n.start * 8 for n in result.instruments[-1].notes]
        new = midi.read(tmp_path / "new.mid").notes
        assert starts == pytest.approx(new[new["part"] == 2]["start"].tolist(), abs=0.02)


def test_a_tempo_off_the_first_track_reaches_pretty_midi(tmp_path):
    slow = [(0, MetaMessage("set_tempo", tempo=10**6))]
    (path := tmp_path / "slow.mid").write_bytes(make_file([], PIANO + slow))
    assert accompany(path).instruments[0].notes[-1].end == pytest.approx(64)


def test_real_files(command, shared_data, tmp_path):
    run = command("tasks.bass.play", shared_data / "midi/wild", "-o", tmp_path / "wild")
    assert "Played 149 of 150" in run.output and "truncated" in run.output
    for path in sorted((tmp_path / "wild").rglob("*.mid"))[::15]:
        old, new = (
            events_of(p.read_bytes())
            for p in (shared_data / "midi" / path.relative_to(tmp_path), path)
        )
        for before, after in zip(old, new[:-1], strict=True):
            assert [e for e in before if "note" not in e[1].type] == [
                e for e in after if "note" not in e[1].type
            ]
    run = command("tasks.bass.play", shared_data / "midi/format", "-o", tmp_path / "format")
    causes = {line.rpartition(".mid: ")[2] for line in run.output.splitlines() if "skipped" in line}
    assert (
        all(cause.startswith(("it ", "the file ")) for cause in causes)
        and "were skipped" in run.error
    )
