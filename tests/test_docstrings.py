"""The API reference is made of these."""

import inspect

import pytest

import reservoir_torch as rt
import reservoir_torch.lightning
import reservoir_torch.plots
import reservoir_torch.sklearn


def is_ours(thing):
    return callable(thing) and getattr(thing, "__module__", "").startswith("reservoir_torch")


def public():
    yield from (getattr(rt, name) for name in rt.__all__)
    for module in (rt.datasets, rt.lightning, rt.plots, rt.sklearn):
        for name, thing in vars(module).items():
            if name[0] != "_" and getattr(thing, "__module__", None) == module.__name__:
                yield thing


def has_docstring(kind, name):
    """Its own, or that of the method that it overrides, unless that is torch's empty `forward`."""
    bases = kind.__mro__ if name != "forward" else filter(is_ours, kind.__mro__)
    return any(vars(base)[name].__doc__ for base in bases if name in vars(base))


@pytest.mark.parametrize("thing", [*filter(is_ours, public())], ids=lambda thing: thing.__name__)
def test_it_and_its_methods_have_docstrings(thing):
    assert thing.__doc__
    bases = filter(is_ours, thing.__mro__) if inspect.isclass(thing) else ()
    kinds = property, classmethod, staticmethod, type(is_ours)
    names = {name for base in bases for name, one in vars(base).items() if isinstance(one, kinds)}
    assert not sorted(name for name in names if name[0] != "_" and not has_docstring(thing, name))
