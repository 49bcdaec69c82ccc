"""libtracerd as a user gets it: installed, found by pkg-config, and used as its manual shows."""

import collections
import os
import re
import subprocess

import pytest

from harness import needs_program
from harness.programs import BUILD, TESTS
from harness.manual_reader import ManualReader

TRACE = TESTS / "formats/version-1.trace"
# Programs depend on these: add to the list, and never take from it.
EXPORTS = {
    f"tracerd_reader_{name}@@TRACERD_1"
    for name in ("close", "error", "footer", "header", "mapping", "next", "note", "open",
                 "position")
}

pytestmark = [
    needs_program("pkg-config"),
    pytest.mark.skipif("TRACERD_BIN" in os.environ, reason="it installs from the build directory"),
]


def output(*command, **options):
    return subprocess.check_output(command, text=True, **options)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    output("meson", "install", "-C", BUILD, "--no-rebuild", "--quiet", "--destdir", root)
    path, = root.rglob("libtracerd.so.1")
    return path


@pytest.fixture(scope="module")
def flags(library):
    prefix = next(path for path in library.parents if (path / "include/tracerd.h").exists())
    return output("pkg-config", f"--define-variable=prefix={prefix}", "--cflags", "--libs",
                  library.parent / "pkgconfig/tracerd.pc").split()


def test_it_exports_its_interface_alone(library):
    symbols = [line.split() for line in output("nm", "-D", "--defined-only", library).splitlines()]
    assert {name for _, kind, name in symbols if kind != "A"} == EXPORTS
    needed = re.findall(r"NEEDED +(\S+?)\.so", output("objdump", "-p", library))
    assert set(needed) == {"libc", "libxxhash", "libzstd"}


@pytest.mark.parametrize("compiler", [["gcc", "-xc", "-std=c11"], ["g++", "-xc++", "-std=c++11"]])
def test_the_header_stands_alone(flags, compiler, tmp_path):
    source = "#include <tracerd.h>\nint main(void) { tracerd_reader_close(0); return 0; }\n"
    output(*compiler, "-Wall", "-Wextra", "-pedantic", "-Werror", "-", "-o", tmp_path / "empty",
           *flags, input=source)


def test_the_example_in_the_manual(library, flags, tmp_path):
    manual = (TESTS.parent / "man/tracerd-reader.3.scd").read_text()
    source = manual.split("# EXAMPLE")[1].split("```")[1].replace("\\\\", "\\")
    output("cc", "-xc", "-Wall", "-Wextra", "-Werror", "-", "-o", "splits", *flags, input=source,
           cwd=tmp_path)

    def run(data):
        return subprocess.run([tmp_path / "splits"], input=data, capture_output=True,
                              env={"LD_LIBRARY_PATH": library.parent})

    accesses = [record for record in ManualReader(TRACE).records
                if isinstance(record.kind, str) and record.kind != "instr"]
    splits = collections.Counter(
        access.pc for access in accesses if access.address % 64 + access.size > 64)
    total, all_accesses, worst, pc = re.findall(rb"0x\w+|\d+", run(TRACE.read_bytes()).stdout)
    assert (int(total), int(all_accesses)) == (splits.total(), len(accesses))
    assert int(worst) == splits[int(pc, 16)] == max(splits.values())

    cut_short = run(TRACE.read_bytes()[:-1])
    assert cut_short.returncode == 1 and b"cut short" in cut_short.stderr
