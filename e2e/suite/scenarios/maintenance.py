"""Jobs and the admin API, across processes."""

import imaplib
import time
from concurrent.futures import ThreadPoolExecutor

from .. import mail
from ..commands import note, run, until
from ..fleet import Fleet, Process, new_fleet
from ..kube import Json
from ..site import CEPH_LAB
from ..traffic import ok
from ..world import World

ANN, BOB = "ann@example.org", "bob@example.org"


def a_batch_waits_for_an_osd_that_is_down_but_not_for_other_warnings(world: World) -> None:
    with new_fleet(world, [ANN]) as fleet:
        server = fleet.server("server")
        fleet.runner("runner")
        with server.lmtp() as lmtp:
            lmtp.deliver(ANN, mail.generated("kept"))
        # The lab always warns, as it never marks an OSD out.
        assert fleet.ceph.ceph("health").startswith("HEALTH_WARN")
        assert server.ctl("scrub", "--all", "--wait")["totals"]["messages"] == 1

        run(CEPH_LAB, "stop-osd", world.lab.ceph_dir, "2")
        try:
            until("Ceph to miss the OSD", lambda: "OSD_DOWN" in fleet.ceph.ceph("health", "detail"))
            batch = server.ctl("scrub", "--all")["id"]

            def looked_at() -> Json | None:
                job: Json = server.ctl("job", "show", batch)
                return job if job["state"] != "queued" else None

            job: Json = until("a runner to look at the batch", looked_at)
            assert (job["state"], job["started"]) == ("waiting", None) and "OSD_DOWN" in job["reason"], job
            note(job["reason"])
            assert server.job("expunge", "--all", "--mailbox", "INBOX")["totals"]["messages"] == 1
            assert server.ctl("job", "show", batch)["state"] == "waiting"
        finally:
            run(CEPH_LAB, "start-osd", world.lab.ceph_dir, "2")
        assert server.ctl("job", "show", "--wait", batch)["totals"]["accounts"] == 1


def start_idling(imap: imaplib.IMAP4) -> None:
    ok(imap.select("INBOX"))
    imap.send(b"idle IDLE\r\n")
    assert imap.readline().startswith(b"+")


def last_words(imap: imaplib.IMAP4) -> bytes:
    """Waits for the server to close the connection."""
    return list(iter(imap.readline, b""))[-1]


def connections_are_listed_and_closed_through_another_server(world: World) -> None:
    # Without the marks, a recount takes the account lock.
    with new_fleet(world, [ANN, BOB], store={"initial_marks": []}) as fleet:
        one, other = fleet.server("one"), fleet.server("other")
        fleet.runner("runner")
        with one.imap(BOB) as bystander:
            for work in ("quota_recount", "purge"):
                with other.imap(ANN) as idling, other.imap(ANN) as silent:
                    start_idling(idling)
                    listed = one.ctl("connection", "list")
                    assert listed["silent"] == []
                    places = sorted((each["host"], each["account"]) for each in listed["connections"])
                    assert places == [("one", BOB), ("other", ANN), ("other", ANN)]

                    one.job(work, ANN)
                    for imap in (idling, silent):
                        assert last_words(imap).startswith(b"* BYE [UNAVAILABLE]")
            ok(bystander.noop())

            assert len(other.ctl("connection", "end", BOB)["connections"]) == 1
            assert last_words(bystander).startswith(b"* BYE")


def create_accounts(server: Process, users: list[str]) -> None:
    def deliver(recipients: list[str]) -> None:
        with server.lmtp() as lmtp:
            for user in recipients:
                lmtp.deliver(user, mail.generated("first", 100))

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(deliver, [users[start::16] for start in range(16)]))


def cost_of_a_batch_scrub(fleet: Fleet, accounts: int) -> tuple[int, int]:
    """The RADOS operations and the peak memory of a new runner."""
    runner, started = fleet.runner(f"runner-{accounts}"), time.monotonic()
    batch = runner.ctl("scrub", "--all", "--parallel", "16", "--wait")
    times = f"{time.monotonic() - started:.1f} s, {runner.cpu_seconds():.1f} s of the runner's CPU"
    operations, memory = runner.metric("imapceph_rados_op_seconds_count"), runner.peak_memory()
    note(f"{accounts} accounts: {operations} operations, {memory / (1 << 20):.1f} MiB at most, {times}")
    assert [batch["totals"][count] for count in ("accounts", "messages", "skipped")] == [accounts, accounts, 0]
    assert runner.metric("imapceph_rados_listings_total") == 0
    runner.kill()
    return operations, memory


def a_batch_scrub_of_ten_times_the_accounts_costs_ten_times_in_the_same_memory(world: World) -> None:
    users = [f"user{number}@example.org" for number in range(10_000)]
    # The smallest cache, which both batches fill.
    with new_fleet(world, users, server={"cache_size": 1 << 20}, jobs={"lease_seconds": 30}) as fleet:
        server = fleet.server("server")
        create_accounts(server, users[:1000])
        few_operations, few_memory = cost_of_a_batch_scrub(fleet, 1000)
        create_accounts(server, users[1000:])
        operations, memory = cost_of_a_batch_scrub(fleet, 10_000)
        assert 8 <= operations / few_operations <= 11
        assert memory / few_memory <= 1.2
