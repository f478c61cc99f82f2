"""Container images for the lab, made with no registry."""

import os
import re
import shutil
from pathlib import Path

from .commands import run, show
from .site import ROOT

SERVER = "localhost/shardpost:e2e"
OPERATOR = "localhost/shardpost-operator:e2e"

NEXT, OLD, CRASHING = (f"localhost/shardpost:{tag}" for tag in ("next", "old", "crashing"))
NEXT_OPERATOR = "localhost/shardpost-operator:next"
SKEWABLE = "localhost/shardpost:skewable"
SPOOL, NEXT_SPOOL = "/var/spool/shardpost", "/var/spool/elsewhere"
# In a pod of SKEWABLE, this file sets the wall clock off by what it holds, such as "+2h".
CLOCK_FILE = f"{SPOOL}/clock"
# The server's image, each with one more variable.
VARIANTS = {
    NEXT: "RELEASE=next",
    OLD: "SHARDPOST_SERVER__WITHHOLD_CAPABILITIES=[quota/online]",
    # No pod has this address, which only listening finds out.
    CRASHING: "SHARDPOST_LMTP__ADDR=192.0.2.1:2424",
}


def buildah(work: Path) -> list[str | Path]:
    storage: list[str | Path] = ["--root", work / "images", "--runroot", work / "images-run", "--storage-driver", "vfs"]
    return ["env", "BUILDAH_ISOLATION=chroot", "buildah", *storage]


def export(work: Path, image: str) -> Path:
    archive = work / (re.sub(r"\W", "-", image) + ".tar")
    run(*buildah(work), "push", "--disable-compression", image, f"oci-archive:{archive}:{image}")
    return archive


def from_files(work: Path, source: Path, image: str, *settings: str) -> None:
    """`source` is a folder or a tar file."""
    container = run(*buildah(work), "from", "scratch").strip()
    run(*buildah(work), "add", container, source, "/")
    if settings:
        run(*buildah(work), "config", *settings, container)
    run(*buildah(work), "commit", "--rm", container, image)


def next_operator(work: Path) -> None:
    """A release that gives pods another folder, made by changing that name in the binary."""
    container = run(*buildah(work), "from", "--pull-never", OPERATOR).strip()
    binary = Path(run(*buildah(work), "mount", container).strip()) / "usr/local/bin/shardpost-operator"
    binary.write_bytes(binary.read_bytes().replace(SPOOL.encode(), NEXT_SPOOL.encode()))
    run(*buildah(work), "commit", "--rm", container, NEXT_OPERATOR)


def skewable(work: Path) -> None:
    container = run(*buildah(work), "from", "--pull-never", SERVER).strip()
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
    for file in (library, *re.findall(r"=> (/\S+)", run("ldd", library))):
        if not (Path(run(*buildah(work), "mount", container).strip()) / str(file).lstrip("/")).exists():
            run(*buildah(work), "copy", container, Path(file).resolve(), file)
    variables = [f"LD_PRELOAD={library}", f"FAKETIME_TIMESTAMP_FILE={CLOCK_FILE}", "FAKETIME_CACHE_DURATION=1"]
    variables += ["FAKETIME_DONT_FAKE_MONOTONIC=1", "FAKETIME_FORCE_MONOTONIC_FIX=0", "NO_FAKE_STAT=1"]
    run(*buildah(work), "config", *(f"--env={variable}" for variable in variables), container)
    run(*buildah(work), "commit", "--rm", container, SKEWABLE)


def export_all(work: Path) -> list[Path]:
    for image, variable in VARIANTS.items():
        container = run(*buildah(work), "from", "--pull-never", SERVER).strip()
        run(*buildah(work), "config", "--env", variable, container)
        run(*buildah(work), "commit", "--rm", container, image)
    next_operator(work)
    skewable(work)
    return [export(work, image) for image in (SERVER, OPERATOR, NEXT_OPERATOR, SKEWABLE, *VARIANTS)]


def from_binaries(work: Path, built: dict[str, Path]) -> list[Path]:
    """Each holds binaries of this build and the libraries that they link. The first is its entry point."""
    for names, image in ((["shardpost", "shardpostctl"], SERVER), (["shardpost-operator"], OPERATOR)):
        root = work / names[0]
        (root / "usr/local/bin").mkdir(parents=True)
        binaries = [shutil.copy(built[name], root / "usr/local/bin") for name in names]
        for library in set(re.findall(r"(/\S+) \(0x", run("ldd", *binaries))):
            copy = root / library.lstrip("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, copy)
        from_files(work, root, image, "--entrypoint", f'["/usr/local/bin/{names[0]}"]', "--env", "PATH=/usr/local/bin")
    return export_all(work)


def from_dockerfile(work: Path) -> list[Path]:
    """The shipped Dockerfile in the dev profile, on this machine's Debian release, Rust and crates."""
    release = re.findall(r"(?m)^VERSION_CODENAME=(\w+)", Path("/etc/os-release").read_text())[0]
    apt = Path("/etc/apt")
    sources = [file for pattern in ("sources.list", "sources.list.d/debian.sources") for file in apt.glob(pattern)]
    base = work / "base.tar"
    hook = "--setup-hook=sync-in /etc/apt/apt.conf.d /etc/apt/apt.conf.d"
    show("mmdebstrap", "--quiet", "--variant=apt", hook, release, base, *sources)
    from_files(work, base, "localhost/base:e2e")

    toolchain = run("rustc", "--print", "sysroot").strip()
    crates = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo")) / "registry"
    container = run(*buildah(work), "from", "--pull-never", "localhost/base:e2e").strip()
    install = "apt-get -qq update && apt-get -qq install --no-install-recommends gcc libc6-dev make"
    run(*buildah(work), "run", container, "sh", "-c", install)
    path = "PATH=/opt/rust/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    run(*buildah(work), "config", "--env", path, "--env", "CARGO_HOME=/opt/cargo", "--env", "CARGO_NET_OFFLINE=true", container)
    run(*buildah(work), "commit", "--rm", container, "localhost/rust:e2e")

    # Shared by the two builds, and by later runs.
    cache = work.parent / "dockerfile-target"
    cache.mkdir(exist_ok=True)
    options = ["--pull-never", "--build-arg=PROFILE=dev"]
    options += ["--build-arg=BASE_IMAGE=localhost/base:e2e", "--build-arg=BUILD_IMAGE=localhost/rust:e2e"]
    options += [f"--volume={toolchain}:/opt/rust:ro", f"--volume={crates}:/opt/cargo/registry", f"--volume={cache}:/target"]
    for target, image in (("server", SERVER), ("operator", OPERATOR)):
        show(*buildah(work), "build", *options, "--target", target, "--tag", image, ROOT)
    return export_all(work)
