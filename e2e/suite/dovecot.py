"""The lab's Dovecot, and what a client sees of an account on it or on ShardPost."""

import base64
import hashlib
import imaplib
import poplib
import re
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from . import mail
from .commands import PATIENCE, run
from .fleet import Process
from .kube import Address
from .site import ROOT

PORT = 24140
# What is known, such as "INBOX: UIDNEXT", with its value.
View = dict[str, object]


@dataclass(frozen=True)
class Server:
    """Its ports have no TLS."""

    imap_address: Address
    lmtp_address: Address
    pop3_address: Address
    sieve_address: Address
    password: str

    @staticmethod
    def of(process: Process) -> "Server":
        imap, lmtp, pop3, sieve = (process.address(f"{name}.addr") for name in ("imap", "lmtp", "pop3", "managesieve"))
        return Server(imap, lmtp, pop3, sieve, mail.PASSWORD)

    def deliver(self, user: str, message: bytes) -> None:
        with mail.Lmtp(self.lmtp_address) as lmtp:
            lmtp.deliver(user, message)

    @contextmanager
    def imap(self, user: str) -> Iterator[imaplib.IMAP4]:
        with imaplib.IMAP4(*self.imap_address, timeout=PATIENCE) as imap:
            # imaplib writes a literal and its line end apart.
            imap.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            imap.login(user, self.password)
            yield imap

    def sieve(self, user: str, *requests: bytes) -> list[bytes]:
        """For each, what comes before its OK."""
        login = b'AUTHENTICATE "PLAIN" "%s"' % base64.b64encode(f"\0{user}\0{self.password}".encode())
        answers = []
        with socket.create_connection(self.sieve_address, PATIENCE) as connection, connection.makefile("rb") as replies:
            for request in (b"", login, *requests):
                connection.sendall(request and request + b"\r\n")
                answers.append(b"")
                while not (line := replies.readline()).startswith(b"OK"):
                    assert line and not re.match(rb"NO|BYE", line), line
                    answers[-1] += line
        return answers[2:]

    def view(self, user: str) -> View:
        view: View = {}
        with self.imap(user) as imap:
            view["subscriptions"] = sorted(name for _, name in listed(imap.lsub()))
            for attributes, name in listed(imap.list()):
                if "\\Noselect" not in attributes:
                    view[f"{name}: special use"] = attributes & {"\\Drafts", "\\Sent", "\\Trash", "\\Junk", "\\Archive"}
                    view |= folder_view(imap, user, name)
        with closing(poplib.POP3(*self.pop3_address, timeout=PATIENCE)) as pop3:
            pop3.user(user)
            pop3.pass_(self.password)
            view["UIDLs"] = pop3.uidl()[1]
            pop3.quit()
        for script, active in re.findall(rb'(".*")( ACTIVE)?', self.sieve(user, b"LISTSCRIPTS")[0]):
            view[f"script {script.decode()}"] = (active, self.sieve(user, b"GETSCRIPT " + script)[0])
        return view


def ok(reply: Any) -> Any:
    assert reply[0] == "OK", reply
    return reply[1]


def listed(reply: tuple[str, Any]) -> list[tuple[set[str], str]]:
    lines = [line.decode().split(') "/" ', 1) for line in ok(reply) if line]
    return [(set(attributes[1:].split()), name.strip('"')) for attributes, name in lines]


def folder_view(imap: imaplib.IMAP4, user: str, name: str) -> View:
    view: View = {}
    words = [word.strip('"') for word in re.findall(r'"[^"]*"|\S+', ok(imap.getacl(f'"{name}"'))[0].decode())[1:]]
    view[f"{name}: ACL"] = {who: set(rights) - set("cd") for who, rights in zip(words[::2], words[1::2]) if who != user}
    ok(imap.xatom("GETMETADATA", f'"{name}" (/private/comment)'))
    view[f"{name}: annotations"] = re.findall(r"comment-\w+", str(imap.response("METADATA")))
    is_empty = ok(imap.select(f'"{name}" (CONDSTORE)', readonly=True)) == [b"0"]
    view |= {f"{name}: {code}": imap.response(code)[1] for code in ("UIDVALIDITY", "UIDNEXT", "HIGHESTMODSEQ")}
    for part in [] if is_empty else ok(imap.fetch("1:*", "(UID FLAGS INTERNALDATE MODSEQ BODY.PEEK[])")):
        if isinstance(part, tuple):
            line = part[0].decode()
            uid, modseq, date = (re.findall(it, line)[0] for it in (r"UID (\d+)", r"MODSEQ \((\d+)", r'DATE "(.*?)"'))
            view[f"{name}: UID {uid}: flags"] = set(imaplib.ParseFlags(part[0])) - {b"\\Recent"}
            view[f"{name}: UID {uid}: date"] = datetime.strptime(date.strip(), "%d-%b-%Y %H:%M:%S %z")
            view[f"{name}: UID {uid}: MODSEQ"] = modseq
            view[f"{name}: UID {uid}: content"] = (len(part[1]), hashlib.sha256(part[1]).hexdigest())
    ok(imap.unselect())
    return view


def assert_same(one: View, other: View, *but: str) -> None:
    """`but` are the endings of the keys that may differ."""
    keys = sorted(key for key in one.keys() | other.keys() if not key.endswith(but) and one.get(key) != other.get(key))
    assert not keys, "\n".join([f"{len(keys)} differences", *(f"{key}: {one.get(key)} {other.get(key)}" for key in keys[:20])])


@contextmanager
def new_dovecot(settings: str) -> Iterator[tuple[Server, Path]]:
    """Also gives the folder of the users' homes."""
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir="/run")))
        (folder / "local.conf").write_text(settings)
        cleanup.callback(run, ROOT / "e2e/lab/dovecot", "down", folder)
        run(ROOT / "e2e/lab/dovecot", "up", folder, "--base-port", str(PORT))
        imap, lmtp, pop3, sieve = (("127.0.0.1", PORT + offset) for offset in range(4))
        try:
            yield Server(imap, lmtp, pop3, sieve, "secret"), folder / "home"
        except Exception:
            print("--- dovecot.log", *(folder / "dovecot.log").read_text(errors="replace").splitlines()[-10:], sep="\n")
            raise
