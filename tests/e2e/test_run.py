"""gpudoctor run around a plain command, and explain --job with a stand-in for sacct. tests/lab has the real Slurm."""

import os
import pty
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from harness import BASE_ENVIRONMENT, PATIENCE_S, PROGRAM, NodeTest, Report, gpudoctor
from virtual_node import driver
from virtual_node.node import L40S, cards

COUNT_SIGNALS = """
import signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGRTMIN})
print("ready", flush=True)
count = 0
while signal.sigtimedwait({signal.SIGRTMIN}, 2 if count else 60):
    count += 1
sys.exit(count)
"""
ERROR = 'Traceback (most recent call last):\\n  File "a.py", line 1, in <module>\\nKeyError: 7\\n'


class PlainCommand(NodeTest):
    def setUp(self):
        self.node, self.work = self.up(cards(L40S, 2)), self.folder()

    def start(self, *command: object, options: tuple = (), **streams) -> subprocess.Popen:
        process = subprocess.Popen(
            [PROGRAM, "run", "--report", self.work / "report.json", *options, "--", *command],
            env=BASE_ENVIRONMENT | self.node.environment,
            start_new_session=True,
            cwd=self.work,
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | streams,
        )
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def finish(self, process: subprocess.Popen, given: bytes = b"") -> tuple[int, bytes, bytes]:
        output, errors = process.communicate(given, timeout=PATIENCE_S)
        return process.returncode, output, errors

    def report(self) -> Report:
        return Report.of((self.work / "report.json").read_text())

    def helper(self, process: subprocess.Popen, name: str) -> int:
        def describes_it(status: Path) -> bool:
            try:
                return all(line in status.read_text() for line in (f"Name:\t{name}\n", f"PPid:\t{process.pid}\n"))
            except OSError:
                return False

        return next(int(status.parent.name) for status in Path("/proc").glob("[0-9]*/status") if describes_it(status))

    def test_input_and_output_pass_unchanged(self):
        data = random.Random(1).randbytes(20 << 20)
        self.assertTrue(self.finish(self.start("sh", "-c", "cat; printf e >&2"), data) == (0, data, b"e"))

    def test_streams_that_share_a_place_keep_their_order(self):
        job = self.start("sh", "-c", "for i in $(seq 200); do echo o; echo e >&2; done", stderr=subprocess.STDOUT)
        self.assertEqual(self.finish(job)[1], b"o\ne\n" * 200)

    def test_arguments_pass_unchanged(self):
        words = ["[a,b]", "", "--json", "--", "$(x)", "-v"]
        for separator in (["--"], []):
            result = self.node.run("run", *separator, "printf", "<%s>", *words)
            self.assertEqual(result.output, "".join(f"<{word}>" for word in words))

    def test_the_exit_status_and_the_fatal_signal_pass(self):
        self.assertEqual(self.finish(self.start("sh", "-c", "exit 42"))[0], 42)
        self.report().expect("ok").expect_finding("job.no_cause_found")
        self.assertEqual(self.finish(self.start("sh", "-c", "ulimit -c 0; kill -FPE $$"))[0], -signal.SIGFPE)
        self.report().expect("fault", "job.native_crash")
        self.assertEqual(self.finish(self.start("no-such-program"))[0], 127)

    def test_a_signal_arrives_once_whether_sent_to_the_wrapper_or_to_the_group(self):
        for send in (os.kill, os.killpg):
            job = self.start(sys.executable, "-c", COUNT_SIGNALS)
            job.stdout.readline()
            send(job.pid, signal.SIGRTMIN)
            self.assertEqual(self.finish(job)[0], 1)

    def test_the_job_sees_a_terminal_where_there_is_one(self):
        outer, inner = pty.openpty()
        self.addCleanup(os.close, outer)
        self.addCleanup(os.close, inner)
        self.assertEqual(
            self.finish(self.start("sh", "-c", "test -t 1 && ! test -t 2 && echo yes", stdout=inner))[0], 0
        )
        self.assertEqual(os.read(outer, 100), b"yes\r\n")

    def test_a_reader_that_leaves_ends_the_job_as_it_would(self):
        job = self.start("yes")
        job.stdout.read(10)
        job.stdout.close()
        self.assertEqual(job.wait(PATIENCE_S), -signal.SIGPIPE)
        self.assertEqual(job.stderr.read(), b"")

    def test_a_sigpipe_from_elsewhere_is_told(self):
        self.assertIn(b"the job was ended by", self.finish(self.start("sh", "-c", "kill -PIPE $$"))[2])

    def test_a_report_into_the_jobs_own_output_wipes_nothing_out(self):
        log = self.work / "log"
        for name in ("/dev/stdout", log):
            with log.open("wb") as output:
                self.finish(self.start("echo", "result", options=("--report", name), stdout=output))
            self.assertTrue(log.read_text().startswith("result\nthe job ended with status 0"), log.read_text())

    def test_the_json_report_starts_a_line(self):
        for text in ("50%", "50%\n"):
            errors = self.finish(self.start("sh", "-c", 'printf %s "$0" >&2', text, options=("--json",)))[2]
            self.assertTrue(errors.startswith(b"50%\n{"), errors)

    def test_a_hangup_under_nohup_is_not_blamed_for_a_later_failure(self):
        def nohup():
            signal.signal(signal.SIGHUP, signal.SIG_IGN)

        job = self.start("sh", "-c", "echo ready; read -r _; exit 3", preexec_fn=nohup)
        job.stdout.readline()
        job.send_signal(signal.SIGHUP)
        self.assertEqual(self.finish(job, b"\n")[0], 3)
        self.report().expect_no_finding("job.killed_by_signal")

    def test_what_the_job_leaves_running_keeps_its_output(self):
        job = self.start("sh", "-c", "(until [ -e go ]; do sleep 0.1; done; echo late) &")
        self.assertEqual(job.wait(PATIENCE_S), 0)
        (self.work / "go").touch()
        self.assertEqual(job.stdout.read(), b"late\n")

    def test_helpers_that_die_cost_the_job_nothing(self):
        for name in ("output-reader", "node-watcher"):
            job = self.start("sh", "-c", "echo ready; read -r _; head -c 50000000 /dev/zero; exit 5")
            job.stdout.readline()
            os.kill(self.helper(job, name), signal.SIGKILL)
            status, output, errors = self.finish(job, b"\n")
            self.assertEqual((status, len(output)), (5, 50_000_000))
            self.assertIn(b"not checked", errors)

    def test_a_reader_that_lags_skips_to_the_end(self):
        job = self.start(
            "sh", "-c", f"echo ready; read -r _; yes | head -c 50000000; printf '{ERROR}'; read -r _; exit 1"
        )
        job.stdout.readline()
        reader = self.helper(job, "output-reader")
        os.kill(reader, signal.SIGSTOP)
        os.write(job.stdin.fileno(), b"\n")
        job.stdout.read(50_000_000)
        os.kill(reader, signal.SIGCONT)
        self.assertIn(b"came too fast", self.finish(job, b"\n")[2])
        self.report().expect("fault", "job.application_error")

    def test_a_gpu_that_broke_meanwhile_outranks_the_error_that_it_caused(self):
        job = self.start("sh", "-c", f"echo ready; read -r _; printf '{ERROR}' >&2; exit 1")
        job.stdout.readline()
        broken = cards(L40S, 2)
        broken.gpus[1].state = "lost"
        shutil.rmtree(self.node.libraries)
        driver.install(broken, self.node.libraries)
        self.finish(job, b"\n")
        report = self.report().expect("fault", "gpu.fell_off_bus", gpu=1)
        self.assertEqual(report.finding("job.application_error")["role"], "consequence")

    def test_the_oom_killer_is_told_from_another_kill(self):
        events = self.node.root / "sys/fs/cgroup/job/memory.events"
        events.parent.mkdir(parents=True)
        (self.node.root / "proc/self/cgroup").write_text("0::/job\n")
        for count, cause in ((2, "job.killed_by_signal"), (3, "host.out_of_memory")):
            events.write_text("oom 9\noom_kill 2\n")
            self.finish(self.start("sh", "-c", f'echo "oom_kill {count}" >"$0"; kill -9 $$', events))
            self.report().expect("fault", cause)

    def test_a_stall_kills_nothing_unless_asked(self):
        job = self.start("cat", options=("--stall", "0.5s"))
        while b"job.stalled" not in (line := job.stderr.readline()):
            self.assertTrue(line)
        time.sleep(0.5)
        self.assertEqual(self.finish(job, b"alive")[:2], (0, b"alive"))
        self.report().expect("ok")

    def test_a_job_that_waits_for_a_slow_reader_has_not_stalled(self):
        job = self.start("head", "-c", "3000000", "/dev/zero", options=("--stall", "1s", "--kill-on-fault"))
        first = os.read(job.stdout.fileno(), 1)
        time.sleep(3.5)
        status, output, errors = self.finish(job)
        self.assertEqual((status, len(first + output), errors), (0, 3000000, b""))

    def test_this_node_is_checked_though_the_launcher_refuses(self):
        broken = cards(L40S, 2)
        broken.gpus[1].state = "lost"
        self.node = self.up(broken)
        srun = self.work / "srun"
        srun.write_text("#!/bin/sh\necho 'srun: error: Invalid job id specified' >&2\nexit 1\n")
        srun.chmod(0o755)
        self.node.environment |= {
            "PATH": f"{self.work}:/usr/bin:/bin",
            "SLURM_JOB_ID": "5",
            "SLURM_JOB_NODELIST": f"{os.uname().nodename},other1",
        }
        status, output, _ = self.finish(self.start("echo", "started", options=("--require-healthy",)))
        self.assertEqual((status, output), (75, b""))
        self.report().expect("fault", "gpu.fell_off_bus", gpu=1)

    def test_a_suspended_job_has_not_stalled(self):
        job = self.start("sh", "-c", "echo ready; read -r _", options=("--stall", "4s", "--kill-on-fault"))
        job.stdout.readline()
        time.sleep(1.2)
        os.killpg(job.pid, signal.SIGSTOP)
        time.sleep(5)
        os.killpg(job.pid, signal.SIGCONT)
        time.sleep(1.5)
        self.assertEqual(self.finish(job, b"\n"), (0, b"", b""))


class PastJob(NodeTest):
    def explain(self, *rows: str, job: str = "88"):
        programs, self.work = self.folder(), self.folder()
        (self.work / "sim-88.err").write_text("step 1\n")
        (self.work / "slurm-880.out").write_text(ERROR.replace("\\n", "\n"))
        header = "JobID|JobIDRaw|State|ExitCode|Start|NodeList|User|JobName|FailedNode|WorkDir"
        table = "\n".join([header, *(f"{row}|{self.work}" for row in rows)])
        (programs / "table").write_text(table.replace("|", "\x1f"))
        scripts = {"sacct": f"cat {programs}/table", "scontrol": "exit 1", "sinfo": "echo 'n3|drained|2026-01-03|fan'"}
        for name, script in scripts.items():
            (programs / name).write_text(f"#!/bin/sh\n{script}\n")
            (programs / name).chmod(0o755)
        return gpudoctor("explain", "--json", "--job", job, environment={"PATH": f"{programs}:/usr/bin:/bin"})

    def test_each_ending_is_told_apart(self):
        for state, cause in (
            ("TIMEOUT|0:0", "job.time_limit"),
            ("PREEMPTED|0:0", "job.preempted"),
            ("OUT_OF_MEMORY|0:125", "host.out_of_memory"),
            ("CANCELLED by 1000|0:0", "job.killed_by_signal"),
            ("FAILED|139:0", "job.native_crash"),
        ):
            report = Report(self.explain(f"88|88|{state}|2026-01-02|n[1-3]|me|sim|")).expect("fault", cause)
            report.expect_finding("cluster.node_drained", "n3", "fan").expect_no_finding("job.application_error")

    def test_a_requeued_job_is_judged_by_the_attempt_that_ended(self):
        rows = ("88|88|NODE_FAIL|0:0|2026-01-02|n[1-3]|me|sim|n2", "88|88|PENDING|0:0|Unknown|None assigned|me|sim|")
        Report(self.explain(*rows)).expect("fault", "job.node_failure", host="n2")

    def test_an_unknown_job_is_wrong_input(self):
        for job, message in (("88", "knows no single job 88"), ("8;id", "is not a Slurm job id")):
            result = self.explain(job=job)
            self.assertEqual(result.status, 2)
            self.assertIn(message, result.errors)
