"""Real programs give their native output under the translator, launched and attached."""

import collections
import os
import re
import sysconfig

import pytest

from harness import SOURCES, both_engines, needs_cpu, needs_program, symbols, target
from harness.programs import PYTHON, build

LANGUAGES = SOURCES / "languages"

# Each says "ready", waits for a line or the end of stdin, and then does its work.
PYTHON_THREADS = """
import hashlib, sys, threading, zlib
print("ready", flush=True); sys.stdin.readline()
results = {}
def work(n):
    text = repr(sorted(str(i * n) for i in range(5000))).encode()
    results[n] = hashlib.sha256(zlib.compress(text)).hexdigest()
threads = [threading.Thread(target=work, args=(n,)) for n in range(1, 5)]
[thread.start() for thread in threads]; [thread.join() for thread in threads]
print(sorted(results.items()))
"""
PERL = r"""
$| = 1; print "ready\n"; <STDIN>;
my %seen; $seen{$_ * 7919 % 1009}++ for 1 .. 20000;
print join(",", map { s/(\d)(\d)/$2$1/r } sort keys %seen), "\n";
"""
NODE = """
const fs = require("fs");
fs.writeSync(1, "ready\\n"); fs.readSync(0, Buffer.alloc(1));
let sum = 0;
for (let i = 0; i < 3e5; i++) sum += /7.7/.test(i) ? JSON.stringify({i}).length : i % 3;
setTimeout(() => console.log(sum), 1);
"""
PIPELINE = "echo ready; read; seq 2000 | sort -r | gzip | gzip -d | (head -3; cat >/dev/null)"
MAKEFILE = """
all: 1.out 2.out 3.out 4.out 5.out 6.out ; @cat $^ | cksum; rm $^
%.out: ; @seq $*00 | sort >$@
"""


def make(directory):
    (directory / "Makefile").write_text(MAKEFILE)
    return ["sh", "-c", "echo ready; read line; exec make -s -j4"]


def musl(directory):
    source = SOURCES / "thread_lives.c"
    program = build(directory, "musl-gcc", "-D_GNU_SOURCE", "-O2", "-static", "-oprogram", source)
    return [program, "all-at-once", 8]


def sanitized(directory):
    """ASan claims much of the address space, and gives up if anything is in its way."""
    return [build(directory, "gcc", "-D_GNU_SOURCE", "-fsanitize=address", "-oprogram",
                  SOURCES / "thread_lives.c"), "all-at-once", 4]


def exceptions(directory, rounds=200):
    source = LANGUAGES / "exceptions.cc"
    return [build(directory, "g++", "-O2", "-fnon-call-exceptions", "-oprogram", source), rounds]


def fortran(directory):
    return [build(directory, "gfortran", "-O2", "-fopenmp", "-oprogram", LANGUAGES / "stencil.f90")]


def go(directory):
    return [build(directory, "go", "build", "-o", "program", LANGUAGES / "goroutines.go")]


def java(directory):
    build(directory, "javac", "-d", ".", LANGUAGES / "Compiled.java")
    return ["java", "-cp", directory, "Compiled"]


def program(name, prepare, tool, follow=False, long=False):
    marks = [needs_program(tool), *[pytest.mark.long] * long]
    return pytest.param(prepare, ["--follow"] * follow, id=name, marks=marks)


@pytest.mark.parametrize("prepare, options", [
    program("python", lambda _: [PYTHON, "-c", PYTHON_THREADS], PYTHON),
    program("perl", lambda _: ["perl", "-e", PERL], "perl"),
    program("bash", lambda _: ["bash", "-c", PIPELINE], "bash", follow=True),
    program("make", make, "make", follow=True, long=True),
    program("musl", musl, "musl-gcc"),
    program("asan", sanitized, "gcc", long=True),
    program("c++", exceptions, "g++"),
    program("fortran", fortran, "gfortran"),
    program("go", go, "go", long=True),
    program("node", lambda _: ["node", "-e", NODE], "node", long=True),
    program("java", java, "javac", long=True),
])
def test_native_output(tracer, monkeypatch, prepare, options):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    command = prepare(tracer.directory)
    expected = tracer.native(*command)
    launched = tracer.launch(*command, options=options)
    assert launched.stdout == expected

    process = tracer.spawn(*command)
    process.expect("ready")
    session = tracer.attach(process, options)
    assert b"ready\n" + process.finish() == expected
    for trace in (launched.trace, session.finish().trace):
        assert trace.counts["instructions"] > 1000
        assert not options or len({thread["pid"] for thread in trace.counts["threads"]}) > 5


@needs_program("g++")
def test_exceptions_leave_a_stepped_handler(tracer):
    process = tracer.spawn(*exceptions(tracer.directory, rounds=1))
    process.expect("ready")
    session = tracer.using(mode="step").attach(process)
    assert process.finish() == b"caught 2 2 12\n"
    session.finish()


@pytest.mark.long
@needs_program("go")
@both_engines
def test_a_go_function_whose_stack_is_moved(tracer):
    program, = go(tracer.directory)
    at = symbols(program)
    process = tracer.spawn(program)
    process.expect("ready")
    session = tracer.attach(process, ["--function", "main.chosen"])
    process.send()
    process.expect("chosen")
    trace = session.detach().trace
    assert b"ready\nchosen\n" + process.finish() == tracer.native(program)
    written = {name: [kind for kind, *_ in trace.accesses(within=(at[f"main.{name}"], 8))]
               for name in ("before", "inside", "after")}
    assert written == {"before": [], "inside": ["write"], "after": []}


@needs_cpu("avx2")
@pytest.mark.parametrize("records", ["2M", pytest.param("10G", marks=pytest.mark.long)])
def test_a_threaded_gather_kernel_with_a_record_limit(tracer, monkeypatch, records):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    options = ["--trace-after-instrs", "1M", f"--exit-after-tracing={records}"]
    counts = tracer.launch(target("pagerank"), 2000 if records == "2M" else 50000, 10**9,
                           options=options).trace.counts
    limit = {"2M": 2 << 20, "10G": 10 << 30}[records]
    gathers = counts["gathers"]
    assert gathers["count"] > limit / 100
    # A gather's lanes count as one record towards the limit.
    accesses = counts["reads"] + counts["writes"] - gathers["lanes"] + gathers["count"]
    assert limit <= counts["instructions"] + accesses < limit + 1000


def cpython_outcomes(output):
    verdicts = rb"^(?:FAIL|ERROR): .*|skipped ['\"].*|^Ran \d+ tests|^OK.*|^FAILED.*"
    return collections.Counter(re.findall(verdicts, output, re.M))


@pytest.mark.long
@pytest.mark.skipif(not os.path.exists(f"{sysconfig.get_path('stdlib')}/test/test_signal.py"),
                    reason="CPython's test suite is not installed")
@pytest.mark.parametrize("options", [[], ["--follow"]], ids=["alone", "followed"])
@pytest.mark.parametrize("suite", ["signal", "threading", "subprocess", "mmap", "ctypes"])
def test_cpython_passes_its_own_tests_as_it_does_natively(tracer, suite, options):
    command = [PYTHON, "-m", "test", "-v", f"test_{suite}"]
    expected = cpython_outcomes(tracer.native(*command, status=None))
    run = tracer.launch(*command, options=options, status=None)
    assert expected and cpython_outcomes(run.stdout) == expected
