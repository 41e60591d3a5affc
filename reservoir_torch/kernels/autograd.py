"""The open loop as torch sees it: an operator with a gradient, that compilers can trace."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from reservoir_torch.kernels import op, portable
from reservoir_torch.kernels.gradients import gradients
from reservoir_torch.kernels.layout import Weights
from reservoir_torch.support.aliases import PerSequence
from reservoir_torch.support.precision import full_precision

# The operators' arguments are `open_loop`'s, with the weights spread out.
_ARGUMENTS = (
    "Tensor inputs, Tensor controls, Tensor state, Tensor? lengths, Tensor? sequence_ids, "
    "Tensor? step, Tensor links, Tensor indices, Tensor row_starts, Tensor drive, Tensor gains, "
    "Tensor leaks, Tensor rotation, int input_size, int activation, int seed"
)
_TENSORS = 13  # how many of them are tensors
_CONTROLS = 1  # the place of `controls`


def _forward(*arguments: Any) -> tuple[Tensor, Tensor]:
    inputs, controls, state, lengths, sequence_ids, step, *weights, seed = arguments
    with full_precision(state.device):
        return op.run_batch(
            Weights._make(weights), inputs, controls, state, lengths, seed, sequence_ids, step
        )


def _backward(
    states: Tensor, grad: Tensor, last: Tensor, tuned: bool, *arguments: Any
) -> tuple[Tensor, ...]:
    inputs, controls, state, lengths, sequence_ids, step, *weights, seed = arguments
    lanes = op.batch_lanes(inputs, controls, lengths, seed, sequence_ids, step)
    back_end = op.back_end(state.device)
    with full_precision(state.device):
        return gradients(
            back_end,
            Weights._make(weights),
            lanes,
            inputs,
            controls,
            state,
            states,
            grad,
            last,
            tuned,
        )


_forward_op = torch.library.custom_op(
    "reservoir_torch::open_loop",
    _forward,
    mutates_args=(),
    schema=f"({_ARGUMENTS}) -> (Tensor, Tensor)",
)
_backward_op = torch.library.custom_op(
    "reservoir_torch::open_loop_backward",
    _backward,
    mutates_args=(),
    schema=f"(Tensor states, Tensor grad, Tensor last, bool tuned, {_ARGUMENTS}) "
    "-> (Tensor, Tensor, Tensor)",
)


@_forward_op.register_fake
def _(inputs: Tensor, _: Tensor, state: Tensor, *__: Any) -> tuple[Tensor, Tensor]:
    return state.new_empty(*inputs.shape[:2], state.shape[1]), state.new_empty(state.shape)


@_backward_op.register_fake
def _(
    states: Tensor,
    grad: Tensor,
    last: Tensor,
    tuned: bool,
    inputs: Tensor,
    controls: Tensor,
    state: Tensor,
    *_: Any,
) -> tuple[Tensor, ...]:
    return tuple(given.new_empty(given.shape) for given in (inputs, controls, state))


def _keep(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(output[0], *inputs[:_TENSORS])
    ctx.numbers = inputs[_TENSORS:]


def _differentiate(
    backward: Callable[..., tuple[Tensor, ...]], ctx: Any, *grads: Tensor
) -> tuple[Tensor | None, ...]:
    """A gradient for the inputs, the controls and the state, and None for each other argument."""
    states, *tensors = ctx.saved_tensors
    arguments = (*tensors, *ctx.numbers)
    tuned = ctx.needs_input_grad[_CONTROLS]
    found = backward(states, *grads, tuned, *arguments)
    return *found, *[None] * (len(arguments) - len(found))


_forward_op.register_autograd(
    lambda ctx, *grads: _differentiate(_backward_op, ctx, *grads), setup_context=_keep
)


class _Eager(torch.autograd.Function):
    """Skips the dispatcher, whose first use imports the compiler: over a second."""

    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> tuple[Tensor, Tensor]:
        output = _forward(*arguments)
        _keep(ctx, arguments, output)
        return output

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError("a reservoir has first derivatives only: leave out create_graph")
        return _differentiate(_backward, ctx, *grads)


def exporting_to_onnx() -> bool:
    return torch.compiler.is_exporting() and torch.onnx.is_in_onnx_export()


def open_loop(
    weights: Weights,
    inputs: Tensor,
    controls: Tensor,
    state: Tensor,
    lengths: PerSequence | None,
    seed: int,
    sequence_ids: PerSequence | None,
    step: PerSequence | None,
) -> tuple[Tensor, Tensor]:
    """States (B, T, N) and the last state (B, N); the arguments are `op.run_batch`'s."""
    tensors = inputs, controls, state
    tracing = torch.compiler.is_compiling() or torch.jit.is_tracing() or inputs.is_meta
    needs_grad = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)
    if not (tracing or needs_grad):
        return _forward(*tensors, lengths, sequence_ids, step, *weights, seed)
    lengths = _as_tensor(lengths)
    if tracing and exporting_to_onnx():
        # An exported loop has no gradients, and the exporter fails on one that asks for them.
        return portable.open_loop(
            weights, inputs.detach(), controls.detach(), state.detach(), lengths
        )
    operator = _forward_op if tracing else _Eager.apply
    return operator(*tensors, lengths, _as_tensor(sequence_ids), _as_tensor(step), *weights, seed)


def _as_tensor(numbers: PerSequence | None) -> Tensor | None:
    return None if numbers is None else torch.as_tensor(numbers)
