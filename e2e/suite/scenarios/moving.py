"""Accounts move in from a real Dovecot, and out to one."""

import subprocess
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from .. import mail
from ..certificates import Authority
from ..commands import PATIENCE, note, run
from ..dovecot import PORT, Server, View, assert_same, new_dovecot, ok
from ..fleet import Process, new_fleet
from ..world import World

ALICE, BOB = "alice@example.org", "bob@example.org"
DRAFTS, SAMPLES, EMPTY = "Entw&APw-rfe", "Lists/&ZeVnLIqe-", "Lists/R&-D empty"
IMAPS, POP3S = PORT + 4, PORT + 5
SETTINGS = """
mail_fsync = never
mail_plugins = acl zlib
protocol imap {
  mail_plugins = acl zlib imap_acl
}
plugin {
  acl = vfile
  acl_user = %u
  acl_anyone = allow
}
"""
LIVE = """
pop3_uidl_format = %g
ssl = yes
ssl_cert = <{certificate}
ssl_key = <{key}
passdb {{
  driver = static
  master = yes
  args = password=master-password
}}
service imap-login {{
  inet_listener imaps {{
    port = {imaps}
  }}
}}
service pop3-login {{
  inet_listener pop3s {{
    port = {pop3s}
  }}
}}
namespace inbox {{
  mailbox Entwürfe {{
    special_use = \\Drafts
  }}
}}
"""
MAILDIR = """
mail_location = maildir:~/Maildir
pop3_uidl_format = %v.%u
pop3_save_uidl = yes
plugin {
  zlib_save = gz
  sieve = file:~/Maildir/sieve;active=~/Maildir/active.sieve
}
"""
USUAL_FOLDERS = ("Drafts:", "Junk:", "Sent:", "Trash:")
NOT_IN_FILES = ("MODSEQ", "special use", "annotations")


@contextmanager
def new_shardpost(world: World) -> Iterator[tuple[Server, Process]]:
    anywhere = {"addr": "127.0.0.1:0"}
    with new_fleet(world, [ALICE, BOB], pop3=anywhere, managesieve=anywhere) as fleet:
        process = fleet.server("ours")
        fleet.runner("runner")
        yield Server.of(process), process


def small(subject: str) -> bytes:
    """Of one size for subjects of one length, so that only their headers tell them apart."""
    return mail.generated(subject, 0) + b"text\r\n\r\nFrom here Wed Jan  1 00:00:00 2020\r\n>From there\r\n"


def samples() -> list[bytes]:
    return mail.samples()[1::8]


def use(server: Server, user: str, messages: list[bytes]) -> None:
    """Leaves gaps among the UIDs, also after the last."""
    for number in range(10):
        server.deliver(user, small(f"early-{number}"))
    with server.imap(user) as imap:
        for name in (DRAFTS, SAMPLES, EMPTY):
            ok(imap.create(f'"{name}"'))
        for name in ("INBOX", SAMPLES):
            ok(imap.subscribe(name))
        ok(imap.append(DRAFTS, r"(\Draft $Label1)", '"29-Feb-2004 23:30:00 -0800"', mail.generated("draft", 1 << 20)))
        for number, message in enumerate(messages):
            ok(imap.append(SAMPLES, f"(k{number % 5})", '"01-Jan-2020 01:00:00 +0200"', message))
        for who, rights in (("carol@example.org", "lrswtk"), ("$staff", "lrt"), ("-dave@example.org", "r")):
            ok(imap.setacl(SAMPLES, who, rights))
        ok(imap.select())
        ok(imap.store("2,4", "+FLAGS", r"(\Seen \Answered \Flagged $Forwarded work)"))
        ok(imap.store("1,5:7,*", "+FLAGS", r"(\Deleted)"))
        ok(imap.expunge())
        ok(imap.store("2", "+FLAGS", r"(\Deleted)"))
        ok(imap.check())
    server.sieve(user, b'PUTSCRIPT "main" "keep;"', 'PUTSCRIPT "später" "stop;"'.encode(), b'SETACTIVE "main"')


def count(view: View) -> int:
    return sum(key.endswith(": content") for key in view)


def failed(process: Process, *arguments: str) -> str:
    """What a command says that leaves something behind."""
    command: list[str | Path] = [process.binaries / "shardpostctl", "--socket", process.socket, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 1, done
    return done.stdout


@contextmanager
def mail_arriving(server: Server, user: str) -> Iterator[None]:
    stop = threading.Event()

    def deliver() -> None:
        for number in range(2000):
            server.deliver(user, small(f"meanwhile-{number}"))
            if stop.wait(0.05):
                return

    with ThreadPoolExecutor(1) as pool:
        delivering = pool.submit(deliver)
        try:
            yield
        finally:
            stop.set()
        delivering.result()


def fetchmail(server: Server, home: Path) -> int:
    """Returns how many messages it has downloaded so far."""
    (home / "mail").mkdir(parents=True, exist_ok=True)
    host, port = server.pop3_address
    # With a delivery program of its own, it sends no mail anywhere.
    (home / "rc").write_text(
        f'poll {host} protocol pop3 service {port} uidl user "{ALICE}" password "{server.password}" '
        f'sslproto "" keep no rewrite mda "cat > $(mktemp -p {home}/mail)"\n'
    )
    (home / "rc").chmod(0o600)
    command = ["env", f"FETCHMAILHOME={home}", "fetchmail", f"--fetchmailrc={home}/rc", f"--pidfile={home}/pid", "--nosyslog"]
    done = subprocess.run(command, capture_output=True, timeout=PATIENCE)
    # 1 says that there is no new mail.
    assert done.returncode in (0, 1), done
    return len(list((home / "mail").iterdir()))


def mbsync(server: Server, home: Path) -> set[tuple[Path, int]]:
    """Returns its files, whose names have the flags, and when each was written."""
    (home / "mail").mkdir(parents=True, exist_ok=True)
    host, port = server.imap_address
    (home / "rc").write_text(
        f"IMAPStore far\nHost {host}\nPort {port}\nUser {ALICE}\nPass {server.password}\nTimeout {PATIENCE}\n"
        "SSLType None\nAuthMechs LOGIN\n\n"
        f"MaildirStore near\nPath {home}/mail/\nInbox {home}/mail/INBOX\nSubFolders Verbatim\n\n"
        "Channel all\nFar :far:\nNear :near:\nPatterns *\nCreate Near\nSyncState *\n"
    )
    run("env", f"HOME={home}", "mbsync", "--config", home / "rc", "--all")
    return {(file, file.stat().st_mtime_ns) for file in (home / "mail").rglob("*:2,*")}


def accounts_move_from_a_live_dovecot_and_clients_download_nothing_again(world: World) -> None:
    folder = world.dir / "moving"
    (folder / "other").mkdir(parents=True)
    authority, stranger = Authority(folder), Authority(folder / "other")
    certificate, key = authority.issue("dovecot", "IP:127.0.0.1")
    (folder / "password").write_text("master-password\n")
    settings = SETTINGS + LIVE.format(certificate=certificate, key=key, imaps=IMAPS, pop3s=POP3S)
    with new_dovecot(settings) as (theirs, _), new_shardpost(world) as (ours, process):
        command = f"import imap --host 127.0.0.1 --sieve-port {PORT + 3} --master-user mover --wait {ALICE} {BOB}".split()
        command += ["--password-file", str(folder / "password")]
        implicit = [*command, "--port", str(IMAPS), "--pop3-port", str(POP3S), "--source-ca"]
        starttls = [*command, "--security", "starttls", "--port", str(PORT), "--pop3-port", str(PORT + 2), "--source-ca"]
        use(theirs, ALICE, samples())
        use(theirs, BOB, [])
        with theirs.imap(ALICE) as imap:
            ok(imap.xatom("SETMETADATA", f'{DRAFTS} (/private/comment "comment-mine")'))
            ok(imap.setacl(DRAFTS, "anyone", "l"))
        untouched = theirs.view(BOB)
        assert failed(process, *implicit, str(stranger.certificate), "--pre-copy").count("invalid peer certificate") == 2

        with mail_arriving(theirs, ALICE):
            process.ctl(*implicit, str(authority.certificate), "--pre-copy")
            assert_same(untouched, ours.view(BOB), "MODSEQ")
            with theirs.imap(ALICE) as imap:
                ok(imap.rename(f'"{EMPTY}"', "Renamed"))
                ok(imap.select(SAMPLES))
                ok(imap.store("1:3", "FLAGS", r"(\Deleted)"))
                ok(imap.store("4:9", "FLAGS", r"(\Seen later)"))
                ok(imap.expunge())
            process.ctl(*starttls, str(authority.certificate), "--pre-copy", "--quick")

        theirs.deliver(ALICE, small("last"))
        popped, synced = fetchmail(theirs, folder / "fetchmail"), mbsync(theirs, folder / "mbsync")
        before = theirs.view(ALICE)
        assert popped > 5 and len(synced) == count(before)
        process.ctl(*implicit, str(authority.certificate), "--final")
        for user, view in ((ALICE, before), (BOB, untouched)):
            assert_same(view, theirs.view(user))
            assert_same(view, ours.view(user))

        assert (fetchmail(ours, folder / "fetchmail"), mbsync(ours, folder / "mbsync")) == (popped, synced)
        ours.deliver(ALICE, small("after-the-move"))
        assert len(mbsync(ours, folder / "mbsync") - synced) == 1 and fetchmail(ours, folder / "fetchmail") == popped + 1
        note(f"mbsync kept {len(synced)} messages and fetchmail {popped}")


def a_message_that_dovecot_cannot_read_is_named_and_comes_with_the_next_pass(world: World) -> None:
    (password := world.dir / "own-password").write_text("secret\n")
    with new_dovecot(SETTINGS + MAILDIR) as (theirs, homes), new_shardpost(world) as (ours, process):
        use(theirs, ALICE, [small(f"filed-{number}") for number in range(5)])
        expected = theirs.view(ALICE)
        # One in each folder. Those in the inbox have one size, so POP3 is asked for its header too.
        broken = [file for file in (homes / ALICE / "Maildir").rglob("*:2,*") if file.name.endswith((",b", ",T"))]
        assert len(broken) == 2
        for file in broken:
            file.chmod(0)
        ports = f"--port {PORT} --pop3-port {PORT + 2} --sieve-port {PORT + 3}"
        command = [*f"import imap --host 127.0.0.1 --security none {ports} --wait {ALICE} --password-file".split(), str(password)]
        report = failed(process, *command, "--pre-copy")
        assert "INBOX: UID 3:" in report and "日本語: UID 2:" in report, report
        assert count(ours.view(ALICE)) == count(expected) - 2
        for file in broken:
            file.chmod(0o600)
        process.ctl(*command, "--final")
        assert_same(expected, ours.view(ALICE))


def dovecots_maildir_and_mbox_import_as_dovecot_serves_them(world: World) -> None:
    messages = samples()
    with new_shardpost(world) as (ours, process):
        with new_dovecot(SETTINGS + MAILDIR) as (theirs, homes):
            use(theirs, ALICE, messages)
            # POP3 writes the UIDLs down.
            theirs.view(ALICE)
            maildir = homes / ALICE / "Maildir"
            # As another program delivers, with no word to Dovecot.
            for name, text in (("9.M20P1.h", b"A: b\n\nc\r\n\0\rd"), ("9.M3P1.h", small("crlf")), ("10.h", b"A: b\n")):
                (maildir / f".{DRAFTS}/new" / name).write_bytes(text)
            scripts = ["--sieve", str(maildir / "sieve"), "--active-script", str(maildir / "active.sieve")]
            process.ctl("import", "maildir", "--account", ALICE, str(maildir), *scripts, "--final")
            assert_same(served := theirs.view(ALICE), ours.view(ALICE), *NOT_IN_FILES)
            assert count(served) == len(messages) + 9

        with new_dovecot(SETTINGS + "mail_location = mbox:~/mail\n") as (theirs, homes):
            use(theirs, BOB, messages)
            served = theirs.view(BOB)
            process.ctl("import", "mbox", "--account", BOB, str(homes / BOB / "mail"), "--final")
            # mbox files are added to the folders that every account has. An empty one has no UIDVALIDITY.
            imported = {key: value for key, value in ours.view(BOB).items() if not key.startswith(USUAL_FOLDERS)}
            assert_same(served, imported, *NOT_IN_FILES, "ACL", '"main"', '"später"', f"{EMPTY}: UIDVALIDITY")
            assert count(served) == len(messages) + 6


def dovecot_opens_an_export_with_the_same_uids(world: World) -> None:
    # Only an import can give UIDLs and an order that are not the usual ones.
    (earlier := world.dir / "earlier-maildir" / "cur").mkdir(parents=True)
    (earlier.parent / "dovecot-uidlist").write_text("3 V77 N900\n5 :a\n8 Pold:8 O2 :b\n13 O1 :c\n")
    for name in "abc":
        (earlier / name).write_bytes(small(name))
    with new_dovecot(SETTINGS + MAILDIR) as (theirs, homes), new_shardpost(world) as (ours, process):
        process.ctl("import", "maildir", "--account", ALICE, str(earlier.parent), "--final")
        use(ours, ALICE, samples())
        with ours.imap(ALICE) as imap:
            for name in ("v1.2", "~home", "x" * 255):
                ok(imap.create(name))
                ok(imap.append(name, "()", '"01-Jan-2020 01:00:00 +0200"', small("odd-name")))
        expected = ours.view(ALICE)
        assert "old:8" in str(expected["UIDLs"])
        process.ctl("export", "--maildir", str(homes / ALICE / "Maildir"), ALICE)
        run("chown", "-R", "--reference", homes, homes / ALICE)
        for name, written in (("v1.2", "v1&ICQ-2"), ("~home", "&Ijw-home"), ("x" * 255, "x" * 254)):
            expected = {key.replace(f"{name}: ", f"{written}: "): value for key, value in expected.items()}
        assert_same(expected, theirs.view(ALICE), *NOT_IN_FILES)
