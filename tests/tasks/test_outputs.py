"""What a user changed or cannot make again is never lost, and a rerun leaves no clutter."""

import re
import shutil
from functools import partial

import pytest
import soundfile
from midi_files import events_of, make_file, note

from tasks.bass import accompany, bassists
from tasks.common import console, runs


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def write_song(path, pitch=57):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(make_file([e for step in range(0, 32, 2) for e in note(step, 2, pitch)]))
    return path


def edit(path):
    path.write_bytes(edited := path.read_bytes().replace(b"\x90\x39", b"\x90\x3b", 1))
    return edited


@pytest.fixture
def song(tmp_path):
    return write_song(tmp_path / "song.mid")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def play(command, out):
    return partial(command, "tasks.bass.play", "-o", out)


def test_untouched_results_give_way_without_clutter(play, song, out):
    play(song, "--wav")
    first = contents(out)
    assert play(song, "--wav").error is None and contents(out) == first
    assert play(song, "--wav", "--density", 3).error is None
    assert contents(out).keys() == {"song.mid", "song.wav"} and contents(out) != first
    assert soundfile.info(out / "song.wav").duration > 3 and len(events_of(first["song.mid"])) == 2


@pytest.mark.parametrize("options", [[], ["--force"]])
def test_an_edit_is_kept_once_and_stays_private(play, song, out, options):
    play(song)
    made = (result := out / "song.mid").read_bytes()
    result.chmod(0o600)
    for _ in range(2):
        edited = edit(result)
        assert play(song, *options).error is None
        assert contents(out) == {"song.mid": made, "song.mid.1.bak": edited}
    assert {path.stat().st_mode & 0o777 for path in out.iterdir()} == {0o600}


def test_a_result_whose_song_or_model_has_changed_is_kept(play, song, out):
    earlier = []
    for pitch, model in ((57, bassists.DEFAULT), (62, bassists.DEFAULT), (62, bassists.CAUSAL)):
        assert play(write_song(song, pitch), "--model", model).error is None
        earlier.append((out / "song.mid").read_bytes())
    assert [*map(contents(out).get, ("song.mid.1.bak", "song.mid.2.bak"))] == earlier[:2]


def test_another_songs_result_stays(play, song, out, tmp_path):
    play(song, "--wav")
    first = contents(out)
    for name in ("song.mid", "song.kar"):  # the second meets only the preview
        other = write_song(tmp_path / "other" / name, 62)
        assert "result of another file" in play(other, "--wav").error and contents(out) == first
    moved = song.rename(tmp_path / "other" / "song.mid")
    assert play(moved).error is None and contents(out).keys() == first.keys()
    before = contents(out)["song.mid"]
    assert play(write_song(song, 64), "--force").error is None
    assert contents(out)["song.mid.1.bak"] == before


def test_songs_that_share_a_stem_each_get_a_preview(play, out, tmp_path):
    write_song(tmp_path / "in" / "a.mid")
    write_song(tmp_path / "in" / "a.kar", 62)
    assert play(tmp_path / "in", "--wav").error is None
    assert contents(out).keys() == {"a.mid", "a.kar", "a.mid.wav", "a.kar.wav"}


def test_accompany_keeps_an_edit(song, out):
    accompany(song, result := out / "song.mid")
    edited = edit(result)
    for _ in range(2):
        accompany(song, result)
    assert [*contents(out).values()].count(edited) == 1 and len(contents(out)) == 2


@pytest.fixture
def train(command, out, tmp_path, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)  # slow
    rows = "".join(f"{n % 7},{n % 7 * 2}\n" for n in range(60))
    (data := tmp_path / "take.csv").write_text(f"in1,out1\n{rows}")
    return partial(command, "tasks.mapping", f"data.train={data}", f"hydra.run.dir={out}")


RUN = ["model.size=8"]
SWEEP = ["-m", "model.size=5,6"]
JOBS = ["-m", "model.size=7", "hydra/sweeper=basic"]


@pytest.mark.parametrize(
    ("first", "second", "has_manifest"),
    [(RUN, SWEEP, False), (SWEEP, RUN, False), (SWEEP, RUN, True), (SWEEP, JOBS, True)],
)
def test_a_folder_holds_one_run_and_keeps_the_earlier(train, out, first, second, has_manifest):
    train(*second)
    alone = contents(out).keys()
    shutil.rmtree(out)
    train(*first)
    earlier = contents(out)
    del earlier[manifest := ".hydra/files.json"]
    if not has_manifest:
        (out / manifest).unlink()
    (out / "notes.txt").write_text("mine")
    for _ in range(2):
        assert train(*second).error is None
        assert contents(out / "run.1.bak") == earlier
        assert contents(out).keys() == {*alone, "notes.txt", *(f"run.1.bak/{n}" for n in earlier)}


@pytest.mark.parametrize("name", ["metrics.json", ".hydra/config.yaml", ".hydra/hydra.yaml"])
def test_an_edited_run_is_kept(train, out, name):
    train(*RUN)
    (out / name).write_text("mine")
    (out / name).chmod(0o600)
    train(*RUN)
    assert (kept := out / "run.1.bak" / name).read_text() == "mine"
    assert kept.stat().st_mode == (out / name).stat().st_mode == 0o100600


def test_a_mistake_leaves_the_earlier_run_as_it_is(train, out):
    train(*RUN)
    earlier = contents(out)
    assert "leak_rate" in train("model.leak_rate=0").error and contents(out) == earlier


def publish(folder, files, inputs=(), error=None):
    with runs.draft_for(folder, inputs) as draft:
        for name, content in files.items():
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_bytes(content)
        if error:
            raise error


def test_timings_are_no_difference(out):
    for seconds in (b"1.5", b"2e-05"):
        publish(out, {"metrics.json": b'{"train_seconds": %s}' % seconds})
    assert not (out / "run.1.bak").exists()


def test_a_model_outlives_a_later_failure(out):
    with pytest.raises(KeyboardInterrupt):
        publish(out, {"model.safetensors": b"hours"}, error=KeyboardInterrupt)
    assert (out / "model.safetensors").read_bytes() == b"hours"


def test_a_run_never_writes_over_its_data(out):
    out.mkdir()
    song = write_song(out / "midi" / "a.mid").read_bytes()
    with pytest.raises(ValueError, match="is an input"):
        publish(out, {"midi/a.mid": b"new", "model.safetensors": b"hours"}, [out / "midi"])
    assert contents(out)["midi/a.mid"] == song and contents(out)["model.safetensors"] == b"hours"


def test_piped_progress_counts_whole_files(monkeypatch, capsys):
    monkeypatch.setattr(console, "_QUIET_SECONDS", -1)
    with console.progress("recordings", 8) as advance:
        for _ in range(8 * 49):
            advance(1 / 49)
    lines = capsys.readouterr().err.splitlines()
    assert all(re.fullmatch(r"recordings: \d/8 \(\d+%\)", line) for line in lines)
    assert len(lines) == 10 and lines[-1] == "recordings: 8/8 (100%)"
