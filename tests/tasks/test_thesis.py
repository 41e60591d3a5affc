from dataclasses import replace

import numpy as np
import pytest
import torch
from midi_files import events_of, make_file, note, program

import reservoir_torch as rt
from tasks import midi
from tasks.bass import synthetic
from tasks.bass.song import Song
from tasks.bass.thesis.encoding import Encoding, pitch_code, shift_to_g
from tasks.bass.thesis.sampling import Sampling

FIGURE_3 = [
    *(2.0069, 1.4530, 2.0616, 2.5386, 2.1667, 3.0000, 2.3154, 2.7889, 2.5000, 2.1858, 2.7131, 2.0),
    *(2.9486, 2.7285, 3.2016, 3.6209, 3.4681, 4.1231, 3.7454, 4.1366, 4.0311, 3.9299, 4.3237, 4.0),
]


def test_the_distances_of_figure_3():
    code = pitch_code(np.arange(24, 49))
    assert np.linalg.norm(code[1:] - code[0], axis=1) == pytest.approx(FIGURE_3, abs=1e-4)


def test_inputs_at_one_step_predict_the_bass_at_the_next():
    band = note(1, 16, 55) + note(1, 2, 62) + note(2, 0, 36, 9)
    song = Song.of("", midi.read(make_file(band, program(1, 33) + note(3, 4, 31, 1))))
    encoding = Encoding((43, 67), (31, 33), chords=False, transpose=False, rest_first=False)
    targets = encoding.targets(song)
    expected = torch.zeros(song.steps, 14)
    expected[:, 0], expected[:, 1], expected[3, 1] = 1, -1, 1
    expected[2, 2:8] = torch.tensor([0, 0, 1, 0, 1, 1])
    expected[4, 8:] = torch.tensor([-1, 0, 1, 0, 1, 0])
    torch.testing.assert_close(encoding.forced(encoding.band(song), targets), expected)
    assert targets.shape[1] == 1 + 3 + 16
    assert targets[3].nonzero().flatten().tolist() == [1, 4 + 3]
    assert targets[4].nonzero().flatten().tolist() == [0]
    second = replace(encoding, chords=True).band(song)[2, 8:]
    assert second.tolist() == pytest.approx([7 / 12, *pitch_code(np.array(62))[1:]])


@pytest.mark.parametrize("rest_first", [False, True])
def test_a_free_run_is_fed_what_training_would_feed_it(rest_first):
    songs = synthetic.songs(range(4))
    encoding = Encoding.of(songs, chords=True, transpose=True, rest_first=rest_first)
    band, targets = encoding.band(songs[0]), encoding.targets(songs[0])
    inputs = encoding.forced(band, targets)
    assert inputs.abs().max() <= 1
    reservoir = rt.Reservoir(19, 80, seed=0, dtype=torch.float64)
    esn = rt.ESN(reservoir, encoding.outputs, alpha=1, input_to_readout=True).fit(inputs, targets)
    sampler = Sampling(encoding, 4, argmax=True).sampler
    tokens = esn.predict(band, sampler=sampler)
    assert 50 < (tokens[:, -1] >= 0).sum() < len(tokens)

    sizes = [head.size for head in sampler.heads]
    pairs = zip(tokens.T, sizes, strict=True)
    drawn = torch.cat([drawn[:, None] == torch.arange(size) for drawn, size in pairs], 1).float()
    forced = esn.predict(encoding.forced(band, drawn)).split(sizes, 1)
    assert torch.equal(forced[0].argmax(1), tokens[:, 0])
    line = encoding.line(songs[0], tokens)
    again = encoding.targets(replace(songs[0], bass=line))
    assert torch.equal(again[:, :-16], drawn[:, :-16])


@pytest.mark.parametrize(("tonic", "third", "shift"), [(60, 4, -5), (57, 3, -5), (55, 4, 0)])
def test_songs_are_moved_to_g_major_or_e_minor(tonic, third, shift):
    degrees = [0, third, 7, 0, 2, 5, 7, third, 0]
    events = [event for n, up in enumerate(degrees) for event in note(4 * n, 4, tonic + up)]
    assert shift_to_g(Song.of("", midi.read(make_file(events)))) == shift


def test_likelihood_by_hand():
    encoding = Encoding((0, 1), (40, 41), chords=False, transpose=False, rest_first=False)
    outputs = torch.tensor([[2.0, 1, -1] + [1] * 16] * 2)
    targets = torch.zeros(2, 19)
    targets[0, 0] = targets[1, 1] = targets[1, 5] = 1
    expected = np.log([16 / 17, 1 / 17, 1 / 16]).sum() / 2
    found = Sampling(encoding, 4, False).log_likelihood(outputs, targets)
    assert found == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["encoding.chords=true", "model.feedback_scaling=0.25", "model.recurrent_range=[0,1]"],
        ["encoding.rest_first=false", "sampler.argmax=true"],
    ],
)
def test_a_run_writes_its_files(experiment, options):
    run = experiment("tasks.bass", "experiment=thesis", *options)
    assert run.metrics["synthetic"] and "synthetic" in run.output
    tested = [float(row["note_f1"]) for row in run.table("songs.csv") if row["set"] == "test"]
    assert run.metrics["test_note_f1"] == pytest.approx(np.mean(tested))
    for name in ("piano_roll.png", "activations.png"):
        assert (run.folder / name).read_bytes().startswith(b"\x89PNG")
    assert rt.load_metadata(run.folder / "model.safetensors")["task"] == "bass"
    (song,) = synthetic.songs([40])
    written = (run.folder / "midi" / f"{song.name}.mid").read_bytes()
    guitar, old_bass, drums, _ = events_of(written)
    assert [guitar, drums] == events_of(song.file.content)[::2]
    assert not any(message.type == "note_on" for _, message in old_bass)


def test_it_learns_from_the_real_corpus(experiment, shared_data):
    train = f"data.train={shared_data}/midi/thesis/train.mid"
    run = experiment("tasks.bass", "experiment=thesis", train, "model.size=400")
    assert run.metrics["valid_note_f1"] > 0.16
    piece = Song.of("", midi.read(next((run.folder / "midi").iterdir())))
    assert len(piece.bass) and len(piece.band) and piece.steps < 16_384
