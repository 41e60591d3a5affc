"""Our layers under the rest of torch."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import oracles
import pytest
import torch
from oracles import assert_near
from torch import nn
from torch.nn.utils.rnn import pack_sequence, unpack_sequence

import reservoir_torch as rt

pytestmark = pytest.mark.filterwarnings("ignore")
randn = partial(oracles.randn, dtype=torch.float32)


class Model(nn.Module):
    def __init__(self, seed=0):
        super().__init__()
        self.before = nn.Linear(3, 4)
        options = {"learnable": ["leak_rate"], "leak_rate": 0.7, "topology": "small_world"}
        self.rnn = rt.ReservoirRNN(
            4, 40, 2, batch_first=True, bidirectional=True, seed=seed, **options
        )
        self.last = rt.Network(rt.Parallel(rt.NVAR(80, order=1), rt.Reservoir(80, 9, seed=seed)), 2)
        self.last.fit(randn(300, 80), randn(300, 2, seed=1))

    def forward(self, u, lengths=None):
        return self.last(self.rnn(self.before(u))[0], lengths=lengths)[0]


def result_and_gradients(model, run, *arguments):
    y = run(*arguments)
    wanted = model.before.weight, *model.rnn.parameters()
    return y.detach(), *torch.autograd.grad(y.square().mean(), wanted)


def test_compile_with_a_full_graph():
    model = Model()
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager", dynamic=True)
    for arguments in ((randn(2, 7, 3), torch.tensor([7, 3])), (randn(5, 11, 3), torch.arange(5))):
        ours, eager = (result_and_gradients(model, run, *arguments) for run in (compiled, model))
        for actual, expected in zip(ours, eager, strict=True):
            assert_near(actual, expected, 1e-4)


def test_an_esn_compiles_with_inductor():
    u = randn(2, 60, 3)
    esn = rt.ESN(rt.Reservoir(3, 20, seed=0), 3, alpha=1).fit(u, u)
    compiled = torch.compile(esn, fullgraph=True)
    with torch.no_grad():
        assert_near(compiled(u)[0], esn.predict(u), 1e-5)
        with pytest.raises(ValueError, match="NaN"):
            compiled(u * torch.nan)


def test_export_with_free_sizes(tmp_path):
    model, free = Model(), torch.export.Dim.DYNAMIC
    program = torch.export.export(model, (randn(2, 7, 3),), dynamic_shapes=[{0: free, 1: free}])
    torch.export.save(program, tmp_path / "model.pt2")
    u = randn(4, 19, 3)
    assert_near(
        torch.export.load(tmp_path / "model.pt2").module()(u).detach(), model(u).detach(), 1e-5
    )


@pytest.mark.parametrize("topology", ["diagonals", "erdos_renyi"])
def test_opcheck(topology):
    reservoir = rt.Reservoir(3, 70, topology=topology, seed=0)
    tensors = randn(2, 5, 3), reservoir.controls.clone(), randn(2, 70)
    rest = torch.tensor([5, 2]), None, None, *reservoir.kernel_weights(), 0
    states = torch.ops.reservoir_torch.open_loop(*tensors, *rest)[0]
    grads = randn(2, 5, 70), randn(2, 70)
    torch.library.opcheck(
        torch.ops.reservoir_torch.open_loop_backward, (states, *grads, True, *tensors, *rest)
    )
    torch.library.opcheck(
        torch.ops.reservoir_torch.open_loop, (*(t.requires_grad_() for t in tensors), *rest)
    )


def test_autocast_rounds_neither_states_nor_the_readout():
    u = randn(2, 200, 3).bfloat16().float()
    esn = rt.ESN(rt.Reservoir(3, 50, seed=0), 3).fit(u, u)
    plain = esn(u)[0]
    with torch.autocast("cpu"):
        assert torch.equal(esn(u.bfloat16())[0], plain)
        assert torch.equal(copy.deepcopy(esn).fit(u, u).readout.weight, esn.readout.weight)
        found = result_and_gradients(model := Model(), model, u)
    assert all(part.isfinite().all() and part.any() for part in found)


def test_copies_and_state_dicts_from_another_seed():
    model, other, u = Model(), Model(seed=7), randn(2, 7, 3)
    assert not torch.equal(other(u), model(u))
    other.load_state_dict(model.state_dict())
    for same in (other, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert torch.equal(same(u), model(u))


class States(torch.utils.data.Dataset):
    reservoir = rt.Reservoir(1, 200, seed=0)

    def __len__(self):
        return 4

    def __getitem__(self, n):
        return self.reservoir(randn(8, 500, 1, seed=n))[1]


def test_forked_workers_and_threads():
    expected = [States()[n] for n in range(4)]  # which starts our pool before the fork
    loader = torch.utils.data.DataLoader(
        States(), None, num_workers=2, multiprocessing_context="fork", timeout=60
    )
    with ThreadPoolExecutor(4) as pool:
        for found in (list(loader), list(pool.map(States().__getitem__, range(4)))):
            assert torch.equal(torch.stack(found), torch.stack(expected))


@pytest.mark.parametrize("shape", [(7, 2, 3), (7, 3)])
@pytest.mark.parametrize(
    "options", [{}, {"batch_first": True, "bidirectional": True, "dropout": 0.5}]
)
def test_the_adapter_has_a_grus_shapes_and_layout(options, shape):
    ours, gru = (kind(3, 5, 2, **options).eval() for kind in (rt.ReservoirRNN, nn.GRU))
    u = randn(*shape)
    hx = gru(u)[1].detach()
    (out, h_n), expected = ours(u, hx), gru(u, hx)
    assert (out.shape, h_n.shape) == tuple(part.shape for part in expected)
    time = int(len(shape) == 3 and ours.batch_first)
    if ours.bidirectional:
        assert torch.equal(h_n[-2], out.select(time, -1)[..., :5])
        assert torch.equal(h_n[-1], out.select(time, 0)[..., 5:])
        assert not torch.equal(ours.train()(u, hx)[0], out)
    else:
        first, state = ours(u[:4], hx)
        assert torch.equal(torch.cat([first, ours(u[4:], state)[0]]), out)


def test_packed_sequences_equal_each_sequence_alone():
    sequences = [randn(n, 3, seed=place) for place, n in enumerate((2, 6, 2, 4))]
    rnn, hx = rt.ReservoirRNN(3, 8, 2, bidirectional=True), randn(4, 4, 8)
    out, h_n = rnn(pack_sequence(sequences, enforce_sorted=False), hx)
    for n, (sequence, states) in enumerate(zip(sequences, unpack_sequence(out), strict=True)):
        alone = rnn(sequence, hx[:, n])
        assert torch.equal(states, alone[0]) and torch.equal(h_n[:, n], alone[1])


@pytest.mark.parametrize(
    "make", [rt.ES2N, lambda r: rt.intrinsic_plasticity(r, randn(50, 3), rounds=1)]
)
def test_a_state_dict_carries_the_scale_of_given_weights(make):
    with torch.inference_mode():
        one, other = (make(rt.Reservoir(3, 20, seed=seed)) for seed in (0, 1))
    other.load_state_dict(one.state_dict())
    assert torch.equal(one(randn(9, 3))[0], other(randn(9, 3))[0])


def test_inference_mode_does_not_spoil_later_training():
    model = Model()
    with torch.inference_mode():
        model.to("cpu").rnn.load_state_dict(model.rnn.state_dict())
    assert result_and_gradients(model, model, randn(2, 7, 3))[1].any()


def test_a_classifier_under_autocast():
    model, u = rt.SequenceClassifier(rt.Reservoir(3, 9), 2), randn(6, 5, 3)
    plain = model.fit(u, [0, 1] * 3)(u)
    with torch.autocast("cpu"):
        assert torch.equal(model.fit(u, [0, 1] * 3, weights=1)(pack_sequence(list(u))), plain)
