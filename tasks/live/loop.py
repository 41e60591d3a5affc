"""One thread takes the messages and keeps the time."""

import select
import socket
import time
from contextlib import suppress
from functools import lru_cache, partial
from typing import NamedTuple

from numpy import ndarray as Array

from tasks.common import console
from tasks.live import osc
from tasks.live.commands import Reply, report
from tasks.live.osc import Value
from tasks.live.registry import Registry

type _Address = tuple[str | int, ...]  # host and port; IPv6 has two more numbers


class _Translation(NamedTuple):
    """One of Wekinator's messages, as one of ours."""

    verb: str
    values: list[Value] | None  # None passes on those that were sent


_WEKINATOR = {
    "/wek/inputs": _Translation("input", None),
    "/wekinator/control/outputs": _Translation("target", None),
    "/wekinator/control/startRecording": _Translation("record", [1]),
    "/wekinator/control/stopRecording": _Translation("record", [0]),
    "/wekinator/control/deleteAllExamples": _Translation("clear", []),
    "/wekinator/control/train": _Translation("train", []),
    "/wekinator/control/startRunning": _Translation("run", [1]),
    "/wekinator/control/stopRunning": _Translation("run", [0]),
}
_LONGEST_WAIT = 0.2  # seconds, so that a request to stop is seen
_LONGEST_PREFIX = 40  # characters of an address that a reply repeats
_NOBODY = Reply(lambda datagram: None, "")

_warn_once = lru_cache(maxsize=64)(console.warn)


class _WekinatorReply(Reply):
    def floats(self, verb: str, values: Array) -> None:
        self.send(osc.encode("/wek/outputs", values))


class EventLoop:
    """Hands the registry each message, and ticks each instrument when it is due.

    Args:
        reply_port: where replies go, or 0 for the port that the message came from.
        wek_port: where /wek/outputs goes.
    """

    def __init__(
        self, udp: socket.socket, registry: Registry, reply_port: int, wek_port: int
    ) -> None:
        self._socket = udp
        self._registry = registry
        self._reply_port = reply_port
        self._wek_port = wek_port
        self._is_stopping = False
        udp.setblocking(False)

    def stop(self) -> None:
        """Has `run` return soon. A signal handler may call this."""
        self._is_stopping = True

    def run(self) -> None:
        while not self._is_stopping:
            if self._wait_for_datagram():
                # Windows reports here that an earlier reply found nobody.
                with suppress(BlockingIOError, ConnectionResetError):
                    datagram, sender = self._socket.recvfrom(osc.MAX_DATAGRAM)
                    self._receive(datagram, sender)
            self._tick(time.monotonic())

    def _wait_for_datagram(self) -> bool:
        """Whether one came before an instrument was due."""
        due = min(instrument.due for instrument in self._registry.instruments.values())
        seconds = min(max(due - time.monotonic(), 0), _LONGEST_WAIT)
        readable, _, _ = select.select([self._socket], [], [], seconds)
        return bool(readable)

    def _tick(self, now: float) -> None:
        for instrument in self._registry.instruments.values():
            if instrument.due <= now:
                try:
                    instrument.tick(now)
                except Exception as error:
                    report(instrument.destination or _NOBODY, error)

    def _send(self, to: _Address, datagram: bytes) -> None:
        with suppress(OSError):  # nobody is there, or they are too slow; the music goes on
            self._socket.sendto(datagram, to)

    def _receive(self, datagram: bytes, sender: _Address) -> None:
        reply_to = _with_port(sender, self._reply_port) if self._reply_port else sender
        unnamed = Reply(partial(self._send, reply_to), "")
        try:
            messages = list(osc.split(datagram))
        except ValueError as error:
            report(unnamed, error)
            return
        for message in messages:
            try:
                address, values = osc.decode(message)
            except Exception as error:
                report(unnamed, error)
                continue
            if address in _WEKINATOR:
                self._handle_wekinator(address, values, unnamed, sender)
            else:
                self._handle(address, values, unnamed)

    def _handle(self, address: str, values: list[Value], unnamed: Reply) -> None:
        prefix, _, verb = address.rpartition("/")
        if verb == "error":  # or two servers would answer each other for ever
            return
        reply = Reply(unnamed.send, prefix[:_LONGEST_PREFIX])
        try:
            self._registry.handle(prefix.removeprefix("/"), verb, reply, values)
        except Exception as error:
            report(reply, error)

    def _handle_wekinator(
        self, address: str, values: list[Value], unnamed: Reply, sender: _Address
    ) -> None:
        translation = _WEKINATOR[address]
        if translation.values is not None:
            values = translation.values
        reply = unnamed
        if translation.verb == "input":
            reply = _WekinatorReply(partial(self._send, _with_port(sender, self._wek_port)), "")
        try:
            self._registry.handle(self._registry.selected_mapping, translation.verb, reply, values)
        except Exception as error:
            report(unnamed, error)
            _warn_once(f"{address}: {error}")  # its patches listen for no errors


def _with_port(address: _Address, port: int) -> _Address:
    host, _, *rest = address
    return (host, port, *rest)
