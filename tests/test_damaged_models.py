"""Whatever is wrong with a model file, it is refused by name or it works."""

import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import reservoir_torch as rt
from tasks import drums, mapping, midi
from tasks.bass import bassists
from tasks.bass.song import Song
from tasks.bass.style import Style

SAVED = Path(__file__).parent / "saved"
SONG = Song.of("", midi.read(SAVED / "song.mid"))
CLICK = np.pad(np.random.default_rng(0).normal(size=500), 2000)
BASS = bassists.load, lambda model: model.bassist.play([SONG], Style())
TRANSCRIBER = drums.Transcriber.load, lambda model: drums.Listener(22050, model)(CLICK)
USES = {
    "esn": (rt.load, lambda esn: esn.predict(torch.ones(3, 2))),
    "modules": (rt.load, lambda group: [one(torch.ones(1, 3, 2)) for one in group.values()]),
    "es2n": (rt.load, lambda network: network.generate(torch.ones(3, 2), 2)),
    "format2": (
        rt.load,
        lambda group: [one.predict(torch.ones(1, 3, 2)) for one in group.values()],
    ),
    "accompanist": BASS,
    "groove": BASS,
    "thesis": BASS,
    "classifier": (drums.Classifier.load, lambda model: model(CLICK, 22050)),
    "transcriber": TRANSCRIBER,
    "layered_transcriber": TRANSCRIBER,
    "mapping": (mapping.Mapper.load, lambda mapper: mapping.Player(mapper)([[1.0]])),
}
ODD_VALUES = [None, -1, 0, 3, 10**12, 0.5, 1e300, float("nan"), "x", True, [], [1], [[0, -1]], {}]
ODD_TENSORS = [
    lambda t: t[1:] if t.dim() else t[None],
    lambda t: t.flatten()[:0],
    lambda t: torch.full_like(t, 100).neg() if t.dtype != torch.bool else ~t,
    lambda t: t + 10**6,
    lambda t: t * torch.nan,
    lambda t: t.long(),
    lambda t: t.half(),
]


def numbers(result):
    if isinstance(result, torch.Tensor | np.ndarray | np.generic):
        result = result.tolist()
    if isinstance(result, list | tuple):
        for part in result:
            yield from numbers(part)
    elif isinstance(result, int | float):
        yield result


def places(value):
    """Each (container, key) in some JSON; of a long list, only the first few."""
    keys = (
        value
        if isinstance(value, dict)
        else range(len(value[:5]))
        if isinstance(value, list)
        else ()
    )
    for key in keys:
        yield value, key
        yield from places(value[key])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", USES)
@settings(max_examples=120)
@given(data=st.data())
def test_a_damaged_file_is_refused_or_works(name, data, tmp_path):
    with safetensors.safe_open(source := SAVED / f"{name}.safetensors", "pt") as file:
        header, tensors = (
            json.loads(file.metadata()["reservoir_torch"]),
            safetensors.torch.load_file(source),
        )
    if data.draw(st.integers(0, 3)):
        part = header["metadata"] if header["metadata"] and data.draw(st.booleans()) else header
        spots = list(places(part))
        container, key = spots[data.draw(st.integers(0, len(spots) - 1))]
        container[key] = data.draw(st.sampled_from(ODD_VALUES), label=str(key))
    else:
        key = data.draw(st.sampled_from(sorted(tensors)))
        tensors[key] = data.draw(st.sampled_from(ODD_TENSORS))(tensors[key]).contiguous()
    safetensors.torch.save_file(
        tensors, path := tmp_path / "damaged", {"reservoir_torch": json.dumps(header)}
    )
    load, use = USES[name]
    try:
        model = load(path)
    except ValueError as error:
        assert "damaged" in str(error)
        return
    try:
        result = use(model)
    except (ValueError, RuntimeError) as error:
        assert isinstance(error, ValueError) or "not been fitted" in str(error)
    else:
        assert np.isfinite([*numbers(result)]).all()


@pytest.mark.parametrize("name", USES)
def test_a_sound_file_gives_numbers_to_look_at(name):
    load, use = USES[name]
    found = [*numbers(use(load(SAVED / f"{name}.safetensors")))]
    assert found and np.isfinite(found).all()
