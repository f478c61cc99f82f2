"""Installs, builds, starts the lab, runs the scenarios inside it, and removes it."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from . import images
from .commands import run, show
from .site import CEPH_LAB, HOME, KUBE_LAB, ROOT, Lab, Site

PACKAGES = ["build-essential", "ceph-common", "ceph-mon", "ceph-osd", "libfaketime", "librados-dev", "prometheus"]
PACKAGES += ["fetchmail", "haproxy", "isync", "ldap-utils", "neomutt", "offlineimap3", "python3-cryptography", "slapd"]
PACKAGES += ["libsasl2-modules", "postfix", "redis-server", "rspamd", "sasl2-bin", "sieve-connect"]
PACKAGES += [f"dovecot-{part}" for part in ("imapd", "lmtpd", "managesieved", "pop3d", "sieve")]
FULL_PACKAGES = ["git", "mmdebstrap", "procps", "systemd"]


def build() -> dict[str, Path]:
    """Returns the executables by name."""
    command = "cargo build --workspace --all-features --bins --test conformance --message-format json-render-diagnostics"
    output = subprocess.run(command.split(), cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
    artifacts = [json.loads(line) for line in output.splitlines()]
    return {each["target"]["name"]: Path(each["executable"]) for each in artifacts if each.get("executable")}


def install_imapclient() -> Path:
    """Debian does not have it. Returns a Python that does."""
    prefix = HOME / "imapclient"
    if not any(prefix.glob("conda-meta/imapclient-*")):
        show("micromamba", "create", "-qy", "-p", prefix, "--override-channels", "-c", "conda-forge", "imapclient=3", "python=3.12")
    return prefix / "bin/python"


def install_seaweedfs() -> Path:
    """An S3 server that starts in seconds."""
    prefix = HOME / "seaweedfs"
    if not any(prefix.glob("conda-meta/seaweedfs-*")):
        show("micromamba", "create", "-qy", "-p", prefix, "--override-channels", "-c", "conda-forge", "seaweedfs=4")
    return prefix / "bin/weed"


def in_lab(full: bool, only: str) -> int:
    if os.geteuid() != 0:
        sys.exit("e2e/run: the lab needs root; see --help for using another cluster")
    tools = HOME / "kube-tools"
    show(ROOT / "e2e/install", *PACKAGES, *(FULL_PACKAGES if full else []))
    show(KUBE_LAB, "install", tools)
    imapclient_python, seaweedfs = install_imapclient(), install_seaweedfs()
    if full:
        # The lab has no route out, and `cargo vendor` wants those of every platform.
        show("cargo", "fetch", "--locked", "--manifest-path", ROOT / "Cargo.toml")
    built = build()

    with ExitStack() as cleanup:
        work = Path(tempfile.mkdtemp(prefix="e2e-", dir=HOME))
        cleanup.callback(run, "rm", "-rf", "--one-file-system", work)
        kube, ceph = work / "kube", work / "ceph"
        conformance = shutil.copy(built["conformance"], work)
        (binaries := work / "bin").mkdir()
        for name in ("shardpost", "shardpostctl", "kubectl-shardpost"):
            shutil.copy(built[name], binaries)
        print("making the images")
        archives = images.from_dockerfile(work) if full else images.from_binaries(work, built)

        print("starting the lab")
        os.environ["KUBE_PREFIX"] = str(tools)
        # This ends Ceph too, since it is started inside.
        cleanup.callback(show, KUBE_LAB, "down", kube)
        run(KUBE_LAB, "up", kube)
        for archive in archives:
            run(KUBE_LAB, "load", kube, archive)
        inside: list[str | Path] = [KUBE_LAB, "exec", kube]
        address = run(*inside, "printenv", "NODE_IP").strip()
        run(*inside, CEPH_LAB, "up", ceph, "--osds", "3", "--store", "bluestore" if full else "memstore", "--addr", address)

        lab = Lab(str(ceph), str(kube), str(conformance), str(binaries), str(imapclient_python), str(seaweedfs), full)
        site = Site("lab", str(ceph / "ceph.conf"), images.SERVER, images.OPERATOR, lab)
        scenarios = [*inside, "env", f"TMPDIR={work}", sys.executable, "-Bum", "suite", "--only", only]
        done = subprocess.run([*scenarios, "--inside", site.to_json()], stdin=subprocess.DEVNULL)
    return done.returncode
