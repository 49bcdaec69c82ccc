import argparse
import os
import shutil
import sys

from . import images
from .scenarios import SCENARIOS


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="./run test-vm", formatter_class=argparse.RawDescriptionHelpFormatter,
        usage="%(prog)s [SCENARIO...] [-- PYTEST_ARGUMENT...]",
        description="Runs these scenarios, or all, in emulated machines with no network.",
        epilog="\n".join(f"  {name:12} {run.__doc__}" for name, run in SCENARIOS.items()))
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    names = parser.parse_args(sys.argv[1:split]).scenarios or list(SCENARIOS)
    if unknown := set(names) - set(SCENARIOS):
        parser.error(f"no such scenario: {', '.join(sorted(unknown))}")
    if os.geteuid() != 0:
        parser.error("building the guest's file system needs root")
    failed = []
    for name in names:
        work = images.CACHE / name
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir(parents=True)
        print(f"== {name}", flush=True)
        if not SCENARIOS[name](work, sys.argv[split + 1:]):
            failed.append(name)
    print(f"Failed: {' '.join(failed)}" if failed else "All passed")
    return 1 if failed else 0


sys.exit(main())
