"""A thread for the slow part of one name's messages."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

from tasks.live.commands import Reply, Slow, report

_MAX_WAITING = 1024


class Background:
    """Finishes messages one at a time, in the order in which they came."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._thread = ThreadPoolExecutor(1)
        self._waiting = deque[Future[None]]()

    def submit(self, work: Slow, reply: Reply) -> None:
        while self._waiting and self._waiting[0].done():
            self._waiting.popleft()
        if len(self._waiting) == _MAX_WAITING:
            raise ValueError(f"{self._name} is too far behind; wait for its replies")
        self._waiting.append(self._thread.submit(_finish, work, reply))

    def close(self) -> None:
        self._thread.shutdown()


def _finish(work: Slow, reply: Reply) -> None:
    try:
        next(work, None)
    except Exception as error:
        report(reply, error)
