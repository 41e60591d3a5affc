"""A second process for heavy work, which so cannot hold up the music."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

import torch

from tasks.live import jobs


class Worker:
    """Runs one function at a time, at the lowest priority. If its process dies, another starts."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pool = ProcessPoolExecutor(1, context, initializer=_set_up_process)
        self._pool.submit(jobs.warm_up)  # it starts up now, and not when it is first needed

    def run[*Arguments, Result](
        self, function: Callable[[*Arguments], Result], *arguments: *Arguments
    ) -> Result:
        """Waits for the result of `function(*arguments)`."""
        with self._lock:
            try:
                return self._pool.submit(function, *arguments).result()
            except BrokenExecutor as error:
                self._start()
                raise ValueError("the training process died; try again") from error

    def wait_until_ready(self) -> None:
        self.run(os.getpid)  # any job, since it waits behind the warm-up

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


def _set_up_process() -> None:
    threading.Thread(target=_exit_with_the_server, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    torch.set_num_threads(max(torch.get_num_threads() - 1, 1))  # one core is the music's
    if hasattr(os, "nice"):
        os.nice(19)


def _exit_with_the_server() -> None:
    server = multiprocessing.parent_process()
    assert server is not None
    server.join()
    os._exit(0)
