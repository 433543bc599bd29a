#!/usr/bin/env python3
"""Times check and has-gpu beside their peers on virtual nodes, and measures peak memory.

Needs a release build, GNU time, and a Python that has pynvml (nvidia-ml-py). The two sides of a row run in turn,
and the ratio is of their best times. Exits 1 if a figure misses its target.
"""

import argparse
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
MEMORY_TARGET_MB = 20


@dataclass
class Command:
    words: list[str]
    environment: dict[str, str]

    def seconds(self) -> float:
        started = time.perf_counter()
        status = subprocess.call(self.words, env=self.environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        taken = time.perf_counter() - started
        if status != 0:
            sys.exit(f"{shlex.join(self.words)} exits with {status}, so its time means nothing. See --help.")
        return taken


def on_path(name: str) -> str:
    return shutil.which(name) or sys.exit(f"{name} was not found.")


def node_up(name: str, folder: Path, call_us: int = 0) -> dict[str, str]:
    command = [str(PROJECT / "tests/e2e/node-up"), name, tempfile.mkdtemp(dir=folder), f"--call-us={call_us}"]
    words = shlex.split(subprocess.check_output(command, text=True))
    return {"PATH": "/usr/bin:/bin"} | dict(word.split("=", 1) for word in words if word != "export")


def compare(label: str, ours: Command, peer: Command, rounds: int, target: float) -> bool:
    our_times, peer_times = zip(*[(ours.seconds(), peer.seconds()) for _ in range(rounds)])
    ratio: float = min(our_times) / min(peer_times)
    cells = [f"{min(times) * 1000:.1f} ({statistics.median(times) * 1000:.1f})" for times in (our_times, peer_times)]
    print(f"| {label} | {cells[0]} | {cells[1]} | {ratio:.2f} | {target} |", flush=True)
    return ratio <= target


def peak_mb(command: Command) -> float:
    """Of the largest process. GNU time is small, where a child of Python would start at Python's size."""
    words = [on_path("time"), "-f", "%M", *command.words]
    return (
        int(subprocess.run(words, env=command.environment, capture_output=True, check=True).stderr.split()[-1])
        * 1024
        / 1e6
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", nargs="?", default=str(PROJECT / "build/gpudoctor"))
    parser.add_argument("--python", default=sys.executable, help="a Python that has pynvml (default: this one)")
    options = parser.parse_args()
    program = on_path(options.program)
    check, pynvml = [program, "check", "--json"], [on_path(options.python), "-c", "import pynvml; pynvml.nvmlInit()"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        node = node_up("healthy-hgx-h100", folder)
        slow_eight, slow_one = (node_up(n, folder, call_us=1000) for n in ("healthy-hgx-h100", "one-gpu-of-an-hgx"))
        print("| Row | Ours, ms: best (median) | Peer, ms | Ratio | Target |\n|---|---|---|---|---|")
        met = [
            compare(
                "has-gpu beside true", Command([program, "has-gpu"], node), Command([on_path("true")], node), 200, 4
            ),
            compare("8-GPU check beside pynvml's start", Command(check, node), Command(pynvml, node), 30, 0.33),
            compare("8 GPUs beside 1, at 1 ms a call", Command(check, slow_eight), Command(check, slow_one), 10, 2),
        ]
        memory = max(peak_mb(Command(check, node)) for _ in range(5))
    print(f"\nPeak memory of an 8-GPU check's largest process: {memory:.1f} MB (target {MEMORY_TARGET_MB})")
    return 0 if all(met) and memory <= MEMORY_TARGET_MB else 1


if __name__ == "__main__":
    sys.exit(main())
