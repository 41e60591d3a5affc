"""Files of format 1, which every later version must open with the same output.

Never write them again: add new files for a new format.
"""

import json
from pathlib import Path

import pytest
import torch

import reservoir_torch as rt
from tasks import midi
from tasks.bass import bassists
from tasks.bass.song import Song
from tasks.bass.style import Style

SAVED = Path(__file__).parent / "saved"
EXPECTED = json.loads((SAVED / "expected.json").read_text())


def test_an_esn():
    outputs = rt.load(SAVED / "esn.safetensors").predict(torch.arange(10.0).sin().view(5, 2))
    assert outputs.flatten().tolist() == pytest.approx(EXPECTED["esn"], abs=1e-5)


@pytest.mark.parametrize("kind", ["accompanist", "causal", "thesis"])
def test_a_bassist(kind):
    song = Song.of("", midi.read(SAVED / "song.mid"))
    (line,) = bassists.load(SAVED / f"{kind}.safetensors").bassist.play([song], Style())
    assert [[*note] for note in line[["start", "end", "pitch"]].tolist()] == EXPECTED[kind]
