"""A package's public names, imported when first used: `--help` should not wait for torch."""

from collections.abc import Callable, Mapping
from importlib import import_module


def attributes(package: str, modules: Mapping[str, str]) -> Callable[[str], object]:
    """A `__getattr__` for `package`, from each name's module within it."""

    def find(name: str) -> object:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{modules[name]}"), name)

    return find
