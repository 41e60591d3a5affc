"""The live server on loopback, at 400 units: round trips, and a long run at 1,000 a second."""

import argparse
import socket
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

import numpy as np

from tasks.live import osc
from tasks.mapping import Take, train

PERIOD = 0.001
PAPER = {"size": 400, "topology": "erdos_renyi", "recurrent_density": 0.3, "spectral_radius": 0.3}


def _megabytes(process: subprocess.Popen) -> float:
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) / 256


def _play(line: socket.socket, seconds: float) -> str:
    """Sends an input each millisecond, or as soon after as the last one is answered."""
    messages = [osc.encode("/input", row) for row in np.random.default_rng(0).random((1000, 2))]
    waits = np.zeros(round(seconds / PERIOD))
    start = perf_counter()
    for n in range(len(waits)):
        sleep(max(start + n * PERIOD - perf_counter(), 0))
        sent = perf_counter()
        line.send(messages[n % len(messages)])
        while not (reply := line.recv(osc.MAX_DATAGRAM)).startswith(b"/output"):
            assert b"error" not in reply, reply
        waits[n] = perf_counter() - sent
    rate = len(waits) / (perf_counter() - start)
    times = np.percentile(waits, [50, 99, 100]) * 1e3
    return "{:.0f} a second; median {:.2f}, 99% {:.2f}, worst {:.1f} ms".format(rate, *times)


def main(folder: Path, minutes: float) -> None:
    inputs = np.random.default_rng(0).random((100_000, 2))
    take = Take(inputs, np.sin(inputs @ np.arange(64).reshape(2, 32) / 20))
    train([Take(*(part[:2000] for part in take))], **PAPER).save(folder / "model.safetensors")
    command = [sys.executable, "-m", "tasks.mapping.serve", "--folder", folder, "--port", "0"]
    command += ["--rate", "0", "--model", folder / "model.safetensors"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    try:
        port = int(server.stdout.readline().split(";")[0].rpartition(":")[2])
        line = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        line.settimeout(30)
        line.connect(("127.0.0.1", port))

        def send(*messages: tuple) -> None:
            for address, *values in messages:
                line.send(osc.encode(address, values))

        print(f"2 inputs to 32 outputs: {_play(line, 10)}")
        send(("/bend", "noise", 0.01), ("/follow", "reservoir_scale", 1), ("/smooth", 5))
        print(f"with noise, a follower and smoothing: {_play(line, 10)}")
        send(("/bend", "noise", 0), ("/follow", "reservoir_scale", 0), ("/smooth", 0))
        send(("/target", *take.targets[0].tolist()), ("/record", 1))
        print(f"while recording: {_play(line, 10)}")
        send(("/record", 0), *[("/train",)] * 20)
        print(f"while training again and again: {_play(line, 10)}")
        send(("/get", "bias"))
        while not line.recv(osc.MAX_DATAGRAM).startswith(b"/weights"):
            pass
        before = _megabytes(server)
        print(f"for {minutes:g} minutes: {_play(line, 60 * minutes)}")
        print(f"  memory went from {before:.1f} to {_megabytes(server):.1f} MB")
    finally:
        server.terminate()
        server.wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.mapping", description=__doc__)
    parser.add_argument("--minutes", type=float, default=10, help="of the long run")
    with TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args().minutes)
