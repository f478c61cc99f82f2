"""What the scenarios share. Each part is set up when it is first used, and removed at the end."""

import imaplib
import json
import secrets
import tempfile
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

from . import mail
from .ceph import Ceph
from .commands import PATIENCE, run, until
from .kube import Address, Json, Kube
from .resources import Cluster
from .site import KUBE_LAB, ROOT, Lab, Site

IMAP, IMAPS, POP3S, LMTP, HTTP = 1143, 1993, 1995, 2424, 8080
OPERATOR = "app.kubernetes.io/name=shardpost-operator"
CRD = "crd/shardpostclusters.shardpost.io"
USERS = [f"user{number}@example.org" for number in range(100)]
PASSWD = "".join(f"{user}:{{PLAIN}}{mail.PASSWORD}\n" for user in USERS)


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
            values += ["--set", f"watchNamespace={self.name},installCRDs=false,protectPools=false"]
        kube.helm("package", ROOT / "charts/shardpost", "--destination", self.dir)
        [chart] = self.dir.glob("shardpost-*.tgz")
        kube.helm("install", "shardpost", chart, "--wait", f"--timeout={PATIENCE}s", *values)

    @cached_property
    def certificate(self) -> Path:
        return self.issue_certificate()

    def issue_certificate(self) -> Path:
        """Replaces the Secret's. The file that is returned trusts all so far."""
        certificate, key, trusted = self.dir / "tls.crt", self.dir / "tls.key", self.dir / "trusted.crt"
        options = "req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj"
        run("openssl", *options.split(), f"/O={secrets.token_hex(4)}/CN=localhost", "-keyout", key, "-out", certificate)
        self.kube.secret("mail-tls", {"tls.crt": certificate.read_text(), "tls.key": key.read_text()})
        with trusted.open("a") as file:
            file.write(certificate.read_text())
        return trusted

    @cached_property
    def users_and_certificate(self) -> Path:
        """The Secrets that the samples name."""
        self.kube.secret("mail-users", {"passwd": PASSWD})
        trusted = self.certificate
        for secret in ("mail-users", "mail-tls"):
            self.share(secret, "*")
        return trusted

    def share(self, secret: str, clusters: str) -> None:
        self.kube.kubectl("annotate", "--overwrite", f"secret/{secret}", f"shardpost.io/clusters={clusters}")

    def sample(self, file: str) -> Json:
        """From config/samples, with this run's image."""
        path = str(ROOT / "config/samples" / file)
        resource = json.loads(self.kube.kubectl("create", "--dry-run=client", "--output=json", "--filename", path))
        if resource["kind"] == "ShardPostCluster":
            # No scenario may depend on the time of day.
            resource["spec"].update(image=self.site.server_image, maintenance={"scrubWindow": "never"})
        return resource

    @cached_property
    def pools(self) -> dict[str, str]:
        """Those of `cluster`, as its spec names them."""
        return {f"{role}Pool": self.ceph.add_pool(role, role == "data") for role in ("index", "data", "system")}

    @cached_property
    def cluster(self) -> Cluster:
        """The Ceph sample: two pods, and an erasure-coded data pool."""
        assert self.users_and_certificate
        self.kube.secret("mail-ceph", self.ceph.add_user("mail", list(self.pools.values())))
        resource = self.sample("ceph.yaml")
        resource["spec"]["storage"]["ceph"].update(self.pools)
        self.kube.apply(resource)
        cluster = Cluster(self.kube, "mail")
        self.kube.kubectl("wait", cluster.resource, "--for=condition=Ready", f"--timeout={PATIENCE}s")
        return cluster

    def new_cluster(self, name: str, spec: Json, ceph: Ceph | None = None) -> Cluster:
        """The Ceph sample on a store of its own, with these changes. It is not ready yet.

        On a Ceph that is given, the data pool is erasure coded.
        """
        assert self.users_and_certificate
        is_coded, ceph = ceph is not None, ceph or self.ceph
        index, data = pools = [ceph.add_pool(f"{name}-index"), ceph.add_pool(f"{name}-data", is_coded)]
        self.kube.secret(f"{name}-ceph", ceph.add_user(name, pools))
        resource = self.sample("ceph.yaml")
        resource["metadata"]["name"] = name
        resource["spec"].update(spec, storage={"ceph": {"secretName": f"{name}-ceph", "indexPool": index, "dataPool": data}})
        self.kube.apply(resource)
        return Cluster(self.kube, name)

    def leader(self) -> Json:
        """The operator's pod that holds the Lease."""

        def look() -> Json:
            holder = self.kube.get("lease/shardpost-operator")["spec"].get("holderIdentity")
            return next((pod for pod in self.kube.select("pods", OPERATOR) if pod["metadata"]["name"] == holder), None)

        return until("an operator to lead", look)

    def kill(self, pod: Json) -> None:
        run(KUBE_LAB, "kill", self.lab.kube_dir, pod["status"]["containerStatuses"][0]["containerID"].split("//")[1])

    def kill_operator(self) -> None:
        """With SIGKILL. The pod is replaced, as the kubelet would wait longer with each restart."""
        pod = self.leader()
        self.kill(pod)
        self.kube.kubectl("delete", "pod", pod["metadata"]["name"])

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
