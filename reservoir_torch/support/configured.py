"""Modules with settings: a state dict carries them, and a change of them is noticed."""

import json
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

SETTINGS = "_settings"  # the key in a state dict

type Settings = dict[str, Any]


class Revision:
    """`current` becomes a new object whenever any `Configured` module changes.

    So what is derived from modules can be kept, at the cost of one comparison for each use.
    """

    current = object()

    @classmethod
    def advance(cls) -> None:
        cls.current = object()


class Configured(nn.Module):
    fixed: tuple[str, ...] = ()  # attributes that are set once
    adoptable: tuple[str, ...] = ()  # settings that loading a state dict changes
    elsewhere: ClassVar[Mapping[str, str]] = {}  # names that would do nothing here, and their homes

    def settings(self) -> Settings:
        """All that decides the output beside the tensors, as plain values."""
        return {}

    def assigned(self) -> Settings:
        """The settings, but for what an optimiser has made of them."""
        return self.settings()

    def recorded(self) -> Settings:
        """What a state dict has."""
        return self.assigned()

    def adopt(self, settings: Mapping[str, Any]) -> None:
        """Take these values of the `adoptable` settings."""
        for name, value in settings.items():
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        kind = type(self).__name__
        if name in self.fixed and name in self.__dict__:
            raise AttributeError(f"{name} is fixed when a {kind} is made; make another")
        if name in self.elsewhere and name not in self.fixed:
            raise AttributeError(f"{name} is no setting of a {kind}, but of {self.elsewhere[name]}")
        super().__setattr__(name, value)
        Revision.advance()

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        super()._apply(fn, recurse)
        Revision.advance()
        return self

    def _described(self) -> str:
        return json.dumps({"kind": type(self).__name__, **self.recorded()})

    def _save_to_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        super()._save_to_state_dict(state, prefix, *rest)
        # As a tensor, since many tools take nothing else in a state dict.
        text = np.frombuffer(self._described().encode(), np.uint8)
        state[prefix + SETTINGS] = torch.from_numpy(text.copy())

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        if prefix + SETTINGS in state:  # those of version 0.1 have weights alone
            text = state.pop(prefix + SETTINGS).to("cpu", torch.uint8).numpy().tobytes()
            given = json.loads(text)
            for name, present in json.loads(self._described()).items():
                if name not in self.adoptable and given.get(name, present) != present:
                    raise RuntimeError(
                        f"the state dict has {prefix}{name} = {given[name]!r}, "
                        f"but this model has {present!r}"
                    )
            self.adopt({name: given[name] for name in self.adoptable if name in given})
        super()._load_from_state_dict(state, prefix, *rest)
        Revision.advance()


def tensors_of(name: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """A child's part of a state dict."""
    prefix = f"{name}."
    return {key.removeprefix(prefix): tensors[key] for key in tensors if key.startswith(prefix)}
