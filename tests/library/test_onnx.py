"""Models that hold our layers, exported with free sizes and run by onnxruntime."""

import pytest
import torch
from onnxruntime import InferenceSession
from oracles import assert_near, randn
from torch import nn

import reservoir_torch as rt

pytestmark = pytest.mark.filterwarnings("ignore")


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        sparse = rt.Reservoir(
            3, 70, topology="erdos_renyi", activation="relu", leak_rate=0.5, seed=0
        )
        turning = rt.ES2N(rt.Reservoir(70, 8, seed=1), 0.3)
        layer = rt.Parallel(rt.Squared(rt.Deep(sparse, turning)), rt.NVAR(3, 2))
        raw = 50 + 20 * randn(300, 3).float()
        self.network = rt.Network(layer, 2, alpha=1).fit(raw, randn(300, 2, seed=1).float())
        self.rnn = rt.ReservoirRNN(2, 40, batch_first=True, bidirectional=True, seed=2)

    def forward(self, u, lengths):
        return self.rnn(self.network(u, None, lengths)[0])


def test_export_with_free_batch_and_length(tmp_path):
    model, free, path = Model().eval(), torch.export.Dim.DYNAMIC, tmp_path / "model.onnx"
    example = 50 + 20 * randn(2, 7, 3).float(), torch.tensor([7, 4])
    shapes = [{0: free, 1: free}, {0: free}]
    torch.onnx.export(model, example, path, dynamic_shapes=shapes, verbose=False)
    u, lengths = 50 + 20 * randn(3, 41, 3, seed=2).float(), torch.tensor([41, 9, 30])
    found = InferenceSession(path).run(None, {"u": u.numpy(), "lengths": lengths.numpy()})
    for actual, expected in zip(found, model(u, lengths), strict=True):
        assert_near(actual, expected, 1e-4)


def test_noise_is_not_dropped_in_silence(tmp_path):
    with pytest.raises(torch.onnx.OnnxExporterError, match=r"noise|open_loop"):
        torch.onnx.export(rt.Reservoir(1, 5, noise=0.1), (torch.ones(1, 3, 1),), tmp_path / "m")
