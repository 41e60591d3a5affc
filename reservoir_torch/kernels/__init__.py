"""The recurrence: one time loop per back end, and the op that picks among them."""

from reservoir_torch.kernels.autograd import exporting_to_onnx, open_loop
from reservoir_torch.kernels.devices import for_float64, has_float64
from reservoir_torch.kernels.layout import (
    ACTIVATION_CODES,
    ACTIVATIONS,
    CONTROL_RANGES,
    CONTROLS,
    Loop,
    Rule,
    Weights,
    make_lanes,
    to_device,
)
from reservoir_torch.kernels.memory import blank
from reservoir_torch.kernels.op import check_control, forward_loop
from reservoir_torch.kernels.stages import Program

__all__ = [
    "ACTIVATIONS",
    "ACTIVATION_CODES",
    "CONTROLS",
    "CONTROL_RANGES",
    "Loop",
    "Program",
    "Rule",
    "Weights",
    "blank",
    "check_control",
    "exporting_to_onnx",
    "for_float64",
    "forward_loop",
    "has_float64",
    "make_lanes",
    "open_loop",
    "to_device",
]
