"""`Resources`, under the name that tests/tasks/test_bass_parts.py imports."""

from tasks.live.instrument import Resources as House

__all__ = ["House"]
