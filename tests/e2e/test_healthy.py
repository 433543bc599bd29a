"""Healthy machines that look odd. A warning here is a false alarm."""

from dataclasses import replace

from harness import NodeTest
from virtual_node.node import (
    A100,
    A100_PCIE,
    B200,
    H100,
    H100_PCIE,
    L40S,
    PASSTHROUGH,
    POWER_CAP,
    RTX_4090,
    bridge,
    cards,
    hgx,
)


class HealthyNodes(NodeTest):
    def test_hgx_h100(self):
        report = self.check_and_replay(hgx()).expect("ok")
        statuses = {row["id"]: row["status"] for row in report.json["checks"]}
        for area in ("driver", "gpu", "nvlink", "fabric", "pcie"):
            self.assertEqual(statuses[area], "ok", area)

    def test_busy_at_the_power_cap(self):
        node = hgx(A100)
        for gpu in node.gpus:
            gpu.busy, gpu.clock_reasons, gpu.celsius = True, POWER_CAP, 71
        self.check(node).expect("ok")

    def test_cards_without_nvlink(self):
        self.check(cards(L40S, 8)).expect("ok").expect_finding("nvlink.not_present")

    def test_cards_without_bridges(self):
        self.check(cards(A100_PCIE, 4)).expect("ok").expect_finding("nvlink.not_bridged")

    def test_a_bridged_h100_pair_uses_12_of_18_links(self):
        node = cards(H100_PCIE, 2)
        bridge(*node.gpus, [0, 1, 2, 3, 6, 7, 8, 9, 12, 13, 14, 15])
        self.check(node).expect("ok")

    def test_one_sxm_gpu_in_a_virtual_machine(self):
        node = replace(cards(H100, 1), virtual=True)
        node.gpus[0].virtualization = PASSTHROUGH
        self.check(node).expect("ok")

    def test_mig_turns_links_off(self):
        node = hgx(A100)
        node.gpus[6].mig, node.gpus[6].links = True, [None] * 12
        self.check(node, "nvlink").expect("ok").expect_finding("nvlink.disabled_by_mig")

    def test_blackwell_with_sleeping_links(self):
        node = hgx(B200)
        node.gpus[2].sleeping_links, node.gpus[5].sleeping_links = tuple(range(18)), (4,)
        self.check_and_replay(node).expect("ok")

    def test_an_idle_workstation_at_generation_1(self):
        node = replace(cards(RTX_4090, 2), daemons=set(), kernel_log=None, memlock="8388608")
        for gpu in node.gpus:
            gpu.generation, gpu.width = 1, 8
        self.check(node).expect("ok").expect_finding("driver.persistence_off")

    def test_old_errors_that_were_repaired(self):
        node = cards(L40S, 4)
        node.gpus[2].lifetime_uncorrectable, node.gpus[2].remapped_rows = 2, 1
        self.check(node).expect("ok").expect_finding("gpu.memory.past_errors")
