"""SIGKILL for servers and runners, again and again, while mail and jobs are under way."""

import random
import re
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from functools import partial

from .. import mail
from ..commands import note, run
from ..fleet import Fleet, LogReader, Process, new_fleet
from ..traffic import CONNECTION_LOST, Traffic, ok
from ..world import World

BUSY = ["ann@example.org", "bob@example.org"]
PURGED = "gone@example.org"
LISTINGS = "imapceph_rados_listings_total"
KINDS = {"scrub", "quota_recount", "expunge", "mailbox_delete", "undelete", "purge"}
# More entries than one commit removes, so that a kill can cut a job in half.
ORIGINALS, COPIES = 5, 128


class Killer:
    def __init__(self, stop: threading.Event) -> None:
        self.stop, self.has_seen_takeover = stop, False
        # For each kill, the victim and the listings that it had counted.
        self.kills: list[tuple[str, int]] = []

    def restart(self, process: Process) -> None:
        self.kills.append((process.name, process.metric(LISTINGS)))
        process.kill()
        process.start()

    def at_random(self, servers: list[Process]) -> None:
        while not self.stop.wait(random.uniform(0.3, 1.5)):
            self.restart(random.choice(servers))

    def during_jobs(self, runner: Process) -> None:
        """Jobs are short, so it waits for one to start. Most takeovers are spared, or none would end."""
        log = LogReader(runner.log)
        while not self.stop.wait(0.005):
            takeovers = [line["takeover"] for line in log.new_lines() if line.get("event") == "job_started"]
            if any(takeovers) and any(name.startswith("runner") for name, _ in self.kills):
                self.has_seen_takeover = True
            if takeovers and random.random() < (0.1 if any(takeovers) else 0.5):
                time.sleep(random.uniform(0, 0.15))
                self.restart(runner)


def fill(server: Process, user: str, mailbox: str) -> None:
    with server.imap(user) as imap:
        imap.create(mailbox)
        for number in range(ORIGINALS):
            imap.append(mailbox, "", "", mail.generated(f"filed-{number}"))
        ok(imap.select(mailbox))
        for _ in range(COPIES.bit_length() - 1):
            ok(imap.uid("COPY", "1:*", mailbox))


def remove_and_undelete(server: Process, user: str, kind: str, mailbox: str) -> None:
    def count() -> int | None:
        counts: dict[str, int] = {each["name"]: each["messages"] for each in server.ctl("account", "show", user)["mailboxes"]}
        return counts.get(mailbox)

    server.job(kind, "--mailbox", mailbox, user)
    assert count() == (0 if kind == "expunge" else None)
    server.job("undelete", "--since", "1d", "--mailbox", mailbox, user)
    assert count() == ORIGINALS * COPIES


def fill_and_purge(server: Process) -> None:
    while not server.ctl("account", "show", PURGED)["used"]["messages"]:
        try:
            fill(server, PURGED, "Doomed")
        except CONNECTION_LOST:
            pass
    server.job("purge", PURGED)
    account = server.ctl("account", "show", PURGED)
    assert (account["used"]["messages"], account["held"]["messages"], account["lock"]) == (0, 0, None), account


def named_chunks(server: Process, user: str) -> set[tuple[str, str]]:
    chunks = set()
    for name in server.ctl("account", "show", user)["objects"]:
        for key in server.ctl("account", "object", user, name) if name.startswith("meta/") else []:
            if key["key"].startswith("m:"):
                high, low = map(int, re.findall(r"Guid\((\d+), (\d+)\)", key["value"])[0])
                chunks |= {(user, f"msg/{high:016x}{low:016x}/{index}") for index in range(key["value"].count("Chunk {"))}
    return chunks


def check_data_pool(fleet: Fleet, server: Process) -> None:
    """By Ceph's own tool. What the index does not name must be a tombstone, which is empty."""
    lines = [line.split("\t") for line in fleet.ceph.objects(fleet.data_pool)]
    stored = {(namespace, name) for namespace, name in lines if namespace != "~admin"}
    named = {chunk for user in [*BUSY, PURGED] for chunk in named_chunks(server, user)}
    assert named and not named - stored, f"missing: {named - stored}"
    assert not any(user == PURGED for user, _ in named)
    for namespace, name in stored - named:
        status = run("rados", "--conf", fleet.ceph.conf, "--pool", fleet.data_pool, "--namespace", namespace, "stat", name)
        assert status.strip().endswith(" size 0"), f"nothing names {status}"
    note(f"the data pool has the {len(named)} chunks that the index names, and {len(stored - named)} empty tombstones")


def storm(servers: list[Process], runners: list[Process], traffic: list[Traffic], killer: Killer, rounds: int) -> None:
    """Lasts until every kind of job has been done so many times."""

    def repeat(chore: Callable[[], object]) -> None:
        done = 0
        while (done < rounds or not killer.has_seen_takeover) and not killer.stop.is_set():
            chore()
            done += 1

    chores: list[Callable[[], object]] = [
        partial(remove_and_undelete, servers[0], BUSY[0], "expunge", "Filed"),
        partial(remove_and_undelete, servers[1], BUSY[1], "mailbox_delete", "Filed"),
        partial(fill_and_purge, servers[0]),
        lambda: (servers[1].job("scrub", "--all"), servers[1].job("quota_recount", *BUSY)),
    ]
    background: list[Callable[[], None]] = [partial(killer.at_random, servers)]
    background += [partial(killer.during_jobs, runner) for runner in runners]
    background += [work for each in traffic for work in (each.deliver, each.move_and_expunge)]
    with ThreadPoolExecutor(len(chores) + len(background)) as pool:
        endless, finite = [pool.submit(work) for work in background], [pool.submit(repeat, chore) for chore in chores]
        for each in endless:
            each.add_done_callback(lambda _: killer.stop.set())
        try:
            wait(finite, return_when=FIRST_EXCEPTION)
        finally:
            killer.stop.set()
    for each in endless + finite:
        each.result()


def crash(world: World, rounds: int) -> None:
    # With no grace the scrub also takes live deliveries for dead, which may fail them but not lose them.
    with new_fleet(world, [*BUSY, PURGED], scrub={"intent_grace_seconds": 0}, ceph={"chunk_size": 64 << 10}) as fleet:
        servers, runners = [fleet.server(f"server-{n}") for n in (1, 2)], [fleet.runner(f"runner-{n}") for n in (1, 2)]
        server, killer = servers[0], Killer(threading.Event())
        for user in [*BUSY, PURGED]:
            fill(server, user, "Filed")
        traffic = [Traffic(user, servers, killer.stop) for user in BUSY]
        storm(servers, runners, traffic, killer, rounds)

        kills = Counter(name.split("-")[0] for name, _ in killer.kills)
        figures = sum((each.check() for each in traffic), Counter[str]())
        note(f"{kills['server']} kills of servers and {kills['runner']} of runners")
        note(", ".join(f"{count} {what}" for what, count in figures.items()) + "; none lost or doubled")
        assert kills["server"] and kills["runner"] and figures["deliveries"] and figures["moves"] and figures["expunges"]
        filed = {mail.generated(f"filed-{number}"): COPIES for number in range(ORIGINALS)}
        for user in BUSY:
            with server.imap(user) as imap:
                assert Counter(mail.fetch_all(imap, "Filed")) == filed

        jobs = server.ctl("job", "list", "--limit", "10000")
        assert {(job["spec"]["work"]["kind"], job["state"]) for job in jobs} == {(kind, "done") for kind in KINDS}, jobs
        note(f"{len(jobs)} jobs done, after {sum(job['takeovers'] for job in jobs)} takeovers")
        assert not any(listings for _, listings in killer.kills), killer.kills
        assert not any(process.metric(LISTINGS) for process in servers + runners)

        last = server.ctl("scrub", "--all", "--wait", "--verify", "--listing")["totals"]
        assert sum(runner.metric(LISTINGS) for runner in runners), "the counter misses listings"
        # A crash may leave unfinished work, but never a wrong index or an object without an intent.
        reports = [last, *(job["totals"] for job in jobs)]
        repairs = Counter(repair.split(": ")[1] for report in reports for repair in report["repairs"])
        assert set(repairs) <= {"dead_intent", "unfinished_removal"}, repairs
        note(f"no listing until one was asked for; the scrubs settled {dict(repairs)}")
        check_data_pool(fleet, server)


def killed_servers_and_runners_lose_nothing(world: World) -> None:
    crash(world, rounds=1)


def minutes_of_killing_servers_and_runners_lose_nothing(world: World) -> None:
    crash(world, rounds=8)
