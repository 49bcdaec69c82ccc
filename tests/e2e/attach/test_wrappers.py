"""trace-attach tells of children that it left out, with a command that works when pasted."""

import os
import shlex

import pytest

from harness import Trace, target

JOB = "#!/bin/sh\n/bin/true\n/bin/true\nexit 3\n"


def script(path, text):
    path.write_text(text)
    path.chmod(0o755)


def advice(stderr):
    """The last line's statement, and its command."""
    _, statement, command = stderr.splitlines()[-1].replace("warning: ", "").split(": ", 2)
    return statement, command


def run(tracer, *words, status=0):
    client = tracer.client(*words)
    client.finish(status)
    return client.stderr


def paste(tracer, command, status=0):
    path = f"{os.path.dirname(tracer.programs.attach)}:{os.environ['PATH']}"
    shell = tracer.spawn("sh", "-c", command, env={**os.environ, "PATH": path})
    shell.finish(status)
    return shell.stderr


def test_a_script_is_told_to_follow(tracer):
    script(tracer.directory / "job.sh", JOB)
    stderr = run(tracer, "--private", "-o", "a b.trace", "--max-size", "1G", "--", "./job.sh",
                 "it's", status=3)
    statement, command = advice(stderr)
    assert statement.startswith("2 child processes were not traced")
    assert shlex.split(command)[-7:] == ["--max-size=1G", "-o", "a b.trace", "--follow", "--",
                                         "./job.sh", "it's"]
    assert "not traced" not in paste(tracer, command, status=3)
    threads = Trace(tracer.directory / "a b.trace", tracer.programs.report).counts["threads"]
    assert len({thread["pid"] for thread in threads}) == 3


@pytest.mark.parametrize("mode", ["exact", "faults"])
def test_an_attached_process_is_named_by_its_pid(tracer, mode):
    shell = tracer.spawn("sh", "-c", "echo up; read x; /bin/true; exit")
    shell.expect("up")
    session = tracer.using(mode=mode).attach(shell)
    shell.finish()
    statement, command = advice(session.finish().stderr)
    assert statement.startswith("1 child process was not traced")
    assert command.endswith(f" --follow {shell.pid}")


def test_threads_are_not_children(tracer):
    assert "not traced" not in tracer.launch(target("first_touch"), "parallel").stderr


def test_quiet_leaves_it_out(tracer):
    assert tracer.launch(target("child_processes"), "fork", options=["--quiet"]).stderr == ""


@pytest.mark.parametrize("given, output, advised", [
    ("./mpirun -n 4 ./app x", "a.trace", "./mpirun -n 4 {} -o a.%r.trace -- ./app x"),
    ("./mpiexec.hydra -np 2 sh ./app", "a", "./mpiexec.hydra -np 2 {} -o a.%r -- sh ./app"),
    ("./srun --exclusive ./app", "%r.t", "./srun --exclusive {} -o %r.t -- ./app"),
    ("./srun -p test ./app", "a.trace", "./srun OPTIONS {} -o a.%r.trace -- PROGRAM"),
    ("./mpirun -n 1 ./app : -n 1 ./app", "a", "./mpirun OPTIONS {} -o a.%r -- PROGRAM"),
])
def test_a_launcher_goes_in_front(tracer, given, output, advised):
    for name in (given.split()[0], "app"):
        script(tracer.directory / name, "#!/bin/sh\n")
    stderr = run(tracer, "-q", "-o", output, "--", *given.split())
    statement, command = advice(stderr)
    assert "warning" in stderr and "not its ranks" in statement
    assert command.replace(" --private", "") == advised.format("trace-attach --quiet")


@pytest.mark.parametrize("name, warns", [("srun", True), ("mpirun", False), ("srunner", False)])
def test_following_does_not_reach_the_ranks_of_srun(tracer, name, warns):
    script(tracer.directory / name, "#!/bin/sh\n")
    assert ("not its ranks" in run(tracer, "-f", "-o", "t", "--", f"./{name}", "true")) == warns
