#!/usr/bin/env python3
"""Measures cluster on thousands of snapshots, and what run costs a job: output speed and an idle heartbeat.

Needs a release build, GNU time, and about 1 GB in the temporary folder. Exits 1 if a figure misses its target.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from check import PROJECT, node_up, on_path

SCREEN_LINES = 50
LOG_LINE = "[rank17]: step 48211 | loss 2.3817 | lr 3.0e-04 | grad norm 0.412 | 183204 tokens/s\n"
#: Stands in for ssh, so that members beat as they would on other nodes.
LOCAL_SSH = '#!/bin/sh\nwhile [ "$1" != -- ]; do shift; done\nexec sh -c "$3"\n'


def row(label: str, figure: str, target: str = "", met: bool = True) -> bool:
    print(f"| {label} | {figure} | {target} |{'' if met else ' MISSED'}", flush=True)
    return met


def write_snapshots(program: str, folder: Path, count: int) -> None:
    """Of each 1,000 nodes, two have an NVLink down, one has lost a GPU, and three run another kernel."""
    healthy, link_down, lost = (
        subprocess.check_output([program, "snapshot"], env=node_up(name, folder), text=True)
        for name in ("healthy-hgx-h100", "nvlink-down", "lost-gpu")
    )
    other_kernel = healthy.replace(json.loads(healthy)["host"]["kernel"], "6.99.0")
    odd = {17: link_down, 502: link_down, 333: lost, 40: other_kernel, 41: other_kernel, 900: other_kernel}
    for number in range(count):
        part = folder / "saved" / str(number // 1000)
        part.mkdir(parents=True, exist_ok=True)
        (part / f"{number}.json").write_text(odd.get(number % 1000, healthy).replace("node07", f"node{number:05}"))


def survey(program: str, folder: Path) -> tuple[float, float, int]:
    """Processor seconds, peak MB, and lines of the report."""
    command = [on_path("time"), "-f", "%U %S %M", program, "cluster", "--from", str(folder)]
    done = subprocess.run(command, capture_output=True, text=True)
    if "nvlink.link_down" not in done.stdout or "cluster.odd_one_out" not in done.stdout:
        sys.exit(f"cluster did not find the faults, so its time means nothing: {done.stderr}")
    user, system, kib = map(float, done.stderr.split()[-3:])
    return user + system, kib * 1024 / 1e6, done.stdout.count("\n")


def comparison(program: str, folder: Path) -> bool:
    write_snapshots(program, folder, 10_000)
    # The ten thousands, half before and half after the whole, so that both sides meet the same load on the machine.
    thousands = [survey(program, folder / f"saved/{part}")[0] for part in range(5)]
    many, memory, lines = survey(program, folder / "saved")
    thousands += [survey(program, folder / f"saved/{part}")[0] for part in range(5, 10)]
    few = sum(thousands) / len(thousands)
    ratio = many / few
    return all(
        [
            row("10,000 snapshots beside 1,000", f"{many:.1f} s, {few:.2f} s: {ratio:.1f} x", "12 x", ratio <= 12),
            row("Peak memory for 10,000", f"{memory:.0f} MB", "500 MB", memory < 500),
            row("Report for 10,000", f"{lines} lines", f"{SCREEN_LINES} lines", lines <= SCREEN_LINES),
        ]
    )


def flood(program: str, folder: Path) -> bool:
    log, copies = folder / "flood.log", 20
    log.write_text(LOG_LINE * (100_000_000 // len(LOG_LINE)))
    node, job = node_up("healthy-hgx-h100", folder), ["cat", *[str(log)] * copies]

    def gigabytes_per_second(command: list[str]) -> float:
        started = time.perf_counter()
        subprocess.run(command, env=node, stdout=subprocess.DEVNULL, check=True)
        return copies / 10 / (time.perf_counter() - started)

    pair = ([program, "run", "--", *job], ["sh", "-c", '"$@" | cat', "sh", *job])
    rounds = [[gigabytes_per_second(command) for command in pair] for _ in range(5)]
    ours, cat = (max(speeds[side] for speeds in rounds) for side in (0, 1))
    figure = f"{ours:.2f} GB/s, {cat:.2f} GB/s: {ours / cat:.2f} x"
    return row("2 GB of output through run, beside cat", figure, "0.5 x", ours >= cat / 2)


def processor_nanoseconds(pid: int) -> Counter[str]:
    """Of the process and all below it, by name."""
    used: Counter[str] = Counter()
    name = Path(f"/proc/{pid}/comm").read_text().strip()
    for task in Path(f"/proc/{pid}/task").iterdir():
        used[name] += int((task / "schedstat").read_text().split()[0])
    for child in subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True).stdout.split():
        used.update(processor_nanoseconds(int(child)))
    return used


def heartbeat(program: str, folder: Path) -> bool:
    seconds, nodes = 20, 4
    (folder / "ssh").write_text(LOCAL_SSH)
    (folder / "ssh").chmod(0o755)
    node = node_up("healthy-hgx-h100", folder) | {"PATH": f"{folder}:{os.defpath}"}
    command = [program, "run", "--hosts", f"bench[1-{nodes}]", "--", "sh", "-c", "echo; exec cat"]
    with subprocess.Popen(command, env=node, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        assert job.stdout is not None
        job.stdout.readline()
        time.sleep(2)
        before = processor_nanoseconds(job.pid)
        time.sleep(seconds)
        used = processor_nanoseconds(job.pid) - before
    leader, member = (100 * ns / 1e9 / seconds for ns in (used.total() - used["gpudoctor"], used["gpudoctor"] / nodes))
    return all(
        [
            row("Idle heartbeat, on each node", f"{member:.3f}% of a core", "0.1%", 0 < member < 0.1),
            row(f"Idle heartbeat, for the watcher of {nodes}", f"{leader:.3f}% of a core", "0.1%", 0 < leader < 0.1),
        ]
    )


def main() -> int:
    parts = {"comparison": comparison, "flood": flood, "heartbeat": heartbeat}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", nargs="?", default=str(PROJECT / "build/gpudoctor"))
    parser.add_argument("--only", action="append", choices=parts, help="measure this part alone; may be repeated")
    options = parser.parse_args()
    program = os.path.abspath(on_path(options.program))
    print("| Row | Figure | Target |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        met = [parts[name](program, Path(folder)) for name in options.only or parts]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
