"""A Migration moves accounts in from a real Dovecot."""

import os

from ..certificates import Authority
from ..dovecot import PORT, folder_view, new_dovecot
from ..resources import Migration
from ..world import World
from .moving import IMAPS, LIVE, POP3S, SETTINGS, small, use
from .resource import refusal

OLD_NAME = "old-name@example.org"


def a_migration_pre_copies_lists_its_failures_and_cuts_over(world: World) -> None:
    node, folder = os.environ["NODE_IP"], world.dir / "imports"
    folder.mkdir()
    authority = Authority(folder)
    certificate, key = authority.issue("dovecot", f"IP:{node}")
    settings = SETTINGS + LIVE.format(certificate=certificate, key=key, imaps=IMAPS, pop3s=POP3S) + f"listen = 127.0.0.1, {node}\n"
    cluster, (first, second) = world.cluster, (world.new_user() for _ in range(2))

    def set_secret(second_password: str) -> None:
        values = {"passwords": f"{first}:secret\n{OLD_NAME}:{second_password}\n", "ca.crt": authority.certificate.read_text()}
        metadata = {"name": "dovecot"}
        world.kube.apply({"apiVersion": "v1", "kind": "Secret", "type": "shardpost.io/import", "metadata": metadata, "stringData": values})

    with new_dovecot(settings) as (theirs, _):
        use(theirs, first, [])
        use(theirs, OLD_NAME, [])
        spec = world.sample("import.yaml")["spec"]
        del spec["window"]
        spec["import"].update(accounts=[first, second], sourceUsers={second: OLD_NAME})
        spec["import"]["source"] = {"host": node, "port": IMAPS, "pop3Port": POP3S, "sievePort": PORT + 3}
        migration = Migration(world.kube, "from-dovecot").apply(spec)
        migration.wait_for("Refused", "there is no Secret dovecot")
        assert "only paused and cutover can change" in refusal(lambda: migration.change({"import": {"accounts": [first]}}))

        set_secret("not-the-password")
        migration.wait_for("PreCopyFailed", "failed for 1 accounts")
        status = migration.status()
        assert [failure["account"] for failure in status["import"]["failures"]] == [second], status
        assert status["run"]["counts"]["messages"] > 0 and "not-the-password" not in str(status), status

        set_secret("secret")
        theirs.deliver(first, small("after the pre-copy"))
        world.kill_operator()
        migration.change({"cutover": True})
        migration.wait_for("Done", "2 accounts")
        assert "failures" not in migration.status()["import"]
        assert "cannot be taken back" in refusal(lambda: migration.change({"cutover": False}))
        for ours, old_name in ((first, first), (second, OLD_NAME)):
            with world.imap(cluster.pods()[1], ours) as new, theirs.imap(old_name) as old:
                here, there = folder_view(new, ours, "INBOX"), folder_view(old, old_name, "INBOX")
            assert here == there, (here, there)
        migration.delete()
