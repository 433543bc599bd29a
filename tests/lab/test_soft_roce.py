"""A real kernel with two Soft-RoCE devices, in a guest. It boots once, and each step leaves one report."""

import platform
import shlex
import subprocess
import unittest
from pathlib import Path

import lab
from harness import BASE_ENVIRONMENT, PROGRAM, Report, Result

#: What is done before each check. Each step runs in a subshell, and those that change the guest come last.
STEPS = {
    "healthy": "ulimit -l unlimited",
    "low_limit": "ulimit -l 64",
    "empty_gid": "export NCCL_IB_GID_INDEX=5",
    "wrong_adapter": "export NCCL_IB_HCA=mlx5",
    "wrong_interface": "export NCCL_SOCKET_IFNAME=ib0",
    "needless_provider": "rm /usr/lib/*/libibverbs/libmlx5-*",
    "pulled_link": "ip link set sw1 down; until grep -q DOWN /sys/class/infiniband/rxe1/ports/1/state; do :; done",
    "needed_provider": "rm /usr/lib/*/libibverbs/librxe-*",
}


class SoftRoce(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        settings = " ".join(f"{name}={value}" for name, value in BASE_ENVIRONMENT.items() if name != "PATH")
        # The guest shares the host's files, and is no container even where the host is one.
        script = f"export {settings}; rm -f /.dockerenv; ulimit -l unlimited\n"
        for step in STEPS.values():
            script += f"({step}; {shlex.quote(str(PROGRAM))} rdma --json; printf '\\0%s\\0' $?)\n"
        guest = subprocess.run(
            [Path(__file__).with_name("rdma-vm"), "-t", "500", "bash", "-c", script], capture_output=True, text=True
        )
        assert guest.returncode == 0, guest.stderr
        parts = guest.stdout.split("\0")
        cls.results = {name: Result(int(parts[2 * i + 1]), parts[2 * i], guest.stderr) for i, name in enumerate(STEPS)}

    def after(self, step: str) -> Report:
        return Report(self.results[step])

    def test_a_healthy_pair(self):
        report = self.after("healthy")
        self.assertEqual(report.findings, [])
        self.assertEqual(report.json["checks"], [{"id": "rdma", "status": "ok", "summary": "2 RoCE ports"}])

    def test_a_low_locked_memory_limit(self):
        self.after("low_limit").expect("fault", "rdma.memlock_limit").expect_finding("rdma.memlock_limit", "64 KiB")

    def test_an_empty_gid(self):
        report = self.after("empty_gid").expect("warning", "rdma.wrong_gid_index")
        report.expect_finding("rdma.wrong_gid_index", "export NCCL_IB_GID_INDEX=1")

    def test_an_adapter_that_is_not_there(self):
        report = self.after("wrong_adapter").expect("warning", "rdma.wrong_device")
        report.expect_finding("rdma.wrong_device", "=rxe0,rxe1")

    def test_an_interface_that_is_not_there(self):
        self.after("wrong_interface").expect("fault", "nccl.wrong_interface")

    def test_a_removed_provider_that_is_not_needed(self):
        self.after("needless_provider").expect("ok").expect_finding("rdma.provider_unloadable", "libmlx5", "use rxe")

    def test_a_pulled_link(self):
        self.after("pulled_link").expect("fault", "rdma.port_down", device="rxe1")

    def test_a_removed_provider_that_is_needed(self):
        alarms = self.after("needed_provider").alarms
        lost = [(f["severity"], f["where"]["device"]) for f in alarms if f["id"] == "rdma.provider_unloadable"]
        self.assertEqual(lost, [("fault", "rxe0")])


def obstacle() -> str | None:
    if platform.machine() != "x86_64" or not Path("/etc/debian_version").exists():
        return "the guest is made of Debian's packages for x86-64"
    return lab.missing_programs("qemu-system-x86_64", "rdma", "depmod", "cpio", "xz")


if __name__ == "__main__":
    lab.main(obstacle())
