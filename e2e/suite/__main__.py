import argparse
import signal
import sys
from pathlib import Path

from . import launch, runner
from .site import Site


def main() -> int:
    parser = argparse.ArgumentParser(prog="e2e/run", description="Tests ShardPost on real Ceph and real Kubernetes.")
    parser.add_argument("--full", action="store_true", help="add the long scenarios, and run Ceph on BlueStore")
    parser.add_argument("--only", default="", metavar="REGEX", help="run the scenarios whose names match")
    other = parser.add_argument_group("another cluster in place of the lab (all four, or none)")
    other.add_argument("--context", metavar="NAME", help="of the kubeconfig; the current one is never used")
    other.add_argument("--ceph-conf", type=Path, metavar="FILE", help="with a keyring for client.admin")
    other.add_argument("--server-image", metavar="NAME:TAG")
    other.add_argument("--operator-image", metavar="NAME:TAG")
    parser.add_argument("--inside", metavar="SITE", help=argparse.SUPPRESS)
    options = parser.parse_args()

    # As an exception, so that everything that was started gets cleaned up.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))

    if options.inside:
        return runner.run(Site.from_json(options.inside), options.only)
    elsewhere = [options.context, options.ceph_conf, options.server_image, options.operator_image]
    if not any(elsewhere):
        return launch.in_lab(options.full, options.only)
    if not all(elsewhere) or options.full:
        parser.error("another cluster needs --context, --ceph-conf, --server-image and --operator-image, and no --full")
    site = Site(options.context, str(options.ceph_conf.resolve()), options.server_image, options.operator_image)
    return runner.run(site, options.only)


sys.exit(main())
