"""The programs of the build directory."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TRACERD_BUILD", ROOT / "build")).resolve()
ATTACH = BUILD / "client/trace-attach"
REPORT = BUILD / "client/trace-report"
TARGETS = BUILD / "tests/targets"
