"""ShardPost as `cargo install` leaves it, and as systemd starts it."""

import configparser
import imaplib
import pwd
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from .. import mail
from ..commands import PATIENCE, run, until
from ..packaging import Installer
from ..site import HOME, ROOT
from ..world import World

USER, PASSWORD = "alice@example.org", "secret"
# In place of all addresses, so that the sample's ports are free.
HOST = "127.0.1.43"


@contextmanager
def serving(command: Sequence[str | Path], log: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Fails unless the server becomes ready, and in the end stops well on SIGTERM."""
    with log.open("w") as output, subprocess.Popen(command, cwd=log.parent, stdout=output, stderr=output) as server:
        try:
            until("the server", lambda: server.poll() is not None or 'event="ready"' in log.read_text())
            assert server.poll() is None, log.read_text()
            yield server
        finally:
            server.terminate()
        assert server.wait(PATIENCE) == 0, log.read_text()


def deliver_and_read(lmtp: tuple[str, int], imap: imaplib.IMAP4) -> None:
    messages = [mail.generated("small"), mail.generated("of several chunks", 9 << 20)]
    with mail.Lmtp(lmtp) as client:
        for message in messages:
            client.deliver(USER, message)
    with imap:
        imap.login(USER, PASSWORD)
        assert all(mail.is_delivery_of(*pair) for pair in zip(mail.fetch_all(imap), messages, strict=True))


def try_out(binaries: Path) -> None:
    """As the README says."""
    log = binaries.parent / "log"
    with serving([binaries / "shardpost", "dev"], log):
        until("the instructions", lambda: "Read it" in log.read_text())
        said = dict(re.findall(r"(?m)^  (LMTP|IMAP|Admin) .*[ :](\S+)$", log.read_text()))
        deliver_and_read(("127.0.0.1", int(said["LMTP"])), imaplib.IMAP4("127.0.0.1", int(said["IMAP"]), PATIENCE))
        run(binaries / "shardpostctl", "--socket", log.parent / said["Admin"], "scrub", "--wait", USER)


def cargo_installs_from_git_a_server_that_delivers_and_serves(world: World) -> None:
    with tempfile.TemporaryDirectory(dir=world.dir) as work:
        try_out(Installer(Path(work), HOME / "install").from_git())


def cargo_installs_from_packages_a_server_that_delivers_and_serves(world: World) -> None:
    with tempfile.TemporaryDirectory(dir=world.dir) as work:
        try_out(Installer(Path(work), HOME / "install").from_packages())


def lay_out_host(root: Path, binary: Path) -> Path:
    """The steps of docs/install.md, below `root`. Returns the unit."""
    settings = root / "etc/shardpost"
    for folder in (settings, root / "usr/local/bin"):
        folder.mkdir(parents=True)
    shutil.copy(binary, root / "usr/local/bin")
    for sample in (ROOT / "config/systemd").iterdir():
        text = re.sub(r"/(usr/local/bin|etc|var/lib|run)/shardpost", rf"{root}\g<0>", sample.read_text())
        (settings / sample.name).write_text(re.sub(r"\[::\]|127\.0\.0\.1", HOST, text))
    (settings / "users").write_text(f"{USER}:{{PLAIN}}{PASSWORD}\n")
    options = f"req -x509 -nodes -newkey ed25519 -subj /CN=mail -addext subjectAltName=IP:{HOST}"
    run("openssl", *options.split(), "-keyout", settings / "mail.key", "-out", settings / "mail.crt")
    run("chmod", "-R", "a+rX", root)
    return settings / "shardpost.service"


def the_systemd_unit_is_valid_and_its_commands_serve_reload_and_stop(world: World) -> None:
    """The lab has no systemd to run it. So the user, the capability and the folders are set up here."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        root, nobody = Path(folder), pwd.getpwnam("nobody")
        path = lay_out_host(root, Path(world.lab.binaries) / "shardpost")
        # A key that it does not know is only a warning.
        verdict = subprocess.run(["systemd-analyze", "verify", path], capture_output=True, text=True)
        assert (verdict.returncode, verdict.stderr) == (0, ""), verdict.stderr
        run("systemd-analyze", "security", "--offline=true", "--threshold=20", path)

        (unit := configparser.ConfigParser()).read(path)
        service = unit["Service"]
        for own in (root / "var/lib" / service["StateDirectory"], root / "run" / service["RuntimeDirectory"]):
            own.mkdir(parents=True)
            shutil.chown(own, nobody.pw_uid)
        capability = "+" + service["AmbientCapabilities"].removeprefix("CAP_").lower()
        command = f"""env {service["Environment"]}
            setpriv --reuid={nobody.pw_uid} --regid={nobody.pw_gid} --clear-groups --no-new-privs
            --inh-caps={capability} --ambient-caps={capability} {service["ExecStart"]}"""
        with serving(command.split(), log := root / "log") as server:
            run(*service["ExecReload"].replace("$MAINPID", str(server.pid)).split())
            until("the reload", lambda: 'event="reloaded"' in log.read_text())
            trust = mail.trusting(path.with_name("mail.crt"))
            deliver_and_read((HOST, 24), imaplib.IMAP4_SSL(HOST, ssl_context=trust, timeout=PATIENCE))
