import pytest
import torch
from kernel_cases import COMPOSITIONS, TOLERANCE, compare, compare_backward_loop
from oracles import randn


@pytest.fixture
def check(cuda, device):
    lengths = (5, 0, 3) if device == "cpu" else (63, 0, 17)  # the interpreter is slow

    def run(*case, **options):
        return compare(cuda, *case, device=device, **{"lengths": lengths, **options})

    return run


@pytest.fixture
def narrow_blocks(cuda, monkeypatch):
    """Sends small reservoirs down the path of the largest."""
    monkeypatch.setattr(cuda.plan, "ON_CHIP_BYTES", 0)
    monkeypatch.setattr(cuda.plan, "WIDE_BLOCK", 64)
    monkeypatch.setattr(cuda.launch, "GRAPH_STEPS", 2)


@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("topology", ["diagonals", "erdos_renyi"])
@pytest.mark.parametrize("size", [1, 33, 317, 1025])
def test_open_loop(check, size, topology, dtype):
    assert check(size, dtype, topology=topology).std() > 0.01


@pytest.mark.parametrize("loop", ["values", "power", "softmax"])
@pytest.mark.parametrize(
    ("size", "dtype", "topology"),
    [(7, torch.float32, "diagonals"), (317, torch.float64, "erdos_renyi")],
)
def test_closed_loop(check, size, dtype, topology, loop):
    assert len(check(size, dtype, loop, topology=topology).unique()) > 2


@pytest.mark.parametrize(
    "options",
    [
        {"activation": "sigmoid", "loop": "values"},
        {"activation": "identity", "recurrent_density": 0.4},
        {"recurrent_density": 0.01, "inputs": 0, "loop": "values"},
        {"recurrent_range": (0, 0)},
        {"activation": "relu", "loop": "values", "shocked": True},
        {"inputs": 19, "outputs": 21, "loop": "power"},
    ],
)
def test_other_shapes(check, options):
    assert check(70, **options).unique().numel() > 2


@pytest.mark.parametrize("loop", [None, "values", "power"])
@pytest.mark.parametrize(
    ("dtype", "topology"), [(torch.float32, "diagonals"), (torch.float64, "erdos_renyi")]
)
def test_a_launch_for_each_step(check, narrow_blocks, dtype, topology, loop):
    assert check(150, dtype, loop, topology=topology).unique().numel() > 2


@pytest.mark.parametrize(
    ("name", "size", "dtype", "loop", "options"),
    [
        ("deep", 300, torch.float32, None, {"activation": "relu"}),
        ("hidden", 33, torch.float64, "values", {"shocked": True, "activation": "sigmoid"}),
        ("mixture", 70, torch.float64, "power", {"topology": "erdos_renyi"}),
        ("es2n", 12, torch.float32, "softmax", {}),
        ("ring", 33, torch.float64, None, {}),
        ("local", 9, torch.float32, "values", {}),
    ],
)
def test_compositions(check, name, size, dtype, loop, options):
    assert check(size, dtype, loop, compose=COMPOSITIONS[name], **options).unique().numel() > 2


def test_a_reservoir_too_large_for_one_block(check):
    assert check(4097, lengths=(3,)).std() > 0.01


@pytest.mark.parametrize(
    ("size", "dtype", "options"),
    [
        (1, torch.float32, {}),
        (33, torch.float64, {"topology": "erdos_renyi", "activation": "sigmoid"}),
        (317, torch.float32, {"topology": "erdos_renyi", "activation": "identity"}),
        (1025, torch.float64, {}),
        (40, torch.float64, {"activation": "relu"}),
        (12, torch.float64, {"rotation": "orthogonal"}),
        (40, torch.float32, {"rotation": "ring"}),
    ],
)
def test_the_backward_loop(cuda, device, size, dtype, options):
    compare_backward_loop(cuda, size, dtype, (5, 0, 3), device=device, **options)


@pytest.mark.parametrize(
    ("size", "dtype", "loop"),
    [(70, torch.float32, None), (33, torch.float64, "values"), (40, torch.float32, "softmax")],
)
def test_wide_inputs_a_stretch_of_time_at_once(cuda, check, monkeypatch, size, dtype, loop):
    card = cuda.launch._Card(processors=1, memory=2**17)  # room for a few steps
    monkeypatch.setattr(cuda.launch, "_card", lambda _: card)
    assert check(size, dtype, loop, inputs=37, lengths=(7, 0, 3)).unique().numel() > 2


def test_products_of_digits(cuda, device, monkeypatch):
    from reservoir_torch.kernels.cuda import gram

    monkeypatch.setattr(gram, "BLOCK", 128)
    features, sizes = 37, 10 ** randn(39, seed=1)
    rows = (randn(2, 150, 39) * sizes).to(device)
    sums = rows.new_ones(2, features, features), rows.new_ones(2, 2, features)
    digits = gram.Digits.of(rows, features)
    digits.add_to(*sums)
    errors = (torch.cat(sums, 1) - 1 - rows.mT @ rows[..., :features]).cpu().tril()
    assert 0 < (errors / sizes[:, None] / sizes[:features]).abs().max() < 3e-5
    rows[1, 140, 5] = torch.nan
    assert gram.Digits.of(rows, features).noise().isnan().any(1).tolist() == [False, True]


def test_the_trial_launches_pass(cuda, device):
    from reservoir_torch.kernels.cuda import trials

    assert trials.launch_works(torch.device(device)) and trials.digits_work(torch.device(device))
