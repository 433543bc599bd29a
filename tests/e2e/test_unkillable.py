"""A child that SIGKILL cannot end must hold up neither the answer nor the caller's pipes."""

import os
import shutil
import subprocess
from pathlib import Path

from harness import SHORT_DEADLINE, NodeTest, is_alive, wait_until
from virtual_node.node import L40S, cards


class UnkillableChild(NodeTest):
    def mount_hangfs(self) -> tuple[subprocess.Popen, Path]:
        if not os.access("/dev/fuse", os.R_OK | os.W_OK) or not shutil.which("fusermount3"):
            self.skipTest("FUSE needs fusermount3, and access to /dev/fuse")
        program, mount = self.folder() / "hangfs", self.folder()
        flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "fuse3"], text=True).split()
        subprocess.run(["cc", "-o", program, Path(__file__).with_name("hangfs.c"), *flags], check=True)
        server = subprocess.Popen(
            [program, "-f", "-s", mount], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        self.addCleanup(subprocess.run, ["fusermount3", "-u", "-z", "-q", mount])
        self.addCleanup(server.communicate)
        self.addCleanup(server.kill)
        wait_until(lambda: server.poll() is not None or mount.is_mount(), "FUSE is mounted or refused")
        if server.poll() is not None:
            self.skipTest(f"FUSE cannot be mounted here: {server.stderr.read().strip()}")
        return server, mount

    def test_it_is_left_behind(self):
        server, mount = self.mount_hangfs()
        node = cards(L40S, 2)
        node.gpus[1].remap_failed = True
        live = self.up(node)
        (live.root / "proc/driver/nvidia/version").unlink()
        (live.root / "proc/driver/nvidia/version").symlink_to(mount / "version")

        report = live.check(*SHORT_DEADLINE).expect("fault", "gpu.memory.remap_failed", gpu=1)
        report.expect_finding("driver.unresponsive", "/proc/driver/nvidia/version")

        child = int(server.stdout.readline())
        self.assertTrue(is_alive(child), "the child could be killed, so this test has shown nothing")
        server.kill()
        wait_until(lambda: not is_alive(child), "the released child has ended")
