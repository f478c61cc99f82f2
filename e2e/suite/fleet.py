"""Plain `shardpost serve` processes on loopback, sharing a store in pools of their own."""

import imaplib
import json
import os
import re
import secrets
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from . import mail
from .ceph import Ceph
from .commands import PATIENCE, CommandFailed, run
from .kube import Address, Json
from .world import World

UNAVAILABLE = 5


class Process:
    """It can be killed and started again, and then has other ports. A client that finds it down gets an OSError."""

    def __init__(self, binaries: Path, folder: Path, name: str, config: Json) -> None:
        self.binaries, self.name = binaries, name
        self.config, self.log, self.socket = (folder / f"{name}.{ending}" for ending in ("yaml", "log", "sock"))
        server = {**config["server"], "hostname": name}
        self.config.write_text(json.dumps({**config, "server": server, "admin": {"socket": str(self.socket)}}))
        self.log.touch()
        # Other servers leave the jobs to runners.
        self.is_alone = "embedded" in config
        self.addresses: dict[str, Address] = {}
        self.child: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        log, addresses, deadline = LogReader(self.log), {}, time.monotonic() + PATIENCE
        with self.log.open("ab") as output:
            command: list[str | Path] = [self.binaries / "shardpost", "serve", "--config", self.config]
            environment = {**os.environ, "WORKERS_RUN": str(self.is_alone).lower()}
            self.child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=output, env=environment)
        while self.child.poll() is None and time.monotonic() < deadline:
            for line in log.new_lines():
                if line.get("event") == "listening" and "address" in line:
                    host, port = line["address"].rsplit(":", 1)
                    addresses[line["key"]] = (host, int(port))
                elif line.get("event") == "ready":
                    self.addresses = addresses
                    return
            time.sleep(0.01)
        raise AssertionError(f"{self.name} did not start: {self.log.read_text()[-2000:]}")

    def kill(self) -> None:
        self.addresses = {}
        if self.child:
            self.child.kill()
            self.child.wait()

    def signal(self, number: int) -> None:
        assert self.child
        self.child.send_signal(number)

    def address(self, key: str) -> Address:
        if address := self.addresses.get(key):
            return address
        raise ConnectionRefusedError(f"{self.name} is down")

    def lmtp(self) -> mail.Lmtp:
        return mail.Lmtp(self.address("lmtp.addr"))

    @contextmanager
    def imap(self, user: str) -> Iterator[imaplib.IMAP4]:
        """Ends with no LOGOUT, as the server may have closed the connection."""
        imap = imaplib.IMAP4(*self.address("imap.addr"), timeout=PATIENCE)
        try:
            imap.login(user, mail.PASSWORD)
            yield imap
        finally:
            imap.shutdown()

    def metric(self, series: str) -> int:
        """The sum of the samples whose name and labels start like this. A counter has none until it counts."""
        host, port = self.address("server.http_addr")
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{host}:{port}/metrics", timeout=PATIENCE) as reply:
            return sum(int(line.split()[-1]) for line in reply.read().decode().splitlines() if line.startswith(series))

    def peak_memory(self) -> int:
        assert self.child
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{self.child.pid}/status").read_text())[0])

    def cpu_seconds(self) -> float:
        assert self.child
        user, system = Path(f"/proc/{self.child.pid}/stat").read_text().split()[13:15]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def ctl(self, *arguments: str) -> Any:
        """While the process is away this asks again, so the command must be safe to repeat."""
        command: list[str | Path] = [self.binaries / "shardpostctl", "--socket", self.socket, "--json", *arguments]
        deadline = time.monotonic() + PATIENCE
        while True:
            done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE * 5)
            if done.returncode == 0:
                return json.loads(done.stdout)
            if done.returncode != UNAVAILABLE or time.monotonic() > deadline:
                raise CommandFailed(f"shardpostctl {' '.join(arguments)}: exit {done.returncode}\n{done.stdout}{done.stderr}")
            time.sleep(0.1)

    def job(self, *work: str) -> Json:
        """Plans and applies. Raises unless the job ends as done, with nothing unrepaired."""
        job: Json = self.ctl("apply", "--wait", self.ctl("plan", *work)["id"])
        return job


class LogReader:
    """Of what is logged from now on."""

    def __init__(self, path: Path) -> None:
        self.path, self.offset = path, path.stat().st_size

    def new_lines(self) -> list[Json]:
        with self.path.open("rb") as file:
            file.seek(self.offset)
            whole, end, _ = file.read().rpartition(b"\n")
        self.offset += len(whole + end)
        # librados writes there too, and a kill can cut a line short.
        return [json.loads(line) for line in whole.splitlines() if re.fullmatch(rb'\{"timestamp"(?!.*\{"timestamp").*\}', line)]


class Fleet:
    def __init__(self, world: World, cleanup: ExitStack, users: list[str], settings: Json) -> None:
        self.binaries, self.cleanup = Path(world.lab.binaries), cleanup
        self.ceph = Ceph(world.site.ceph_conf, f"{world.name}-{secrets.token_hex(2)}", cleanup)
        self.folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        pools = {f"{role}_pool": self.ceph.add_pool(role, role == "data") for role in ("index", "data")}
        self.data_pool = pools["data_pool"]
        self.pools = list(pools.values())
        self.access = self.ceph.add_user("mail", self.pools)
        self.project(self.access)
        files = {"mon_host_file": "secret/mon_host", "user_file": "secret/userID", "key_file": "secret/userKey"}
        (self.folder / "users").write_text("".join(f"{user}:{{PLAIN}}{mail.PASSWORD}\n" for user in users))
        self.config: Json = {
            "ceph": {**files, **pools},
            "server": {"http_addr": "127.0.0.1:0"},
            "jobs": {"lease_seconds": 4},
            "log": {"format": "json"},
        }
        for section, keys in settings.items():
            self.config[section] = {**self.config.get(section, {}), **keys}
        (self.folder / "init.yaml").write_text(json.dumps(self.config))
        run(self.binaries / "shardpost", "system", "init", "--config", self.folder / "init.yaml")

    def project(self, secret: dict[str, str]) -> None:
        """Replaces the files for reaching Ceph all at once, as the kubelet does."""
        version = Path(tempfile.mkdtemp(dir=self.folder))
        for name, content in secret.items():
            (version / name).write_bytes(content.encode())
        (self.folder / "next").symlink_to(version)
        (self.folder / "next").replace(self.folder / "secret")

    def server(self, name: str) -> Process:
        ports = {protocol: {"addr": "127.0.0.1:0"} for protocol in ("lmtp", "imap", "pop3")}
        return self.start(name, {**self.config, **ports, "auth": {"passwd_file": "users"}})

    def runner(self, name: str) -> Process:
        return self.start(name, {**self.config, "server": {**self.config["server"], "role": "runner"}})

    def start(self, name: str, config: Json) -> Process:
        process = Process(self.binaries, self.folder, name, config)
        self.cleanup.callback(process.kill)
        process.start()
        return process


@contextmanager
def new_fleet(world: World, users: list[str], **settings: Json) -> Iterator[Fleet]:
    """`settings` are sections of the configuration."""
    with ExitStack() as cleanup:
        fleet = Fleet(world, cleanup, users, settings)
        try:
            yield fleet
        except Exception:
            for log in sorted(fleet.folder.glob("*.log")):
                print(f"--- {log.name}", *log.read_text(errors="replace").splitlines()[-10:], sep="\n")
            raise
