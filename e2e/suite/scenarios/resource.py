"""What the API server enforces."""

import json
import subprocess
from collections.abc import Callable

from ..commands import CommandFailed
from ..kube import Json
from ..world import World


def refusal(attempt: Callable[[], object]) -> str:
    try:
        attempt()
    except CommandFailed as error:
        return str(error).split("\n", 1)[1]
    return "it was accepted"


def mistakes_fail_the_apply(world: World) -> None:
    def create(name: str, spec: Json) -> Json:
        resource = world.sample("trial.yaml")
        resource["metadata"]["name"] = name
        resource["spec"].update(spec)
        options = ["--dry-run=server", "--output=json", "--filename=-"]
        return json.loads(world.kube.kubectl("create", *options, stdin=json.dumps(resource)))

    def change_storage(storage: Json) -> None:
        world.kube.patch(world.cluster.resource, {"spec": {"storage": storage}}, "--dry-run=server")

    # So kstatus reads a resource that the operator has not seen as in progress.
    assert create("fine", {})["status"]["observedGeneration"] == -1
    ceph = {"secretName": "ceph"}
    mistakes: list[tuple[Callable[[], object], str]] = [
        (lambda: create("a.b", {}), "also that of a Service"),
        (lambda: create("a" * 41, {}), "also that of a Service"),
        (lambda: create("a", {"storage": {}}), "exactly one of"),
        (lambda: create("a", {"storage": {"embedded": {}, "ceph": ceph}}), "exactly one of"),
        (lambda: create("a", {"servers": {"replicas": 2}}), "serves one pod"),
        (lambda: create("a", {"storage": {"embedded": {"size": "lots"}}}), "size"),
        (lambda: create("a", {"storage": {"ceph": {**ceph, "dataPool": "shardpost-index"}}}), "a different one"),
        (lambda: create("a", {"storage": {"ceph": {**ceph, "systemPool": "shardpost-data"}}}), "a different one"),
        (lambda: create("a", {"replicas": 1}), "unknown field"),
        (lambda: change_storage({"ceph": {"dataPool": "other"}}), "pools cannot change"),
        (lambda: change_storage({"ceph": {"systemPool": None}}), "pools cannot change"),
        (lambda: change_storage({"ceph": None, "embedded": {}}), "kind of storage cannot change"),
    ]
    for attempt, expected in mistakes:
        assert expected in (answer := refusal(attempt)), f"expected {expected!r}: {answer}"


def the_operator_and_its_pods_have_few_rights(world: World) -> None:
    # The namespace does enforce the policy that the running pods passed.
    plain_pod = ["run", "plain", f"--image={world.site.server_image}", "--dry-run=server"]
    assert 'PodSecurity "restricted' in refusal(lambda: world.kube.kubectl(*plain_pod))
    assert all(pod["spec"]["automountServiceAccountToken"] is False for pod in world.cluster.pods())

    def may(action: str) -> bool:
        operator = f"--as=system:serviceaccount:{world.name}:shardpost-operator"
        return subprocess.run(world.kube.command("auth", "can-i", "--quiet", operator, *action.split())).returncode == 0

    assert may("patch deployments")
    forbidden = ["get secrets", "list secrets", "delete persistentvolumeclaims", "create pods", "patch shardpostclusters"]
    assert not list(filter(may, forbidden))
