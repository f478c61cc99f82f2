"""What the scenarios share. Each part is set up when it is first used, and removed at the end."""

import imaplib
import json
import re
import secrets
import tempfile
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from . import mail
from .ceph import Ceph
from .commands import PATIENCE, run, until
from .kube import Address, Json, Kube
from .site import ROOT, Lab, Site

IMAP, IMAPS, LMTP, HTTP = 1143, 1993, 2424, 8080
CRD = "crd/shardpostclusters.shardpost.io"
USERS = [f"user{number}@example.org" for number in range(100)]
PASSWD = "".join(f"{user}:{{PLAIN}}{mail.PASSWORD}\n" for user in USERS)


@dataclass(frozen=True)
class Cluster:
    """A ShardPostCluster."""

    kube: Kube
    name: str

    @property
    def resource(self) -> str:
        return f"shardpostcluster/{self.name}"

    def children(self, kinds: str, component: str) -> list[Json]:
        return self.kube.select(kinds, f"app.kubernetes.io/instance={self.name},app.kubernetes.io/component={component}")

    def pods(self) -> list[Json]:
        return [pod for pod in self.children("pods", "server") if "deletionTimestamp" not in pod["metadata"]]

    def incarnations(self) -> set[tuple[str, int]]:
        """Changes when a pod is replaced or restarts."""
        return {(pod["metadata"]["uid"], pod["status"]["containerStatuses"][0]["restartCount"]) for pod in self.pods()}

    def status(self) -> Json:
        return self.kube.get(self.resource)["status"]

    def wait_for(self, reason: str, message: str = "") -> str:
        """Waits for the Ready condition of the current spec to say this, and returns its message."""

        def look() -> str | None:
            cluster = self.kube.get(self.resource)
            for condition in cluster["status"].get("conditions", []):
                current = condition["observedGeneration"] == cluster["metadata"]["generation"]
                if current and (condition["type"], condition["reason"]) == ("Ready", reason):
                    return str(condition["message"]) if re.search(message, condition["message"]) else None
            return None

        return until(f"{self.resource} to report {reason} {message}", look)

    def wait_until_ready(self) -> None:
        self.wait_for("Serving")

    def change(self, spec: Json) -> None:
        self.kube.patch(self.resource, {"spec": spec})

    def delete(self) -> None:
        self.kube.kubectl("delete", self.resource, "--ignore-not-found")
        remains = "pods,deployments,services"
        until(f"{self.resource} to go", lambda: not self.children(remains, "server") + self.children("cm", "config"))


class World:
    def __init__(self, site: Site, cleanup: ExitStack) -> None:
        self.site, self.cleanup = site, cleanup
        self.name = f"shardpost-e2e-{secrets.token_hex(4)}"
        self.ceph = Ceph(site.ceph_conf, self.name, cleanup)
        self.dir = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.unused_users = iter(USERS)

    @property
    def lab(self) -> Lab:
        assert self.site.lab, "only in the lab"
        return self.site.lab

    def new_user(self) -> str:
        return next(self.unused_users)

    @cached_property
    def kube(self) -> Kube:
        """A namespace of this run's own, under the `restricted` policy, with the operator in it."""
        kube = Kube(self.site.context, self.name)
        kube.kubectl("create", "namespace", self.name)
        self.cleanup.callback(kube.kubectl, "delete", "namespace", self.name)
        kube.kubectl("label", "namespace", self.name, "pod-security.kubernetes.io/enforce=restricted")
        if not self.site.lab and not kube.get(CRD):
            kube.kubectl("create", "--filename", str(ROOT / "config/crd"))
        self.install_operator(kube)
        return kube

    def install_operator(self, kube: Kube) -> None:
        repository, tag = self.site.operator_image.rsplit(":", 1)
        values = ["--set-string", f"image.repository={repository},image.tag={tag}"]
        if not self.site.lab:
            values += ["--set", f"watchNamespace={self.name},installCRDs=false"]
        kube.helm("install", "shardpost", ROOT / "charts/shardpost", "--wait", f"--timeout={PATIENCE}s", *values)

    @cached_property
    def certificate(self) -> Path:
        certificate, key = self.dir / "tls.crt", self.dir / "tls.key"
        options = "req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=localhost"
        run("openssl", *options.split(), "-keyout", key, "-out", certificate)
        self.kube.secret("mail-tls", {"tls.crt": certificate.read_text(), "tls.key": key.read_text()})
        return certificate

    def sample(self, file: str) -> Json:
        """From config/samples, with this run's image."""
        path = str(ROOT / "config/samples" / file)
        resource = json.loads(self.kube.kubectl("create", "--dry-run=client", "--output=json", "--filename", path))
        resource["spec"]["image"] = self.site.server_image
        return resource

    @cached_property
    def pools(self) -> dict[str, str]:
        """Those of `cluster`, as its spec names them."""
        return {f"{role}Pool": self.ceph.add_pool(role, role == "data") for role in ("index", "data", "system")}

    @cached_property
    def cluster(self) -> Cluster:
        """The Ceph sample: two pods, and an erasure-coded data pool."""
        assert self.certificate
        self.kube.secret("mail-users", {"passwd": PASSWD})
        self.kube.secret("mail-ceph", self.ceph.add_user("mail", list(self.pools.values())))
        resource = self.sample("ceph.yaml")
        resource["spec"]["storage"]["ceph"].update(self.pools)
        self.kube.apply(resource)
        cluster = Cluster(self.kube, "mail")
        self.kube.kubectl("wait", cluster.resource, "--for=condition=Ready", f"--timeout={PATIENCE}s")
        return cluster

    @contextmanager
    def reach(self, pod: Json, port: int) -> Iterator[Address]:
        if self.site.lab:
            yield pod["status"]["podIP"], port
        else:
            with self.kube.forward(f"pod/{pod['metadata']['name']}", port) as address:
                yield address

    @contextmanager
    def lmtp(self, pod: Json) -> Iterator[mail.Lmtp]:
        with self.reach(pod, LMTP) as address, mail.Lmtp(address) as lmtp:
            yield lmtp

    @contextmanager
    def imap(self, pod: Json, user: str) -> Iterator[imaplib.IMAP4]:
        tls = mail.trusting(self.certificate)
        with self.reach(pod, IMAPS) as address, imaplib.IMAP4_SSL(*address, ssl_context=tls, timeout=PATIENCE) as imap:
            imap.login(user, mail.PASSWORD)
            yield imap

    def http(self, pod: Json, path: str) -> str:
        """Raises unless the status is 200."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with self.reach(pod, HTTP) as (host, port), direct.open(f"http://{host}:{port}{path}", timeout=PATIENCE) as reply:
            return str(reply.read().decode())

    def metric(self, pods: list[Json], series: str) -> int:
        """The sum of the samples whose name and labels start like this."""
        lines = [line for pod in pods for line in self.http(pod, "/metrics").splitlines() if line.startswith(series)]
        assert lines, f"no metric {series}"
        return sum(int(line.split()[-1]) for line in lines)
