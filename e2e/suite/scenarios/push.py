"""JMAP behind a proxy, and push pods that follow the number of accounts."""

import json
import os
import re
import tempfile
from dataclasses import replace
from pathlib import Path

from .. import mail
from ..certificates import Authority
from ..commands import note, until
from ..kube import Json
from ..resources import Cluster
from ..web_push import MAIL, Client, Keys, Receiver, receiving
from ..world import World

# With two watched accounts for each pod, six need ceil(3.9) pods.
ACCOUNTS, MAX_WATCHED = 6, 2


def start(world: World, node: str, authority: Authority) -> Cluster:
    world.kube.secret("push-ca", {"ca.crt": authority.certificate.read_text()})
    jmap = world.sample("jmap.yaml")["spec"]["jmap"]
    del jmap["publicUrl"]
    jmap["push"].update(maxWatchedAccounts=MAX_WATCHED, pollInterval="2s", allowedNetworks=[node])
    jmap["push"].update(caSecret={"name": "push-ca", "key": "ca.crt"}, pods={"scaleDownAfterSeconds": 5})
    # The node is the proxy, and which of its addresses a pod sees depends on the route.
    edge = {"trustedProxies": ["10.0.0.0/8"]}
    cluster = world.new_cluster("push", {"jmap": jmap, "edge": edge, "servers": {"replicas": 1}})
    cluster.wait_until_ready()
    return cluster


def subscribe(client: Client, receiver: Receiver, is_encrypted: bool) -> str:
    new: Json = {"deviceClientId": "e2e", "url": f"{receiver.url}/{client.user}"}
    if is_encrypted:
        new["keys"] = receiver.keys.setdefault(client.user, Keys()).public()
    made = str(client.call("PushSubscription/set", create={"new": new})["created"]["new"]["id"])
    (message,) = until("the verification", lambda: receiver.messages[client.user])
    assert (message["@type"], message["pushSubscriptionId"]) == ("PushVerification", made)
    assert made in client.call("PushSubscription/set", update={made: {"verificationCode": message["verificationCode"]}})["updated"]
    return made


def wait_for_pods(cluster: Cluster, count: int) -> None:
    def hold_their_shares() -> bool:
        push, names = cluster.ctl("push-status"), sorted(pod["metadata"]["name"] for pod in cluster.pods("push"))
        shares = sorted((member["host"], member["partitions"]) for member in push["members"])
        return len(names) == count and shares == [(name, 64 // count) for name in names]

    until(f"{count} push pods to hold the partitions", hold_their_shares)


def wait_for_status(cluster: Cluster, **expected: int | str) -> None:
    until(f"status.push to have {expected}", lambda: expected.items() <= dict(cluster.status()["push"]).items())


def busiest(cluster: Cluster) -> str | None:
    members = cluster.ctl("push-status")["members"]
    loads = sorted((member["watched_accounts"] + member["polled_accounts"], member["host"]) for member in members)
    return str(loads[-1][1]) if sum(load for load, _ in loads) == ACCOUNTS else None


def is_current(client: Client, receiver: Receiver) -> bool:
    account = client.session()["primaryAccounts"][MAIL]
    states = {name: client.call(f"{name}/get", accountId=account, ids=[])["state"] for name in ("Email", "Mailbox", "Thread")}
    return states.items() <= receiver.states(client.user, account).items()


def push_pods_scale_up_and_down_and_miss_no_change(world: World) -> None:
    node, authority = os.environ["NODE_IP"], Authority(Path(tempfile.mkdtemp(dir=world.dir)))
    cluster = start(world, node, authority)
    (server,), service = cluster.pods(), world.kube.get("service/push-jmap")["spec"]["clusterIP"]
    clients = [Client((service, 80), world.new_user()) for _ in range(ACCOUNTS)]
    session = clients[0].session()
    assert session["apiUrl"] == "https://mail.example.org/jmap/api"
    assert replace(clients[0], scheme="http").request("/jmap/session")[0] == 403
    world.kube.apply(world.sample("jmap-ingress.yaml"), "--dry-run=server")

    def deliver(subject: str) -> None:
        with world.lmtp(server) as lmtp:
            for client in clients:
                lmtp.deliver(client.user, mail.generated(subject))

    with receiving(node, *authority.issue("receiver", f"IP:{node}")) as receiver:
        wait_for_pods(cluster, 2)
        made = [subscribe(client, receiver, is_encrypted=number % 2 == 0) for number, client in enumerate(clients)]
        deliver("while-scaling-up")
        wait_for_pods(cluster, 4)
        wait_for_status(cluster, accounts=ACCOUNTS, formula=4, replicas=4, reason="Steady")

        world.kill(world.kube.get(f"pod/{until('the pods to count their accounts', lambda: busiest(cluster))}"))
        deliver("while-a-pod-is-dead")
        until("every account's state", lambda: all(is_current(client, receiver) for client in clients))

        for client, subscription in list(zip(clients, made))[ACCOUNTS // 2 :]:
            assert client.call("PushSubscription/set", destroy=[subscription])["destroyed"] == [subscription]
        del clients[ACCOUNTS // 2 :]
        wait_for_status(cluster, replicas=2)
        deliver("while-scaling-down")
        wait_for_pods(cluster, 2)
        until("every account's state", lambda: all(is_current(client, receiver) for client in clients))
        assert receiver.signers == {session["capabilities"]["urn:ietf:params:jmap:webpush-vapid"]["applicationServerKey"]}
        note(f"{sum(map(len, receiver.messages.values()))} pushes to {ACCOUNTS} devices")

    events = json.loads(world.kube.kubectl("get", "events", "--field-selector=reason=PushScaling", "--output=json"))["items"]
    told = "\n".join(event["message"] for event in events)
    # The operator may have counted between two subscriptions, and so have gone by way of three pods.
    assert re.search(r"= 4: going from [23] to 4", told) and re.search(r"× 3 ÷ 2\) = 2: going from [34] to 2", told), told
    assert cluster.pods()[0]["metadata"]["uid"] == server["metadata"]["uid"]
    cluster.delete()
