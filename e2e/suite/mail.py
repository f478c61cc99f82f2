"""Messages, and clients for LMTP and IMAP. Envelopes only ever carry the example addresses made here."""

import imaplib
import os
import random
import re
import smtplib
import ssl
from pathlib import Path

from .commands import PATIENCE, note
from .kube import Address

SENDER = "sender@example.org"
PASSWORD = "e2e-password"
TRACE_HEADERS = re.compile(rb"(?:(?:Return-Path|Delivered-To|Received):.*\r\n(?:[ \t].*\r\n)*)+")


def generated(subject: str, size: int = 2000) -> bytes:
    """With 8-bit bytes and lines that start with a dot. The same subject gives the same message."""
    noise = random.Random(subject).randbytes(size).translate(None, b"\0\r\n")
    body = b"".join(b"." + noise[at : at + 70] + b"\r\n" for at in range(0, len(noise), 70))
    head = f"From: {SENDER}\r\nSubject: {subject}\r\nMessage-ID: <{subject}@example.org>\r\n\r\n"
    return head.encode() + body


def samples() -> list[bytes]:
    """Always with one message of several chunks."""
    large = generated("large", 12 << 20)
    folder = os.environ.get("SHARDPOST_TEST_MAIL")
    if not folder:
        note("SHARDPOST_TEST_MAIL is not set: using generated mail")
        return [large, *(generated(f"sample-{number}", number * 97) for number in range(200))]
    files = sorted(Path(folder).rglob("*.eml"))
    assert files, f"no .eml file under {folder}"
    note(f"{len(files)} sample messages and one generated")
    return [large, *(as_sent(file.read_bytes()) for file in files)]


def as_sent(file: bytes) -> bytes:
    message = re.sub(rb"\r?\n", b"\r\n", re.sub(rb"\AFrom (?!\s*:).*\n", b"", file))
    return message if message.endswith(b"\r\n") else message + b"\r\n"


def is_delivery_of(fetched: bytes, sent: bytes) -> bool:
    """Only trace headers are added. IMAP cannot carry NUL, so there alone a byte may differ."""
    added = len(fetched) - len(sent)
    if added <= 0 or not TRACE_HEADERS.fullmatch(fetched[:added]):
        return False
    return fetched[added:] == sent or all(got == byte or byte == 0 for got, byte in zip(fetched[added:], sent))


def subject_of(message: bytes) -> str:
    return str(re.findall(rb"(?m)^Subject: (.*?)\r?$", message)[0].decode())


class Lmtp(smtplib.LMTP):
    def __init__(self, address: Address) -> None:
        super().__init__(*address, local_hostname="e2e.example.org", timeout=PATIENCE)

    def deliver(self, recipient: str, message: bytes) -> None:
        """Raises unless the reply is 250."""
        assert recipient.endswith("@example.org")
        self.sendmail(SENDER, [recipient], message, mail_options=["BODY=8BITMIME"])


def trusting(certificate: Path) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=certificate)
    # Pods are reached by address.
    context.check_hostname = False
    return context


def fetch_all(imap: imaplib.IMAP4, mailbox: str = "INBOX") -> list[bytes]:
    status, counts = imap.select(mailbox)
    assert status == "OK", counts
    if counts[0] == b"0":
        return []
    status, parts = imap.fetch("1:*", "(BODY.PEEK[])")
    assert status == "OK", parts
    return [part[1] for part in parts if isinstance(part, tuple)]


def subjects(imap: imaplib.IMAP4, mailbox: str = "INBOX") -> list[str]:
    return [subject_of(message) for message in fetch_all(imap, mailbox)]
