"""Builds the programs of tests/targets/naming, and compares their accounts with a report."""

import subprocess
from collections import Counter

import pytest

from .programs import SOURCES, needs_program

NAMING = SOURCES / "naming"
both_compilers = pytest.mark.parametrize(
    "compiler", ["gcc", pytest.param("clang", marks=needs_program("clang"))])


def compiled(tracer, compiler, source, *flags):
    program = tracer.directory / "program"
    if source.endswith(".cc"):
        compiler = {"gcc": "g++", "clang": "clang++"}[compiler]
    subprocess.run([compiler, "-O2", "-g", "-D_GNU_SOURCE", "-pthread", NAMING / source, *flags,
                    "-o", program], cwd=tracer.directory, check=True)
    return program


def account_in(lines):
    """{(table, name): writes} from the lines up to "done"."""
    account = {}
    for line in iter(lines, "done"):
        kind, count, name = line.split(" ", 2)
        account[f"{kind}s", name] = int(count)
    assert account
    return account


def attached_between_checkpoints(tracer, program, options=()):
    """The trace from "ready" to "done", and the program's account of it."""
    program.expect("ready")
    session = tracer.attach(program, options)
    program.send()
    account = account_in(program.readline)
    return session.detach().trace, account


def writes_by_name(trace, account):
    report = trace.json("hot", "--top", 0)
    found = Counter()
    for table in ("objects", "fields"):
        for row in report[table]:
            found[table, row["name"]] += row["writes"]
    return {key: found[key] for key in account}
