"""Where the scenarios run."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CEPH_LAB = ROOT / "e2e/lab/ceph"
KUBE_LAB = ROOT / "e2e/lab/kube"
# Not under /run, /var/lib or /var/log, which the lab's node replaces with its own.
HOME = Path(os.environ.get("SHARDPOST_E2E_HOME", "/var/tmp/shardpost"))


@dataclass(frozen=True)
class Lab:
    """Throw-away clusters, which a scenario may break."""

    ceph_dir: str
    kube_dir: str
    conformance_binary: str
    binaries: str
    imapclient_python: str
    seaweedfs: str
    full: bool


@dataclass(frozen=True)
class Site:
    context: str
    ceph_conf: str
    server_image: str
    operator_image: str
    lab: Lab | None = None

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @staticmethod
    def from_json(text: str) -> "Site":
        fields = json.loads(text)
        fields["lab"] = Lab(**fields["lab"])
        return Site(**fields)
