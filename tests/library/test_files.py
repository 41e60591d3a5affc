import json
import os

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st
from oracles import randn

import reservoir_torch as rt


def small_esn(**options):
    reservoir = rt.Reservoir(2, 70, feedback_size=1, noise=0.01, seed=4, **options)
    esn = rt.ESN(reservoir, 1, alpha=[0.1], input_to_readout=True, output_activation="tanh")
    return esn.fit(randn(99, 2), randn(99, 1).tanh())


@given(
    topology=st.sampled_from(["diagonals", "erdos_renyi"]),
    dtype=st.sampled_from([torch.float32, torch.float64]),
    input_scaling=st.sampled_from([0.3, [1, 0.1]]),
    leak_spread=st.floats(1, 50),
)
def test_round_trip(tmp_path_factory, **options):
    esn, path = small_esn(**options), tmp_path_factory.mktemp("models") / "new" / "m.safetensors"
    rt.save(esn, path, {"title": "é"})
    loaded = rt.load(path)
    assert loaded.settings() == esn.settings() and rt.load_metadata(path) == {"title": "é"}
    assert torch.equal(loaded.predict(randn(9, 2)), esn.predict(randn(9, 2)))


def test_lone_modules_round_trip(tmp_path):
    path, u = tmp_path / "m.safetensors", randn(5, 2)
    rt.save(reservoir := rt.Reservoir.from_weights(np.eye(3, k=1), np.ones((3, 2))), path)
    assert torch.equal(rt.load(path)(u)[0], reservoir(u)[0])
    rt.save(readout := rt.Ridge(2, 2).fit(u, u), path)
    assert torch.equal(rt.load(path)(u), readout(u))
    rt.save(rt.ESN(reservoir, 1), path)
    with pytest.raises(RuntimeError, match="not been fitted"):
        rt.load(path)(u)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda header, _: header.update(format=99), "format 99"),
        (lambda header, _: header.update(kind="os.system"), "unknown"),
        (lambda header, _: header["settings"]["reservoir"].update(size=71), "71 x 71"),
        (lambda _, tensors: tensors["reservoir.indices"].fill_(70), "70 x 70"),
        (lambda _, tensors: tensors["reservoir.drive"].fill_(torch.nan), "NaN"),
        (lambda _, tensors: tensors.pop("readout.bias"), "'bias' is missing"),
    ],
)
def test_a_damaged_model_is_refused(tmp_path, damage, cause):
    rt.save(small_esn(), path := tmp_path / "m.safetensors")
    with safetensors.safe_open(path, "pt") as file:
        header = json.loads(file.metadata()["reservoir_torch"])
    tensors = safetensors.torch.load(path.read_bytes())
    damage(header, tensors)
    safetensors.torch.save_file(tensors, path, {"reservoir_torch": json.dumps(header)})
    with pytest.raises(ValueError, match=cause):
        rt.load(path)


def test_missing_truncated_and_foreign_files(tmp_path):
    with pytest.raises(ValueError, match="no such file"):
        rt.load(path := tmp_path / "m.safetensors")
    rt.save(small_esn(), path)
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(ValueError, match="truncated"):
        rt.load(path)
    safetensors.torch.save_file({"weight": torch.ones(1)}, path)
    with pytest.raises(ValueError, match="not written by"):
        rt.load(path)


def test_a_failed_save_leaves_the_earlier_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError("No space left on device")

    (path := tmp_path / "m.safetensors").write_bytes(b"earlier")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        rt.save(small_esn(), path)
    assert path.read_bytes() == b"earlier" and list(tmp_path.iterdir()) == [path]
