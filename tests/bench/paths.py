"""The programs of the build directory."""

import os
from pathlib import Path

BUILD = Path(os.environ.get("TRACERD_BUILD", Path(__file__).parents[2] / "build")).resolve()
ATTACH = BUILD / "client/trace-attach"
REPORT = BUILD / "client/trace-report"
TARGETS = BUILD / "tests/targets"
