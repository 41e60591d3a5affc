"""A second device for a machine that has none. Importing this registers it with torch, for good.

Its values live on the host, but it refuses what a GPU would, and it keeps a `ledger` of what would
cost a GPU time or memory.
"""

import sys
import threading
import weakref
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

import torch
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from reservoir_torch.kernels import cpu, devices, layout, op
from reservoir_torch.kernels import layout as at
from reservoir_torch.readouts import accumulate

_setup_privateuseone_for_python_backend("card")
torch.card.get_amp_supported_dtype = list
DEVICE = torch.device("card", 0)
PROCESSORS = 132  # as an H100 has

aten = torch.ops.aten
ROOT = str(Path(__file__).parents[2])
# The host needs a value, a shape or a status from each of these before it can go on.
BLOCKING = {
    *("_local_scalar_dense", "equal", "allclose"),
    *("nonzero", "masked_select", "bincount", "_unique2", "unique_dim", "unique_consecutive"),
    *("_linalg_check_errors", "_linalg_eigh", "linalg_eig", "_linalg_svd"),
}
TAKING_HOST_INDICES = {"index", "index_put", "index_put_", "_index_put_impl_"}
FACTORIES = "empty", "empty_strided", "arange", "eye", "linspace"


@dataclass
class Ledger:
    has_float64: bool = True
    capacity: float = float("inf")  # bytes
    waits: Counter = field(default_factory=Counter)  # by the line that caused them
    operations: int = 0
    launches: int = 0  # of the time loop
    serial_steps: int = 0  # the longest lane of each launch, added up
    held: int = 0
    peak: int = 0


ledger = Ledger()
_storages = weakref.WeakSet()
_lock = threading.RLock()


def reset(**kind):
    """Start a new account, perhaps of another kind of card."""
    vars(ledger).update(vars(Ledger(held=ledger.held, peak=ledger.held, **kind)))
    devices.has_float64.cache_clear()


def _wait():
    frame = sys._getframe(1)
    while frame.f_back and not _is_ours(frame.f_code.co_filename):
        frame = frame.f_back
    ledger.waits[f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}"] += 1


def _is_ours(file):
    return file.startswith(ROOT) and "site-packages" not in file and file != __file__


def _release(size):
    with _lock:
        ledger.held -= size


def _allocate(storage):
    with _lock:
        if storage in _storages:
            return
        if ledger.held + storage.nbytes() > ledger.capacity:
            raise torch.OutOfMemoryError("the simulated card is full")
        _storages.add(storage)
        weakref.finalize(storage, _release, storage.nbytes())
        ledger.held += storage.nbytes()
        ledger.peak = max(ledger.peak, ledger.held)


class OnCard(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        if values.dtype == torch.float64 and not ledger.has_float64:
            raise TypeError("this card has no float64")
        _allocate(values.untyped_storage())
        geometry = values.shape, values.stride(), values.storage_offset()
        self = cls._make_wrapper_subclass(cls, *geometry, dtype=values.dtype, device=DEVICE)
        self.on_host = values
        return self

    def __repr__(self):
        return f"OnCard({self.on_host})"

    def __deepcopy__(self, memo):
        twin = self.detach().clone()
        is_parameter = isinstance(self, torch.nn.Parameter)
        return torch.nn.Parameter(twin, self.requires_grad) if is_parameter else twin

    # torch gives a subclass neither of these.
    def tolist(self):
        return self.detach().cpu().tolist()

    def numpy(self, force=False):
        return self.detach().cpu().numpy() if force else super().numpy()

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return _execute(operator, args, kwargs or {})


def _unwrapped(tree):
    return tree_map_only(OnCard, lambda tensor: tensor.on_host, tree)


def _check_placement(operator, args, kwargs):
    name = operator.overloadpacket.__name__
    tensors = [one for one in tree_leaves((args, kwargs)) if isinstance(one, torch.Tensor)]
    strays = [one for one in tensors if not isinstance(one, OnCard)]
    if name == "copy_":
        is_queued = len(args) > 2 and args[2] and isinstance(args[0], OnCard)
        if strays and not is_queued:
            _wait()
        return
    if name in TAKING_HOST_INDICES:
        indices = [one for one in args[1] if one is not None]
        if any(one.dtype == torch.bool or not isinstance(one, OnCard) for one in indices):
            _wait()
        strays = [one for one in strays if not any(one is index for index in indices)]
    is_written = strays and operator._schema.is_mutable and strays[0] is args[0]
    if is_written or any(one.dim() for one in strays):
        raise RuntimeError(f"{operator} was given tensors of both the card and the host")
    if kwargs.get("generator") is not None:
        raise RuntimeError(f"{operator} was given a generator of the host")
    if name in BLOCKING:
        _wait()


def _execute(operator, args, kwargs):
    _check_placement(operator, args, kwargs)
    leaves_card = torch.device(kwargs.get("device") or DEVICE).type != DEVICE.type
    if leaves_card and operator is aten._to_copy.default:
        _wait()
    options = kwargs | ({"device": torch.device("cpu")} if "device" in kwargs else {})
    with torch._C._AutoDispatchBelowADInplaceOrView():
        result = operator(*_unwrapped(args), **_unwrapped(options))
    ledger.operations += not operator.is_view and "empty" not in operator.__name__
    if leaves_card:
        return result
    written = tree_leaves((args, kwargs)) if operator._schema.is_mutable else []

    def wrapped(values):
        original = next((one for one in written if _unwrapped(one) is values), None)
        if original is None:
            return OnCard(values)
        if (original.shape, original.stride()) != (values.shape, values.stride()):
            original.data, original.on_host = OnCard(values), values  # as `squeeze_` does
        return original

    return tree_map_only(torch.Tensor, wrapped, result)


def _register_factory(overload):
    def make(*args, **kwargs):
        return _execute(overload, args, kwargs | {"device": DEVICE})

    _library.impl(overload, make, "PrivateUse1")


def _copy_from(source, target, non_blocking=False):
    return _execute(aten.copy_.default, (target, source, non_blocking), {})


_library = torch.library.Library("aten", "IMPL")
_library.impl("_copy_from", _copy_from, "PrivateUse1")
for _name in FACTORIES:
    _packet = getattr(aten, _name)
    for _overload in _packet.overloads():
        if "out" not in _overload and "Tensor" not in _overload and _overload != "names":
            _register_factory(getattr(_packet, _overload))


def _launching(kernel):
    """The CPU's kernel, behind the checks of a GPU's."""

    def launch(first, lanes, *rest):
        tensors = [one for one in tree_leaves((first, rest)) if isinstance(one, torch.Tensor)]
        if not all(isinstance(one, OnCard) for one in tensors):
            raise RuntimeError("a kernel was given a tensor of the host")
        ledger.launches += 1
        ledger.serial_steps += int(
            (lanes[:, at.LENGTH] if lanes.ndim > 1 else lanes).max(initial=0)
        )
        first, rest = tree_map_only(torch.Tensor, torch.Tensor.detach, _unwrapped((first, rest)))
        return tuple(map(OnCard, kernel(first, lanes, *rest)))

    return launch


_kernels = SimpleNamespace(
    forward_loop=_launching(cpu.forward_loop),
    backward_loop=_launching(cpu.backward_loop),
    piece_length=lambda program, steps, like: steps // (2 * PROCESSORS),
)
_back_end, _budget = op.back_end, accumulate.free_memory


def _back_end_or_ours(device):
    """A card without float64 stands for Apple's, which takes the reference."""
    return _kernels if device.type == DEVICE.type and ledger.has_float64 else _back_end(device)


op.back_end = _back_end_or_ours
accumulate.free_memory = lambda device: 2**33 if device.type == DEVICE.type else _budget(device)
layout._PINNING.add(DEVICE.type)
torch.Tensor.pin_memory = torch.Tensor.clone
