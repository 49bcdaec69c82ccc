"""--watch of members, elements and thread-locals."""

import re

import pytest

from harness.heap import Subject, build
from harness.programs import needs_program

PATHS = Subject("paths")
FLUX = "grid->cells[10].flux"


@pytest.fixture
def mode():
    return None


def stated(said, name):
    return [(int(address, 16), int(size))
            for address, size in re.findall(rf"^{name} (\S+) (\d+)", said.decode(), re.MULTILINE)]


def writes(run):
    """Less the loader's, which fills a new thread's variables."""
    rows = run.trace.rows("--kind", "write", "--module", PATHS.program.name)
    return [(row.address, row.size) for row in rows]


@pytest.mark.sanitize
@pytest.mark.parametrize("text, name", [(FLUX, "flux"), ("row[3].id", "row"),
                                        (" grid -> cells[ 0xa ].bits:w", "flux")])
def test_a_command_is_followed_through_its_pointers(tracer, text, name):
    session = tracer.using(mode=None).start(PATHS.program, "through_pointers",
                                            options=["--watch", text])
    tracer.outputs.clear()
    run = session.finish(engine="translate")
    assert writes(run) == stated(run.stdout, name) != []


@pytest.mark.parametrize("mode", ["watch", "exact", "step"])
def test_attached_through_pointers(tracer):
    program = tracer.spawn(PATHS.program, "attached")
    program.expect("ready")
    session = tracer.attach(program, ["--watch", FLUX])
    expected = stated(program.finish(), "flux")
    assert writes(session.finish()) == expected != []


@pytest.mark.parametrize("mode", ["watch", "exact"])
@pytest.mark.parametrize("text, name, count",
                         [("plain[2][5].id", "plain", 1), ("own.flux", "own", 2)])
def test_elements_and_thread_locals(tracer, text, name, count):
    run = tracer.launch(PATHS.program, "in_place", options=["--watch", text])
    assert writes(run) == stated(run.stdout, name) and len(set(writes(run))) == count


@pytest.mark.parametrize("compiler, name, text, source", [
    ("g++", "a.cc", "state->values[2]", "#include <memory>\n#include <vector>\n"
     "struct S { int n; std::vector<long> values; }; std::unique_ptr<S> state;\n"
     "int main() { state.reset(new S{1, std::vector<long>(9)});\n"
     "for (long &x : state->values) (volatile long &)x = 1; }"),
    pytest.param("gfortran", "a.f90", "grid(2, 3)%Y", "module m\ntype t\nreal(8) x, y\nend type\n"
                 "type(t), volatile :: grid(0:3, 5)\nend module\nuse m\ngrid(2, 3)%y = 1\n"
                 "grid(2, 3)%x = 1\ngrid(3, 2)%x = 1\nend\n", marks=needs_program("gfortran"))])
def test_other_languages(tracer, scratch, compiler, name, text, source):
    (scratch / name).write_text(source)
    program = build(scratch, compiler, scratch / name, *(["-J", scratch] if "f90" in name else []))
    run = tracer.using(mode="exact").launch(program, options=["--watch", text])
    assert [row.size for row in run.trace.rows("--kind", "write")] == [8]


@pytest.mark.parametrize("text, status, complaint", [
    ("grid->cels", 2, "struct grid has no member 'cels'"), ("plain[4]", 2, "not from 0 to 3"),
    ("plain[i]", 2, "must be a number"), ("grid->count[1]", 2, "no pointer or array"),
    ("plain[1][2", 2, "not closed"), ("never->count", 125, "stayed null")])
def test_what_cannot_be_watched(tracer, text, status, complaint):
    client = tracer.client("--watch", text, "--", PATHS.program, "in_place")
    client.finish(status)
    assert complaint in client.stderr
