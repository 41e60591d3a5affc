"""Any layer with any readout."""

from collections.abc import Iterable, Sequence
from copy import copy
from types import EllipsisType
from typing import Any, Literal, Self, TypedDict, Unpack, overload

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from reservoir_torch.data.examples import Examples
from reservoir_torch.data.folding import TRANSIENT, FoldDealer
from reservoir_torch.data.intake import Intake
from reservoir_torch.data.sequences import Sequences, floating
from reservoir_torch.data.units import Normalise, Units
from reservoir_torch.engine import starts
from reservoir_torch.engine.predictor import START, Position, Predictor, Readouts
from reservoir_torch.engine.runner import Runner
from reservoir_torch.engine.sampler import Sampler
from reservoir_torch.engine.stream import Stream
from reservoir_torch.layers import Reservoir
from reservoir_torch.layers.changes import replaced
from reservoir_torch.layers.compose import Part, as_layer
from reservoir_torch.layers.layer import (
    Layer,
    State,
    check_shape,
    running,
    takes_packed,
)
from reservoir_torch.models.model import Model, units_for
from reservoir_torch.readouts import Readout, Ridge, Statistics
from reservoir_torch.readouts.folds import Folds
from reservoir_torch.readouts.ridge import FOLDS
from reservoir_torch.readouts.summary import Alpha, Summary
from reservoir_torch.support import checks
from reservoir_torch.support.aliases import (
    Batches,
    Controls,
    Data,
    FitOptions,
    Outputs,
    PerSequence,
    Prefix,
)
from reservoir_torch.support.configured import Settings

_CONSTRUCTED_WITH = "input_to_readout", "differences", "normalise"
_NO_LEVEL = "a state does not tell the last level of differences: use stream()"


class PredictOptions(TypedDict, total=False):
    """The keywords of `Network.predict` that leave the form of its result as it is."""

    lengths: PerSequence | None
    teacher: Data | None
    sampler: Sampler | None
    seed: int | None
    state: State
    step: PerSequence | None


class Network(Model):
    """y[t] = readout(features[t]).

    Args:
        readout: a `Ridge`, `RLS` or `LMS`; or the number of outputs, for a `Ridge` of `options`.
        input_to_readout: let the readout see [features[t], u[t]].
        normalise: by default each fit standardises the channels that are not of order one, unless
            the layer is of your own matrices. Or True, False, or the `Scale` to use.
        differences: learn the change from step to step. The last inputs must be the series whose
            next values are the targets. It is given, and forecast, as it is.
    """

    fixed = *Model.fixed, "input_to_readout"
    layer_name = "layer"  # in a state dict

    def __init__(
        self,
        layer: Part,
        readout: Readout | int,
        *,
        input_to_readout: bool = False,
        normalise: Normalise = None,
        differences: bool = False,
        **options: Any,
    ) -> None:
        super().__init__()
        layer = as_layer(layer)
        self.input_to_readout = checks.flag("input_to_readout", input_to_readout)
        like = layer.like
        features = layer.size + (layer.input_size if input_to_readout else 0)
        if not isinstance(readout, Readout):
            options.setdefault("groups", layer.groups)
            readout = Ridge(features, readout, **options, device=like.device, dtype=like.dtype)
        elif options or readout.input_size != features:
            raise ValueError(f"the readout must take {features} features, and have its own options")
        elif (readout.weight.device, readout.weight.dtype) != (like.device, like.dtype):
            readout.to(like.device, like.dtype)
        if input_to_readout and readout.groups > 1:
            raise ValueError("a readout in groups takes no input_to_readout")
        differenced = readout.output_size if checks.flag("differences", differences) else 0
        plain = not layer.feedback_size and readout.activation == "identity"
        if differenced and (differenced > layer.input_size or not plain):
            raise ValueError(
                "differences need the series among the inputs, "
                "and neither feedback nor an output activation"
            )
        self.units = units_for(layer, normalise, differenced)
        self.sequences_seen = 0  # by the last pass and those that it went on from
        self.add_module(self.layer_name, layer)
        self.readout = readout

    @property
    def differences(self) -> bool:
        """Whether it models the changes of a series, and not its levels."""
        return bool(self.units.differences)

    @property
    def alpha(self) -> Alpha | None:
        """The readout's: as given, or as the last fit chose it."""
        return self._ridge().alpha

    @alpha.setter
    def alpha(self, value: Alpha | None) -> None:
        self._ridge().alpha = value

    def _ridge(self) -> Ridge:
        if not isinstance(self.readout, Ridge):
            raise ValueError("statistics and alphas are for a Ridge readout")
        return self.readout

    def fit(
        self,
        u: Data | Batches,
        y: Data | None = None,
        *,
        washout: PerSequence = 0,
        lengths: PerSequence | None = None,
        weights: Data | None = None,
        feedback: Data | None = None,
        alphas: Sequence[Alpha] | None = None,
        folds: int = FOLDS,
    ) -> Self:
        """Fit the readout in one pass. Every sequence starts from the zero state.

        Args:
            u, y: (B, T, channels), (T, channels), or lists of (T_i, channels). Without `y`, `u`
                is an iterable of batches: (u, y), (u, y, lengths), or dicts of these arguments.
                A step at which `y` is masked is left out.
            washout: steps to ignore at the start of each sequence; one value or one each.
            lengths: (B,) for a padded batch.
            weights: one for each step, or one for each sequence. At weight 0, `y` may be NaN.
            feedback: what to force on the feedback channels, if not the previous step's `y`.
            alphas: to choose the readout's from, by cross-validation over `folds`.
        """
        batches = self.batches(
            u, y, washout=washout, lengths=lengths, weights=weights, feedback=feedback
        )
        chooses = alphas is not None or (folds != FOLDS and self._ridge().given_alpha is None)
        count = checks.integer("folds", folds, 2, 100) if chooses else None
        intake = self.intake(self.units.afresh(), self.readout.dealer(afresh=True, folds=count))
        if alphas is None:
            self.learn(intake(batches), intake.dealer)
        else:
            checked = [*map(self._ridge().checked_alpha, alphas)]
            gathered = self.gather(intake(batches), intake.dealer, alphas=checked).folds
            assert gathered is not None
            self._ridge().choose(gathered, alphas)
        return self._took(intake)

    def partial_fit(
        self, u: Data | Batches, y: Data | None = None, **options: Unpack[FitOptions]
    ) -> Self:
        """As `fit`, on further sequences: the readout keeps what it has learned, in those units."""
        if self.readout.fitted:
            self.readout.require_fitted(bent=["alpha"])
        intake = self.intake(
            self._kept_units(), self.readout.dealer(afresh=False), self.sequences_seen
        )
        self.learn(intake(self.batches(u, y, **options)), intake.dealer, afresh=False)
        return self._took(intake)

    @overload
    def statistics(
        self,
        u: Data | Batches,
        y: Data | None = None,
        *,
        first_sequence: int = 0,
        **options: Unpack[FitOptions],
    ) -> Statistics: ...
    @overload
    def statistics(
        self,
        u: Data | Batches,
        y: Data | None = None,
        *,
        folds: int,
        first_sequence: int = 0,
        **options: Unpack[FitOptions],
    ) -> Folds: ...
    def statistics(
        self,
        u: Data | Batches,
        y: Data | None = None,
        *,
        folds: int = 0,
        first_sequence: int = 0,
        **options: Unpack[FitOptions],
    ) -> Summary | Folds:
        """The pass that `fit` makes, for `readout.solve` or `readout.solutions`.

        Later passes keep the units of the first. Give them a `first_sequence`, or they will meet
        the same noise again. With a number of `folds`, the result is those, for `readout.choose`.
        """
        intake = self.intake(
            self._kept_units(), self._ridge().dealer(afresh=True, folds=folds), first_sequence
        )
        whole = self.gather(intake(self.batches(u, y, **options)), intake.dealer)
        whole.scale = self._took(intake).units.scale
        whole.made_with = self.readout.layer_settings()
        return whole.folds if folds and whole.folds else whole

    def batches(
        self, u: Data | Batches, y: Data | None, **options: Unpack[FitOptions]
    ) -> Iterable[Examples]:
        """The arguments of `fit`, checked and packed."""
        return Examples.batches((self.input_size, self.readout.output_size), u, y, **options)

    def intake(self, units: Units, dealer: FoldDealer | None, first_sequence: int = 0) -> Intake:
        """What brings batches to the layer's units, and deals their rows into folds."""
        if dealer:
            dealer.transient = TRANSIENT
        return Intake(units, self.layer.like, dealer, first_sequence)

    def _kept_units(self) -> Units:
        units = copy(self.units)
        if self.readout.fitted and units.scale is None:
            units.scale = self.scale
        return units

    def _took(self, intake: Intake) -> Self:
        assert intake.units is not None
        self.units.scale = intake.units.scale
        self.sequences_seen = intake.sequences
        return self

    def learn(
        self, batches: Iterable[Examples], dealer: FoldDealer | None, afresh: bool = True
    ) -> None:
        """Fit the readout to what an `intake` gives."""
        in_order = not isinstance(self.readout, Ridge)
        rows = Runner([self.layer]).rows(self.readout, batches, in_order)
        self.readout.learn(rows, self.readout.weight.device, afresh, dealer)

    def gather(
        self,
        batches: Iterable[Examples],
        dealer: FoldDealer | None,
        runner: Runner | None = None,
        alphas: Sequence[Alpha | None] = (),
    ) -> Summary:
        """`Ridge.gather` on what an `intake` gives: for this layer, or those of a `runner`."""
        ridge = self._ridge()
        runner = runner or Runner([self.layer])
        rows = runner.rows(ridge, batches)
        return ridge.gather(rows, runner.like.device, dealer, runner.count, alphas)

    def _predictor(
        self, sampler: Sampler | None = None, seed: int | None = None, bent: Controls | None = None
    ) -> Predictor:
        self.readout.require_fitted(bent or ())
        runner = Runner([self.layer])
        return Predictor(
            runner, Readouts.of([self.readout], runner.like), self.units, sampler, seed
        )

    def _resumed(
        self,
        predictor: Predictor,
        inputs: Sequences,
        state: State,
        step: PerSequence | None,
        bent: Controls | None = None,
        taught: bool = False,
    ) -> Position:
        """The position of a `state` that `forward` or `predict` gave."""
        batch = len(inputs.lengths)
        steps = checks.per_sequence("step", 0 if step is None else step, batch)
        if state is None:
            return START if step is None else Position(step=steps)
        if self.differences:
            raise ValueError(_NO_LEVEL)
        for part in self.layer.modules():
            if isinstance(part, Reservoir):
                part.check_noise_position(state, step, bent)
        flat = predictor.runner.executor.flat(state, batch, inputs.is_batched)
        given = inputs.values.shape[1]
        if given == self.input_size + self.layer.feedback_size:
            return Position(batch, flat, steps)
        plain = isinstance(self.layer, Reservoir) and not self.input_to_readout
        if taught or predictor.sampler or not plain:
            raise ValueError(
                "here the state does not tell what was last fed back: "
                "use stream() to go on from an earlier call"
            )
        assert isinstance(flat, Tensor)
        output = self.readout(flat, bent=bent or ()).detach()
        start = Position(batch, flat, steps, output=output[None])
        # The zero state is the start, where nothing has been fed back yet.
        fed = predictor.loop(given, start, batch).fed * flat.any(1, keepdim=True)
        return start._replace(fed=fed)

    @takes_packed
    def forward(
        self, u: Tensor, state: State = None, lengths: PerSequence | None = None, **position: Any
    ) -> tuple[Tensor, State]:
        """Returns the outputs (B, T, O), zero past each length, and the layer's last state.

        The arguments are `Reservoir.forward`'s. A reservoir with feedback is fed this network's
        own outputs, and no gradient flows through that loop.
        """
        controls = position.get("controls")
        u = checks.tensor("the input", u)
        self.readout.require_fitted(controls or ())
        check_shape("the input", u, self.input_size)
        traced = torch.is_grad_enabled() or torch.compiler.is_compiling() or torch.jit.is_tracing()
        if self.layer.feedback_size or (isinstance(self.layer, Reservoir) and not traced):
            return self._fused_forward(u, state, lengths, **position)
        if self.differences and state is not None:
            raise ValueError(_NO_LEVEL)
        u = floating(u)
        scaled = self.units.scaled(u).to(self.readout.weight)
        x, last = self.layer.run(scaled, state, lengths, position)
        if self.input_to_readout:
            scaled = scaled if lengths is None else scaled.where(running(u, lengths), 0)
            x = torch.cat([x, scaled], -1)
        y = self.readout(x, bent=controls or ())
        y = y + self.units.levels(u).to(y.device) if self.differences else y
        return y if lengths is None else y.where(running(y, lengths), 0), last

    def _fused_forward(
        self,
        u: Tensor,
        state: State,
        lengths: PerSequence | None,
        *,
        controls: Controls | None = None,
        step: PerSequence | None = None,
        sequence_ids: PerSequence | None = None,
        seed: int | None = None,
    ) -> tuple[Tensor, State]:
        inputs = Sequences.pack("the input", u, self.input_size, lengths)
        predictor = self._predictor(seed=seed, bent=controls)
        start = self._resumed(predictor, inputs, state, step, controls)
        run = predictor.run(inputs, start, sequence_ids=sequence_ids, controls=controls).checked()
        last = predictor.runner.executor.nested(run.position.state, inputs.is_batched)
        return inputs.unflatten(run.out[0]), last

    @overload
    def predict(
        self,
        u: Tensor | np.ndarray,
        *,
        return_state: Literal[False] = False,
        **options: Unpack[PredictOptions],
    ) -> Tensor: ...
    @overload
    def predict(
        self,
        u: Tensor | np.ndarray,
        *,
        return_state: Literal[True],
        **options: Unpack[PredictOptions],
    ) -> tuple[Tensor, State]: ...
    @overload
    def predict(
        self,
        u: Sequence[Tensor | np.ndarray],
        *,
        return_state: Literal[False] = False,
        **options: Unpack[PredictOptions],
    ) -> list[Tensor]: ...
    @overload
    def predict(
        self, u: Data, *, return_state: bool = False, **options: Unpack[PredictOptions]
    ) -> Outputs | tuple[Outputs, State]: ...
    def predict(
        self,
        u: Data,
        *,
        lengths: PerSequence | None = None,
        teacher: Data | None = None,
        sampler: Sampler | None = None,
        seed: int | None = None,
        state: State = None,
        step: PerSequence | None = None,
        return_state: bool = False,
    ) -> Outputs | tuple[Outputs, State]:
        """Outputs for `u`, in the same form, lists included. No features or gradients are kept.

        Args:
            teacher: feedback to force, as in `fit`. Otherwise the loop is closed, as in `generate`
                with these inputs.
            sampler: with one, the result is tokens.
            state, step: where to go on from, as for `forward`.
            return_state: give the outputs and the last state.
        """
        predictor = self._predictor(sampler, seed)
        inputs = starts.inputs_of(predictor, u, lengths, all_of_them=teacher is not None)
        taught = teacher is not None and bool(self.layer.feedback_size)
        start = self._resumed(predictor, inputs, state, step, taught=taught)
        if teacher is None or not taught:
            run = predictor.run(inputs, start)
        else:
            targets = inputs.beside("the teacher", teacher, self.readout.output_size)
            examples = Examples(inputs, targets, np.zeros_like(inputs.lengths))
            scaled = self.units.teacher_forced(examples, predictor.runner.like).inputs
            run = predictor.run_scaled(scaled, start)
        y = inputs.unpack(run.checked().out[0])
        if not return_state:
            return y
        return y, predictor.runner.executor.nested(run.position.state, inputs.is_batched)

    def generate(
        self,
        prefix: Prefix | None,
        steps: int | None = None,
        *,
        inputs: ArrayLike | None = None,
        lengths: PerSequence | None = None,
        sampler: Sampler | None = None,
        seed: int | None = None,
        controls: Controls | None = None,
    ) -> Tensor:
        """Run in a closed loop: outputs (B, steps, O), or with a sampler tokens (B, steps, heads).

        Args:
            prefix: the past to continue, or None. It is the signal itself, (B, P, O), and the
                first output is then the step after its last; or a pair (u, y) as given to `fit`.
                Beside `inputs`, a lone tensor is earlier inputs.
            inputs: (B, T, K) to drive the first K input channels. Each output feeds the other
                inputs and the feedback channels at the next step.
            lengths: (B,) steps to run in each sequence.
            seed: for sampling and noise; the first reservoir's by default.
            controls: as for `Reservoir.forward`.
        """
        predictor = self._predictor(sampler, seed, controls)
        position, given = starts.begun(predictor, prefix, steps, inputs, lengths)
        return given.unflatten(predictor.run(given, position, controls=controls).checked().out[0])

    def stream(self, *, sampler: Sampler | None = None, seed: int | None = None) -> Stream:
        """`generate`, resumable: the result is called with one piece of input after another."""
        return Stream(self.layer, self.readout, self.units, sampler, seed)

    @property
    def own_settings(self) -> tuple[str, ...]:
        """What `replace` takes beside the layer's settings."""
        readout = (name for name in self.readout.options if name not in ("activation", "groups"))
        return "output_activation", *readout, *_CONSTRUCTED_WITH

    def replace(self, **changes: Any) -> Self:
        """An unfitted model like this one, but for settings of its own, its readout or its layer.

        A name such as "leak_rate" sets every reservoir, and one such as "1.leak_rate" sets one.
        """
        settings = {name: changes.pop(name) for name in self.own_settings if name in changes}
        other = self.around(replaced(self.layer, changes), **settings)
        other.units.scale = other.units.afresh().scale
        return other

    def around(
        self, layer: Layer, alpha: Alpha | EllipsisType | None = ..., **changes: Any
    ) -> Self:
        """An unfitted model with this one's units and kind of readout, but for `changes`."""
        settings = {name: changes.pop(name, getattr(self, name)) for name in _CONSTRUCTED_WITH}
        features = layer.size + (layer.input_size if settings["input_to_readout"] is True else 0)
        if alpha is not ...:
            changes["alpha"] = alpha
        changes["activation"] = changes.pop("output_activation", self.readout.activation)
        other = type(self).__new__(type(self))
        Network.__init__(other, layer, self.readout.blank(features, **changes), **settings)
        compared = "inputs", "feedback", "differences", "measures"
        alike = all(getattr(other.units, name) == getattr(self.units, name) for name in compared)
        if alike and settings["normalise"] and not other.units.scale:
            other.units.scale = self.units.scale
        return other

    def assigned(self) -> Settings:
        settings = {"input_to_readout": self.input_to_readout, "differences": self.differences}
        return settings | super().assigned()

    @classmethod
    def assemble(cls, layer: Layer, readout: Readout, *, units: Settings, **settings: Any) -> Self:
        """From its parts and `settings()`, as a saved file has them."""
        model = cls.__new__(cls)
        Network.__init__(model, layer, checks.instance("the readout", readout, Readout), **settings)  # type: ignore[type-abstract]
        model.units.adopt(units)
        return model
