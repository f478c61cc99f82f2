"""One namespace of one Kubernetes cluster, always through a named context."""

import json
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .commands import run, until

Json = Any
Address = tuple[str, int]


@dataclass(frozen=True)
class Kube:
    context: str
    namespace: str

    def command(self, *arguments: str) -> list[str]:
        return ["kubectl", "--context", self.context, "--namespace", self.namespace, *arguments]

    def kubectl(self, *arguments: str, stdin: str = "") -> str:
        return run(*self.command(*arguments), stdin=stdin)

    def helm(self, *arguments: str | Path) -> str:
        return run("helm", "--kube-context", self.context, "--namespace", self.namespace, *arguments)

    def apply(self, resource: Json, *options: str) -> None:
        self.kubectl("apply", "--filename", "-", *options, stdin=json.dumps(resource))

    def patch(self, name: str, change: Json, *options: str) -> None:
        self.kubectl("patch", name, "--type", "merge", "--patch", json.dumps(change), *options)

    def get(self, name: str) -> Json:
        """None if it does not exist."""
        return json.loads(self.kubectl("get", name, "--ignore-not-found", "--output", "json") or "null")

    def select(self, kinds: str, labels: str) -> list[Json]:
        return list(json.loads(self.kubectl("get", kinds, "--selector", labels, "--output", "json"))["items"])

    def ctl(self, pod: str, *arguments: str) -> Json:
        return json.loads(self.kubectl("exec", pod, "--", "shardpostctl", "--json", *arguments))

    def secret(self, name: str, values: dict[str, str]) -> None:
        self.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": values})

    @contextmanager
    def forward(self, target: str, port: int) -> Iterator[Address]:
        with tempfile.NamedTemporaryFile() as log:
            command = self.command("port-forward", "--address", "127.0.0.1", target, f":{port}")
            with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as process:
                try:
                    found = until("port-forward", lambda: re.search(r"127.0.0.1:(\d+) ->", Path(log.name).read_text()))
                    yield "127.0.0.1", int(found[1])
                finally:
                    process.terminate()
