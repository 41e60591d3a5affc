"""Files of format 1, which every later version must open with the same output.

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


@pytest.mark.parametrize("kind", ["accompanist", "causal", "thesis"])
def test_a_bassist(kind):
    song = Song.of("", midi.read(SAVED / "song.mid"))
    (line,) = bassists.load(SAVED / f"{kind}.safetensors").bassist.play([song], Style())
    assert [[*note] for note in line[["start", "end", "pitch"]].tolist()] == EXPECTED[kind]


def test_a_drum_classifier():
    (verdict,) = drums.Classifier.load(SAVED / "classifier.safetensors").files(
        [SAVED / "take.flac"]
    )
    assert [*verdict] == pytest.approx(EXPECTED["classifier"], abs=1e-3)


def test_a_drum_transcriber():
    model = drums.Transcriber.load(SAVED / "transcriber.safetensors")
    hits = [[*hit] for hit in drums.hits_in(SAVED / "take.flac", model)]
    assert hits == [pytest.approx(hit, abs=1e-3) for hit in EXPECTED["transcriber"]]


def test_a_mapping():
    player = mapping.Player(mapping.Mapper.load(SAVED / "mapping.safetensors"))
    assert player([[3], [40], [90]]).ravel().tolist() == pytest.approx(EXPECTED["mapping"])


@pytest.mark.parametrize("name", ["network", "rls", "lms", "rnn", "labeller"])
def test_the_other_modules(name):
    outputs = rt.load(SAVED / "modules.safetensors")[name](torch.arange(6.0).sin().view(1, 3, 2))[0]
    assert outputs.flatten().tolist() == pytest.approx(EXPECTED[name], abs=1e-5)
