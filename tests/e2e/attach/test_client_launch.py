"""A launched command runs as if trace-attach were not there."""

import fcntl
import os
import re
import resource
import signal
import subprocess
import termios

import pytest

from harness import children, proc_status, target, wait_until

MARKER = target("named_writes")
SURROUNDINGS = target("surroundings")


def unusual_surroundings():
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2, signal.SIGTERM])
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    resource.setrlimit(resource.RLIMIT_NOFILE, (200, 300))
    os.umask(0o277)
    os.close(0)


@pytest.mark.sanitize
@pytest.mark.parametrize("prepare", [None, unusual_surroundings], ids=["plain", "unusual"])
def test_command_inherits_only_what_was_given(tracer, prepare):
    with open(os.devnull) as extra:
        popen = {"preexec_fn": prepare, "pass_fds": [extra.fileno()]}
        native = tracer.native(SURROUNDINGS, "inherited", **popen)
        assert f"descriptor {extra.fileno()} ".encode() in native
        assert tracer.launch(SURROUNDINGS, "inherited", **popen).stdout == native


def test_pipes_close_when_the_command_closes_them(tracer):
    reading, writing = os.pipe()
    session = tracer.start("bash", "-c", f"exec >&- {writing}>&-; read", pass_fds=[writing])
    os.close(writing)
    assert os.read(reading, 1) == b"" and session.client.popen.stdout.read() == b""
    os.close(reading)
    session.client.send()
    session.finish()


def test_exit_statuses(tracer):
    tracer.launch(MARKER, status=7)
    tracer.launch("sh", "-c", "kill -KILL $$", status=128 + signal.SIGKILL, lossless=False)


def test_script_without_interpreter_line(tracer, scratch):
    (scratch / "script").write_text('echo "$0" "$@"\n')
    (scratch / "script").chmod(0o755)
    assert tracer.launch("./script", "-o", "--").stdout == b"./script -o --\n"


def test_command_outlives_its_trace(tracer):
    session = tracer.start(MARKER, options=["--duration", "1ms"])
    _, pid = session.client.expect("ready")
    wait_until(lambda: "runs on untraced" in session.client.stderr)
    assert proc_status(pid)["TracerPid"] == "0"
    session.trace.verify("translate")
    session.client.send()
    session.client.expect("marked")
    session.finish(7)


def test_exit_after_tracing(tracer):
    session = tracer.start(MARKER, options=["--trace-for-instrs", "1k", "--exit-after-tracing"])
    assert session.client.wait() == 0
    assert session.finish().trace.counts["instructions"] == 1024
    tracer.launch(MARKER, options=["--exit-after-tracing=1G"], status=7)


def start_listener(tracer, **popen):
    session = tracer.start(SURROUNDINGS, "signals", **popen)
    pid, = session.client.expect("ready")
    return session, pid


def assert_no_more_signals(client):
    """The client takes signals in order of number, so this one comes last."""
    client.signal(signal.SIGRTMAX)
    assert client.expect("signal") == [signal.SIGRTMAX]


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["client", "group"])
def test_each_signal_arrives_once(tracer, send):
    session, pid = start_listener(tracer)
    for number in (signal.SIGUSR1, signal.SIGRTMIN, signal.SIGTERM):
        assert proc_status(pid)["TracerPid"] != "0"
        send(session.client.pid, number)
        assert session.client.expect("signal") == [number]
        assert_no_more_signals(session.client)
    wait_until(lambda: proc_status(pid)["TracerPid"] == "0")
    assert session.finish().stdout == b"ok\n"


def test_sigint_to_the_client_alone_only_detaches(tracer):
    session, pid = start_listener(tracer)
    session.client.signal(signal.SIGINT)
    wait_until(lambda: proc_status(pid)["TracerPid"] == "0")
    assert_no_more_signals(session.client)
    session.client.signal(signal.SIGINT)
    assert session.client.expect("signal") == [signal.SIGINT]
    session.finish()


@pytest.mark.parametrize("number, send", [(signal.SIGINT, os.killpg), (signal.SIGTERM, os.kill)])
def test_fatal_signal_leaves_a_whole_trace(tracer, number, send):
    session = tracer.start(MARKER)
    session.client.expect("ready")
    send(session.client.pid, number)
    assert session.client.wait() == 128 + number
    session.finish(128 + number)


def test_nohup(tracer):
    session, pid = start_listener(
        tracer, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    session.client.signal(signal.SIGHUP)
    assert_no_more_signals(session.client)
    assert "the target exited" in session.finish().stderr


def test_job_control_on_a_terminal(tracer, scratch):
    ours, theirs = os.openpty()
    shell = subprocess.Popen(
        ["bash", "--norc", "--noediting", "-i"], stdin=theirs, stdout=theirs, stderr=theirs,
        cwd=scratch, env={"PS1": "prompt%", "TERM": "vt100", "HISTFILE": ""},
        start_new_session=True, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
    os.close(theirs)

    def converse(typed, pattern):
        os.write(ours, typed.encode())
        seen = ""
        while not (match := re.search(pattern, seen, re.DOTALL)):
            seen += os.read(ours, 4096).decode(errors="replace")
        return match

    try:
        converse("", "prompt%")
        command = f"{tracer.programs.attach} -o out.trace -- {MARKER}\n"
        pid = converse(command, r"ready \S+ (\d+)\r")[1]
        converse("", r"\r\x1b\[K[^\r]* instructions, 1 thread")
        converse("\x1a", "Stopped.*prompt%")
        assert proc_status(pid)["State"][0] in "Tt"
        converse("fg\n", "named_writes\r")
        converse("\n", "marked")
        converse("\x03", "next: trace-report summary out.trace.*prompt%")
        converse("echo status $?\n", "status 130")
    finally:
        os.close(ours)
        shell.wait()
    tracer.native(tracer.programs.report, "check", "out.trace")


def test_nothing_is_left_behind(tracer):
    session, pid = start_listener(tracer)
    helpers = children(session.client.pid)
    assert pid in helpers and int(proc_status(pid)["TracerPid"]) in helpers
    session.finish()
    assert not any(map(proc_status, helpers))


def test_killed_client_leaves_only_the_command(tracer):
    session, pid = start_listener(tracer)
    helpers = set(children(session.client.pid)) - {pid}
    session.client.signal(signal.SIGKILL)
    wait_until(lambda: all(proc_status(x).get("State", "Z")[0] == "Z" for x in helpers))
    os.write(session.client.popen.stdin.fileno(), b"\n")
    session.client.expect("alive")
