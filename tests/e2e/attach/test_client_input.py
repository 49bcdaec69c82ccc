"""What trace-attach does with bad options, targets, daemons and outputs."""

import os
import re
import shutil
import signal
import socket
import stat
import subprocess
from pathlib import Path

import pytest

from harness import SOURCES, Trace, proc_status, target, wait_until

MARKER = target("named_writes")


def refusal(client, status=125):
    """The one line that the client fails with."""
    client.finish(status)
    line, = client.stderr.splitlines()
    assert line.startswith("trace-attach: ")
    return line


def start_marker(tracer, *arguments):
    program = tracer.spawn(MARKER, *arguments)
    program.expect("ready")
    return program


def start_busy(tracer):
    program = start_marker(tracer, 1 << 62)
    program.send()
    return program


def assert_runs_on(program):
    assert proc_status(program.pid)["TracerPid"] == "0"
    program.send()
    program.expect("marked")
    program.finish(7)


@pytest.mark.sanitize
@pytest.mark.parametrize("arguments, words", [
    ("", "give a process id"),
    ("./app", "put -- before it"),
    ("0", "not a process id"),
    ("12x", "not a process id"),
    ("99999999999", "not a process id"),
    ("{pid} -- true", "not both"),
    ("--bogus {pid}", "--bogus is unknown"),
    ("-z {pid}", "no option -z"),
    ("{pid} -o", "--output needs a value"),
    ("--follow=1 {pid}", "takes no value"),
    ("--mode fast {pid}", "'fast' is not exact"),
    ("--duration soon {pid}", "--duration: 'soon' is not a time"),
    ("--duration 0 {pid}", "above 0"),
    ("--max-size -1 {pid}", "not a size"),
    ("--trace-after-instrs 18446744073709551616 {pid}", "too large"),
    ("--retrace-every-instrs 1M {pid}", "needs --trace-for-instrs"),
    ("--exit-after-tracing {pid}", "only a launched command"),
    ("--exit-after-tracing 100 -- true", "--exit-after-tracing=N"),
    ("--mode watch {pid}", "needs --watch"),
    ("--mode sample --function f {pid}", "need --mode exact or step"),
    ("--mode step --frequency 9 {pid}", "goes with --mode sample"),
    ("--function f --function g {pid}", "only once"),
    ("-o a%z {pid}", "must be followed by"),
    ("-o a% {pid}", "must be followed by"),
    ("--list {pid}", "take no process"),
])
def test_usage_errors(tracer, arguments, words):
    program = start_marker(tracer)
    assert words in refusal(tracer.client(*arguments.format(pid=program.pid).split()), 2)


def test_help_and_manual_name_the_same_options(tracer):
    text = tracer.client("--help").finish().decode()
    manual = (SOURCES.parents[1] / "man/trace-attach.1.scd").read_text()
    options = manual.split("# OPTIONS")[1]
    in_manual = set(re.findall(r"^(?:\*-.\*, )?\*(--[a-z-]+)\*", options, re.M))
    assert set(re.findall(r"^ +(?:-., )?(--[a-z-]+)", text, re.M)) == in_manual - {"--cache-size"}
    assert re.fullmatch(rb"trace-attach \d+\.\d+\.\d+\n", tracer.client("--version").finish())


def test_refusal_keeps_an_old_file_and_leaves_no_new_one(tracer, scratch):
    beyond_all_pids = Path("/proc/sys/kernel/pid_max").read_text()
    old = scratch / "old.trace"
    old.write_text("precious")
    old.chmod(0o644)
    for path in (old, scratch / "new.trace"):
        assert "no such process" in refusal(tracer.client("-o", path, beyond_all_pids))
    assert old.read_text() == "precious" and stat.S_IMODE(old.stat().st_mode) == 0o644
    assert not (scratch / "new.trace").exists()


def test_somebody_elses_process(tracer):
    program = start_marker(tracer)
    assert "another user" in refusal(tracer.as_user().client(program.pid))
    assert_runs_on(program)


def test_no_daemon(tracer, scratch):
    program = start_marker(tracer)
    absent = scratch / "absent"
    assert "no daemon answers" in refusal(tracer.client("--socket", absent, program.pid))
    assert "too long" in refusal(tracer.client("--socket", scratch / ("x" * 200), program.pid))
    environment = {**os.environ, "TRACERD_SOCKET": str(absent)}
    assert str(absent) in refusal(tracer.client("--", "touch", "ran", env=environment))
    assert not (scratch / "ran").exists()
    tracer.client("--private", "--list", env=environment).finish()

    alone = shutil.copy(tracer.programs.attach, scratch)
    client = tracer.spawn(alone, "--private", program.pid, env={"PATH": str(scratch)})
    assert "install it" in refusal(client)
    assert_runs_on(program)


def test_socket_of_another_service(tracer, scratch):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(scratch / "other"))
        server.listen()
        client = tracer.client("--socket", scratch / "other", "--list")
        with server.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
            assert "does not answer" in refusal(client)


def test_daemon_of_another_user(tracer):
    daemon = tracer.as_user().daemon()
    assert "neither root nor you" in refusal(tracer.using(socket=daemon.socket).client("--list"))


def test_commands_that_cannot_run(tracer, scratch):
    (scratch / "plain").write_text("")
    (scratch / "orphan").write_text("#!/no/such/interpreter\n")
    (scratch / "orphan").chmod(0o755)
    assert "not in PATH" in refusal(tracer.client("--", "no-such-\033[2J"), 127)
    assert "try ./orphan" in refusal(tracer.client("--", "orphan"), 127)
    assert "not an executable" in refusal(tracer.client("--", "./plain"), 126)
    assert "interpreter is missing" in refusal(tracer.client("--", "./orphan"), 127)


def test_unwritable_outputs(tracer, scratch):
    program = start_marker(tracer)
    assert "No such file" in refusal(tracer.client("-o", scratch / "none/out", program.pid))
    assert "Is a directory" in refusal(tracer.client("-o", scratch, program.pid))
    assert "not open" in refusal(tracer.client(program.pid, preexec_fn=lambda: os.close(1)))
    ours, theirs = os.openpty()
    assert "terminal" in refusal(tracer.client("-o", "-", program.pid, stdout=theirs), 2)
    os.close(ours)
    os.close(theirs)
    assert_runs_on(program)


def test_output_is_never_the_program_or_a_running_trace(tracer, scratch):
    copy = Path(shutil.copy(MARKER, scratch))
    assert "program itself" in refusal(tracer.client("-o", copy, "--", copy), 2)
    assert copy.read_bytes() == MARKER.read_bytes()

    session = tracer.attach(start_marker(tracer))
    assert "%r" in refusal(tracer.client("-o", session.trace.path, "--", copy))
    session.detach()


def test_another_users_file_is_refused(tracer, scratch):
    (scratch / "open").mkdir(mode=0o755)
    shared = scratch / "open/shared"
    shared.write_text("theirs")
    shared.chmod(0o666)
    assert "another user" in refusal(tracer.as_user().client("-o", shared, "--", "true"))
    assert shared.read_text() == "theirs"


def test_full_disk(tracer):
    program = start_marker(tracer)
    assert "No space left" in refusal(tracer.client("-o", "/dev/full", program.pid))
    assert_runs_on(program)


@pytest.mark.parametrize("options", [[], ["-o", "-"]], ids=["text", "binary"])
def test_closed_pipe(tracer, options):
    program = start_busy(tracer)
    reader = tracer.spawn("head", "-c", 1000, stdout=subprocess.DEVNULL)
    client = tracer.client(*options, program.pid, stdout=reader.popen.stdin)
    assert "reader has gone" in refusal(client)
    assert proc_status(program.pid)["TracerPid"] == "0" and program.poll() is None


def test_failure_still_waits_for_the_command(tracer):
    client = tracer.client("-o", "/dev/full", "--", MARKER)
    client.expect("ready")
    wait_until(lambda: "No space left" in client.stderr)
    client.send()
    client.expect("marked")
    assert client.poll() is None
    refusal(client)


def test_daemon_killed(tracer):
    program = start_marker(tracer)
    session = tracer.attach(program)
    worker = int(proc_status(program.pid)["TracerPid"])
    assert proc_status(worker)["PPid"] == str(session.client.pid)
    os.kill(worker, signal.SIGKILL)
    assert "lost the daemon" in refusal(session.client)
    assert_runs_on(program)


def test_insisting_gets_past_a_stalled_reader(tracer, scratch):
    program = start_busy(tracer)
    client = tracer.client("-o", "-", program.pid)
    writing = ("1 ", "20 ")  # the file names a call only while the thread sleeps in it
    wait_until(lambda: Path(f"/proc/{client.pid}/syscall").read_text().startswith(writing))
    wait_until(lambda: client.signal(signal.SIGINT) or client.poll() is not None)
    (scratch / "cut").write_bytes(client.finish(125))
    assert "cut short" in client.stderr
    wait_until(lambda: proc_status(program.pid)["TracerPid"] == "0")
    assert Trace(scratch / "cut", tracer.programs.report).report("check", status=None).returncode
    assert program.poll() is None
