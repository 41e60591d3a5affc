"""A table of what a mapping plays, written as it plays."""

import threading
import time
from pathlib import Path

from numpy import ndarray as Array

from tasks.mapping import recordings
from tasks.mapping.mapper import Widths


class Log:
    """A new CSV file of time, inputs and outputs. One thread may close it as another writes."""

    def __init__(self, path: Path, widths: Widths) -> None:
        self._file = path.open("x", encoding="utf-8")
        self._widths = widths
        self._lock = threading.Lock()
        print("time", *recordings.names(*widths), sep=",", file=self._file)
        self._started = time.monotonic()

    def write(self, inputs: Array, outputs: Array) -> None:
        """Adds a row of (inputs,) and (outputs,). A failure ends the log."""
        with self._lock:
            if self._file.closed:
                return
            try:
                if (len(inputs), len(outputs)) != self._widths:
                    raise ValueError("the log has ended, since the inputs or outputs changed")
                seconds = time.monotonic() - self._started
                cells = [f"{value:.7g}" for value in inputs.tolist() + outputs.tolist()]
                print(f"{seconds:.4f}", *cells, sep=",", file=self._file, flush=True)
            except (ValueError, OSError):
                self._file.close()
                raise

    def close(self) -> None:
        with self._lock:
            self._file.close()
