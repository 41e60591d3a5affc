from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from midi_files import make_file, note
from mido import MetaMessage

from tasks import midi
from tasks.bass import LiveBassist, bassists, corpus, scores, synthetic
from tasks.bass.accompanist import band_frames, training
from tasks.bass.accompanist.grid import Grid
from tasks.bass.song import Song
from tasks.bass.style import Style


@pytest.fixture(scope="module")
def shipped():
    paths = {"default": bassists.DEFAULT, "causal": bassists.CAUSAL}
    return {name: bassists.load(path).bassist for name, path in paths.items()}


@pytest.fixture(scope="module")
def song():
    return synthetic.songs([7])[0]


def riff(times, quarters=32, extra=()):
    """Chords and kicks at these sixteenths of every quarter note."""
    events = list(extra)
    for quarter in range(quarters):
        for time in times:
            tick, root = round((4 * quarter + time) * 120), 45 + 5 * (quarter // 8 % 2)
            events += note(tick, 50, root) + note(tick, 50, root + 7) + note(tick, 9, 36, 9)
    return Song.of("", midi.read(make_file(events, resolution=480)))


@given(shift=st.integers(-12, 12), kind=st.sampled_from(["default", "causal"]))
def test_transposing_the_song_transposes_the_bass(shipped, song, shift, kind):
    moved = replace(song, band=midi.moved(song.band, higher=shift))
    line, other = (shipped[kind].play([one], Style())[0] for one in (song, moved))
    assert len(line) > 100 and np.array_equal(line["start"], other["start"])
    assert not ((line["pitch"] + shift - other["pitch"]) % 12).any()


def test_the_line_is_playable(shipped, song):
    (line,) = shipped["default"].play([song], Style())
    assert line["pitch"].min() >= 28 and line["pitch"].max() <= 55
    assert (line["end"] > line["start"]).all() and (line["end"][:-1] <= line["start"][1:]).all()
    assert abs(np.diff(line["pitch"])).max() <= 19 and line["velocity"].std() > 2


@pytest.mark.parametrize(
    ("times", "divisions"),
    [((0, 1.1, 1.9), 4), ((0, 4 / 3, 8 / 3), 6), ((0, 8 / 3), 6), ((0, 0.5, 1, 1.5, 2), 8)],
)
def test_the_grid_follows_the_band(times, divisions):
    assert np.diff(Grid.following(riff(times)).times[:60]) == pytest.approx(4 / divisions)


@pytest.mark.parametrize("late", [8 / 3, 2.3])
def test_it_swings_with_the_band(shipped, late):
    (line,) = shipped["default"].play([riff((0, late))], Style())
    places = (line["start"] % 4).round(2)
    assert len(line) >= 32 and 2 not in places  # no straight eighths against the band's
    assert np.isin(places, [0, round(late, 2)]).mean() > 0.9


def test_it_counts_bars_by_the_metre(shipped):
    drone = [event for bar in range(24) for event in note(12 * bar, 12, 50 + bar % 2 * 5)]
    waltz = Song.of(
        "", midi.read(make_file([(0, MetaMessage("time_signature", numerator=3)), *drone]))
    )
    (line,) = shipped["default"].play([waltz], Style())
    on_the_one = line[line["start"] % 12 == 0]
    assert len(on_the_one) >= 22
    assert (on_the_one["pitch"] % 12 == (50 + on_the_one["start"] // 12 % 2 * 5) % 12).mean() > 0.9


def test_style(shipped, song):
    def line(**style):
        return shipped["default"].play([song], Style(**style))[0].tolist()

    assert len(line(density=0.5)) < len(line()) < len(line(density=2))
    assert line(seed=1) == line(seed=1) != line(seed=2)
    assert line(seed=1, temperature=0) == line(seed=2, temperature=0)


@given(cut=st.integers(20, 700))
def test_the_causal_model_hears_only_the_past(shipped, song, cut):
    future = np.where(song.band["start"] >= cut, 3, 0)
    other = replace(
        song, band=midi.moved(song.band, higher=future), drums=song.drums[song.drums["start"] < cut]
    )
    lines = [shipped["causal"].play([one], Style())[0] for one in (song, other)]
    before, after = (line[line["start"] <= cut][["start", "pitch"]].tolist() for line in lines)
    assert before == after


def test_live_playing_equals_the_whole_song(shipped, song):
    live, played = LiveBassist(seed=3), []
    struck, sounding, drums = band_frames.rolls_of(song, Grid.straight(song))
    heard = ()
    for step in range(song.steps):
        if found := live.step(*heard):
            played.append((step, found.pitch, found.velocity))
        new, hits = (
            {p: roll[step, p] for p in np.flatnonzero(roll[step])} for roll in (struck, drums)
        )
        heard = new, np.flatnonzero(sounding[step]), hits
    (line,) = shipped["causal"].play([song], Style(seed=3))
    assert played == line[["start", "pitch", "velocity"]].tolist()
    with pytest.raises(ValueError, match="0 to 127"):
        live.step({200: 90})
    with pytest.raises(ValueError, match="cannot play live"):
        LiveBassist(bassists.DEFAULT)


def test_songs_and_artists_weigh_the_same(song, monkeypatch):
    monkeypatch.setattr(training, "_SHORT_SONG", 100)
    short = song.between(0, 384, "")
    songs = [replace(one, name=n) for one, n in [(song, "a/1"), (short, "a/x/2"), (song, "b/3")]]
    steps = np.array([one.steps for one in songs])
    for balance, shares in {"song": [1 / 3] * 3, "artist": [0.25, 0.25, 0.5]}.items():
        assert training.song_weights(songs, balance) * steps / steps.sum() == pytest.approx(shares)


def test_sweep_rows_equal_single_runs(experiment):
    small = "harmony.size=30", "data.max_steps=8000"
    swept = "model.spectral_radius=0.3,0.9", "model.leak_rate=0.5,1", "model.size=20,40"
    row = experiment("tasks.bass", "-m", *small, *swept).table()[-1]
    alone = experiment("tasks.bass", *small, *(f"{k}={v}" for k, v in row.items() if "model." in k))
    assert alone.metrics["valid_note_f1"] == pytest.approx(float(row["note_f1"]), abs=0.01)


def test_another_part_can_be_learned(experiment, command, tmp_path):
    for one in synthetic.songs(range(6)):
        (tmp_path / f"{one.name}.mid").write_bytes(one.file.content)
    run = experiment("tasks.bass", f"data.train={tmp_path}", "data.part=guitar", "harmony.size=50")
    assert run.metrics["valid_pitch_class_accuracy"] > 0.7
    source, result = tmp_path / f"{one.name}.mid", tmp_path / "new.mid"
    command("tasks.bass.play", source, "-o", result, "--model", run.folder / "model.safetensors")
    assert [part.program for part in midi.read(result).parts] == [33, 0, 29]


def test_it_beats_the_rule_on_the_real_corpus(experiment, shared_data):
    found = experiment("tasks.bass", f"data.train={shared_data}/midi/thesis/train.mid").metrics
    assert found["valid_note_f1"] >= found["valid_rule_note_f1"] + 0.06
    assert 0.75 <= found["valid_note_ratio"] <= 1.33 and 0.5 <= found["valid_rhythm_ratio"] <= 2


@pytest.mark.parametrize(("kind", "margin"), [("default", 0.12), ("causal", 0.06)])
def test_the_shipped_models_beat_the_rule_on_wild_songs(shipped, shared_data, kind, margin):
    songs = corpus.read_songs(shared_data / "midi/wild", None)
    lines, ruled = (
        shipped[kind].play(songs, Style()),
        [scores.rule(s, kind == "causal") for s in songs],
    )
    ours, rule = (scores.mean_scores(some, songs)["note_f1"] for some in (lines, ruled))
    assert ours >= rule + margin
