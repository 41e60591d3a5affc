"""The public API, as functions of a device whose results should not depend on it."""

import tempfile
from pathlib import Path

import torch
from oracles import randn
from torch.utils._pytree import tree_leaves

import reservoir_torch as rt

U = randn(3, 120, 2, dtype=torch.float32)
Y = U.roll(1, 1) * U.roll(2, 1) + U
SERIES = torch.stack([(torch.arange(400.0) * speed).sin() for speed in (0.2, 0.31)], 1)


def reservoir(device, inputs=2, size=40, **options):
    return rt.Reservoir(inputs, size, seed=0, device=device, **options)


def states_and_gradients(device):
    rnn = rt.ReservoirRNN(2, 30, 2, bidirectional=True, learnable=["leak_rate"], seed=0).to(device)
    states = rnn(u := U.to(device, copy=True).requires_grad_())[0]
    return states, torch.autograd.grad(states.square().mean(), [u, *rnn.parameters()])


def fit_and_predict(device):
    esn = rt.ESN(reservoir(device), 2).fit(U, Y, washout=5, lengths=[120, 80, 99])
    return esn.partial_fit(U, Y).predict(U), rt.nrmse(esn.predict(U), Y)


def generate_and_stream(device):
    esn = rt.ESN(reservoir(device), 2, alpha=1e-2).fit(SERIES[:-1], SERIES[1:], washout=20)
    live = esn.stream()
    return esn.generate(SERIES[:50], 10), live(SERIES[:9]), live(SERIES[9:10])


def sampling(device):
    tokens = torch.eye(2)[(Y[..., 0] > 0).long()]
    esn = rt.ESN(reservoir(device, feedback_size=2), 2, alpha=1).fit(U, tokens)
    return esn.predict(U[:, :9], sampler=rt.Sampler([rt.Head(2, power=2)]))


def compositions(device):
    layers = [
        rt.Parallel(reservoir(device), rt.NVAR(2)),
        rt.Parallel(rt.Squared(rt.NVAR(2)), reservoir(device)),
        rt.Deep(reservoir(device), torch.nn.Tanh(), reservoir(device, 40)),
        rt.ES2N(reservoir(device)),
        rt.Reversed(reservoir(device)),
    ]
    return [(one(U)[0], rt.Network(one, 2, alpha=1).fit(U, Y).predict(U)) for one in layers]


def other_readouts(device):
    readouts = [
        rt.Ridge(40, 2, alpha=1, solver="qr", device=device),
        rt.RLS(40, 2, alpha=1, device=device),
        rt.LMS(40, 2, device=device),
    ]
    few_steps = rt.ESN(reservoir(device, size=200), 2, alpha=1).fit(U[0], Y[0])
    fitted = [rt.Network(reservoir(device), readout).fit(U, Y) for readout in readouts]
    return [model.predict(U) for model in (few_steps, *fitted)]


def ensemble_and_classifier(device):
    model = rt.Ensemble(rt.ESN(reservoir(device), 2, alpha=1e-2), members=3)
    model.fit(SERIES[:-1], SERIES[1:], washout=20)
    clips = list(U.reshape(18, 20, 2))
    classifier = rt.SequenceClassifier(reservoir(device), 2, alpha=1).fit(clips, [0, 1] * 9)
    spread = model.quantiles(SERIES[:50], 5, [0.1, 0.9])
    return model.generate(SERIES[:50], 5), spread, classifier.predict(clips)


def diagnostics(device):
    own = reservoir(device)
    radius = rt.spectral_radius(own.dense_weights().recurrent)
    return radius, rt.echo_state_gap(own, U[0, :9]), rt.memory_capacity(own, 5, steps=200)


def save_and_load(device):
    esn = rt.ESN(reservoir(device), 2, alpha=1).fit(U, Y)
    with tempfile.TemporaryDirectory() as folder:
        rt.save(esn, path := Path(folder) / "model.safetensors")
        return rt.load(path).to(device).predict(U)


def scores(device, grid, size=40, **options):
    esn = rt.ESN(reservoir(device, size=size), 2, alpha=0.1)
    return [row["score"] for row in rt.sweep(esn, grid, (U, Y), (U, Y), **options).rows]


def small_sweep(device):
    return scores(device, {"leak_rate": [0.5, 1], "alpha": [0.1, 1]})


API = [
    states_and_gradients,
    fit_and_predict,
    generate_and_stream,
    sampling,
    compositions,
    other_readouts,
    ensemble_and_classifier,
    diagnostics,
    save_and_load,
    small_sweep,
]


def numbers(job, device):
    leaves = tree_leaves(job(device))
    return torch.cat([torch.as_tensor(one).detach().cpu().double().flatten() for one in leaves])
