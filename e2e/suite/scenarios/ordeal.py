"""Every fault in turn, on three pods and a Ceph of their own, under a load that records what it was promised."""

import imaplib
import os
import poplib
import re
import signal
import smtplib
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from .. import images, mail
from ..breakage import FragileCeph, clock_off, fragile_ceph, frozen, process_of, processes
from ..commands import note, run, until
from ..kube import Json
from ..mixed_load import MixedLoad, Pod
from ..resources import Cluster
from ..traffic import append, message, ok
from ..world import World

# Small enough for the load to fill them early, so that later growth is a leak.
CONFIG = {"server": {"cache_size": "4M"}, "ceph": {"chunk_size": 64 << 10}}
# The account lock, at 45 seconds, is the longest of the locks and leases.
FREEZE_SECONDS = 50
# The operator's Lease has 15.
API_AWAY_SECONDS = 20
WARM_UP_FOLDS, MESSAGES_PER_FOLD = 4, 256


@dataclass(frozen=True)
class Ordeal:
    world: World
    storage: FragileCeph
    cluster: Cluster
    load: MixedLoad
    # An account outside the load.
    spare: str

    @property
    def witness(self) -> Pod:
        """It is never killed or frozen, so what it leaks adds up."""
        return self.load.pods[0]

    def wait_for_service(self) -> None:
        self.load.wait_for("served", self.load.pods)
        until("every pod to be ready", lambda: all(map(is_ready, self.load.pods)))

    def job(self, *work: str) -> Json:
        return self.witness.ctl("apply", "--wait", self.witness.ctl("plan", *work)["id"])

    def give_spare(self, subject: str) -> None:
        with self.witness.lmtp() as lmtp:
            lmtp.deliver(self.spare, mail.generated(subject, 200_000))

    def spare_bytes(self) -> int:
        """In the data pool, by Ceph's own tool."""
        ceph = self.storage.ceph
        rados = ["rados", "--conf", ceph.conf, "--pool", f"{ceph.prefix}-{self.cluster.name}-data", "--namespace", self.spare]
        return sum(int(run(*rados, "stat", name).split()[-1]) for name in run(*rados, "ls").split())

    def kill_an_osd_and_a_pod(self, turn: int) -> None:
        victim = self.load.pods[1 + turn % 2]
        with self.storage.osd_killed(turn % 3):
            os.kill(process_of(victim), signal.SIGKILL)
            self.load.wait_for("cut off", [victim], 1)

    def freeze_with_a_lease(self, pod: Pod, undo: ExitStack) -> str:
        """Returns the job that the pod was running. Jobs are short and any pod can claim one, so it may take a few."""
        pid = process_of(pod)
        for _ in range(20):
            job = str(pod.ctl("scrub", "--all", "--verify")["id"])
            with ExitStack() as thaw:
                thaw.enter_context(frozen(pid))
                seen = self.witness.ctl("job", "show", job)
                if (seen["state"], seen["runner"]) == ("running", pod.name):
                    undo.enter_context(thaw.pop_all())
                    return job
            self.wait_for_end_of(job)
        raise AssertionError("no job was caught running")

    def wait_for_end_of(self, job: str) -> Json:
        until("the job to end", lambda: bool(self.witness.ctl("job", "show", job)["ended"]))
        ended = self.witness.ctl("job", "show", job)
        assert (ended["state"], ended["totals"]["unrepaired"]) == ("done", 0), ended
        return ended

    def freeze_a_pod_and_cut_another_off(self, turn: int) -> None:
        def is_locked() -> bool:
            try:
                with third.pop3(self.spare) as pop3:
                    return not pop3.quit()
            except poplib.error_proto as refusal:
                assert "[IN-USE]" in str(refusal), refusal
                return True

        pod, third = self.load.pods[2 - turn % 2], self.load.pods[1 + turn % 2]
        self.give_spare("kept")
        with pod.pop3(self.spare) as holder:
            holder.dele(1)
            with ExitStack() as thaw:
                job, end = self.freeze_with_a_lease(pod, thaw), time.monotonic() + FREEZE_SECONDS
                assert is_locked()
                with self.storage.unreachable_from(self.witness):
                    until("the maildrop to be free", lambda: not is_locked())
                    self.load.wait_for("served", [third])
                    self.load.wait_for("put off", [self.witness], 1)
                    until("the pod to be out of service", lambda: not is_ready(self.witness))
                until("the freeze to end", lambda: time.monotonic() > end)
                self.load.wait_for("served", [self.witness])
                ended = self.wait_for_end_of(job)
                assert ended["takeovers"] and ended["runner"] != pod.name, ended
            with suppress(poplib.error_proto, OSError):
                holder.quit()
        self.load.wait_for("served", [pod])
        assert self.witness.ctl("job", "show", job) == ended
        with self.witness.imap(self.spare) as imap:
            assert mail.subjects(imap) == ["kept"], "a session has deleted mail without its lock"

    def take_the_monitor_and_the_api_server_away(self, turn: int) -> None:
        (api_server,) = processes(self.world, "node", "kube-apiserver")
        with self.storage.monitor_killed(), frozen(api_server):
            end = time.monotonic() + API_AWAY_SECONDS
            while time.monotonic() < end:
                self.load.wait_for("served", self.load.pods, 1)
        # Only an operator that has come back can answer a new generation.
        self.cluster.change({"maintenance": {"timeZone": ["Europe/Paris", "Europe/Rome"][turn % 2]}})
        self.cluster.wait_until_ready()

    def fill_the_cluster(self, turn: int) -> None:
        def is_deferred() -> bool:
            try:
                self.give_spare("ballast")
            except smtplib.SMTPDataError as refusal:
                assert refusal.smtp_code == 451, refusal
                return True
            return False

        for subject in ("held", "read"):
            self.give_spare(subject)
        with self.storage.full():
            until("deliveries to be deferred", is_deferred)
            self.load.wait_for("put off", self.load.pods, 1)
            with self.load.pods[1].imap(self.spare) as imap:
                assert mail.subjects(imap)[:3] == ["kept", "held", "read"]
                ok(imap.store("2", "+FLAGS", "(\\Deleted)"))
                ok(imap.expunge())
                until("copies to be put off", lambda: "[UNAVAILABLE]" in str(imap.copy("1", "INBOX")))
            before = self.spare_bytes()
            assert self.job("release", self.spare)["totals"]["messages"] == 1
            until("the release to free space", lambda: self.spare_bytes() < before)
            self.job("purge", self.spare)
            until("the purge to free space", lambda: self.spare_bytes() == 0)
            assert is_deferred()
        until("deliveries to go on", lambda: not is_deferred())
        self.job("purge", self.spare)

    def set_a_clock_off(self, turn: int) -> None:
        pod, users = self.load.pods[1 + turn % 2], [each.user for each in self.load.traffic]
        for hours in (2, -2):
            with clock_off(pod, hours):

                def is_off() -> bool:
                    with pod.imap(self.spare) as imap:
                        append(imap, mail.generated("dated"))
                        ok(imap.select())
                        date = imaplib.Internaldate2tuple(ok(imap.fetch("*", "(INTERNALDATE)"))[0])
                    return date is not None and round((time.mktime(date) - time.time()) / 3600) == hours

                until("the pod to have the wrong time", is_off)
                until("the pod to run a scrub", lambda: pod.name == str(self.wait_for_end_of(pod.ctl("scrub", *users)["id"])["runner"]))
                self.load.wait_for("served", self.load.pods)
        self.job("purge", self.spare)

    def warm_up_the_witness(self) -> None:
        """Its threads keep buffers from their first folds of the index, which the load would bring only by chance."""
        with self.witness.lmtp() as lmtp:
            for number in range(WARM_UP_FOLDS * MESSAGES_PER_FOLD):
                lmtp.deliver(self.spare, message(f"warm-{number}"))
        until("the folds", lambda: self.world.metric([self.witness.resource], "imapceph_fts_folds_total") >= WARM_UP_FOLDS)
        self.job("purge", self.spare)

    def round(self, turn: int) -> dict[str, int]:
        """Returns the least that the witness has held after a fault: clients and folds come and go, and a leak stays."""
        looks = []
        faults = [self.kill_an_osd_and_a_pod, self.freeze_a_pod_and_cut_another_off, self.take_the_monitor_and_the_api_server_away]
        for fault in [*faults, self.fill_the_cluster, self.set_a_clock_off]:
            started = time.monotonic()
            fault(turn)
            self.wait_for_service()
            # The kubelet keeps the log of one earlier container only.
            logs = list(Path(self.world.lab.kube_dir).glob(f"log/pods/*_{self.cluster.name}-server-*/*/*.log"))
            assert logs and not [log for log in logs if b"panicked" in log.read_bytes()], "a server has panicked"
            note(f"{fault.__name__.replace('_', ' ')}: {time.monotonic() - started:.0f} s")
            looks.append(self.holdings())
        return {what: min(look[what] for look in looks) for what in looks[0]}

    def holdings(self) -> dict[str, int]:
        process = Path(f"/proc/{process_of(self.witness)}")
        memory = int(re.findall(r"RssAnon:\s*(\d+) kB", (process / "status").read_text())[0]) // 1024
        return {"MiB": memory, "descriptors": len(list((process / "fd").iterdir())), "watches": self.storage.watches_of(self.witness)}


def is_ready(pod: Pod) -> bool:
    return bool(pod.now()["status"]["containerStatuses"][0]["ready"])


@contextmanager
def ordeal(world: World, name: str) -> Iterator[Ordeal]:
    spec = {"image": images.SKEWABLE, "servers": {"replicas": 3}, "pop3": {"enabled": True}, "config": CONFIG}
    with fragile_ceph(world) as storage, ExitStack() as cleanup:
        cluster = world.new_cluster(name, spec, storage.ceph)
        cleanup.callback(cluster.delete)
        cluster.wait_until_ready()
        load = MixedLoad([Pod(world, pod) for pod in cluster.pods()], [world.new_user(), world.new_user()])
        this = Ordeal(world, storage, cluster, load, world.new_user())
        witness, at_rest = process_of(this.witness), storage.watches_of(this.witness)
        with load.running():
            this.wait_for_service()
            until("the OSDs to show an idling client's watch", lambda: storage.watches_of(this.witness) > at_rest)
            yield this
        assert process_of(this.witness) == witness, "a pod was restarted for faults that were not its own"
        assert not load.outcomes[this.witness.name, "cut off"], load.outcomes
        until("the clients' watches to end", lambda: storage.watches_of(this.witness) <= at_rest)

        # A crash may leave unfinished work, but never a wrong index or an object without an intent.
        this.witness.ctl("scrub", "--all", "--wait", "--verify", "--listing")
        totals = [job["totals"] for job in this.witness.ctl("job", "list", "--limit", "10000")]
        repairs = Counter(repair.split(": ")[1] for each in totals for repair in each["repairs"])
        assert set(repairs) <= {"dead_intent", "unfinished_removal"} and not any(each["unrepaired"] for each in totals), totals
        note(f"the scrubs are clean, and settled {dict(repairs)}")


def each_fault_once_loses_nothing_and_service_returns(world: World) -> None:
    with ordeal(world, "ordeal") as this:
        this.round(0)


def half_an_hour_of_faults_leaves_memory_descriptors_and_watches_level(world: World) -> None:
    with ordeal(world, "long-ordeal") as this:
        this.warm_up_the_witness()
        end, holdings = time.monotonic() + 30 * 60, list[dict[str, int]]()
        while time.monotonic() < end or len(holdings) < 4:
            holdings.append(this.round(len(holdings)))
            note(f"in round {len(holdings)}, the witness held {holdings[-1]}")
    # The first round fills the caches. The slack is what the clients of one moment can hold.
    early, late = holdings[1 : len(holdings) // 2], holdings[-2:]
    for what, slack in (("MiB", 16), ("descriptors", 4), ("watches", 2)):
        assert median(each[what] for each in late) <= max(each[what] for each in early) + slack, f"{what} grow: {holdings}"
