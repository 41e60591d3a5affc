"""The thread pool behind all CPU work, sized by `torch.get_num_threads()`.

Work is split once, at the outermost level that has enough of it: inside a worker, torch and
this module are single-threaded.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch

_local = threading.local()


def available() -> int:
    return 1 if hasattr(_local, "is_worker") else torch.get_num_threads()


def stop_if_abandoned() -> None:
    """Ctrl-C reaches only the main thread; this is how a worker learns of it."""
    abandoned = getattr(_local, "abandoned", None)
    if abandoned and abandoned.is_set():
        raise CancelledError


@cache
def _pool(size: int) -> ThreadPoolExecutor:
    started = threading.Barrier(size)

    def become_worker(_: int) -> None:
        _local.is_worker = True
        torch.get_num_threads()  # a thread's first query would undo the next line
        torch.set_num_threads(1)
        started.wait()

    pool = ThreadPoolExecutor(size, thread_name_prefix="reservoir_torch")
    list(pool.map(become_worker, range(size)))
    torch.set_num_threads(size)  # the workers also changed what new threads start with
    return pool


def imap[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], window: int
) -> Iterator[Result]:
    """`map` on the pool, without gradients. Item i starts only after item i - window has ended."""
    function = torch.no_grad()(function)
    if window <= 1 or available() == 1:
        yield from map(function, items)
        return
    function = torch.inference_mode(torch.is_inference_mode_enabled())(function)
    pool = _pool(available())
    running = deque[Future[Result]]()
    abandoned = threading.Event()

    def work(item: Item) -> Result:
        _local.abandoned = abandoned
        return function(item)

    try:
        for item in items:
            if len(running) == window:
                yield running[0].result()
                running.popleft()
            running.append(pool.submit(work, item))
        while running:
            yield running[0].result()
            running.popleft()
    finally:
        abandoned.set()
        wait([future for future in running if not future.cancel()])


def each(function: Callable[[int], None], count: int) -> None:
    """Calls compiled code with 0 to `count` - 1 at once. This thread takes the first itself."""
    if count == 1:
        return function(0)
    others = [_pool(available()).submit(function, number) for number in range(1, count)]
    try:
        function(0)
        for number, future in enumerate(others, 1):
            if future.cancel():  # no worker has begun it
                function(number)
    finally:
        for future in others:
            if not future.cancel():
                future.result()


class _BlasLimit:
    """Holds BLAS to one thread for as long as any caller needs it: the limit is process-wide."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.limiter: Any = None

    @contextmanager
    def held(self) -> Iterator[None]:
        with self.lock:
            if not self.users:
                self.limiter = _blas_libraries().limit(limits=1)
            self.users += 1
        try:
            yield
        finally:
            with self.lock:
                self.users -= 1
                if not self.users:
                    self.limiter.restore_original_limits()


@cache
def _blas_libraries() -> Any:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


_blas_limit = _BlasLimit()
single_threaded_blas = _blas_limit.held

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork
