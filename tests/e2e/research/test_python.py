"""The Python package, as pip builds it and a fresh virtual environment runs it."""

import ast
import fcntl
import os
import re
import subprocess
import sys

import pytest

from harness import Programs, symbols, target
from harness.programs import TESTS

PIP = ["-m", "pip", "--isolated", "-q", "--disable-pip-version-check", "--no-cache-dir"]
START = "import numpy, tracerd\ndef whole(batches): return numpy.concatenate(list(batches))\n"


@pytest.fixture(scope="session")
def python(tmp_path_factory):
    """It is built once for all of xdist's workers. NumPy is the system's."""
    home = tmp_path_factory.getbasetemp()
    home = (home.parent if "PYTEST_XDIST_WORKER" in os.environ else home) / "python"
    home.mkdir(exist_ok=True)
    with (home / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home / "is-ready").exists():
            install(home)
    return home / "environment/bin/python"


def install(home):
    subprocess.run([sys.executable, *PIP, "wheel", "--no-index", "--no-deps", "-w", home,
                    TESTS.parent], check=True)
    subprocess.run([sys.executable, "-m", "venv", "--system-site-packages", "--without-pip",
                    home / "environment"], check=True)
    subprocess.run([home / "environment/bin/python", *PIP, "install", "--no-index",
                    *home.glob("*.whl")], check=True)
    (home / "is-ready").touch()


@pytest.fixture
def run(python, scratch):
    def run_script(script, path=None, **how):
        report = {"TRACERD_REPORT": str(Programs.under_test().report), "MPLBACKEND": "agg",
                  "MPLCONFIGDIR": str(scratch)}
        start = f"{START}trace = tracerd.open({str(path)!r})\n" if path else ""
        done = subprocess.run([python, "-I", "-c", start + script], cwd=scratch, text=True,
                              env={**os.environ, **report}, capture_output=True, **how)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run_script


def value(run, expression, path, **how):
    return ast.literal_eval(run(f"print(repr({expression}))", path, **how))


KINDS = {"instr": 0, "read": 1, "write": 2, "prefetch": 3, "flush": 4}
COLUMNS = '[["tid", "kind", "pc", "address", "size"]].tolist()'


def as_dump(trace, *kinds):
    return [(row.tid, KINDS[row.kind], *row[2:]) for row in trace.rows("--kind", ",".join(kinds))]


def test_the_package_is_typed_and_loads_none_of_the_tracers_libraries(run):
    text = run("import tracerd, os; print(os.listdir(tracerd.__path__[0]), tracerd.__file__)\n"
               "print(open('/proc/self/maps').read())")
    assert "py.typed" in text and "environment/lib" in text
    assert not re.search("lib(capstone|elf|dw|unwind|seccomp|glib|jansson|Zydis)", text)


def test_rows_are_those_of_dump_at_any_batch_size(tracer, run):
    trace = tracer.launch(target("thread_lives"), "all-at-once").trace
    for size in (1, 777, 10**6):
        assert value(run, f"whole(trace.accesses(batch_size={size})){COLUMNS}",
                     trace.path) == as_dump(trace, "access")
    assert value(run, f"whole(trace.instructions()){COLUMNS}",
                 trace.path) == as_dump(trace, "instr")
    records = value(run, f"whole(trace.records()){COLUMNS}", trace.path)
    assert [row for row in records if row[1] < 16] == as_dump(trace, "instr", "access")
    assert len(records) == len(trace.records())
    assert value(run, "sum(len(batch) for i in range(3) for batch in trace.accesses(share=(i, 3)))",
                 trace.path) == len(as_dump(trace, "access"))


@pytest.mark.parametrize("name", ["1/exact", "1/sample", "1/watch", "2/hot", "2/values"])
def test_kept_traces_open(tracer, run, name):
    path = TESTS / f"formats/{name}.trace"
    text = subprocess.check_output([tracer.programs.report, "dump", "--kind", "access", path])
    assert value(run, "len(whole(trace.accesses()))", path) == len(text.splitlines())


def test_markers_allocations_and_code(tracer, run):
    path = TESTS / "formats/1/allocations.trace"
    account = ast.literal_eval(path.with_suffix(".json").read_text())
    assert value(run, 'whole(trace.allocations())[["kind", "address", "size"]].tolist()', path) == [
        (33, account["freed"], account["freed_size"]), (33, account["kept"], account["kept_size"]),
        (34, account["freed"], 0)]
    assert value(run, 'trace.stack(next(trace.allocations())["stack"][0])', path)
    assert value(run, '[(m.name, m.tid, m.data) for m in trace.markers("thread_start")]', path) == [
        ("thread_start", account["pid"], b"own_account")]
    calls = value(run, '[m.fields["number"] for m in trace.markers("syscall")]', path)
    assert calls[-1] in (60, 231)
    assert account["store"] in value(run, "[each.pc for each in trace.code().values()]", path)
    assert value(run, '(trace.header["pid"], trace.footer["end"])', path) == (
        account["pid"], "exit")


def test_names_of_code_and_objects(tracer, run):
    program = tracer.spawn(target("process_tree"))
    program.expect("ready")
    session = tracer.attach(program)
    program.send()
    program.expect("done")
    script = """
names, rows = trace.names(), whole(trace.accesses(objects=True))
rows = rows[names.objects[rows["object"]] == "table[]"]
code = rows["instruction"]
print(len(rows), *set(names.functions[code]), *set(names.modules[code]))
"""
    assert run(script, session.detach().trace.path) == "2000 work process_tree\n"


def test_values_and_physical_addresses(tracer, forge, run):
    trace = tracer.launch(target("contended_counters"), 5, options=["--values"]).trace
    rows = value(run, 'whole(trace.accesses(values=True))[["kind", "address", "value"]].tolist()',
                 trace.path)
    place = symbols(target("contended_counters"))["added"]
    assert sorted(row[2] for row in rows if row[:2] == (2, place)) == [*range(3, 46, 3)]
    thread = forge.thread().load(0x5008).event("physical", 0x5000, 4096, 0x9000).load(0x5008)
    thread.event("physical", 0x5000, 4096, 0x7000).load(0x5010).end()
    assert value(run, 'whole(trace.accesses(physical=True))["physical"].tolist()',
                 forge.write(physical=True).path) == [0, 0x9008, 0x7010]


def test_a_pipe_is_read_once(tracer, run):
    trace = tracer.launch(target("counted_loop")).trace
    with subprocess.Popen(["cat", trace.path], stdout=subprocess.PIPE) as pipe:
        text = run("print(len(whole(trace.instructions())))\ntry: trace.accesses()\n"
                   "except tracerd.TraceError as error: print(error)", "-", stdin=pipe.stdout)
    assert text.startswith(f"{trace.counts['instructions']}\n- can be read only once")


@pytest.mark.parametrize("content, call, words", [
    (lambda whole: b"hello" * 9, "accesses()", "TraceError: bad: "),
    (lambda whole: whole[:-80], "accesses()", "TraceError: bad: "),
    (lambda whole: whole, "accesses(values=True)", "recorded without --values"),
    (lambda whole: whole, "markers('mallocs')", "ValueError: 'mallocs' is none of thread_start"),
])
def test_errors_name_their_cause(run, scratch, content, call, words):
    (scratch / "bad").write_bytes(content((TESTS / "formats/1/exact.trace").read_bytes()))
    assert words in run(f"import tracerd\ntry: list(tracerd.open('bad').{call})\n"
                        "except Exception as error: print(f'{type(error).__name__}: {error}')")


def test_the_manuals_examples(forge, run, scratch):
    thread = forge.thread(100)
    for i in range(20000):
        thread.at(0x1000).store(0x100000 + 64 * i).load(0x5000)
    thread.end()
    forge.thread(101).store(0x100008).end()
    forge.write("job.trace")
    source = (TESTS.parent / "man/tracerd-python.3.scd").read_text()
    strides, table, plot, names = re.findall(r"^```\n(import tracerd\n.*?)^```", source,
                                             re.M | re.S)[-4:]
    assert sorted(run(strides).split("\n")[:2]) == ["0 19999", "64 19999"]
    assert run(table).splitlines()[2].split() == ["0x100000", "2", "2"]
    run(plot)
    assert (scratch / "addresses.png").read_bytes().startswith(b"\x89PNG")
    assert run(names).startswith("40001 ")
