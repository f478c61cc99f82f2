"""Storage that fails: Ceph away, a damaged blob, and the embedded store's disk and process. Only in the lab."""

import poplib
import random
import smtplib
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from .. import mail
from ..commands import PATIENCE, CommandFailed, note, run, until
from ..fleet import Process, new_fleet
from ..load import wait_for_more
from ..site import CEPH_LAB
from ..traffic import Traffic, ok
from ..world import World

OSDS = ["0", "1", "2"]
USER = "ann@example.org"


def wait_until_serving(world: World) -> None:
    def all_ready() -> bool:
        return all(pod["status"]["containerStatuses"][0]["ready"] for pod in world.cluster.pods())

    until("every pod to be ready", all_ready)
    world.cluster.wait_until_ready()


def a_ceph_outage_restarts_no_pod(world: World) -> None:
    pods, before, user = world.cluster.pods(), world.cluster.incarnations(), world.new_user()
    liveness = pods[0]["spec"]["containers"][0]["livenessProbe"]
    for osd in OSDS:
        run(CEPH_LAB, "stop-osd", world.lab.ceph_dir, osd)
    try:
        end = time.monotonic() + liveness["periodSeconds"] * (liveness["failureThreshold"] + 1)

        def outlasted() -> bool:
            for pod in pods:
                world.http(pod, "/healthz")
            return time.monotonic() > end and not world.cluster.status()["readyReplicas"]

        until("the pods to notice the outage", outlasted)
    finally:
        for osd in OSDS:
            run(CEPH_LAB, "start-osd", world.lab.ceph_dir, osd)
    wait_until_serving(world)
    with world.lmtp(pods[0]) as lmtp, world.imap(pods[1], user) as imap:
        lmtp.deliver(user, mail.generated("afterwards"))
        assert mail.subjects(imap) == ["afterwards"]
    assert world.cluster.incarnations() == before


def a_flipped_byte_gives_an_error_and_a_finding(world: World) -> None:
    with new_fleet(world, [USER]) as fleet:
        server, whole = fleet.server("server"), mail.generated("whole")
        rados = ["rados", "--conf", fleet.ceph.conf, "--pool", fleet.data_pool, "--namespace", USER]
        with server.lmtp() as lmtp:
            lmtp.deliver(USER, mail.generated("damaged", 100_000))
            (chunk,) = run(*rados, "ls").split()
            lmtp.deliver(USER, whole)
        run(*rados, "get", chunk, copy := fleet.folder / "chunk")
        stored = bytearray(copy.read_bytes())
        stored[len(stored) // 2] ^= 1
        copy.write_bytes(stored)
        run(*rados, "put", chunk, copy)

        # It has nothing cached.
        reader = fleet.server("reader")
        with reader.imap(USER) as imap:
            ok(imap.select())
            for item in ("BODY.PEEK[]", "BODY.PEEK[TEXT]<50000.10>", "BINARY.PEEK[1]"):
                status, lines = imap.fetch("1", f"({item})")
                assert status == "NO" and "[CORRUPTION]" in str(lines) and "FETCH" not in imap.untagged_responses, lines
            assert mail.is_delivery_of(ok(imap.fetch("2", "(BODY.PEEK[])"))[0][1], whole)
        with closing(poplib.POP3(*reader.address("pop3.addr"), timeout=PATIENCE)) as pop3:
            pop3.user(USER)
            pop3.pass_(mail.PASSWORD)
            try:
                raise AssertionError(f"POP3 has served it: {pop3.retr(1)[0]!r}")
            except poplib.error_proto as refusal:
                assert "[SYS/PERM]" in str(refusal), refusal
        fleet.runner("runner")
        try:
            raise AssertionError(f"the scrub has passed: {reader.ctl('scrub', '--wait', '--verify', USER)}")
        except CommandFailed:
            (problem,) = reader.ctl("job", "list")[0]["totals"]["problems"]
        assert chunk in problem, problem


@contextmanager
def embedded_under_load(world: World) -> Iterator[tuple[Process, Traffic, Path]]:
    """The last is the disk. Afterwards nothing may be lost or doubled, also after one more kill."""
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        (disk := folder / "disk").mkdir()
        run("mount", "--types", "tmpfs", "--options", "size=512m", "tmpfs", disk)
        cleanup.callback(run, "umount", disk)
        (folder / "users").write_text(f"{USER}:{{PLAIN}}{mail.PASSWORD}\n")
        config = {key: {"addr": "127.0.0.1:0"} for key in ("lmtp", "imap")}
        config |= {"embedded": {"path": "disk/store"}, "server": {}, "auth": {"passwd_file": "users"}, "log": {"format": "json"}}
        server = Process(Path(world.lab.binaries), folder, "server", config)
        cleanup.callback(server.kill)
        server.start()
        traffic = Traffic(USER, [server], threading.Event())
        with ThreadPoolExecutor() as pool:
            senders = [pool.submit(traffic.deliver) for _ in range(2)]
            try:
                wait_for_more(traffic)
                yield server, traffic, disk
                wait_for_more(traffic)
            finally:
                traffic.stop.set()
                for sender in senders:
                    sender.result()
        server.kill()
        server.start()
        note(", ".join(f"{count} {what}" for what, count in traffic.check().items() if count) + "; none lost or doubled")
        totals = server.ctl("scrub", "--wait", "--verify", USER)["totals"]
        assert all(": dead_intent: " in repair for repair in totals["repairs"]), totals


def a_killed_embedded_server_loses_nothing(world: World) -> None:
    with embedded_under_load(world) as (server, traffic, _disk):
        for _ in range(10):
            with server.imap(USER) as imap:
                traffic.append_and_flag(imap)
                traffic.take_newest(imap)
            time.sleep(random.uniform(0, 0.5))
            server.kill()
            server.start()


def a_full_disk_defers_mail_and_the_embedded_store_goes_on_when_there_is_room(world: World) -> None:
    def is_deferred() -> bool:
        try:
            with server.lmtp() as lmtp:
                traffic.deliver_some(lmtp)
        except smtplib.SMTPDataError as refusal:
            assert refusal.smtp_code == 451, refusal
            return True
        return False

    with embedded_under_load(world) as (server, traffic, disk):
        try:
            with (disk / "ballast").open("wb", buffering=0) as ballast:
                while ballast.write(bytes(1 << 20)):
                    pass
        except OSError as error:
            assert error.strerror == "No space left on device", error
        # The commit that finds the disk full is sent again for 90 seconds, so leave that one to the load.
        until("deliveries to be deferred", lambda: len(traffic.sent - traffic.acknowledged) > 10)
        assert is_deferred()
        promised = set(traffic.acknowledged)
        with server.imap(USER) as imap:
            assert promised <= set(mail.subjects(imap))
        (disk / "ballast").unlink()
        until("deliveries to go on", lambda: not is_deferred())
