import argparse
import os
import shutil
import sys
import time

from . import images
from .scenarios import ON_EACH_KERNEL, ON_THE_NEWEST, SCENARIOS


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="./run test-vm", formatter_class=argparse.RawDescriptionHelpFormatter,
        usage="%(prog)s [SCENARIO...] [-- PYTEST_ARGUMENT...]",
        description="Runs these scenarios, or all, in emulated machines with no network.\n"
        f"The last two run on Linux {' and '.join(images.KERNELS)}; suite-5.10, say, picks one.",
        epilog="\n".join(f"  {name:8} {run.__doc__}"
                         for name, run in [*ON_THE_NEWEST.items(), *ON_EACH_KERNEL.items()]))
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    words = set(parser.parse_args(sys.argv[1:split]).scenarios or SCENARIOS)
    names = [name for name in SCENARIOS if words & {name, name.split("-")[0]}]
    if unknown := words - {*SCENARIOS, *ON_EACH_KERNEL}:
        parser.error(f"no such scenario: {', '.join(sorted(unknown))}")
    if os.geteuid() != 0:
        parser.error("building the guest's file system needs root")
    failed = []
    for name in names:
        work = images.CACHE / name
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir(parents=True)
        print(f"== {name}", flush=True)
        start = time.monotonic()
        if not SCENARIOS[name](work, sys.argv[split + 1:]):
            failed.append(name)
        print(f"== {name} took {time.monotonic() - start:.0f} s", flush=True)
    print(f"Failed: {' '.join(failed)}" if failed else "All passed")
    return 1 if failed else 0


sys.exit(main())
