"""A server process of the test's own, and an OSC client for it."""

import re
import socket
import subprocess
import sys
import time
from pathlib import Path

from pythonosc.osc_message import OscMessage
from pythonosc.osc_message_builder import build_msg

PATIENCE = 60


def udp_socket():
    made = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    made.bind(("127.0.0.1", 0))
    return made


class Server:
    def __init__(self, folder, *options, port=0):
        self.folder, self.wekinator = folder, udp_socket()
        fixed = "--folder", folder, "--port", port, "--wek-port", self.wekinator.getsockname()[1]
        command = [sys.executable, "-m", "tasks.mapping.serve", *map(str, fixed + options)]
        root = Path(__file__).parents[2]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=root)
        lines = (re.match(r"ready on 127.0.0.1:(\d+)", line) for line in self.process.stdout)
        self.port = int(next(filter(None, lines))[1])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()
        self.wekinator.close()


class Client:
    """Puts its prefix before each verb that it sends or waits for."""

    def __init__(self, server, prefix="", own=None):
        self.socket, self.to, self.prefix = own or udp_socket(), ("127.0.0.1", server.port), prefix

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def send(self, verb, *values):
        self.raw(build_msg(f"{self.prefix}/{verb}", list(values)).dgram)

    def raw(self, datagram):
        self.socket.sendto(datagram, self.to)

    def until(self, verb):
        """All the messages up to one with this verb, as (verb, values)."""
        deadline, seen = time.monotonic() + PATIENCE, []
        while not seen or seen[-1][0] != verb:
            self.socket.settimeout(max(deadline - time.monotonic(), 1e-3))
            message = OscMessage(self.socket.recv(65536))
            seen.append((message.address.removeprefix(f"{self.prefix}/"), message.params))
            assert verb == "error" or not seen[-1][0].endswith("error"), seen[-1]
        return seen

    def ask(self, verb, *values, answer):
        self.send(verb, *values)
        return self.until(answer)[-1][1]

    def play(self, *values, steps=1):
        return [self.ask("input", *values, answer="output") for _ in range(steps)][-1]
