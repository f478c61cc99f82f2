"""RADOS operations for a delivery, from the pods' own counters. All that the pods do meanwhile counts."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from .. import mail
from ..commands import note, until
from ..world import World

OPERATIONS = "imapceph_rados_op_seconds_count"
KINDS = ["read", "write", "notify", "watch", "lock", "list"]


def operations_for_each(world: World, deliveries: int, deliver: Callable[[], None]) -> float:
    pods = world.cluster.pods()

    def quiet() -> bool:
        """Notifies and checkpoints go on after the reply."""
        earlier = world.metric(pods, OPERATIONS)
        time.sleep(0.5)
        return world.metric(pods, "imapceph_rados_inflight_ops") == 0 and world.metric(pods, OPERATIONS) == earlier

    def counts() -> dict[str, int]:
        until("the pods to go quiet", quiet)
        return {kind: world.metric(pods, f'{OPERATIONS}{{op="{kind}"}}') for kind in KINDS}

    before = counts()
    deliver()
    each = {kind: (count - before[kind]) / deliveries for kind, count in counts().items()}
    parts = ", ".join(f"{kind} {mean:.2f}" for kind, mean in each.items() if mean)
    note(f"{sum(each.values()):.2f} operations a delivery over {deliveries} ({parts})")
    assert each["list"] == 0 and each["write"] >= 1
    return sum(each.values())


def deliveries_to_existing_accounts_take_at_most_7_operations(world: World) -> None:
    """An account's deliveries alternate between the pods, so no cache is current. 50 each include checkpoints."""
    (first, second), users = world.cluster.pods(), [world.new_user() for _ in range(20)]
    with world.lmtp(first) as one, world.lmtp(second) as other:
        for user in users:
            one.deliver(user, mail.generated("first"))

        def deliver() -> None:
            for turn in range(50):
                for user in users:
                    (one if turn % 2 else other).deliver(user, mail.generated(f"cost-{turn}"))

        assert operations_for_each(world, 50 * len(users), deliver) <= 7


def concurrent_deliveries_to_one_account_take_at_most_3_operations(world: World) -> None:
    connections, rounds = 16, 64
    pod, user = world.cluster.pods()[0], world.new_user()
    with world.lmtp(pod) as lmtp:
        lmtp.deliver(user, mail.generated("first"))

    def on_one_connection(connection: int) -> None:
        with world.lmtp(pod) as lmtp:
            for number in range(rounds):
                lmtp.deliver(user, mail.generated(f"burst-{connection}-{number}"))

    def deliver() -> None:
        with ThreadPoolExecutor(connections) as pool:
            list(pool.map(on_one_connection, range(connections)))

    assert operations_for_each(world, connections * rounds, deliver) <= 3
    with world.imap(pod, user) as imap:
        subjects = mail.subjects(imap)
    assert len(subjects) == len(set(subjects)) == connections * rounds + 1
