"""Files of each format, which every later version must open with the same output.

Never write them again: add new files for a new format.
"""

import json
from pathlib import Path

import pytest
import torch

import reservoir_torch as rt
from tasks import drums, mapping, midi
from tasks.bass import bassists
from tasks.bass.song import Song
from tasks.bass.style import Style

SAVED = Path(__file__).parent / "saved"
EXPECTED = {k: v for file in SAVED.glob("*.json") for k, v in json.loads(file.read_text()).items()}


def test_an_esn():
    outputs = rt.load(SAVED / "esn.safetensors").predict(torch.arange(10.0).sin().view(5, 2))
    assert outputs.flatten().tolist() == pytest.approx(EXPECTED["esn"], abs=1e-5)


@pytest.mark.parametrize("kind", ["accompanist", "causal", "thesis", "groove", "live_groove"])
def test_a_bassist(kind):
    song = Song.of("", midi.read(SAVED / "song.mid"))
    (line,) = bassists.load(SAVED / f"{kind}.safetensors").bassist.play([song], Style())
    notes = line[["start", "end", "pitch"]].tolist()
    assert notes == [pytest.approx(note, abs=1e-3) for note in EXPECTED[kind]]


def test_a_drum_classifier():
    (verdict,) = drums.Classifier.load(SAVED / "classifier.safetensors").files(
        [SAVED / "take.flac"]
    )
    assert [*verdict] == pytest.approx(EXPECTED["classifier"], abs=1e-3)


def test_a_classifier_with_kinds():
    (verdict,) = drums.Classifier.load(SAVED / "kinds.safetensors").files([SAVED / "take.flac"])
    assert [*verdict, verdict.kind] == pytest.approx(EXPECTED["kinds"], abs=1e-3)


def test_a_drum_transcriber():
    model = drums.Transcriber.load(SAVED / "transcriber.safetensors")
    hits = [[*hit] for hit in drums.hits_in(SAVED / "take.flac", model)]
    assert hits == [pytest.approx(hit, abs=1e-3) for hit in EXPECTED["transcriber"]]


def test_a_transcriber_with_hidden_layers():
    model = drums.Transcriber.load(SAVED / "layered_transcriber.safetensors")
    hits = [[*hit, hit.kind] for hit in drums.hits_in(SAVED / "take.flac", model)]
    assert hits == [pytest.approx(hit, abs=1e-3) for hit in EXPECTED["layered_transcriber"]]


def test_a_mapping():
    player = mapping.Player(mapping.Mapper.load(SAVED / "mapping.safetensors"))
    assert player([[3], [40], [90]]).ravel().tolist() == pytest.approx(EXPECTED["mapping"])


@pytest.mark.parametrize("name", ["network", "rls", "lms", "rnn", "labeller"])
def test_the_other_modules(name):
    outputs = rt.load(SAVED / "modules.safetensors")[name](torch.arange(6.0).sin().view(1, 3, 2))[0]
    assert outputs.flatten().tolist() == pytest.approx(EXPECTED[name], abs=1e-5)


def test_es2n_and_a_lightning_checkpoint_of_format_1():
    from reservoir_torch.lightning import ClosedForm

    own = rt.intrinsic_plasticity(rt.Reservoir(2, 5), torch.randn(30, 2), rounds=1)
    layer = rt.Parallel(
        rt.ES2N(rt.Reservoir(2, 6, input_offset=0.1), 0.3),
        rt.ES2N(rt.Reservoir(2, 4), 0.6, "ring"),
        rt.Deep(own, rt.Reservoir(5, 4)),
        rt.NVAR(2),
    )
    u = 4 + torch.arange(10.0).sin().view(5, 2)
    like = rt.Network(layer, 2).fit(100 * u, u)  # whose units the checkpoint must undo
    restored = ClosedForm.load_from_checkpoint(SAVED / "lightning.ckpt", model=like).model
    for model in (restored, rt.load(SAVED / "es2n.safetensors")):
        assert model.predict(u).flatten().tolist() == pytest.approx(EXPECTED["es2n"], abs=1e-4)


def test_format_2():
    models = rt.load(SAVED / "format2.safetensors")
    u = 1e6 + torch.arange(6, dtype=torch.float64).sin().view(1, 3, 2)
    found = {name: models[name].generate(u, 2) - 1e6 for name in ("raw", "local", "ensemble")}
    for name, outputs in (found | {"calibrated": models["calibrated"].predict_proba(u)}).items():
        assert outputs.flatten().tolist() == pytest.approx(EXPECTED[name], abs=1e-4)
