"""A real S3 server in the lab: SeaweedFS, with TLS and keys."""

import json
import os
import secrets
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .certificates import Authority
from .commands import run, until
from .kube import Json
from .world import World

PORT, MASTER, BUCKET = 8333, "127.0.0.1:9333", "backups"


def is_listening(host: str) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((host, PORT)) == 0


@contextmanager
def running(world: World) -> Iterator[Json]:
    """Gives `spec.backup.s3` for an empty bucket. Every cluster may use its Secret."""
    node, folder = os.environ["NODE_IP"], Path(tempfile.mkdtemp(dir=world.dir))
    authority, (key_id, secret) = Authority(folder), (secrets.token_hex(10), secrets.token_hex(20))
    certificate, key = authority.issue("s3", f"IP:{node}")
    identity = {"name": "mail", "credentials": [{"accessKey": key_id, "secretKey": secret}], "actions": ["Read", "Write", "List"]}
    (folder / "identities.json").write_text(json.dumps({"identities": [identity]}))
    command = [world.lab.seaweedfs, "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
    command += ["-master.volumeSizeLimitMB=64", "-volume.max=20", "-volume.minFreeSpace=0", "-filer.localSocket=filer.sock"]
    command += ["-s3", f"-s3.ip.bind={node}", f"-s3.port={PORT}", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock"]
    command += ["-s3.config=identities.json", f"-s3.cert.file={certificate}", f"-s3.key.file={key}"]
    log = folder / "log"
    with log.open("wb") as output, subprocess.Popen(command, cwd=folder, stdout=output, stderr=output) as process:
        try:
            until("the S3 server to start", lambda: process.poll() is not None or is_listening(node))
            assert process.poll() is None, log.read_text()
            assert "created" in run(world.lab.seaweedfs, "shell", f"-master={MASTER}", stdin=f"s3.bucket.create -name {BUCKET}\n")
            keys = {"AWS_ACCESS_KEY_ID": key_id, "AWS_SECRET_ACCESS_KEY": secret, "ca.crt": authority.certificate.read_text()}
            world.kube.secret("s3", keys)
            world.share("s3", "*")
            place = {"endpoint": f"https://{node}:{PORT}", "bucket": BUCKET, "prefix": "mail/1"}
            yield {**place, "credentialsSecretName": "s3", "caSecret": {"name": "s3", "key": "ca.crt"}}
        finally:
            process.kill()
