"""Backups to a real S3 server and to a volume, and a whole cluster restored from one."""

import imaplib
import re
from datetime import UTC, datetime, timedelta
from typing import Any

from .. import mail, s3
from ..commands import note, until
from ..kube import Json
from ..resources import Cluster
from ..traffic import ok
from ..world import World
from .resource import refusal

ONE_POD = {"servers": {"replicas": 1}}


def destroy(world: World, cluster: Cluster) -> None:
    storage = world.kube.get(cluster.resource)["spec"]["storage"]["ceph"]
    cluster.delete()
    for pool in ("indexPool", "dataPool"):
        world.ceph.delete_pool(storage[pool])


def furnish(world: World, cluster: Cluster, users: list[str]) -> None:
    pod, samples = cluster.pods()[0], mail.samples()
    with world.lmtp(pod) as lmtp:
        for number, message in enumerate(samples[:: max(1, len(samples) // 60)]):
            lmtp.deliver(users[number % len(users)], message)
    for user, colleague in zip(users, users[1:] + users[:1]):
        with world.imap(pod, user) as imap:
            ok(imap.create("Work/Entw&APw-rfe"))
            ok(imap.subscribe("Work/Entw&APw-rfe"))
            ok(imap.setacl("Work/Entw&APw-rfe", colleague, "lrs"))
            ok(imap.xatom("SETMETADATA", "INBOX", f'(/private/comment "of {user}")'))
            ok(imap.select("INBOX"))
            ok(imap.store("2:5", "+FLAGS", "(\\Seen $Label1)"))
            ok(imap.copy("4:8", "Work/Entw&APw-rfe"))
            ok(imap.store("3,7", "+FLAGS", "(\\Deleted)"))
            ok(imap.expunge())


def folder(imap: imaplib.IMAP4, name: str) -> list[Any]:
    (count,) = ok(imap.select(name, readonly=True))
    numbers = imap.response("UIDVALIDITY")
    parts = ok(imap.fetch("1:*", "(UID FLAGS MODSEQ INTERNALDATE SAVEDATE BODY.PEEK[])")) if int(count) else []
    # That flag is of a connection, and not of the account.
    messages = [(re.sub(rb" \\Recent|\\Recent ?", b"", part[0]), part[1]) for part in parts if isinstance(part, tuple)]
    assert len(messages) == int(count)
    return [numbers, ok(imap.myrights(name)), messages]


def picture(world: World, cluster: Cluster, user: str) -> dict[str, Any]:
    """All that IMAP shows, with the folders that others share, but for the next UID and MODSEQ."""
    with world.imap(cluster.pods()[0], user) as imap:
        listed = sorted(line.decode() for line in ok(imap.list()))
        ok(imap.xatom("GETMETADATA", "INBOX", "/private/comment"))
        seen = {"LIST": listed, "LSUB": sorted(ok(imap.lsub())), "METADATA": imap.response("METADATA")}
        seen["ACL"] = ok(imap.getacl("Work/Entw&APw-rfe"))
        names = [line.split(' "/" ')[1] for line in listed if "\\noselect" not in line.lower()]
        return seen | {name: folder(imap, name) for name in names}


def a_cluster_is_backed_up_to_s3_and_restored_into_fresh_pools(world: World) -> None:
    users = [world.new_user() for _ in range(3)]
    with s3.running(world) as bucket:
        lost = world.new_cluster("lost", {**ONE_POD, "backup": {"s3": bucket, "window": "never", "sample": 1}})
        lost.wait_until_ready()
        assert "allowUnencrypted" in refusal(lambda: lost.change({"backup": {"s3": {"endpoint": "http://s3"}}}))
        furnish(world, lost, users)
        assert not lost.holds("BackedUp")
        pods, now = lost.incarnations(), datetime.now(UTC)
        lost.change({"backup": {"window": f"{now - timedelta(minutes=1):%H:%M}-{now + timedelta(minutes=30):%H:%M}"}})
        until("the scheduled backup", lambda: "last" in lost.status().get("backup", {}))
        assert lost.status()["backup"]["last"]["state"] == "Done", lost.status()
        until("the condition", lambda: lost.holds("BackedUp"))
        assert lost.incarnations() == pods
        metrics = world.http(world.leader(), "/metrics")
        assert re.search(r'last_success_timestamp_seconds\{.*name="lost",work="backup"\} \d{10}', metrics), metrics

        with world.lmtp(lost.pods()[0]) as lmtp:
            lmtp.deliver(users[0], mail.generated("late"))
        assert lost.ctl("backup", "run", "--wait")["totals"]["skipped"] == len(users) - 1
        second, first = lost.ctl("backup", "list")
        note(f"the first backup uploaded {first['uploaded_bytes']} bytes, and the second {second['uploaded_bytes']}")
        assert second["uploaded_bytes"] * 100 < first["uploaded_bytes"] and len(second["tested"]) == 1
        before, store = {user: picture(world, lost, user) for user in users}, lost.status()["storeId"]
        assert all(sum("Entw" in name for name in seen) == 2 for seen in before.values())
        destroy(world, lost)

        backup = {"s3": bucket, "window": "never", "sample": 0, "restore": {"takeOver": True}}
        heir = world.new_cluster("heir", {**ONE_POD, "backup": backup})
        heir.wait_until_ready()
        until("the pod that restored to go", lambda: len(heir.pods()) == 1)
        status = heir.status()
        assert status["restore"]["complete"] and status["storeId"] != store and heir.holds("BackedUp"), status
        assert heir.ctl("account", "list") == sorted(users)
        for user in users:
            after = picture(world, heir, user)
            assert after == before[user], [key for key in after | before[user] if after.get(key) != before[user].get(key)]
        assert world.metric(heir.pods(), "imapceph_backup_last_good_timestamp_seconds") > 0

        with world.lmtp(heir.pods()[0]) as lmtp:
            lmtp.deliver(users[0], mail.generated("afterwards"))
        heir.ctl("backup", "run", "--wait")
        newest = heir.ctl("backup", "status")["last_good"]
        assert (newest["number"], newest["messages"]) == (3, second["messages"] + 1), newest
        destroy(world, heir)


def a_backup_on_a_claim_gives_an_expunged_message_back(world: World) -> None:
    kube, user, volume = world.kube, world.new_user(), world.dir / "backups"
    volume.mkdir()
    on_the_node = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}
    size, modes = {"storage": "1Gi"}, {"accessModes": ["ReadWriteMany"]}
    spec: Json = {**modes, "capacity": size, "local": {"path": str(volume)}}
    spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [on_the_node]}}
    claim = {**modes, "resources": {"requests": size}, "volumeName": "backups"}
    for kind, wanted in (("PersistentVolume", spec), ("PersistentVolumeClaim", claim)):
        kube.apply({"apiVersion": "v1", "kind": kind, "metadata": {"name": "backups"}, "spec": wanted})
    cluster = world.new_cluster("claimed", {**ONE_POD, "backup": {"claimName": "backups", "window": "never"}})
    cluster.wait_until_ready()
    pod = cluster.pods()[0]
    with world.lmtp(pod) as lmtp:
        lmtp.deliver(user, mail.generated("kept"))
    cluster.ctl("backup", "run", "--wait")
    assert (volume / "shardpost-backup/claimed/ended/1").is_file()
    with world.imap(pod, user) as imap:
        before = mail.fetch_all(imap)
        ok(imap.store("1", "+FLAGS", "(\\Deleted)"))
        ok(imap.expunge())
    assert cluster.ctl("backup", "restore", "--wait", user)["totals"]["messages"] == 1
    with world.imap(pod, user) as imap:
        assert mail.fetch_all(imap) == before
    destroy(world, cluster)
