"""Ways to break the lab for a while. They reach only its own processes and its own network."""

import json
import os
import re
import signal
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from .ceph import Ceph
from .commands import run, until
from .images import CLOCK_FILE
from .mixed_load import Pod
from .site import CEPH_LAB
from .world import World

RATIOS = {"full": "0.95", "backfillfull": "0.9", "nearfull": "0.85"}


def processes(world: World, cgroup: str, name: str) -> list[int]:
    """Of this name, in the lab's cgroups that match the pattern."""
    root = Path((Path(world.lab.kube_dir) / "cgroup.pids").read_text().strip())
    found = []
    for pid in (pid for file in root.glob(f"{cgroup}/cgroup.procs") for pid in file.read_text().split()):
        with suppress(FileNotFoundError, ProcessLookupError):
            if Path(f"/proc/{pid}/comm").read_text().strip() == name:
                found.append(int(pid))
    return found


def process_of(pod: Pod) -> int:
    (pid,) = until(f"{pod.name} to run", lambda: processes(pod.world, f"**/pod{pod.resource['metadata']['uid']}/*", "shardpost"))
    return pid


@contextmanager
def frozen(pid: int) -> Iterator[None]:
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@contextmanager
def clock_off(pod: Pod, hours: int) -> Iterator[None]:
    file = Path(f"/proc/{process_of(pod)}/root{CLOCK_FILE}")

    def shift(offset: str) -> None:
        file.with_suffix(".new").write_text(offset)
        file.with_suffix(".new").chmod(0o644)
        file.with_suffix(".new").replace(file)

    shift(f"{hours:+}h")
    try:
        yield
    finally:
        shift("+0")


@dataclass(frozen=True)
class FragileCeph:
    """Three OSDs on BlueStore, which no other scenario uses."""

    folder: Path
    ceph: Ceph

    def kill(self, daemon: str) -> None:
        os.kill(int((self.folder / f"run/{daemon}.pid").read_text()), signal.SIGKILL)

    @contextmanager
    def osd_killed(self, osd: int) -> Iterator[None]:
        self.kill(f"osd.{osd}")
        try:
            until("the OSD to be marked down", lambda: " 2 up" in self.ceph.ceph("osd", "stat"))
            yield
        finally:
            run(CEPH_LAB, "start-osd", self.folder, str(osd))

    @contextmanager
    def monitor_killed(self) -> Iterator[None]:
        self.kill("mon.a")
        try:
            yield
        finally:
            run("ceph-mon", "--conf", self.ceph.conf, "--id", "a")

    @contextmanager
    def unreachable_from(self, pod: Pod) -> Iterator[None]:
        """Packets vanish, so neither side sees a connection end."""
        first = int(re.findall(r":(\d+)\]", self.ceph.monitors())[0])
        ports = f"{first}:{first + 200}"
        rules = [f"INPUT -p tcp -s {pod.address} --dport {ports} -j DROP", f"OUTPUT -p tcp -d {pod.address} --sport {ports} -j DROP"]
        with ExitStack() as undo:
            for rule in rules:
                run("iptables", "--wait", "--insert", *rule.split())
                undo.callback(run, "iptables", "--wait", "--delete", *rule.split())
            yield

    @contextmanager
    def full(self) -> Iterator[None]:
        try:
            for name in reversed(RATIOS):
                self.ceph.ceph("osd", f"set-{name}-ratio", "0.0001")
            yield
        finally:
            for name, usual in RATIOS.items():
                self.ceph.ceph("osd", f"set-{name}-ratio", usual)

    def watches_of(self, pod: Pod) -> int:
        """As the OSDs see them."""
        dumps = [self.ceph.ceph("daemon", str(socket), "dump_watchers") for socket in self.folder.glob("run/ceph-osd.*.asok")]
        return sum(f'"{pod.address}:' in json.dumps(watch) for dump in dumps for watch in json.loads(dump))


@contextmanager
def fragile_ceph(world: World) -> Iterator[FragileCeph]:
    with tempfile.TemporaryDirectory() as folder:
        run(CEPH_LAB, "up", folder, "--osds", "3", "--store", "bluestore", "--addr", os.environ["NODE_IP"])
        try:
            # Its pools go with it.
            yield FragileCeph(Path(folder), Ceph(f"{folder}/ceph.conf", world.name, ExitStack()))
        finally:
            run(CEPH_LAB, "down", folder)
