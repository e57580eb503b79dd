"""Several machines on this one. They share a network that has only loopback, and each has a disk of its own."""

import os
import shlex
import subprocess
import sys
import time

import psutil

_NETWORK = ["unshare", "--map-root-user", "--net", "--uts"]
_MACHINE = ["setpriv", "--pdeathsig=KILL", "unshare", "--mount", "--pid", "--kill-child", "--mount-proc"]
_HOLD_NETWORK = """
import fcntl, socket, struct, sys
set_flags, up_and_running = 0x8914, 0x49
fcntl.ioctl(socket.socket(), set_flags, struct.pack("16sH22x", b"lo", up_and_running))
socket.sethostname("localhost")
print(flush=True)
sys.stdin.read()
"""
# The jobs are short, so the JVM's second compiler would cost more than it gains.
_JAVA_OPTIONS = "-Xmx700m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Djava.net.preferIPv4Stack=true"


def are_allowed():
    return subprocess.run([*_NETWORK, *_MACHINE, "mount", "-o", "remount,bind,ro", "/"]).returncode == 0


def wait_until(condition, *, seconds, what):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.25)


class Machines:
    """Each machine sees its own disk at `disk`, and no other machine's. It can write only there, and to `shared`."""

    def __init__(self, folder, *, shared=None):
        self.disk = folder / "disks"
        self.processes = {}
        self._shared = shared
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._network = subprocess.Popen([*_NETWORK, sys.executable, "-c", _HOLD_NETWORK], **pipes)
        self._network.stdout.readline()

    def disk_of(self, name):
        """Where the test sees a machine's disk."""
        (self.disk / name / "tmp").mkdir(parents=True, exist_ok=True)
        return self.disk / name

    def printed_by(self, name):
        """What a machine's program has written to stdout and to stderr."""
        return [(self.disk_of(name) / stream).read_text(errors="replace") for stream in ("out", "log")]

    def in_network(self, command):
        """A command that reaches the machines, and sees the disks as the test does."""
        enter = ["nsenter", f"--target={self._network.pid}", "--user", "--net", "--uts", "--preserve-credentials"]
        return [*enter, *map(str, command)]

    def start(self, name, command, *, cwd=None, **variables):
        writable = [(self._shared, self._shared)] if self._shared else []
        writable.append((self.disk_of(name), self.disk))
        mount_point = subprocess.check_output(["findmnt", "-no", "TARGET", "-T", self.disk], text=True).split()[0]
        steps = [["mount", "--bind", source, target] for source, target in writable]
        steps += [["mount", "-o", "remount,bind,ro", path] for path in {"/", mount_point}]
        steps += [["cd", cwd or self.disk], command]
        script = " && ".join(shlex.join(map(str, step)) for step in steps) + "; exit $?"  # The shell reaps orphans.
        environment = {
            "PATH": f"{self.disk}/bin{os.pathsep}{os.environ['PATH']}",
            "LANG": "C.UTF-8",
            "HOME": str(self.disk),
            "TMPDIR": f"{self.disk}/tmp",
            "JAVA_TOOL_OPTIONS": f"{_JAVA_OPTIONS} -Djava.io.tmpdir={self.disk}/tmp -Duser.home={self.disk}",
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_GCE_CHECK": "true",
        }
        with open(self.disk_of(name) / "out", "wb") as out, open(self.disk_of(name) / "log", "wb") as log:
            self.processes[name] = subprocess.Popen(
                self.in_network([*_MACHINE, "sh", "-c", script]), env=environment | variables, stdout=out, stderr=log
            )
        return self.processes[name]

    def kill(self, name):
        """End every process of a machine at once, as a power cut does."""
        process = self.processes.pop(name)
        process.kill()
        process.wait()

    def cpu_seconds(self, name):
        """The processor time that a running machine has used: in its live JVMs, and in all else."""
        seconds = {"java": 0.0, "other": 0.0}
        for process in psutil.Process(self.processes[name].pid).children(recursive=True):
            times = process.cpu_times()
            seconds["java" if process.name() == "java" else "other"] += times.user + times.system
            seconds["java" if process.name() == "java" else "other"] += times.children_user + times.children_system
        return seconds

    def close(self):
        for name in list(self.processes):
            self.kill(name)
        self._network.communicate()
