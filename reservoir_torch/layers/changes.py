"""Settings for a layer's parts: a bare name sets all that have it, and a dotted one sets one."""

from collections.abc import Mapping

from reservoir_torch.layers.layer import Changes, Layer
from reservoir_torch.support import checks
from reservoir_torch.support.configured import Settings

_SEEDS_APART = 2**32  # a bare seed must not give two reservoirs the same weights


def resolve(layer: Layer, settings: Mapping[str, object]) -> Changes:
    """Each part's checked changes. A dotted name, such as "1.size", wins over a bare one."""
    paths = dict(layer.walk())
    parts = list({id(part): part for part in paths.values()}.values())
    changes: dict[int, Settings] = {}
    for key in sorted(settings, key=lambda key: "." in key):
        path, _, name = key.rpartition(".")
        if name == "input_size" and layer is not parts[-1]:
            raise ValueError("input_size follows from the data and the layers before")
        if path and path not in paths:
            known = ", ".join(filter(None, paths)) or "none"
            raise ValueError(f"{key!r} names no part of the layer; its parts are: {known}")
        candidates = [part for _, part in paths[path].walk()] if path else parts
        owners = [part for part in parts if part in candidates and name in part.replaceable]
        if not owners:
            names = dict.fromkeys(name for part in candidates for name in part.replaceable)
            raise ValueError(f"unknown setting {key!r}; the layer has {', '.join(names) or 'none'}")
        for number, part in enumerate(owners):
            value = checks.plain(settings[key])
            if name == "seed" and number:
                value = (checks.integer("seed", value) + number * _SEEDS_APART) % 2**63
            changes.setdefault(id(part), {})[name] = value
    return changes


def replaced(layer: Layer, settings: Mapping[str, object]) -> Layer:
    """A layer like this one but for `settings`. It shares all the weights that they allow it to."""
    return layer.rebuilt(resolve(layer, settings), layer.input_size)
