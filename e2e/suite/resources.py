"""ShardPost's resources, as a scenario waits for them and changes them."""

import re
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from .commands import until
from .kube import Json, Kube


@dataclass(frozen=True)
class Resource:
    kind: ClassVar[str]
    kube: Kube
    name: str

    @property
    def resource(self) -> str:
        return f"{self.kind.lower()}.shardpost.io/{self.name}"

    def apply(self, spec: Json) -> Self:
        self.kube.apply({"apiVersion": "shardpost.io/v1alpha1", "kind": self.kind, "metadata": {"name": self.name}, "spec": spec})
        return self

    def change(self, spec: Json) -> None:
        self.kube.patch(self.resource, {"spec": spec})

    def status(self) -> Json:
        return self.kube.get(self.resource)["status"]

    def holds(self, condition: str) -> bool:
        return any((each["type"], each["status"]) == (condition, "True") for each in self.status().get("conditions", []))

    def wait_for(self, reason: str, message: str = "") -> str:
        """Waits for the Ready condition of the current spec to say this, and returns its message."""

        def look() -> str | None:
            resource = self.kube.get(self.resource)
            for condition in resource["status"].get("conditions", []):
                current = condition["observedGeneration"] == resource["metadata"]["generation"]
                if current and condition["type"] == "Ready" and re.fullmatch(reason, condition["reason"]):
                    return str(condition["message"]) if re.search(message, condition["message"]) else None
            return None

        return until(f"{self.resource} to report {reason} {message}", look)

    def delete(self) -> None:
        self.kube.kubectl("delete", self.resource, "--ignore-not-found")


class Mark(Resource):
    kind = "ClusterMark"


class Job(Resource):
    kind = "Job"


class Migration(Resource):
    kind = "Migration"


class Cluster(Resource):
    kind = "ShardPostCluster"

    def children(self, kinds: str, component: str) -> list[Json]:
        return self.kube.select(kinds, f"app.kubernetes.io/instance={self.name},app.kubernetes.io/component={component}")

    def pods(self, role: str = "server") -> list[Json]:
        return [pod for pod in self.children("pods", role) if "deletionTimestamp" not in pod["metadata"]]

    def incarnations(self) -> set[tuple[str, int]]:
        """Changes when a pod is replaced or restarts."""
        return {(pod["metadata"]["uid"], pod["status"]["containerStatuses"][0]["restartCount"]) for pod in self.pods()}

    def wait_until_ready(self) -> None:
        self.wait_for("Serving")

    def ctl(self, *arguments: str) -> Any:
        return self.kube.ctl(self.pods()[0]["metadata"]["name"], *arguments)

    def delete(self) -> None:
        super().delete()
        kinds = "pods,deployments,services,jobs.batch,configmaps"
        labels = f"app.kubernetes.io/instance={self.name},app.kubernetes.io/component!=storage"
        until(f"{self.resource} to go", lambda: not self.kube.select(kinds, labels))
