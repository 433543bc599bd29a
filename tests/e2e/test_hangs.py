"""A driver that hangs or crashes. The answer must still come, with all that could be learnt."""

import os
import select
import subprocess
from dataclasses import replace
from pathlib import Path

from harness import (
    BASE_ENVIRONMENT,
    PATIENCE_S,
    PROGRAM,
    SHORT_DEADLINE,
    NodeTest,
    Report,
    children_of,
    gpudoctor,
    is_alive,
    wait_until,
)
from virtual_node.node import H100, L40S, cards, hgx

FABRIC_LOCKS = {f"nvmlDeviceGetGpuFabricInfoV/{gpu}/{3 << 24 | 40}": "lock" for gpu in range(8)}


def has_loaded_nvml(pid: int) -> bool:
    try:
        return b"libnvidia-ml" in Path(f"/proc/{pid}/maps").read_bytes()
    except OSError:
        return False


class Hangs(NodeTest):
    def test_a_stuck_fabric_query_loses_no_other_reading(self):
        node = self.up(replace(hgx(H100), results=FABRIC_LOCKS))
        self.assertEqual(len(node.gpus()["visible"]), 8)
        result = node.run("snapshot", *SHORT_DEADLINE)
        self.assertEqual(result.status, 3)
        self.assertEqual([len(gpu["links"]) for gpu in result.json("snapshot")["gpus"]], [18] * 8)
        report = Report(gpudoctor("--json", "--from", "-", given=result.output.encode()))
        report.expect("unknown", "driver.unresponsive").expect_finding("driver.unresponsive", "GetGpuFabricInfoV")

    def test_a_hang_at_start_names_the_likely_reasons(self):
        node = replace(cards(L40S, 2), results={"nvmlInit": "lock"}, daemons={"dynolog"})
        report = self.check(node, *SHORT_DEADLINE).expect("unknown", "driver.unresponsive")
        report.expect_finding("driver.unresponsive", "nvmlInit", "dynolog", "persistence")

    def test_one_gpu_hangs_and_a_later_one_is_broken(self):
        node = replace(hgx(), results={"*/1": "hang"})
        node.gpus[6].links[0] = None
        report = self.check(node, *SHORT_DEADLINE).expect("fault", "nvlink.link_down", gpu=6)
        where = report.finding("driver.unresponsive")["where"]
        self.assertEqual((where["gpu"], where["pci"]), (1, "0000:2a:00.0"))

    def test_has_gpu_cannot_tell(self):
        node = self.up(replace(cards(L40S, 1), results={"nvmlInit": "lock"}, moved={"dev/nvidia*": None}))
        self.assertEqual(node.run("has-gpu", "--timeout", "0.2").status, 3)

    def test_what_can_hang_and_is_not_needed_is_left_alone(self):
        node = replace(cards(L40S, 2), results={"nvmlShutdown": "lock", "cuInit": "lock"})
        node.blocking = ["proc/driver/nvidia/gpus/0000:18:00.0/information"]
        self.check(node).expect("ok")


class Crashes(NodeTest):
    def test_the_other_gpus_are_read_after_a_crash_on_one(self):
        node = replace(cards(L40S, 4), results={"*/2": "crash"})
        node.gpus[3].remap_failed = True
        report = self.check(node).expect("fault", "gpu.memory.remap_failed", gpu=3)
        self.assertEqual(report.finding("driver.probe_crashed")["where"]["gpu"], 2)

    def test_a_crash_at_start(self):
        report = self.check(replace(cards(L40S, 1), results={"nvmlInit": "crash"}))
        report.expect("unknown", "driver.probe_crashed").expect_finding("driver.probe_crashed", "nvmlInit")

    def test_a_crash_in_libcuda_is_no_verdict_on_the_gpus(self):
        node = replace(cards(L40S, 1), results={"cuDriverGetVersion": "crash"})
        node.moved = {"sys/module/nvidia/version": None}  # Or libcuda would not be asked.
        report = self.check(node).expect("ok")
        self.assertIn("cuDriverGetVersion", str(report.json["not_checked"]))


class Children(NodeTest):
    def test_they_hold_none_of_the_callers_files_and_end_with_their_parent(self):
        node = self.up(replace(cards(L40S, 1), results={"nvmlInit": "lock"}))
        reading, writing = os.pipe()
        self.addCleanup(os.close, reading)
        files = {"stdout": writing, "stderr": writing, "pass_fds": [writing]}
        with subprocess.Popen([PROGRAM], env=BASE_ENVIRONMENT | node.environment, **files) as process:
            try:
                pipe = os.readlink(f"/proc/self/fd/{writing}")
                os.close(writing)
                wait_until(lambda: "nvmlInit" in node.take_calls(), "the driver is called")
                (child,) = filter(has_loaded_nvml, children_of(process.pid))
                self.assertNotIn(pipe, [os.readlink(file) for file in os.scandir(f"/proc/{child}/fd")])
            finally:
                process.kill()
        wait_until(lambda: not is_alive(child), "the child has ended")
        self.assertTrue(select.select([reading], [], [], PATIENCE_S)[0])
        self.assertEqual(os.read(reading, 1), b"")
