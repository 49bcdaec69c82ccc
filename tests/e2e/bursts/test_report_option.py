"""--report, alone, on a terminal, and for the ranks of a job."""

import fcntl
import json
import os
import pty
import signal
import struct
import termios

import pytest

from harness import target, tracers, wait_until

PHASES = target("two_phases")


@pytest.fixture(autouse=True)
def temporary(tracer, scratch, monkeypatch):
    directory = scratch / "tmp"
    directory.mkdir()
    monkeypatch.setenv("TMPDIR", str(directory))
    return directory


def leftovers(scratch):
    return [*scratch.glob("tmp/*"), *scratch.glob(".tracerd-*")]


@pytest.mark.parametrize("mode", ["exact", "bursts", "sample", "faults"])
def test_the_summary_needs_no_file(tracer, scratch, mode):
    output = tracer.client("--mode", mode, "--report", "--", "sh", "-c",
                           "echo own; exit 3").finish(3)
    assert output.startswith(b"own\nTrace: sh -c") and not leftovers(scratch)


@pytest.mark.sanitize
def test_another_report_with_options_and_a_file(tracer, scratch):
    output = tracer.client("--report=counts --json", "-o", "kept", "--", "true").finish()
    kept = json.loads(tracer.native(tracer.programs.report, "counts", "--json", "kept"))
    assert json.loads(output)["instructions"] == kept["instructions"] > 0


def test_a_report_that_fails_keeps_the_trace(tracer, temporary):
    client = tracer.client("--report=cache", "--mode", "sample", "--", "true")
    client.finish(125)
    (kept,) = temporary.iterdir()
    assert f"kept in {kept}" in client.stderr and "needs every access" in client.stderr


@pytest.mark.parametrize("options, complaint", [
    (["--report=sumary"], "sumary"), (["--report", "-o", "-"], "stdout"),
    (["--report", "-o", "/dev/null"], "cannot read"), (["--report=hot 'x"], "quot")])
def test_a_bad_report_is_refused_before_the_command_runs(tracer, scratch, options, complaint):
    client = tracer.client(*options, "--", "touch", "ran")
    client.finish(2)
    assert complaint in client.stderr and not (scratch / "ran").exists()


def test_a_live_table_on_a_terminal(tracer, scratch):
    program = tracer.spawn(PHASES)
    program.expect("ready")
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 30, 100, 0, 0))
    client = tracer.client("--overhead", 30, "--report", program.pid, stdout=theirs, stderr=theirs)
    os.close(theirs)
    seen = b""
    while not (b"values[]" in seen and b"two_phases.c:" in seen):
        seen += os.read(ours, 4096)
    assert b"\033[1;13r" in seen
    client.signal(signal.SIGINT)
    while b"Trace: " not in seen:
        seen += os.read(ours, 4096)
    assert seen.rindex(b"\033[1;13r") < seen.rindex(b"\033[r") < seen.index(b"Trace: ")
    assert client.wait() == 0 and not leftovers(scratch)
    os.close(ours)


def as_rank(rank, ranks=3):
    return {**os.environ, "OMPI_COMM_WORLD_RANK": str(rank), "OMPI_COMM_WORLD_SIZE": str(ranks),
            "PMIX_NAMESPACE": "a job"}


def test_the_last_rank_prints_one_summary(tracer, scratch):
    clients = [tracer.client("--report=summary --json", "--", "sh", "-c", f"{PHASES} 3 >/dev/null",
                             env=as_rank(rank)) for rank in range(3)]
    (output,) = filter(None, [client.finish() for client in clients])
    assert [result["trace"]["rank"] for result in json.loads(output)["traces"]] == [0, 1, 2]
    assert not leftovers(scratch)


@pytest.mark.sanitize
def test_the_ranks_of_a_running_launcher(tracer, scratch):
    script = "".join(f"OMPI_COMM_WORLD_RANK={rank} sh -c '{PHASES}; true' & " for rank in range(3))
    launcher = tracer.spawn("sh", "-c", script + "wait")
    for _ in range(3):
        launcher.expect("ready")
    client = tracer.client("--ranks", "--report=summary --json", "--trace-for-instrs", "3M",
                           launcher.pid)
    summary = json.loads(client.finish())
    assert [result["trace"]["command"] for result in summary["traces"]] == [[str(PHASES)]] * 3
    assert {difference.get("function"): difference["ranks"] for difference in summary["differences"]
            if "function" in difference} == {"chase": [1], "sum": [1]}
    assert not leftovers(scratch)
    wait_until(lambda: not any(tracers(result["trace"]["pid"]) for result in summary["traces"]))
    (scratch / "stop").touch()
    launcher.finish()


@pytest.mark.parametrize("words, status, complaint", [
    (["--job", "12x", "--report"], 2, "no job id"), (["--job", "12", "-o", "one"], 2, "%r"),
    (["--ranks", "--report", os.getpid()], 125, "has a rank")], ids=["id", "file", "no-ranks"])
def test_bad_jobs(tracer, scratch, words, status, complaint):
    client = tracer.client(*words)
    client.finish(status)
    assert complaint in client.stderr and not leftovers(scratch)
