"""Deliveries, moves and expunges through servers that keep dying, with a record of what was promised."""

import imaplib
import itertools
import random
import re
import smtplib
import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from . import mail

INBOX, MOVED, TRASH = "INBOX", "Moved", "the trash"
FLAGGED = "(\\Flagged)"
CONNECTION_LOST = (OSError, imaplib.IMAP4.abort)


class Server(Protocol):
    def lmtp(self) -> mail.Lmtp: ...

    def imap(self, user: str) -> AbstractContextManager[imaplib.IMAP4]: ...

    def ctl(self, *arguments: str) -> Any: ...


def ok(reply: tuple[str, list[Any]]) -> list[Any]:
    if reply[0] != "OK":
        raise imaplib.IMAP4.error(reply)
    return reply[1]


def append(imap: imaplib.IMAP4, content: bytes) -> str:
    """To the inbox. Returns the text of the OK."""
    reply: Any = imap.append(INBOX, "", "", content)
    return str(ok(reply)[0].decode())


def message(subject: str) -> bytes:
    """Every fourth has several chunks of 64 KiB, so that a kill can leave part of a blob."""
    return mail.generated(subject, 200_000 if int(subject.rsplit("-", 1)[1]) % 4 == 0 else 2000)


class Traffic:
    """Of one user. Nothing is tried twice, so a message that is there twice is the store's fault."""

    def __init__(self, user: str, servers: Sequence[Server], stop: threading.Event, pause: float = 0.05) -> None:
        self.user, self.servers, self.stop, self.pause = user, servers, stop, pause
        self.sent: set[str] = set()
        self.acknowledged: set[str] = set()
        self.appended: set[str] = set()
        self.flagged: set[str] = set()
        self.numbers = itertools.count()
        # Where a message may be once it was to leave the inbox: two places if no answer came.
        self.places: dict[str, set[str]] = {}
        with servers[0].imap(user) as imap:
            ok(imap.create(MOVED))

    def deliver(self) -> None:
        while not self.stop.wait(self.pause):
            try:
                with random.choice(self.servers).lmtp() as lmtp:
                    self.deliver_some(lmtp)
            except smtplib.SMTPResponseException as refusal:
                assert refusal.smtp_code < 500, refusal
            except smtplib.SMTPRecipientsRefused as refusal:
                assert refusal.recipients[self.user][0] < 500, refusal
            except CONNECTION_LOST:
                pass

    def new_subject(self) -> str:
        subject = f"{self.user.split('@')[0]}-{next(self.numbers)}"
        self.sent.add(subject)
        return subject

    def deliver_some(self, lmtp: mail.Lmtp) -> None:
        for _ in range(5):
            subject = self.new_subject()
            lmtp.deliver(self.user, message(subject))
            self.acknowledged.add(subject)

    def append_and_flag(self, imap: imaplib.IMAP4) -> None:
        subject = self.new_subject()
        self.appended.add(subject)
        uid = re.findall(r"APPENDUID \d+ (\d+)", append(imap, message(subject)))[0]
        self.acknowledged.add(subject)
        ok(imap.select(INBOX))
        # With no FETCH in answer, it had been moved.
        if any(re.search(rb"UID %b\b" % uid.encode(), line or b"") for line in ok(imap.uid("STORE", uid, "+FLAGS", FLAGGED))):
            self.flagged.add(subject)

    def is_intact(self, fetched: bytes) -> bool:
        subject = mail.subject_of(fetched)
        return fetched == message(subject) if subject in self.appended else mail.is_delivery_of(fetched, message(subject))

    def move_and_expunge(self) -> None:
        while not self.stop.wait(self.pause):
            try:
                with random.choice(self.servers).imap(self.user) as imap:
                    self.take_newest(imap)
            except CONNECTION_LOST:
                pass

    def take_newest(self, imap: imaplib.IMAP4) -> None:
        count = int(ok(imap.select(INBOX))[0])
        if not count:
            return
        newest = ok(imap.fetch(f"{max(1, count - 2)}:{count}", "(UID BODY.PEEK[HEADER])"))
        for head, header in (part for part in newest if isinstance(part, tuple)):
            uid, subject = re.findall(r"UID (\d+)", head.decode())[0], mail.subject_of(header)
            target = random.choice([MOVED, TRASH])
            # In one step, as several clients can be at this.
            if self.places.setdefault(subject, places := {INBOX, target}) is not places:
                continue
            if target == MOVED:
                ok(imap.uid("MOVE", uid, MOVED))
            else:
                ok(imap.uid("STORE", uid, "+FLAGS", "(\\Deleted)"))
                ok(imap.uid("EXPUNGE", uid))
            self.places[subject] = {target}

    def check(self) -> Counter[str]:
        """Returns the figures."""
        server, found = self.servers[0], []
        with server.imap(self.user) as imap:
            for mailbox in (INBOX, MOVED):
                messages = mail.fetch_all(imap, mailbox)
                with_flag = set(map(int, ok(imap.search(None, "FLAGGED"))[0].split()))
                for number, fetched in enumerate(messages, 1):
                    subject = mail.subject_of(fetched)
                    assert self.is_intact(fetched), f"{subject} has changed"
                    assert subject not in self.flagged or number in with_flag, f"{subject} has lost its flag"
                    found.append((subject, mailbox))
        found += [(removed["message"]["subject"], TRASH) for removed in server.ctl("trash", self.user)]

        copies = Counter(subject for subject, _ in found)
        assert not (lost := (self.acknowledged | set(self.places)) - set(copies)), f"lost: {lost}"
        assert not (doubled := [subject for subject, count in copies.items() if count > 1]), f"doubled: {doubled}"
        assert set(copies) <= self.sent
        astray = [(subject, place) for subject, place in found if place not in self.places.get(subject, {INBOX})]
        assert not astray, f"in the wrong place: {astray}"

        outcomes = list(self.places.values())
        figures = Counter(deliveries=len(self.acknowledged), moves=outcomes.count({MOVED}), expunges=outcomes.count({TRASH}))
        figures["unacknowledged"] = len(self.sent - self.acknowledged) + sum(len(places) > 1 for places in outcomes)
        return figures
