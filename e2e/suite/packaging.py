"""Installs ShardPost outside the checkout, with no network."""

import hashlib
import json
import shutil
from pathlib import Path

from .commands import run
from .site import ROOT

# Enough for all dependencies on a slow machine, when nothing is cached.
BUILD_SECONDS = 3600


class Installer:
    """Cargo with a folder of sources in place of the registry, and a repository of the checkout's files as they are now.

    The sources and what is compiled of them stay in `cache`. Nothing of ShardPost's own does.
    """

    def __init__(self, work: Path, cache: Path) -> None:
        self.work, self.repository = work, work / "repository"
        self.sources, self.target = cache / "sources", cache / "target"
        for name in run("git", "-C", ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0"):
            if (ROOT / name).is_file():
                (self.repository / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, self.repository / name)
        for arguments in ("init --quiet", "add --all", "commit --quiet --message=Snapshot"):
            run("git", "-C", self.repository, "-c", "user.name=e2e", "-c", "user.email=e2e@example.org", *arguments.split())
        self.manifest = f"--manifest-path={self.repository}/Cargo.toml"
        # This also removes the packages that an earlier run has added.
        replacement = run("cargo", "vendor", "--frozen", "--versioned-dirs", self.manifest, self.sources)
        (work / "cargo").mkdir()
        (work / "cargo/config.toml").write_text(replacement)

    def from_git(self) -> Path:
        return self.install("from-git", "--git", self.repository.as_uri(), "mailserver")

    def from_packages(self) -> Path:
        """Cargo checks each against the sum in the lock file of `mailserver`'s package, so no other can stand in."""
        run("cargo", "package", "--workspace", "--frozen", "--no-verify", self.manifest, "--target-dir", self.work)
        for package in self.work.glob("package/*.crate"):
            run("tar", "--extract", "--file", package, "--directory", self.sources)
            sums = {"package": hashlib.sha256(package.read_bytes()).hexdigest(), "files": {}}
            (self.sources / package.stem / ".cargo-checksum.json").write_text(json.dumps(sums))
        return self.install("from-packages", "--offline", "mailserver")

    def install(self, name: str, *source: str) -> Path:
        """Returns the folder of the binaries."""
        # Cargo takes a package whose version it has compiled before for unchanged.
        if self.target.exists():
            run("cargo", "clean", "--workspace", "--frozen", self.manifest, "--target-dir", self.target)
        # As in the workspace, whose profile a package lacks. Else the two ways would share nothing.
        profile = "--config=profile.dev.debug=false"
        cargo = ["env", f"--chdir={self.work}", f"CARGO_HOME={self.work}/cargo", "CARGO_INCREMENTAL=0", "cargo"]
        places = [f"--root={self.work / name}", f"--target-dir={self.target}"]
        run(*cargo, "install", "--debug", "--locked", profile, *places, *source, timeout=BUILD_SECONDS)
        return self.work / name / "bin"
