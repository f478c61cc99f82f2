"""Migrations: to schema 2 under traffic, and of the system pool."""

import imaplib
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from .. import mail
from ..commands import note, run, until
from ..resources import Cluster, Mark, Migration
from ..traffic import Traffic, ok
from ..world import LMTP, World
from .resource import refusal

BODIES, FILLERS = 120, 5000
QUICK_TO_FORGET = {"server": {"registration_seconds": 20}}


@dataclass(frozen=True)
class FirstServer:
    world: World
    cluster: Cluster

    def lmtp(self) -> mail.Lmtp:
        return mail.Lmtp((self.cluster.pods()[0]["status"]["podIP"], LMTP))

    def imap(self, user: str) -> AbstractContextManager[imaplib.IMAP4]:
        return self.world.imap(self.cluster.pods()[0], user)

    def ctl(self, *arguments: str) -> Any:
        return self.cluster.ctl(*arguments)

    def listing(self, user: str) -> list[Any]:
        """It reads no body, and so converts none."""
        with self.imap(user) as imap:
            ok(imap.select("INBOX", readonly=True))
            return ok(imap.fetch("1:*", "(UID MODSEQ RFC822.SIZE FLAGS)"))

    def inbox(self, user: str) -> list[bytes]:
        with self.imap(user) as imap:
            return mail.fetch_all(imap)


def a_mark_and_a_migration_reach_schema_2_under_traffic_and_kills(world: World) -> None:
    spec = {"config": QUICK_TO_FORGET, "servers": {"replicas": 1}, "runners": {"replicas": 1}}
    cluster = world.new_cluster("grown", spec)
    cluster.wait_until_ready()
    server, users = FirstServer(world, cluster), [world.new_user() for _ in range(3)]
    sent = [mail.generated(f"large-{number}", 40_000) for number in range(BODIES)]
    with server.lmtp() as lmtp:
        for message in sent:
            for user in users:
                lmtp.deliver(user, message)
    # In this order, as the first to select an inbox takes \Recent away.
    inboxes = {user: server.inbox(user) for user in users}
    listings = {user: server.listing(user) for user in users}
    stop = threading.Event()
    traffic = Traffic(world.new_user(), [server], stop, pause=0.5)

    def keep_reading() -> int:
        rounds = 0
        while not stop.wait(3):
            assert server.inbox(users[0]) == inboxes[users[0]]
            rounds += 1
        return rounds

    def done() -> int:
        return int(migration.status().get("run", {}).get("counts", {}).get("messages", 0))

    migration = Migration(world.kube, "grown").apply({"cluster": "grown", "schema": 2, "messagesPerSecond": 6})
    mark = Mark(world.kube, "grown").apply({"cluster": "grown", "mark": "blob/shared"})
    assert "only paused and cutover can change" in refusal(lambda: migration.change({"schema": 3}))
    assert "exactly one" in refusal(lambda: Migration(world.kube, "both").apply({"cluster": "grown", "schema": 2, "ftsLayout": {}}))
    with ThreadPoolExecutor() as threads:
        work = [threads.submit(each) for each in (traffic.deliver, traffic.move_and_expunge)]
        reading = threads.submit(keep_reading)
        try:
            note(migration.wait_for("WaitingForMark"))
            until("the first conversions", done)
            migration.change({"paused": True})
            note(migration.wait_for("Paused", "is held"))
            assert cluster.ctl("schema", "status")["schema_version"] == 1
            migration.change({"paused": False})
            migration.wait_for("Running")
            world.kill(cluster.pods("runner")[0])
            world.kill_operator()
            note(migration.wait_for("Done"))
        finally:
            stop.set()
        for each in work:
            each.result()
        assert reading.result()

    status = migration.status()
    assert status["failed"] == 0 and status["messagesPerHour"] > 0
    assert cluster.ctl("job", "show", status["run"]["id"])["takeovers"] > 0
    until("the status to name the version", lambda: bool(cluster.status()["schemaVersion"] == 2))
    for user in users:
        assert server.inbox(user) == inboxes[user], f"mail of {user} has changed"
        assert (listing := server.listing(user)) == listings[user], f"{listing[:2]} was {listings[user][:2]}"
    note(str(dict(traffic.check())))
    shared = run("rados", "--conf", world.ceph.conf, "--pool", f"{world.name}-grown-data", "--namespace", "~bodies", "ls")
    assert shared.split(), "no body is shared"

    layout = Migration(world.kube, "grown-fts").apply({"cluster": "grown", "ftsLayout": {}})
    note(layout.wait_for("Done"))
    for resource in (layout, migration, mark, cluster):
        resource.delete()


def a_move_of_the_system_pool_is_put_back_on_failure_and_completes_after_a_kill(world: World) -> None:
    ceph, user = world.ceph, world.new_user()
    cluster = world.new_cluster("moved", {"config": QUICK_TO_FORGET, "servers": {"replicas": 1}})
    index, data, system = f"{world.name}-moved-index", f"{world.name}-moved-data", ceph.add_pool("moved-system")
    server = FirstServer(world, cluster)

    def allow_on_system_pool(rights: str) -> None:
        osd = f"allow rwx pool={index}, allow rwx pool={data}, allow {rights} pool={system}"
        ceph.ceph("auth", "caps", f"client.{world.name}-moved", "mon", "allow r", "osd", osd)

    def fillers(pool: str) -> int:
        return sum(line.split()[0] == "~server" and "benchmark_data" in line for line in ceph.objects(pool))

    def system_status() -> Any:
        command = ["shardpost", "system", "status", "--config=/etc/shardpost/config/shardpost.yaml"]
        return json.loads(world.kube.kubectl("exec", cluster.pods()[0]["metadata"]["name"], "--", *command))

    cluster.wait_until_ready()
    with server.lmtp() as lmtp:
        lmtp.deliver(user, mail.generated("kept"))
    state, pods = (cluster.ctl("account", "list"), cluster.ctl("mark", "status"), server.inbox(user)), cluster.incarnations()
    cluster.change({"storage": {"ceph": {"systemPool": system}}})
    note(cluster.wait_for("WaitingForMigration"))
    assert cluster.incarnations() == pods and cluster.status()["systemPool"] == index

    allow_on_system_pool("r")
    failing = Migration(world.kube, "moved-1").apply({"cluster": "moved", "systemPool": system})
    note(failing.wait_for("Failed", f"back in {index}"))
    cluster.wait_for("WaitingForMigration")
    assert system_status() == {"system_pool": None, "runs": []} and not ceph.objects(system)

    # So many objects that the move takes long enough to be killed.
    options = f"bench 600 write -b 4096 --max-objects {FILLERS} --no-cleanup --namespace ~server"
    run("rados", "--conf", ceph.conf, "--pool", index, *options.split())
    total = fillers(index)
    assert total > FILLERS / 2
    allow_on_system_pool("rwx")
    migration = Migration(world.kube, "moved-2").apply({"cluster": "moved", "systemPool": system})
    mover = until("the mover", lambda: [pod for pod in cluster.pods("move") if pod["status"]["phase"] == "Running"])[0]
    until("the first copies", lambda: fillers(system))
    world.kill(mover)
    copied = fillers(system)
    assert fillers(index) == total, "the move was over"
    assert not cluster.pods()
    note(f"killed with {copied} of {total} objects copied")
    world.kill_operator()
    note(migration.wait_for("Done"))
    cluster.wait_until_ready()

    assert (fillers(system), cluster.status()["systemPool"]) == (total, system)
    assert not [line for line in ceph.objects(index) if line.split()[0] in ("~server", "~accounts")]
    assert [(each["to"], each["phase"]) for each in system_status()["runs"]] == [(system, "done")]
    assert (cluster.ctl("account", "list"), cluster.ctl("mark", "status"), server.inbox(user)) == state
    for resource in (failing, migration, cluster):
        resource.delete()
