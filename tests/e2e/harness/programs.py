"""Where the programs under test and their targets are, and what the machine can run."""

import functools
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parents[2]
SOURCES = TESTS / "targets"
BUILD = Path(os.environ.get("TRACERD_BUILD", TESTS.parent / "build")).resolve()
TARGETS = Path(os.environ.get("TRACERD_TARGETS", BUILD / "tests/targets")).resolve()
PYTHON = "/usr/bin/python3"
UNDER_QEMU = os.environ.get("TRACERD_EMULATOR") == "qemu"


@dataclass(frozen=True)
class Programs:
    daemon: Path
    attach: Path
    report: Path
    installed: bool

    @classmethod
    def built_in(cls, build):
        return cls(build / "daemon/tracerd", build / "client/trace-attach",
                   build / "client/trace-report", False)

    @classmethod
    def installed_in(cls, directory):
        search = f"{directory}:{directory.parent}/sbin"
        names = ("tracerd", "trace-attach", "trace-report")
        return cls(*(Path(shutil.which(name, path=search)) for name in names), True)

    @classmethod
    def under_test(cls):
        directory = os.environ.get("TRACERD_BIN")
        return cls.installed_in(Path(directory)) if directory else cls.built_in(BUILD)

    def public(self, directory):
        """The same programs where any uid can run them: a checkout may be closed to others."""
        if self.installed:
            return self
        copy = Programs.built_in(directory)
        for name in ("daemon", "attach", "report"):
            path = getattr(copy, name)
            if not path.exists():
                path.parent.mkdir(exist_ok=True)
                path.parent.chmod(0o755)
                shutil.copy(getattr(self, name), path)
                path.chmod(0o755)
        return copy


def target(name):
    """The path of a program from tests/targets."""
    return TARGETS / name


@functools.cache
def symbols(program):
    """Each symbol's link-time address, which is its run-time one in a static target."""
    listing = subprocess.check_output(["nm", "--defined-only", program], text=True)
    fields = (line.split(" ", 2) for line in listing.splitlines())
    return {name: int(address, 16) for address, _, name in fields}


def needs_cpu(*features):
    """A mark that skips a test unless /proc/cpuinfo lists these flags."""
    present = set(Path("/proc/cpuinfo").read_text().split())
    missing = [feature for feature in features if feature not in present]
    return pytest.mark.skipif(bool(missing), reason=f"the CPU lacks {', '.join(missing)}")


def needs_program(name):
    return pytest.mark.skipif(not shutil.which(name), reason=f"{name} is not installed")


def build(directory, *command):
    environment = {**os.environ, "GOCACHE": str(directory / "cache"), "CGO_ENABLED": "0"}
    subprocess.run(command, cwd=directory, env=environment, check=True)
    return directory / "program"
