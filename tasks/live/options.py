"""How a mapping is played: its rate, smoothing, range and followers."""

from collections.abc import Mapping

from reservoir_torch import checks
from tasks.live import MAX_RATE
from tasks.mapping.player import BENDS, LARGEST

_LIMITS = {
    "rate": (0.0, MAX_RATE),
    "smooth": (0.0, 1e6),
    "clamp": (-LARGEST, LARGEST),
    **dict.fromkeys(BENDS, (-1e6, 1e6)),  # how far each follows the energy
}


class PlayingOptions:
    """It never changes, so two threads can share it.

    Args:
        saved: as files hold the options: for each that has been set, its message's arguments.
    """

    def __init__(self, saved: Mapping[str, list[float]]) -> None:
        for name, values in saved.items():
            _check(name, values)
        self.saved = dict(saved)
        self.rate = saved["rate"][0] if "rate" in saved else None
        self.smooth = saved["smooth"][0] if "smooth" in saved else 0.0
        low, high = saved.get("clamp", _LIMITS["clamp"])
        self.clamp = (low, high)
        amounts = {name: values[0] for name, values in saved.items() if name in BENDS}
        self.follow = {bend: amount for bend, amount in amounts.items() if amount}

    def with_option(self, name: str, *values: float) -> "PlayingOptions":
        return PlayingOptions(self.saved | {name: list(values)})


def _check(name: str, values: object) -> None:
    low, high = _LIMITS[checks.choice("an option", name, _LIMITS)]
    count = 2 if name == "clamp" else 1
    if not isinstance(values, list) or len(values) != count:
        raise ValueError(f"the option {name} is damaged")
    for value in values:
        low = checks.within(name, value, low, high)  # a range's end may not be below its start
