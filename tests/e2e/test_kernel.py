"""The kernel area of check: what was logged, weighed by its age, its party and the live readings."""

from dataclasses import replace

from harness import NodeTest
from virtual_node.node import RTX_4090, Node, cards, hgx, without_driver

HOUR, DAY = 3600, 86400


def logged(node: Node, *xids: tuple[int, int, int]) -> Node:
    """Each is an age in seconds, a GPU and an Xid."""
    lines = [(age, f"NVRM: Xid (PCI:{node.gpus[gpu].pci[:-2]}): {xid}, pid=7, Ch 8") for age, gpu, xid in xids]
    return replace(node, kernel_log=lines)


class KernelLog(NodeTest):
    def test_a_fault_fades_with_age_while_the_gpu_reads_healthy(self):
        self.check_and_replay(logged(hgx(), (60, 2, 119))).expect("fault", "gpu.gsp_failure", gpu=2)
        self.check_and_replay(logged(hgx(), (5 * HOUR, 2, 119))).expect("warning", "gpu.gsp_failure", gpu=2)
        self.check_and_replay(logged(hgx(), (7 * DAY, 2, 119))).expect("ok").expect_finding(
            "gpu.gsp_failure", "7 days ago"
        )

    def test_an_old_fault_stands_while_the_gpu_is_still_lost(self):
        node = logged(hgx(), (7 * DAY, 3, 79), (7 * DAY, 1, 74))
        node.gpus[3].state = "lost"
        self.check_and_replay(node).expect("fault", "gpu.fell_off_bus", gpu=3).expect_finding("gpu.fell_off_bus", "Xid")

    def test_a_jobs_bug_does_not_condemn_the_node(self):
        report = self.check_and_replay(logged(hgx(), (5, 1, 31), (5, 1, 43)))
        report.expect("ok").expect_finding("cuda.illegal_access", "no fault of the node")

    def test_it_says_why_the_driver_is_not_loaded(self):
        node = replace(
            without_driver(cards(RTX_4090, 1), None), kernel_log=[(9 * DAY, "Loading of unsigned module is rejected")]
        )
        self.check_and_replay(node).expect("fault", "driver.signature_rejected")
        self.check_and_replay(replace(hgx(), kernel_log=node.kernel_log)).expect("ok")

    def test_since_limits_how_far_back_it_looks(self):
        node = logged(hgx(), (1800, 2, 119))
        self.check_and_replay(node, "--since", "10m").expect("ok").expect_no_finding("gpu.gsp_failure")
        self.check_and_replay(node, "--since", "1h").expect("fault", "gpu.gsp_failure")

    def test_a_storm_neither_fills_the_snapshot_nor_hides_a_fault(self):
        storm = [(100, 1, 13)] * 3000
        node = self.up(logged(hgx(), *storm, (100, 4, 48), *storm))
        self.assertLess(len(node.snapshot()["kernel_log"]["records"]), 20)
        node.check().expect("fault", "gpu.memory.uncorrectable", gpu=4)

    def test_a_log_that_cannot_be_read_is_no_fault(self):
        report = self.check(replace(hgx(), kernel_log=None)).expect("ok")
        self.assertEqual([row["status"] for row in report.json["checks"] if row["id"] == "kernel"], ["not_checked"])
