"""Checks for code that is built on the library. Each returns its value, or names the cause."""

from reservoir_torch.support.checks import choice, interval, number, within

__all__ = ["choice", "interval", "number", "within"]
