"""A closed stdout or stderr changes nothing but the messages."""

import os
import signal

import pytest

from harness import Trace, target

MARKER = target("named_writes")


def closing(*descriptors):
    return lambda: [os.close(descriptor) for descriptor in descriptors]


def break_stderr():
    reading, writing = os.pipe()
    os.dup2(writing, 2)
    os.close(reading)
    os.close(writing)


WAYS = {"stdout": closing(1), "stderr": closing(2), "all": closing(0, 1, 2), "pipe": break_stderr}
every_way = pytest.mark.parametrize("spoil", WAYS.values(), ids=WAYS.keys())
LIST_OPEN = 'for n in 0 1 2 3 4 5; do [ -e /proc/$$/fd/$n ] && o=$o$n; done; echo $o >"$0"; exit 7'


@every_way
def test_a_command_gets_the_descriptors_that_we_got(tracer, scratch, spoil):
    tracer.native("sh", "-c", LIST_OPEN, "native", status=7, preexec_fn=spoil)
    tracer.launch("sh", "-c", LIST_OPEN, "traced", status=7, preexec_fn=spoil)
    assert (scratch / "traced").read_text() == (scratch / "native").read_text()


def test_a_command_can_write_to_the_closed_stderr_that_it_is_lent(tracer, scratch):
    client = tracer.client("-o", "-", "--", "sh", "-c", "echo && exit 7", preexec_fn=closing(2))
    (scratch / "piped").write_bytes(client.finish(7))
    Trace(scratch / "piped", tracer.programs.report).verify("translate")


@every_way
def test_errors_keep_their_status(tracer, spoil):
    tracer.client("--no-such-option", preexec_fn=spoil).finish(2)
    tracer.client("--", "./absent", preexec_fn=spoil).finish(127)
    tracer.native(tracer.programs.report, "counts", "absent", status=2, preexec_fn=spoil)
    tracer.native(tracer.programs.daemon, "--no-such-option", status=2, preexec_fn=spoil)
    tracer.native(tracer.programs.daemon, "--config", "absent", status=1, preexec_fn=spoil)


@every_way
@pytest.mark.parametrize("command", ["counts", "dump", "cut", "export --format din"])
def test_a_report_is_the_same(tracer, forge, scratch, spoil, command):
    forge.thread().store(0x5000).end()
    path = forge.write().path
    # A trace without its end draws a warning.
    os.truncate(path, path.stat().st_size - 1)
    words = [tracer.programs.report, *command.split(), path, "-o"]
    tracer.native(*words, "expected")
    tracer.native(*words, "actual", preexec_fn=spoil)
    assert (scratch / "actual").read_bytes() == (scratch / "expected").read_bytes() != b""


def test_a_verdict_needs_no_stdout_but_a_report_does(tracer, forge):
    forge.thread().store(0x5000).end()
    path = forge.write().path
    tracer.native(tracer.programs.report, "check", path, preexec_fn=closing(1))
    tracer.native(tracer.programs.report, "dump", path, status=2, preexec_fn=closing(1))
    os.truncate(path, path.stat().st_size - 1)
    tracer.native(tracer.programs.report, "check", path, status=1, preexec_fn=closing(1))


@every_way
def test_the_daemon_serves(tracer, spoil):
    daemon = tracer.daemon(preexec_fn=spoil)
    tracer.using(socket=daemon.socket).launch(MARKER, status=7)
    daemon.process.signal(signal.SIGTERM)
    daemon.process.finish()


def test_exit_after_tracing_holds_when_the_reader_leaves(tracer):
    client = tracer.client("--trace-for-instrs", "10M", "--exit-after-tracing", "--", "sh", "-c",
                           "while :; do :; done")
    assert client.readline()
    client.popen.stdout.close()
    assert client.wait() == 125
