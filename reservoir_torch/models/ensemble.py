"""Many draws of one model, fitted and run together."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self, cast, final, overload

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from reservoir_torch.data.folding import FoldDealer
from reservoir_torch.data.sequences import Sequences
from reservoir_torch.engine import starts
from reservoir_torch.engine.predictor import Predictor, Readouts
from reservoir_torch.engine.runner import Runner, batched_by_shape
from reservoir_torch.layers import Reservoir
from reservoir_torch.layers.settings import ELSEWHERE
from reservoir_torch.models.network import Network
from reservoir_torch.readouts import Ridge
from reservoir_torch.readouts.accumulate import memory_budget
from reservoir_torch.readouts.folds import CrossValidation
from reservoir_torch.readouts.readout import Solutions
from reservoir_torch.readouts.ridge import FOLDS, bytes_to_fit
from reservoir_torch.readouts.summary import Alpha, Summary, alpha_table
from reservoir_torch.support import checks
from reservoir_torch.support.aliases import Batches, Data, Outputs, PerSequence, Prefix
from reservoir_torch.support.configured import Configured, Settings

MAX_MEMBERS = 10_000


@final
class Ensemble(Configured):
    """`members` unfitted copies of `model`, with its seed and the next ones. It gives their median.

    Attributes:
        errors: (members, O), each one's root mean square error of one step, on held-out data and
            before any output activation.
    """

    adoptable = ("errors",)
    elsewhere = ELSEWHERE | {"alpha": "each member"}

    def __init__(self, model: Network, members: int = 8) -> None:
        checks.instance("model", model, Network)
        count = checks.integer("members", members, 1, MAX_MEMBERS)
        seeds = [part.seed for part in model.layer.modules() if isinstance(part, Reservoir)]
        if not seeds or not isinstance(model.readout, Ridge):
            raise ValueError("an ensemble needs a model with a reservoir and a Ridge readout")
        others = (model.replace(seed=seeds[0] + number) for number in range(1, count))
        self._hold([model.replace(), *others])

    def _hold(self, members: Sequence[Network]) -> Self:
        super().__init__()
        for place, member in enumerate(members):
            self.add_module(str(place), checks.instance("a member", member, Network))
        self.errors: list[list[float]] | None = None
        return self

    @property
    def members(self) -> list[Network]:
        """Each is a model of its own."""
        return cast("list[Network]", list(self._modules.values()))

    def fit(
        self,
        u: Data | Batches,
        y: Data | None = None,
        *,
        washout: PerSequence = 0,
        lengths: PerSequence | None = None,
        weights: Data | None = None,
        feedback: Data | None = None,
    ) -> Self:
        """As `Network.fit`. Each member chooses its own alpha, unless the model was given one."""
        members = self.members
        first = members[0]
        ridge = checks.instance("the readout", first.readout, Ridge)
        dealer = ridge.dealer(afresh=True) or FoldDealer(np.zeros(FOLDS, np.int64), last_only=True)
        units = first.units.afresh()
        batches = first.batches(
            u, y, washout=washout, lengths=lengths, weights=weights, feedback=feedback
        )
        scaled = list(first.intake(units, dealer)(batches))
        each = bytes_to_fit(ridge.input_size, ridge.groups, folded=True)
        most = max(memory_budget(ridge.weight.device) // each, 1)
        solved: dict[int, tuple[Solutions, int]] = {}
        errors: dict[int, list[float]] = {}
        for places in batched_by_shape([member.layer for member in members], most):
            runner = Runner([members[n].layer for n in places])
            whole = first.gather(scaled, dealer, runner, [ridge.given_alpha])
            solutions = ridge.solve_all(whole, [ridge.given_alpha])
            if not checks.is_finite(solutions.weight):
                raise checks.DivergenceError
            given = ridge.given_alpha
            alphas = solutions.chosen if given is None else [given] * len(places)
            errors.update(zip(places, _held_out_errors(whole, ridge, alphas), strict=True))
            solved.update({place: (solutions, model) for model, place in enumerate(places)})
        for place, member in enumerate(members):
            member.readout.take(*solved[place])
            member.units.scale = units.scale
        self.errors = [errors[place] for place in range(len(members))]
        return self

    def _predictors(self, seed: int | None = None) -> Iterator[tuple[list[int], Predictor]]:
        members = self.members
        for member in members:
            member.readout.require_fitted()
            if member.scale != members[0].scale:
                raise ValueError("the members were fitted on different data: fit the ensemble")
        for places in batched_by_shape([member.layer for member in members], len(members)):
            runner = Runner([members[n].layer for n in places])
            readouts = Readouts.of([members[n].readout for n in places], runner.like)
            yield places, Predictor(runner, readouts, members[0].units, seed=seed)

    def forward(self, u: Tensor, lengths: PerSequence | None = None) -> Tensor:
        """The median (B, T, O) of the members' outputs, with gradients."""
        return _median(torch.stack([member(u, None, lengths)[0] for member in self.members]))

    @overload
    def predict(self, u: Tensor | np.ndarray, *, lengths: PerSequence | None = None) -> Tensor: ...
    @overload
    def predict(self, u: Data, *, lengths: PerSequence | None = None) -> Outputs: ...
    def predict(self, u: Data, *, lengths: PerSequence | None = None) -> Outputs:
        """The median of what `Network.predict` gives."""
        outs = []
        for _, predictor in self._predictors():
            inputs = starts.inputs_of(predictor, u, lengths)
            outs.append(predictor.run(inputs).checked().out)
        return inputs.unpack(_median(torch.cat(outs)))

    def forecasts(
        self, prefix: Prefix | None, steps: int | None = None, *, inputs: ArrayLike | None = None
    ) -> Tensor:
        """(members, B, steps, O): each member's free run, as `Network.generate` gives it."""
        outs: dict[int, Tensor] = {}
        for places, predictor in self._predictors():
            position, given = starts.begun(predictor, prefix, steps, inputs, None)
            runs = predictor.run(given, position).checked().out
            outs.update(zip(places, map(given.unflatten, runs), strict=True))
        return torch.stack([outs[place] for place in sorted(outs)])

    def generate(
        self, prefix: Prefix | None, steps: int | None = None, *, inputs: ArrayLike | None = None
    ) -> Tensor:
        """(B, steps, O): the median of the `forecasts`."""
        return _median(self.forecasts(prefix, steps, inputs=inputs))

    def quantiles(
        self,
        prefix: Prefix | None,
        steps: int | None = None,
        levels: Sequence[float] = (0.1, 0.5, 0.9),
        *,
        inputs: ArrayLike | None = None,
        paths: int = 32,
        seed: int = 0,
    ) -> Tensor:
        """(levels, B, steps, O): values that the future stays below with these chances.

        Members agree far better with one another than with a noisy future. So each runs so many
        `paths`, and at every step a Gaussian error as large as its held-out ones is fed back.
        """
        paths = checks.integer("paths", paths, 1, 100_000)
        generator = torch.Generator().manual_seed(checks.integer("seed", seed))
        runs = []
        for places, predictor in self._predictors():
            if self.errors is None:
                raise RuntimeError("the ensemble has not been fitted yet: call fit first")
            position, given = starts.begun(predictor, prefix, steps, inputs, None)
            shape = len(places), paths * len(given.values), predictor.outputs
            errors = torch.tensor([self.errors[n] for n in places], dtype=torch.float64)
            shocks = torch.randn(shape, generator=generator, device="cpu") * errors[:, None]
            start = starts.repeated(predictor, position, paths)
            run = predictor.run(_repeated(given, paths), start, shocks=shocks)
            runs.append(run.checked().out.view(-1, *given.shape or (), predictor.outputs))
        return _quantiles(torch.cat(runs), levels)

    def settings(self) -> Settings:
        return {"errors": self.errors}

    @classmethod
    def assemble(cls, *members: Network, errors: list[list[float]] | None) -> Self:
        """From its members and `settings()`, as a saved file has them."""
        ensemble = cls.__new__(cls)._hold(members)
        ensemble.adopt({"errors": errors})
        return ensemble

    def adopt(self, settings: Mapping[str, Any]) -> None:
        errors = settings["errors"]
        if errors is not None:
            found = checks.finite("errors", checks.tensor("errors", errors))
            if found.shape != (len(self.members), self.members[0].readout.output_size):
                raise ValueError("the errors do not match the members")
        self.errors = errors


def _held_out_errors(whole: Summary, ridge: Ridge, alphas: Sequence[Alpha]) -> list[list[float]]:
    """For each model of `whole`, at its own alpha."""
    assert whole.folds is not None
    validation = CrossValidation(whole.folds, whole, ridge.intercept)
    if not validation:
        raise ValueError("there is too little data after the washout to cross-validate")
    table = alpha_table(alphas, ridge.output_size)
    distinct, places = np.unique(table, return_inverse=True)
    squares = validation.mean_squares(distinct.tolist()).unflatten(0, (-1, ridge.groups))
    by_output = squares.transpose(1, 2).flatten(2).cpu()  # (S, A, O)
    chosen = by_output.gather(1, torch.from_numpy(places.reshape(table.shape))[:, None])[:, 0]
    return chosen.clamp(min=0).sqrt().tolist()


def _repeated(inputs: Sequences, times: int) -> Sequences:
    firsts = np.add.outer(np.arange(times) * len(inputs.values), inputs.starts).ravel()
    return Sequences(inputs.values.repeat(times, 1), firsts, np.tile(inputs.lengths, times), None)


def _quantiles(values: Tensor, levels: Sequence[float]) -> Tensor:
    """Along the first axis. torch's own has a limit on the size."""
    found = []
    ordered = values.sort(0).values
    for level in levels:
        if not 0 <= checks.number("a level", level) <= 1:
            raise ValueError(f"a level must be from 0 to 1, got {level}")
        below, share = divmod(level * (len(values) - 1), 1)
        above = min(int(below) + 1, len(values) - 1)
        found.append(ordered[int(below)].lerp(ordered[above], share))
    return torch.stack(found)


def _median(values: Tensor) -> Tensor:
    return _quantiles(values, [0.5])[0]
