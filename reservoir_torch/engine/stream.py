"""A closed loop that can be resumed."""

from collections.abc import Sized
from typing import Self, final

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from reservoir_torch.data.units import Units
from reservoir_torch.engine.live import Live, can_go_live
from reservoir_torch.engine.predictor import START, Position, Predictor, Readouts
from reservoir_torch.engine.runner import Runner
from reservoir_torch.engine.sampler import Sampler
from reservoir_torch.engine.starts import driving, primed
from reservoir_torch.layers.layer import Layer, State
from reservoir_torch.readouts import Readout
from reservoir_torch.support import checks
from reservoir_torch.support.aliases import Controls, PerSequence, Prefix
from reservoir_torch.support.configured import Revision

_PARTS = "layer", "readout", "units", "sampler", "seed", "sequence_ids", "batched"


@final
class Stream:
    """Runs a model piece by piece, with the same result as in one go. Made by `Network.stream`.

    It carries `state`, the last output and the `step` count. Changes to the model's settings or
    readout take effect at the next call. A call that raises leaves the stream as it was.
    """

    def __init__(
        self,
        layer: Layer,
        readout: Readout,
        units: Units,
        sampler: Sampler | None = None,
        seed: int | None = None,
    ) -> None:
        readout.require_fitted()
        if not layer.causal:
            raise ValueError("streaming and generating need a causal layer")
        self._live: Live | None = None
        self._position = START
        self._made: Predictor | None = None
        self._revision: object = None  # that of `_made`
        self._weight: Tensor = readout.weight
        self._address = 0  # of the weights that `_made` reads
        self.layer = layer
        self.readout = readout
        self.units = units
        self.sampler = sampler
        self.seed = None if seed is None else checks.integer("seed", seed)
        self.sequence_ids: PerSequence | None = None
        self.batched = True

    def __setattr__(self, name: str, value: object) -> None:
        if name in _PARTS:
            self._move_to(self._here)
            self._revision = None
        elif not name.startswith("_") and name not in ("state", "step"):
            raise AttributeError(f"a stream has no {name} to assign")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {
            "_position": self._here,
            "_live": None,
            "_revision": None,
            "_made": None,
        }

    @property
    def _here(self) -> Position:
        return self._position if self._live is None else self._live.position

    def _move_to(self, position: Position) -> None:
        self.__dict__.update(_position=position, _live=None)

    @property
    def _predictor(self) -> Predictor:
        weight = self.readout.weight
        moved = weight.data_ptr() != self._address  # as by `vector_to_parameters`
        if self._made is None or self._revision is not Revision.current or moved:
            self._move_to(self._here)
            revision = Revision.current
            runner = Runner([self.layer])
            readouts = Readouts.of([self.readout], runner.like)
            self._made = Predictor(runner, readouts, self.units, self.sampler, self.seed)
            self.__dict__.update(_revision=revision, _weight=weight, _address=weight.data_ptr())
        return self._made

    @property
    def state(self) -> State:
        """As the layer's `forward` has it, with a batch axis; None at the start."""
        state = self._here.state
        return None if state is None else self._predictor.runner.executor.nested(state)

    @state.setter
    def state(self, state: State) -> None:
        here = self._here
        self.resume(state, None, here.step)
        self._move_to(here._replace(state=self._position.state))

    @property
    def step(self) -> int | np.ndarray:
        """The steps taken so far: one number, or (B,) if the sequences differ."""
        return self._here.step

    @step.setter
    def step(self, step: int | np.ndarray) -> None:
        self._move_to(self._here._replace(step=step))

    def reset(self) -> Self:
        """Go back to the zero state and step 0."""
        self._move_to(START)
        self.__dict__["batched"] = True
        return self

    def resume(
        self, state: State | np.ndarray, previous: Tensor | None = None, step: PerSequence = 0
    ) -> Self:
        """Go on from a `state` with a batch axis, and the output `previous` (B, O), at `step`."""
        output = None if previous is None else checks.tensor("previous", previous).detach()[None]
        batch = batch_of(state) or (None if output is None else output.shape[1])
        flat = None
        if state is not None:
            flat = self._predictor.runner.executor.flat(state, batch or 1, batched=True)
        steps = checks.plain(step)
        if np.ndim(steps):
            steps = checks.per_sequence("step", steps, batch or len(steps))
        else:
            steps = checks.integer("step", steps)
        self._move_to(Position(batch, flat, steps, output=output))
        return self

    def prime(self, prefix: Prefix) -> Self:
        """Start afresh and run through a known past, so that the next output continues it.

        `prefix` is a pair (u, y) as given to `fit`, or, where the outputs feed all channels, the
        signal itself: (B, T, outputs).
        """
        position, batched = primed(self._predictor, prefix, self.sequence_ids)
        self.__dict__["batched"] = batched
        self._move_to(position)
        return self

    def __call__(
        self,
        inputs: ArrayLike | None = None,
        *,
        steps: int | None = None,
        lengths: PerSequence | None = None,
        controls: Controls | None = None,
    ) -> Tensor:
        """The next outputs (B, T, O), or with a sampler tokens (B, T, heads).

        Args:
            inputs: (B, T, K), (T, K), or (K,) for one step; the result has the same leading
                axes. The loop feeds whichever last channels they leave open.
            steps: how many steps to run, where there are no inputs.
            lengths: (B,); past them the result is 0, or -1 for tokens, and the stream waits.
            controls: as for `Reservoir.forward`, for every reservoir.
        """
        unchanged = self._revision is Revision.current and self._weight.data_ptr() == self._address
        plain = lengths is None and (steps == 1 if inputs is None else steps is None)
        live = self._live
        if live is not None and unchanged and plain:
            out = live(inputs, controls)
            if out is not None:
                return out

        settled = unchanged or self._made is None  # or each call might have to pack again
        predictor = self._predictor
        here = self._here
        given = None if inputs is None else checks.tensor("the input", inputs)
        single = given is not None and given.dim() == 1
        rows = given[None] if given is not None and single else given
        sequences = driving(rows, steps, lengths, here.batch or 1, self.batched)
        run = predictor.run(sequences, here, sequence_ids=self.sequence_ids, controls=controls)
        out = sequences.unflatten(run.checked().out[0])
        out = out[0] if single else out
        self._move_to(run.position)
        if settled and plain and len(sequences.values) == 1 and can_go_live(predictor):
            shape = None if given is None else tuple(given.shape)
            self._live = Live(predictor, run.position, sequences, shape, out, self.sequence_ids)
        return out


def batch_of(state: State | np.ndarray) -> int | None:
    """The length of a state's first tensor."""
    if isinstance(state, tuple | list):
        return next(filter(None, map(batch_of, state)), None)
    return len(state) if isinstance(state, Sized) and getattr(state, "ndim", None) else None
