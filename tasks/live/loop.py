"""One thread takes the messages and keeps the time."""

import select
import socket
import time
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from tasks.common import console
from tasks.live import osc
from tasks.live.commands import Reply
from tasks.live.rack import Rack
from tasks.live.unit import report

# Wekinator's messages, as ours.
_WEKINATOR: dict[str, tuple[Any, ...]] = {
    "/wek/inputs": ("input",),
    "/wekinator/control/outputs": ("target",),
    "/wekinator/control/startRecording": ("record", 1),
    "/wekinator/control/stopRecording": ("record", 0),
    "/wekinator/control/deleteAllExamples": ("clear",),
    "/wekinator/control/train": ("train",),
    "/wekinator/control/startRunning": ("run", 1),
    "/wekinator/control/stopRunning": ("run", 0),
}
_LONGEST_WAIT = 0.2  # seconds, so that a request to stop is seen


_warn_once = lru_cache(maxsize=64)(console.warn)


class _Wekinator(Reply):
    def floats(self, verb: str, values: Any) -> None:
        self.send(osc.encode("/wek/outputs", values))


class EventLoop:
    def __init__(self, port: socket.socket, rack: Rack, reply_port: int, wek_port: int) -> None:
        self._socket = port
        self._rack = rack
        self._reply_port = reply_port
        self._wek_port = wek_port
        self.stopping = False
        port.setblocking(False)

    def run(self) -> None:
        while not self.stopping:
            units = self._rack.units.values()
            wait = min(unit.due for unit in units) - time.monotonic()
            if select.select([self._socket], [], [], min(max(wait, 0), _LONGEST_WAIT))[0]:
                # Windows reports here that an earlier reply found nobody.
                with suppress(BlockingIOError, ConnectionResetError):
                    self._receive(*self._socket.recvfrom(osc.MAX_DATAGRAM))
            now = time.monotonic()
            for unit in [unit for unit in units if unit.due <= now]:
                try:
                    unit.tick(now)
                except Exception as error:
                    report(unit.listener or Reply(len, ""), error)

    def _send(self, to: tuple[Any, ...], datagram: bytes) -> None:
        with suppress(OSError):  # nobody is there, or they are too slow; the music goes on
            self._socket.sendto(datagram, to)

    def _receive(self, datagram: bytes, sender: tuple[Any, ...]) -> None:
        host, port, *rest = sender
        plain = Reply(partial(self._send, (host, self._reply_port or port, *rest)), "")
        try:
            messages = [*osc.split(datagram)]
        except ValueError as error:
            return report(plain, error)
        for message in messages:
            reply = plain
            address = ""
            try:
                address, values = osc.decode(message)
                prefix, _, verb = address.rpartition("/")
                if address in _WEKINATOR:
                    verb, *fixed = _WEKINATOR[address]
                    values = values if verb in ("input", "target") else fixed
                    wekinator = _Wekinator(partial(self._send, (host, self._wek_port, *rest)), "")
                    self._rack.handle(
                        self._rack.mapping, verb, wekinator if verb == "input" else reply, values
                    )
                elif verb != "error":  # or two servers would answer each other for ever
                    reply = Reply(plain.send, prefix[:40])
                    self._rack.handle(prefix[1:], verb, reply, values)
            except Exception as error:
                report(reply, error)
                if address in _WEKINATOR:  # whose patches listen for no errors
                    _warn_once(f"{address}: {error}")
