"""Starting the server, and closing it whatever happens."""

import argparse
import gc
import signal
import socket
import sys
from contextlib import ExitStack, closing

import filelock
import torch

from reservoir_torch import checks
from tasks.common import console
from tasks.live import MAX_RATE, jobs
from tasks.live.folder import Folder
from tasks.live.instrument import Resources
from tasks.live.loop import EventLoop
from tasks.live.registry import Registry
from tasks.live.worker import Worker


def serve(options: argparse.Namespace) -> None:
    """Runs until a signal stops it. `options` are those of tasks/mapping/serve.py."""
    checks.within("--port", options.port, 0, 65535)
    checks.within("--reply-port", options.reply_port, 0, 65535)
    checks.within("--wek-port", options.wek_port, 0, 65535)
    if options.rate:
        checks.within("--rate", options.rate, 1.0, MAX_RATE)
    with ExitStack() as stack:
        udp = stack.enter_context(_bound_socket(options.host, options.port))
        folder = Folder(options.folder)
        try:
            stack.enter_context(filelock.FileLock(folder.state / "lock", blocking=False))
        except filelock.Timeout as error:
            raise ValueError(f"another server is using {folder.root}; see --folder") from error
        worker = stack.enter_context(closing(Worker()))
        torch.set_num_threads(1)  # a step is too short to share out
        registry = stack.enter_context(closing(Registry(Resources(folder, worker, options.rate))))
        registry.begin(options.model)
        jobs.warm_up()
        worker.wait_until_ready()
        gc.freeze()  # or a full collection would stop the music for a tenth of a second
        sys.setswitchinterval(1e-4)  # so that background work gives way at once

        loop = EventLoop(udp, registry, options.reply_port, options.wek_port)
        _stop_at_signals(loop)
        host, port, *_ = udp.getsockname()
        console.say(f"ready on {host}:{port}; files are in {folder.root}")
        loop.run()


def _bound_socket(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    udp = socket.socket(family, socket.SOCK_DGRAM)
    try:
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**22)
        udp.bind((host, port))
    except OSError as error:
        udp.close()
        raise ValueError(f"cannot listen on {host}:{port} ({error}); see --port") from error
    return udp


def _stop_at_signals(loop: EventLoop) -> None:
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):  # Windows has no SIGHUP
            signal.signal(getattr(signal, name), lambda *_: loop.stop())
