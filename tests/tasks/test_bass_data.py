import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from midi_files import make_file, note, program

from tasks import midi
from tasks.bass import corpus, scores, synthetic
from tasks.bass.song import Song
from tasks.bass.thesis import download


def load(**data):
    defaults = {"source": "synthetic", "train": None, "test": None, "max_steps": None, "part": None}
    paths = {key: str(value) for key, value in data.items() if key in ("train", "test")}
    return corpus.load(corpus.CorpusSettings(**defaults | {"valid_fraction": 0.3} | data | paths))


def write_songs(folder, seeds):
    folder.mkdir(exist_ok=True)
    for song in synthetic.songs(seeds):
        (folder / f"{song.name}.MID").write_bytes(song.file.content)
    return folder


def test_scores_by_hand():
    real = midi.make_notes([0, 2, 4, 6], 8, [40, 40, 43, 45])
    line = midi.make_notes([0.2, 2, 5], 8, [28, 41, 43])
    expected = {"note_f1": 2 / 7, "onset_f1": 4 / 7, "pitch_class_accuracy": 1 / 2}
    assert scores.compare(line, real) == pytest.approx(expected)
    assert set(scores.compare(line[:0], real).values()) == {0}


def test_the_rule_holds_the_lowest_note_on_every_eighth():
    song = Song.of("", midi.read(make_file(note(1, 2, 67) + note(1, 2, 60) + note(6, 4, 62))))
    assert scores.rule(song)[["start", "pitch"]].tolist() == [(2, 36), (4, 36), (6, 38), (8, 38)]


def test_a_folder_is_split_by_whole_songs_without_copies_or_test_songs(tmp_path, capsys):
    folder = write_songs(tmp_path / "train", range(12))
    write_songs(folder / "copies", range(3))
    (folder / "broken.mid").write_bytes(b"MThd")
    songs = load(train=folder, test=write_songs(tmp_path / "test", [10, 11]))
    splits = songs.train, songs.valid, songs.test
    numbers = [{int(song.name.split()[-1]) for song in some} for some in splits]
    assert [len(some) for some in splits] == [7, 3, 2]
    assert set.union(*numbers) == set(range(12)) and not songs.synthetic
    assert "broken.mid: it is not a MIDI file" in capsys.readouterr().err


def test_a_long_file_is_cut_at_two_bars_of_silence_with_a_gap_before_validation(tmp_path):
    events, now = program(1, 33), 0
    for number in range(20):
        for silence in (31, 32):
            events += note(now, 500 + number, 60) + note(now, 1, 30 + number, 1)
            now += 500 + number + silence
    (path := tmp_path / "corpus.mid").write_bytes(make_file(events))
    songs = load(train=path)
    assert [song.bass["pitch"].tolist() for song in songs.train] == [[n, n] for n in range(30, 42)]
    assert [song.bass["pitch"][0] for song in songs.valid] == list(range(44, 50))
    first = load(train=path, max_steps=1000, valid_fraction=0).train
    assert len(first) == 2


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A stand-in for the corpus's home, on this machine."""
    (home := tmp_path / "home" / "secret_testing").mkdir(parents=True)
    checksums, names = {}, ["train.mid", "secret_testing/Rock, 'n' Roll_(2).mid"]
    for name, song in zip(names, synthetic.songs(range(2)), strict=True):
        (home.parent / name).write_bytes(song.file.content)
        checksums[name] = hashlib.sha256(song.file.content).hexdigest()
    monkeypatch.setattr(download, "CHECKSUMS", checksums)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=home.parent)
    with HTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}", home.parent
        running.shutdown()


def test_the_corpus_is_downloaded_once(server, experiment, tmp_path):
    url, home = server
    arguments = "experiment=thesis", "data=thesis", f"data.url={url}", f"data.cache={tmp_path}/c"
    metrics = experiment("tasks.bass", *arguments).metrics
    assert (metrics["train_songs"], metrics["test_songs"], metrics["synthetic"]) == (1, 1, False)
    (home / "train.mid").unlink()
    assert download.download(url, f"{tmp_path}/c")[0].is_file()


def test_a_changed_or_missing_download_is_refused(server, tmp_path):
    url, home = server
    (home / "train.mid").write_bytes(b"something else")
    with pytest.raises(ValueError, match="SHA256"):
        download.download(url, f"{tmp_path}/c")
    assert not (tmp_path / "c" / "train.mid").exists()
    (home / "train.mid").unlink()
    with pytest.raises(ValueError, match=r"cannot download train\.mid"):
        download.download(url, f"{tmp_path}/c")


def test_the_real_corpus(shared_data):
    folder = shared_data / "midi/thesis"
    songs = load(train=folder / "train.mid", test=folder / "test")
    train, valid = (sum(song.steps for song in some) for some in (songs.train, songs.valid))
    assert valid / (train + valid) == pytest.approx(0.3, abs=0.02)
    assert all(download.is_from_thesis(song.file.content) for song in songs.test + songs.valid)
    ruled = [scores.compare(scores.rule(song), song.bass)["note_f1"] for song in songs.test]
    assert np.mean(ruled) == pytest.approx(0.56, abs=0.005)
