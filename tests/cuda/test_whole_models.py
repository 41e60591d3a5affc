"""The public API on Triton's kernels, against the same calls on the CPU's."""

import copy
from contextlib import contextmanager

import pytest
import torch
from device_calls import API, numbers
from kernel_cases import compare
from oracles import assert_near, randn

import reservoir_torch as rt
from reservoir_torch.data.examples import Examples
from reservoir_torch.data.intake import Intake
from reservoir_torch.engine.predictor import Predictor, Readouts
from reservoir_torch.engine.runner import Runner
from reservoir_torch.kernels import op
from reservoir_torch.readouts import algebra

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture
def on_triton(cuda, device, monkeypatch):
    """Yields a copy of a module that runs on the GPU, or failing that as it would there."""

    @contextmanager
    def moved(module):
        with monkeypatch.context() as patch:
            if device == "cpu":
                patch.setattr(op, "back_end", lambda _: cuda)
                patch.setattr(algebra, "_add_by_blas", algebra._add_by_blocks)
                patch.setattr(algebra, "_factorise_by_lapack", algebra._factorise_by_torch)
                patch.setattr(algebra, "_substitute_by_lapack", algebra._substitute_by_torch)
                patch.setattr(algebra, "_extend_by_lapack", algebra._extend_by_torch)
                patch.setattr(
                    rt.support.threads, "available", lambda: 1
                )  # the interpreter needs it
            yield copy.deepcopy(module).to(device)

    return moved


@pytest.fixture
def data(device):
    steps = 8 if device == "cpu" else 3000
    return randn(2, steps, 2), randn(2, steps, 3, seed=1)


def network(size=140):
    options = {"feedback_size": 3, "feedback_scaling": 0.2, "noise": 0.01, "dtype": torch.float64}
    return rt.ESN(rt.Reservoir(2, size, seed=0, **options), 3, alpha=0.1, input_to_readout=True)


def test_fit_predict_and_stream(on_triton, data, device):
    (u, y), sampler = data, rt.Sampler([rt.Head(3, power=2)])
    esn = network().fit(u, y, washout=2, lengths=[u.shape[1], 5])
    expected = esn.predict(u), esn.predict(u, sampler=sampler)
    with on_triton(network()) as other:
        other.fit(u, y, washout=2, lengths=[u.shape[1], 5])
        assert other.readout.weight.device.type == device
        assert_near(other.readout.weight, esn.readout.weight, 1e-8)
        assert_near(other.predict(u), expected[0], 1e-8)
        live = other.stream(sampler=sampler)
        assert_near(torch.cat([live(u[:, :3]), live(u[:, 3:])], 1), expected[1])


def test_a_batched_sweep(on_triton, data):
    grid = {"leak_rate": [0.4, 1], "alpha": [0.1, 10]}
    expected = rt.sweep(network(30), grid, data, data, washout=2).rows
    with on_triton(network(30)) as other:
        rows = rt.sweep(other, grid, data, data, washout=2, batch_size=2).rows
    assert_near([row["score"] for row in rows], [row["score"] for row in expected], 1e-6)


@pytest.mark.parametrize("deep", [False, True])
def test_a_pass_over_the_data_never_waits_for_the_device(monkeypatch, deep):
    """Tensors on the meta device have no values, so asking for one raises."""
    model, launches = network(), []
    if deep:
        layer = rt.Deep(rt.Reservoir(2, 70, seed=0), rt.Reservoir(70, 70, seed=1))
        model = rt.Network(layer.double(), 3, input_to_readout=True)
    runner = Runner([model.replace(seed=seed).layer.to("meta") for seed in range(2)])
    monkeypatch.setattr(
        rt.kernels, "forward_loop", lambda *a: launches.append(1) or (a[4], a[4][:, :0])
    )
    monkeypatch.setattr(rt.engine.runner, "chunk_shape", lambda *_: (64, 16))
    examples = Examples.pack((2, 3), randn(3, 99, 2), randn(3, 99, 3), washout=5, weights=[1, 2, 3])
    dealer = model.readout.dealer(afresh=True)
    scaled = Intake(model.units, runner.like, dealer)([examples])
    statistics = model.gather(scaled, dealer, runner)
    weight = torch.empty(2, 3, 142, device="meta", dtype=torch.float64)
    readouts = Readouts(weight, weight[..., 0], "identity", 1)
    run = Predictor(runner, readouts, model.units).run(examples.inputs)
    assert statistics.gram.is_meta and run.finite().is_meta and len(launches) > 4


@needs_gpu
def test_cuda_tensors_get_the_triton_kernels(cuda):
    assert op.back_end(torch.device("cuda", 0)) is cuda


@needs_gpu
@pytest.mark.parametrize("job", API)
def test_a_call_gives_the_hosts_result(job):
    assert_near(numbers(job, "cuda"), numbers(job, "cpu"), 1e-4)


@needs_gpu
@pytest.mark.parametrize("radius", [0.9, 3])
def test_a_long_sequence_in_pieces_equals_one_lane(radius):
    reservoir = rt.Reservoir(2, 300, spectral_radius=radius, seed=0, device="cuda")
    u, state, parts = randn(30_000, 2, dtype=torch.float32).cuda(), None, []
    for part in u.split(1000):  # too short to be cut
        states, state = reservoir(part, state)
        parts.append(states)
    assert_near(reservoir(u)[0], torch.cat(parts), 1e-5)


@needs_gpu
@pytest.mark.parametrize("loop", [None, "values", "power"])
@pytest.mark.parametrize("size", [1000, 2000, 6000])
def test_long_runs_show_no_races(cuda, size, loop):
    case = {"lengths": (700, 333, 1), "device": "cuda"}
    first = compare(cuda, size, torch.float64, loop, **case)
    assert torch.equal(compare(cuda, size, torch.float64, loop, **case), first)


@needs_gpu
def test_offsets_past_two_to_the_31():
    if torch.cuda.mem_get_info()[0] < 12 * 2**30:
        pytest.skip("needs 12 GiB of free GPU memory")
    reservoir = rt.Reservoir(1, 1000, seed=0, device="cuda")
    u = randn(220, 10_000, 1, dtype=torch.float32).cuda()
    assert torch.equal(reservoir(u)[0][-1], reservoir(u[-1])[0])


@needs_gpu
def test_tf32_does_not_reach_the_gram_matrix():
    x, y = (randn(5000, n, seed=n, dtype=torch.float32) for n in (300, 2))
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high")
    try:
        found = rt.Ridge(300, 2, device="cuda").statistics(x.cuda(), y.cuda())
    finally:
        torch.set_float32_matmul_precision(before)
    assert_near(found.gram.tril(), rt.Ridge(300, 2).statistics(x, y).gram.tril())


def test_gradients_through_a_stack_of_layers(on_triton, data, device):
    def gradients(rnn, u):
        total = rnn(u.requires_grad_())[0].square().mean()
        return torch.autograd.grad(total, [u, *rnn.parameters()])

    options = {"learnable": ["leak_rate", "spectral_radius"], "dtype": torch.float64, "seed": 0}
    rnn = rt.ReservoirRNN(2, 40, batch_first=True, bidirectional=True, leak_rate=0.5, **options)
    expected = gradients(rnn, data[0].clone())
    with on_triton(rnn) as moved:
        for actual, wanted in zip(gradients(moved, data[0].to(device)), expected, strict=True):
            assert_near(actual, wanted, 1e-9)


@pytest.mark.parametrize("readout", [rt.Ridge(60, 3, alpha=1, solver="qr"), rt.RLS(60, 3, alpha=1)])
def test_a_network_of_other_parts(on_triton, data, readout):
    network = rt.Network(rt.Squared(rt.Reservoir(2, 30, seed=0, dtype=torch.float64)), readout)
    with on_triton(network) as moved:
        actual = moved.fit(*data).predict(data[0])
    assert_near(actual, network.fit(*data).predict(data[0]), 1e-8)


def test_a_composition_closes_its_loop_in_one_launch(on_triton, cuda, data, monkeypatch):
    part = rt.Deep(rt.Reservoir(3, 9, seed=0), rt.NVAR(9, 2, 1)).double()
    x, launches = 50 + 9 * data[0].cumsum(1), []
    network = rt.Network(rt.Local(part, 2, 1), 2, differences=True).fit(x[:, :-1], x[:, 1:])
    expected = network.generate(x, 4)
    with on_triton(network) as moved:
        forward_loop = cuda.forward_loop
        monkeypatch.setattr(cuda, "forward_loop", lambda *a: launches.append(1) or forward_loop(*a))
        assert_near(moved.generate(x, 4), expected, 1e-8)
    assert len(launches) == 2  # the prefix, and the loop


@pytest.mark.parametrize("alpha", [1e-2, 1e-13])
def test_a_card_with_slow_float64_multiplies_digits_where_that_is_harmless(
    on_triton, device, monkeypatch, alpha
):
    from reservoir_torch.kernels.cuda import gram

    monkeypatch.setattr(rt.readouts.statistics, "_FEWEST_FEATURES", 1)
    monkeypatch.setattr(rt.kernels.cpu.tiles, "IS_FAST", False)
    x, y = randn(500, 9, dtype=torch.float32), randn(500, 2, seed=1)
    x[:, 0] = x[:, 1]  # so that only alpha can cover the rounding
    expected = rt.Ridge(9, 2, alpha=alpha).fit(x, y).seen.gram.tril()
    monkeypatch.setattr(rt.kernels.devices, "has_slow_float64", lambda _: True)
    monkeypatch.setattr(gram, "BLOCK", 256)
    with on_triton(rt.Ridge(9, 2, alpha=alpha)) as ridge:
        error = (ridge.fit(x, y).seen.gram.tril().cpu() - expected).abs().max()
    assert 1e-9 < error < 1e-4 if alpha > 1e-9 else error < 1e-11
