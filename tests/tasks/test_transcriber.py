from itertools import cycle

import mir_eval
import numpy as np
import pretty_midi
import pytest
import torch
from drum_audio import BEAT, RATE, take, write
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import butter, resample_poly, sosfilt

from tasks import audio, midi
from tasks.drums import Listener, Transcriber, hits_in
from tasks.drums.transcriber import batches, descent, hidden, training
from tasks.drums.transcriber.annotations import Truth, read_truth
from tasks.drums.transcriber.takes import AnnotatedTake

SMALL = "model=transcriber", "model.size=100"


@pytest.fixture(scope="module")
def model():
    return Transcriber.load()


@pytest.fixture
def transcribe(command, tmp_path):
    def run(source, *options):
        out = tmp_path / "out"
        return command("tasks.drums.transcribe", source, "-o", out, *options, folder=out)

    return run


def mean_f(hits, truth):
    def times(pairs, label):
        return np.sort([time for time, own, *_ in pairs if own == label])

    labels = "kick", "snare", "hihat"
    return np.mean([mir_eval.onset.f_measure(times(truth, k), times(hits, k))[0] for k in labels])


@pytest.mark.parametrize("rate", [22050, 44100, 96000])
def test_simultaneous_hits_are_found_at_any_rate(model, rate):
    hits = list(Listener(rate, model, "file").stream([resample_poly(take(seed=101), rate, RATE)]))
    assert mean_f(hits, BEAT) > 0.8
    assert max(min(abs(hit.time - time) for time, _ in BEAT) for hit in hits) < 0.01


@settings(max_examples=8)
@given(st.lists(st.integers(30, 40000), min_size=1), st.sampled_from(["live", "file"]))
def test_the_hits_do_not_depend_on_the_blocks(model, sizes, mode):
    samples, listener = take()[: 3 * RATE // 2], Listener(RATE, model, mode)
    whole = listener(samples) + listener.finish()
    hits, start = listener(samples[:0]) + listener(samples[:1]), 1
    for size in cycle(sizes):
        hits += listener(samples[start : start + size])
        if (start := start + size) > len(samples):
            break
    assert hits + listener.finish() == whole and len(whole) > 4


def test_takes_side_by_side_have_the_hits_that_each_has_alone(model, monkeypatch):
    monkeypatch.setattr(batches, "_CPU_VALUES", 400 * model.reservoir.size)
    monkeypatch.setattr(batches, "_CPU_LANES", 3)
    sounds = [take()[:RATE], np.zeros(9), take(seed=101)[: 2 * RATE], take()[RATE : 2 * RATE]]
    takes = [
        AnnotatedTake.of("", [one[:, None]], RATE, Truth.of(np.zeros(0), [], [])) for one in sounds
    ]
    for sound, hits in zip(sounds, training.hits_of(model, takes, "live"), strict=True):
        alone = Listener(RATE, model).stream([sound])
        assert [pytest.approx(hit, abs=1e-3) for hit in alone] == hits


def test_a_live_hit_is_reported_within_20_ms_of_audio(model):
    samples, listener, waits = take()[: 2 * RATE], Listener(RATE, model), []
    for end in range(64, len(samples), 64):
        for _ in listener(samples[end - 64 : end]):
            waits.append(min(end / RATE - time for time, _ in BEAT if time < end / RATE))
    assert len(waits) > 6 and max(waits) < 0.02


def test_silence_has_no_hits(model):
    noise = np.random.default_rng(0).normal(0, 1e-3, RATE)
    for samples in (np.zeros(0), np.zeros(RATE), np.full(RATE, 0.1), noise):
        assert not list(Listener(RATE, model).stream([samples]))


def test_hits_at_both_ends_are_kept(model):
    samples = take([(0, "kick"), (1, "kick")])[: round(1.04 * RATE)]
    hits = list(Listener(RATE, model, "file").stream([samples]))
    assert [round(hit.time, 1) for hit in hits if hit.label == "kick"] == [0, 1]


def test_the_table_and_the_midi_file_agree(transcribe, tmp_path):
    run = transcribe(write(tmp_path / "my [1], take.flac", take()), "--tempo", 97)
    rows = run.table("my [1], take.csv")
    (drums,) = pretty_midi.PrettyMIDI(str(run.folder / "my [1], take.mid")).instruments
    assert drums.is_drum and len(drums.notes) == len(rows) and run.error is None
    for label, notes in (("kick", [36]), ("snare", [38]), ("hihat", [42, 44, 46])):
        times = [float(row["time"]) for row in rows if row["label"] == label]
        starts = [note.start for note in drums.notes if note.pitch in notes]
        assert starts == pytest.approx(times, abs=2e-3)


def test_the_command_finds_the_bars_and_quantises(transcribe, tmp_path):
    source = write(tmp_path / "a.wav", take([(time * 0.96, label) for time, label in BEAT]))
    assert "125 BPM, a downbeat at 0.29 s" in transcribe(source).output
    run = transcribe(source, "--quantise")
    assert run.error is None and not (midi.read(run.folder / "a.mid").notes["start"] % 1).any()
    assert "--downbeat" in transcribe(source, "--downbeat", -1).error


def test_a_ringing_crash_is_not_struck_again(model, shared_data):
    hits = hits_in(shared_data / "audio" / "recordings" / "Zeppelin.flac", model)
    assert 2 <= [hit.label for hit in hits].count("cymbal") <= 5  # it has two


def test_a_bassist_plays_to_the_transcribed_drums(transcribe, command, tmp_path):
    run = transcribe(write(tmp_path / "take.wav", take()))
    song, piano = pretty_midi.PrettyMIDI(str(run.folder / "take.mid")), pretty_midi.Instrument(0)
    piano.notes = [pretty_midi.Note(90, p, t, t + 1) for t in range(4) for p in (57, 60, 64)]
    song.instruments.append(piano)
    song.write(str(tmp_path / "band.mid"))
    assert command("tasks.bass.play", tmp_path / "band.mid", "-o", tmp_path / "o").error is None
    assert any(32 <= part.program < 40 for part in midi.read(tmp_path / "o" / "band.mid").parts)


def test_a_folder_loses_nothing(transcribe, tmp_path):
    for name in ("a.wav", "a.flac", "b.wav"):
        write(tmp_path / "in" / name, take()[:RATE])
    write(tmp_path / "in" / "deep" / "silent.wav", np.zeros(10))
    (tmp_path / "in" / "broken.mp3").write_text("words")
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "b.mid").write_text("mine")
    run = transcribe(tmp_path / "in")
    assert "2 file(s)" in run.error and "broken.mp3" in run.output
    assert run.table("a.wav.csv") and run.table("a.flac.csv") and not run.table("deep/silent.csv")
    assert (run.folder / "b.mid").read_text() == "mine"


def test_corrections_and_another_takes_results_are_kept(transcribe, tmp_path):
    source, table = write(tmp_path / "a.wav", take()[:RATE]), tmp_path / "out" / "a.csv"
    transcribe(source)
    table.write_bytes(corrected := table.read_bytes().replace(b"kick", b"tom"))
    song = table.with_suffix(".mid")
    song.write_bytes(edited := song.read_bytes().replace(b"\x99\x24", b"\x99\x2d"))
    assert transcribe(source).error is None and transcribe(source, "--tempo", 90).error is None
    assert [path.read_bytes() for path in sorted(table.parent.glob("*.bak"))] == [corrected, edited]
    other = write(tmp_path / "a.flac", take()[RATE : 2 * RATE])
    assert "result of another file" in transcribe(other).output
    assert len([*table.parent.iterdir()]) == 4


def test_training_on_annotated_recordings(experiment, tmp_path):
    names = {"kick": "KD", "snare": "Cajon", "hihat": "HH"}
    for n in range(3):
        write(tmp_path / f"{n}.wav", take() / (n + 1))
        (tmp_path / f"{n}.TXT").write_text("".join(f"{t}\t{names[k]}\n" for t, k in BEAT))
    run = experiment("tasks.drums", "-m", *SMALL, f"data.train={tmp_path}", "model.alpha=0.1,1e6")
    assert float(run.table()[0]["mean_f"]) == run.metrics["valid_mean_f"] == 1
    hits = hits_in(tmp_path / "0.wav", Transcriber.load(run.folder / "model.safetensors"))
    assert {hit.label for hit in hits} == {"kick", "cajon", "hihat"}


def test_training_on_rendered_performances(experiment):
    run = experiment("tasks.drums", *SMALL, "data.performances=10", "model.alpha=2")
    assert run.metrics["synthetic"] and run.metrics["valid_f_kick"] > 0.5
    assert (run.folder / "hits.png").is_file()


def test_training_hidden_layers(experiment, tmp_path):
    settings = "data.performances=8", "data.valid_fraction=0", "hidden.learning_rate=0.01"
    run = experiment("tasks.drums", *SMALL, *settings, "hidden.size=32", "hidden.epochs=25")
    assert run.metrics["train_mean_f"] > 0.7
    hits = hits_in(
        write(tmp_path / "a.wav", take()), Transcriber.load(run.folder / "model.safetensors")
    )
    assert "closed hihat" in {hit.kind for hit in hits}


def test_hidden_layers_stream_as_they_were_trained():
    torch.manual_seed(0)
    layers = descent._Layers(5, 12, 3).eval()
    rows, times = 3 * torch.randn(40, 5), torch.rand(40).cumsum(0)
    wanted = layers(rows[None], times[None], torch.zeros(1, 40))[0]
    stored = {name: hidden.Affine.of(descent._stored(one)) for name, one in layers.named_children()}
    stream = hidden.Hidden(stored)
    parts = [
        stream(rows[part].numpy(), times[part].numpy()) for part in np.split(np.arange(40), [7])
    ]
    assert stored["readout"](np.vstack(parts)) == pytest.approx(wanted.detach().numpy(), abs=1e-5)


@pytest.mark.parametrize(
    ("is_phone", "least"),
    [
        (False, {"kick": 0.98, "snare": 0.9, "hihat": 0.9, "cymbal": 0.75}),
        (True, {"kick": 0.7, "snare": 0.8, "hihat": 0.75}),
    ],
)
def test_the_shipped_model_on_real_recordings(model, shared_data, is_phone, least):
    tables, line = [], butter(4, (300, 3400), "bandpass", fs=8000, output="sos")
    for path in (shared_data / "audio" / "recordings").glob("*.flac"):
        samples, rate = audio.read(path)
        if is_phone:
            samples, rate = sosfilt(line, resample_poly(samples, 8000, rate)), 8000
        hits = list(Listener(rate, model, "file").stream([samples]))
        tables.append(training.counts(hits, read_truth(path.with_suffix(".txt")), [*least]))
    scores = training.f_measures(np.sum(tables, 0), [*least])
    assert all(scores[f"f_{label}"] > least[label] for label in least), scores
