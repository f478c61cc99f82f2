"""Clients of every kind on chosen pods while things break. They may be put off or cut off, but not refused or kept waiting."""

import imaplib
import poplib
import random
import re
import smtplib
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from . import mail
from .commands import PATIENCE, note, until
from .kube import Json
from .traffic import CONNECTION_LOST, INBOX, MOVED, Traffic, ok
from .world import IMAPS, LMTP, POP3S, World

TEMPORARY = re.compile(r"\[(UNAVAILABLE|INUSE|EXPUNGEISSUED|SYS/TEMP|IN-USE)\]")


@dataclass(frozen=True)
class Pod:
    """Reached by its address, which outlasts its container, and so without the API server."""

    world: World
    resource: Json

    @property
    def name(self) -> str:
        return str(self.resource["metadata"]["name"])

    @property
    def address(self) -> str:
        return str(self.resource["status"]["podIP"])

    def now(self) -> Json:
        return self.world.kube.get(f"pod/{self.name}")

    def lmtp(self) -> mail.Lmtp:
        return mail.Lmtp((self.address, LMTP))

    @contextmanager
    def imap(self, user: str) -> Iterator[imaplib.IMAP4]:
        """Ends with no LOGOUT, as the server may have closed the connection."""
        imap = imaplib.IMAP4_SSL(self.address, IMAPS, ssl_context=mail.trusting(self.world.certificate), timeout=PATIENCE)
        with imap.sock, imap.file:
            imap.login(user, mail.PASSWORD)
            yield imap

    @contextmanager
    def pop3(self, user: str) -> Iterator[poplib.POP3]:
        tls = mail.trusting(self.world.certificate)
        with closing(poplib.POP3_SSL(self.address, POP3S, context=tls, timeout=PATIENCE)) as pop3:
            pop3.user(user)
            pop3.pass_(mail.PASSWORD)
            yield pop3

    def ctl(self, *arguments: str) -> Any:
        return self.world.kube.ctl(self.name, *arguments)


class MixedLoad:
    def __init__(self, pods: list[Pod], users: list[str]) -> None:
        self.pods, self.stop = pods, threading.Event()
        self.traffic = [Traffic(user, pods, self.stop) for user in users]
        # By pod, and "served", "put off" or "cut off".
        self.outcomes: Counter[tuple[str, str]] = Counter()
        self.longest = 0.0

    def deliver(self, traffic: Traffic, pod: Pod) -> None:
        with pod.lmtp() as lmtp:
            traffic.deliver_some(lmtp)

    def append(self, traffic: Traffic, pod: Pod) -> None:
        with pod.imap(traffic.user) as imap:
            traffic.append_and_flag(imap)

    def move_or_expunge(self, traffic: Traffic, pod: Pod) -> None:
        with pod.imap(traffic.user) as imap:
            traffic.take_newest(imap)

    def search_and_read(self, traffic: Traffic, pod: Pod) -> None:
        """What was moved stays where it is, so every pod has to find it from then on."""
        if moved := [subject for subject, places in list(traffic.places.items()) if places == {MOVED}]:
            subject = random.choice(moved)
            with pod.imap(traffic.user) as imap:
                ok(imap.select(MOVED, readonly=True))
                (uid,) = ok(imap.uid("SEARCH", "HEADER", "Message-ID", f'"<{subject}@example.org>"'))[0].split()
                (fetched,) = (part[1] for part in ok(imap.uid("FETCH", uid, "(BODY.PEEK[])")) if isinstance(part, tuple))
                assert mail.subject_of(fetched) == subject and traffic.is_intact(fetched)

    def idle(self, traffic: Traffic, pod: Pod) -> None:
        with pod.imap(traffic.user) as imap:
            ok(imap.select(INBOX, readonly=True))
            imap.send(b"idle IDLE\r\n")
            self.stop.wait(2)
            imap.send(b"DONE\r\n")
            while not (line := imap.readline()).startswith(b"idle "):
                if not line:
                    raise ConnectionResetError
            ok((line.split()[1].decode(), [line]))

    def list_maildrop(self, traffic: Traffic, pod: Pod) -> None:
        with pod.pop3(traffic.user) as pop3:
            ids = [line.split()[1] for line in pop3.uidl()[1]]
            assert len(set(ids)) == len(ids)
            pop3.quit()

    def outcome(self, visit: Callable[[], None]) -> str:
        try:
            visit()
        except smtplib.SMTPResponseException as refusal:
            assert 400 <= refusal.smtp_code < 500, refusal
        except smtplib.SMTPRecipientsRefused as refusal:
            assert all(400 <= code < 500 for code, _ in refusal.recipients.values()), refusal
        except CONNECTION_LOST as error:
            assert "timed out" not in str(error), f"no answer in {PATIENCE} s"
            return "cut off"
        except (imaplib.IMAP4.error, poplib.error_proto) as refusal:
            if "-ERR EOF" in str(refusal):
                return "cut off"
            if not TEMPORARY.search(str(refusal)):
                raise
        else:
            return "served"
        return "put off"

    def client(self, pod: Pod, kinds: list[Callable[[Traffic, Pod], None]]) -> None:
        """Each keeps to one pod, so that a broken pod does not hold up the load on the others."""
        try:
            while not self.stop.wait(random.uniform(0.5, 2.5)):
                started = time.monotonic()
                self.outcomes[pod.name, self.outcome(partial(random.choice(kinds), random.choice(self.traffic), pod))] += 1
                self.longest = max(self.longest, time.monotonic() - started)
        except BaseException:
            self.stop.set()
            raise

    def wait_for(self, outcome: str, pods: list[Pod], more: int = 4) -> None:
        wanted = {pod.name: self.outcomes[pod.name, outcome] + more for pod in pods}

        def look() -> bool:
            assert not self.stop.is_set(), "a client has failed"
            return all(self.outcomes[name, outcome] >= count for name, count in wanted.items())

        until(f"clients of {', '.join(wanted)} to be {outcome}", look)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Afterwards, nothing may be lost or doubled."""
        kinds: list[list[Callable[[Traffic, Pod], None]]] = [[self.deliver], [self.append, self.move_or_expunge]]
        kinds += [[self.search_and_read, self.idle, self.list_maildrop]]
        with ThreadPoolExecutor(len(self.pods) * len(kinds)) as pool:
            clients = [pool.submit(self.client, pod, some) for pod in self.pods for some in kinds]
            try:
                yield
            finally:
                self.stop.set()
                for client in clients:
                    client.result()
        figures = sum((each.check() for each in self.traffic), Counter[str]())
        figures["flags"] = sum(len(each.flagged) for each in self.traffic)
        assert all(figures[what] for what in ("deliveries", "moves", "expunges", "flags")), figures
        note(", ".join(f"{count} {what}" for what, count in figures.items()) + "; none lost or doubled")
        visits = Counter[str]()
        for (_, outcome), count in self.outcomes.items():
            visits[outcome] += count
        note(f"visits: {dict(visits)}; the longest took {self.longest:.0f} s")
