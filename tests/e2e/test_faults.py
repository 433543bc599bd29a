"""Broken machines, read through the real probes. Each must give the same findings from its snapshot."""

import struct
from dataclasses import replace

from harness import NodeTest
from virtual_node.driver import u32, u64
from virtual_node.node import (
    A100,
    A100_PCIE,
    B200,
    FABRIC_COMPLETED,
    FABRIC_IN_PROGRESS,
    HW_SLOWDOWN,
    HW_THERMAL,
    L40S,
    POWER_BRAKE,
    RTX_4090,
    T4,
    V100,
    Node,
    bridge,
    cards,
    hgx,
    without_driver,
)


class Driver(NodeTest):
    def test_upgraded_without_a_reboot(self):
        report = self.check_and_replay(replace(cards(T4, 1), module="575.57.08"))
        report.expect("fault", "driver.version_mismatch")
        report.expect_finding("driver.version_mismatch", "575.57.08", "580.95.05", "reboot")

    def test_held_by_nouveau(self):
        report = self.check_and_replay(without_driver(cards(RTX_4090, 1), "nouveau"))
        report.expect("fault", "driver.conflicting_module").expect_finding("driver.conflicting_module", "nouveau")

    def test_not_loaded_as_it_is_blacklisted(self):
        node = without_driver(cards(L40S, 4))
        node.files = {
            "lib/modules/5.15.0-151-generic/modules.dep": "updates/dkms/nvidia-current.ko.zst: kernel/drm.ko",
            "etc/modprobe.d/no-gpu.conf": "# for now\nblacklist nvidia",
        }
        report = self.check_and_replay(node).expect("fault", "driver.not_loaded")
        report.expect_finding("driver.not_loaded", "/etc/modprobe.d/no-gpu.conf")

    def test_not_built_for_this_kernel(self):
        node = without_driver(cards(L40S, 1))
        node.files = {"lib/modules/5.15.0-151-generic/modules.dep": "kernel/drivers/video/nvidiafb.ko:"}
        self.check_and_replay(node).expect("fault", "driver.module_missing")

    def test_library_missing(self):
        self.check_and_replay(replace(cards(T4, 1), library=None)).expect("fault", "driver.library_missing")

    def test_the_stubs_banner_stays_out_of_the_report(self):
        self.check_and_replay(replace(cards(T4, 1), results={"nvmlInit": "stub"})).expect(
            "fault", "driver.stub_library"
        )

    def test_no_gpu_at_all(self):
        laptop = Node([], module=None, library=None, daemons=set())
        self.check_and_replay(laptop).expect("warning", "gpu.none_found")


class Gpus(NodeTest):
    def test_a_lost_gpu_is_one_cause(self):
        node = hgx()
        node.gpus[4].state = "lost"
        report = self.check_and_replay(node).expect("fault", "gpu.fell_off_bus", gpu=4, pci="0000:9a:00.0")
        self.assertEqual([finding for finding in report.alarms if finding["role"] == "cause"], [report.cause])

    def test_on_the_bus_but_not_in_the_driver(self):
        node = cards(L40S, 4)
        node.gpus[2].state = "uninitialised"
        self.check_and_replay(node).expect("fault", "gpu.init_failed", pci="0000:3a:00.0")

    def test_fewer_than_expected(self):
        self.check_and_replay(cards(L40S, 3), "--expect-gpus", "4").expect("fault", "gpu.missing")

    def test_too_old_for_the_job(self):
        node = self.up(cards(T4, 1))
        node.check("--min-compute-capability", "8.0").expect("fault", "gpu.compute_capability_low")
        node.check("--min-compute-capability", "7.5").expect("ok")

    def test_busy_when_it_should_be_idle(self):
        node = cards(L40S, 2)
        node.gpus[1].busy = True
        report = self.check_and_replay(node, "--expect-idle").expect_finding("gpu.busy", "python3", "41007")
        self.assertEqual((report.cause["id"], report.cause["where"]["gpu"]), ("gpu.busy", 1))

    def test_uncorrectable_memory_error(self):
        node = cards(L40S, 4)
        gpu = node.gpus[1]
        gpu.volatile_uncorrectable, gpu.remapped_rows, gpu.remap_pending, gpu.recovery_action = 1, 1, True, 4
        report = self.check_and_replay(node).expect("fault", "gpu.memory.uncorrectable", gpu=1)
        report.expect_finding("gpu.memory.remap_pending")

    def test_remapping_failed(self):
        node = cards(L40S, 4)
        node.gpus[3].lifetime_uncorrectable, node.gpus[3].remapped_rows, node.gpus[3].remap_failed = 40, 9, True
        self.check_and_replay(node).expect("fault", "gpu.memory.remap_failed", gpu=3)

    def test_a_page_waits_to_be_retired(self):
        node = cards(V100, 2)
        node.gpus[1].remapped_rows, node.gpus[1].remap_pending = 2, True
        live = self.up(node)
        self.assertEqual(live.check().finding("gpu.memory.remap_pending")["where"]["gpu"], 1)
        self.assertEqual([gpu["memory"]["retired_pages"] for gpu in live.snapshot()["gpus"]], [0, 2])

    def test_on_chip_memory_has_failed_too_often(self):
        status = struct.pack("I11QI4x", 1 << 24 | 104, *range(11), 1)
        node = replace(cards(L40S, 2), results={f"nvmlDeviceGetSramEccErrorStatus/1/{1 << 24 | 104}": [status]})
        self.check_and_replay(node).expect("fault", "gpu.memory.uncorrectable", gpu=1)

    def test_power_brake_on_all(self):
        node = cards(L40S, 4)
        for gpu in node.gpus:
            gpu.busy, gpu.clock_reasons = True, HW_SLOWDOWN | POWER_BRAKE
        self.check_and_replay(node).expect("fault", "gpu.power_brake").expect_no_finding("gpu.thermal_slowdown")

    def test_overheating(self):
        node = cards(L40S, 4)
        node.gpus[2].busy, node.gpus[2].clock_reasons, node.gpus[2].celsius = True, HW_SLOWDOWN | HW_THERMAL, 90
        self.check_and_replay(node).expect("fault", "gpu.thermal_slowdown", gpu=2).expect_no_finding("gpu.power_brake")


class Links(NodeTest):
    def test_one_nvlink_down(self):
        node = hgx()
        node.gpus[3].links[7] = None
        report = self.check_and_replay(node).expect("fault", "nvlink.link_down", gpu=3, links=[7])
        self.assertEqual(report.cause["scope"], "node")

    def test_every_nvlink_of_one_gpu_down(self):
        node = hgx(A100)
        node.gpus[0].links = [None] * 12
        self.check_and_replay(node).expect("fault", "nvlink.link_down", gpu=0)

    def test_a_dead_link_among_sleeping_ones(self):
        node = hgx(B200)
        node.gpus[5].sleeping_links, node.gpus[5].links[17] = tuple(range(17)), None
        self.check_and_replay(node).expect("fault", "nvlink.link_down", gpu=5, links=[17])

    def test_blackwell_has_error_counters_of_its_own(self):
        node = replace(hgx(B200), results={"field/6/214/3": u64(2)})
        self.check_and_replay(node).expect("warning", "nvlink.link_errors", gpu=6, links=[3])

    def test_counters_are_asked_one_by_one_where_the_fields_are_missing(self):
        node = replace(cards(A100_PCIE, 2), absent_symbols=("nvmlDeviceGetFieldValues",))
        bridge(*node.gpus, range(12))
        node.results = {"nvmlDeviceGetNvLinkErrorCounter/1/9/0": u64(5000)}
        self.check_and_replay(node).expect("warning", "nvlink.link_errors", gpu=1, links=[9])

    def test_fabric_manager_stopped(self):
        node = hgx()
        node.daemons.remove("nv-fabricmanager")
        for gpu in node.gpus:
            gpu.fabric = (FABRIC_IN_PROGRESS, 0, 0)
        self.check_and_replay(node).expect("fault", "fabric.manager_not_running")

    def test_fabric_manager_of_another_release(self):
        node = hgx(A100)
        node.daemons.remove("nv-fabricmanager")
        package = "Package: nvidia-fabricmanager-575\nStatus: install ok installed\nVersion: 575.57.08-1\n"
        node.files = {"usr/bin/nv-fabricmanager": "", "var/lib/dpkg/status": package}
        report = self.check_and_replay(node).expect("fault", "fabric.manager_version_mismatch")
        report.expect_finding("fabric.manager_version_mismatch", "575.57.08")

    def test_fabric_probe_failed_in_each_version_of_the_call(self):
        no_v3 = {f"nvmlDeviceGetGpuFabricInfoV/{gpu}/{3 << 24 | 40}": 25 for gpu in range(8)}
        for change in ({}, {"results": no_v3}, {"absent_symbols": ("nvmlDeviceGetGpuFabricInfoV",)}):
            with self.subTest(change=list(change)):
                node = replace(hgx(), **change)
                node.gpus[5].fabric = (FABRIC_COMPLETED, 23, 0)
                self.check(node).expect("fault", "fabric.unhealthy", gpu=5)

    def test_one_pcie_link_at_x4(self):
        node = hgx()
        node.gpus[5].width = 4
        self.check_and_replay(node).expect("warning", "pcie.link_degraded", pci="0000:ab:00.0")

    def test_fatal_pcie_errors(self):
        counters = {"sys/bus/pci/devices/0000:2a:00.0/aer_dev_fatal": "DLP 2\nTOTAL_ERR_FATAL 2"}
        report = self.check_and_replay(replace(cards(L40S, 2), files=counters))
        self.assertEqual(
            (report.cause["id"], report.cause["where"]["pci"]), ("pcie.uncorrectable_error", "0000:2a:00.0")
        )

    def test_pcie_replays_are_read(self):
        node = self.up(replace(cards(L40S, 2), results={"nvmlDeviceGetPcieReplayCounter/1": u32(77)}))
        self.assertEqual([gpu["pcie"]["replays"] for gpu in node.snapshot()["gpus"]], [0, 77])
