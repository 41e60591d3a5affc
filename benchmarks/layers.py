"""The backward pass beside autograd through a torch loop, and the cost of each kind of model."""

import torch

import reservoir_torch as rt
from benchmarks.timing import best_of

STEPS = 10_000


def _torch_loop(reservoir: rt.Reservoir, u: torch.Tensor, sparse: bool) -> torch.Tensor:
    w = reservoir.dense_weights()
    states = []
    x = u.new_zeros(reservoir.size, len(u))
    matrix = w.recurrent
    matrix = matrix.to_sparse() if sparse else matrix
    for drive in (u @ w.input.T + w.bias).permute(1, 2, 0):
        states.append(x := torch.lerp(x, torch.tanh(matrix @ x + drive), reservoir.leak_rate))
    return torch.stack(states)


def gradients(batch: int, steps: int, size: int) -> str:
    reservoir = rt.Reservoir(8, size, leak_rate=0.5, seed=0)
    u = torch.randn(batch, steps, 8, requires_grad=True)
    ours = best_of(lambda: reservoir(u)[0].sum().backward())
    loop = min(best_of(lambda s=s: _torch_loop(reservoir, u, s).sum().backward()) for s in (0, 1))
    return f"{1e3 * ours:.1f} ms, {loop / ours:.1f} times as fast as autograd"


def step_seconds(layer: rt.Layer) -> float:
    """With a readout of three outputs, which feed the last three inputs."""
    model = rt.Network(layer, 3)
    model.readout.assign(torch.randn(3, layer.size) * 1e-3, torch.ones(3))
    inputs = torch.rand(STEPS, layer.input_size - 3)
    return best_of(lambda: model.generate(None, inputs=inputs), repeats=20) / STEPS


if __name__ == "__main__":
    for shape in ((1, 1000, 100), (32, 200, 400), (256, 50, 100), (16, 500, 2000)):
        print(f"forward and backward, (batch, steps, units) = {shape}: {gradients(*shape)}")

    u = torch.randn(20_000, 3)
    one = rt.Reservoir(3, 400, seed=0)
    half = rt.Reservoir(3, 200, seed=0)
    second = rt.Reservoir(200, 200, seed=1)
    models = {
        "ESN": rt.ESN(one, 3, alpha=1e3),
        "ESN by QR": rt.ESN(one, 3, alpha=1e3, solver="qr"),
        "ESN choosing alpha": rt.ESN(one, 3),
        "Parallel": rt.Network(rt.Parallel(half, half.replace(seed=1)), 3, alpha=1e3),
        "Deep": rt.Network(rt.Deep(half, second), 3, alpha=1e3),
        "Squared": rt.Network(rt.Squared(half), 3, alpha=1e3),
        "ES2N": rt.Network(rt.ES2N(one), 3, alpha=1e3),
        "ES2N on a ring": rt.Network(rt.ES2N(one, rotation="ring"), 3, alpha=1e3),
        "NVAR": rt.Network(rt.NVAR(3, 9), 3, alpha=1e9),
        "RLS": rt.Network(one, rt.RLS(400, 3, alpha=1e3)),
        "LMS": rt.Network(one, rt.LMS(400, 3)),
    }
    for name, model in models.items():
        fit = best_of(lambda m=model: m.fit(u, u), budget=1) / len(u)
        run = best_of(lambda m=model: m.generate(u[:50], STEPS), budget=1) / STEPS
        print(f"{name}, 400 features: fit {1e6 * fit:.1f}, generate {1e6 * run:.1f} us a step")
    forced = best_of(lambda: rt.force(rt.ESN(one, 3), None, u[:2000])) / 2000
    print(f"force, 400 features: {1e6 * forced:.1f} us a step")

    nvar = rt.NVAR(3, 4)
    ring = rt.ES2N(half, rotation="ring")
    for name, layer, parts in (
        ("Parallel", rt.Parallel(half, one), [half, one]),
        ("Deep", rt.Deep(half, second), [half, second]),
        ("Squared", rt.Squared(one), [one]),
        ("a mixture", rt.Parallel(rt.Squared(rt.Deep(ring, second)), nvar), [ring, second, nvar]),
    ):
        ratio = step_seconds(layer) / sum(map(step_seconds, parts))
        print(f"{name}: {ratio:.2f} times as long as its parts alone")
