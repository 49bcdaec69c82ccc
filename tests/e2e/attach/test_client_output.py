"""Files, text, summaries, --list and --doctor."""

import json
import os
import re
import shutil
import signal
import socket
import stat
import subprocess
from pathlib import Path

import pytest

from harness import Trace, needs_program, proc_status, target, wait_until

MARKER = target("named_writes")
LINE = re.compile(r" *(\d+) (\w+) +0x(\w+) +(\d+)  0x\w+ (.*)")


def marks_in(text, marks):
    """(kind, address, size, place) of the lines that touch the target's array."""
    rows = [match.groups() for match in map(LINE.fullmatch, text.splitlines()) if match]
    return [(kind, int(address, 16), int(size), place) for _, kind, address, size, place in rows
            if marks <= int(address, 16) < marks + 32]


def expected_marks(marks, line):
    return [("write", marks + 8 * i, 8, f"leave_marks named_writes.c:{line}") for i in range(4)]


@pytest.mark.sanitize
def test_text_names_each_access(tracer):
    client = tracer.client("--", MARKER)
    client.send()
    text = client.finish(7).decode()
    marks = int(re.search(r"^ready (\S+)", text, re.M)[1], 16)
    line = re.search(r"^marked (\d+)", text, re.M)[1]
    assert marks_in(text, marks) == expected_marks(marks, line)
    assert len([x for x in text.splitlines() if not LINE.fullmatch(x)]) == 2
    assert f"engine {tracer.engine}" in client.stderr and " 0 lost" in client.stderr


def check_live_names(tracer, program):
    """Attaches for text, which must come while the target still runs."""
    marks, _ = program.expect("ready")
    client = tracer.client(program.pid)
    # The cache is mapped while the target is held, so all that follows is traced.
    wait_until(lambda: b"tracerd-cache" in Path(f"/proc/{program.pid}/maps").read_bytes())
    program.send()
    line, = program.expect("marked")
    text = ""
    while len(marks_in(text, marks)) < 4:
        text += client.readline() + "\n"
    assert marks_in(text, marks) == expected_marks(marks, line)
    client.signal(signal.SIGINT)
    client.finish()
    assert "warning" not in client.stderr and "engine translate" in client.stderr


def test_names_of_a_replaced_executable(tracer, scratch):
    user = tracer.as_user() if os.geteuid() == 0 else tracer
    path = os.fsdecode(bytes(scratch) + b"/odd \xff\n\033name")
    shutil.copy(MARKER, path)
    program = user.spawn(path)
    os.unlink(path)
    shutil.copy(target("surroundings"), path)
    check_live_names(user, program)


@pytest.mark.root
@needs_program("unshare")
def test_names_in_another_mount_namespace(tracer, scratch):
    path = shutil.copy(target("surroundings"), scratch / "app")
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("mount namespaces are not allowed here")
    script = f'mount --bind "{MARKER}" "{path}" && exec "{path}"'
    check_live_names(tracer, tracer.spawn("unshare", "--mount", "sh", "-c", script))


def test_trace_on_stdout(tracer, scratch):
    client = tracer.client("-o", "-", "--", MARKER)
    (scratch / "piped").write_bytes(client.finish(7))
    Trace(scratch / "piped", tracer.programs.report).verify("translate")
    assert client.stderr.startswith("ready ")


def test_file_is_private_and_replaces_an_old_one(tracer, scratch):
    (scratch / "old").write_bytes(b"x" * 3_000_000)
    (scratch / "old").chmod(0o666)
    for name in ("old", "new"):
        tracer.client("-o", name, "--", MARKER, umask=0).finish(7)
        assert stat.S_IMODE((scratch / name).stat().st_mode) == 0o600
        Trace(scratch / name, tracer.programs.report).verify("translate")


def test_closed_stderr_does_not_reach_the_trace(tracer):
    tracer.launch(MARKER, status=7, preexec_fn=lambda: os.close(2))


@pytest.mark.parametrize("variables, rank", [
    ({}, None),
    ({"SLURM_PROCID": "12"}, 12),
    ({"SLURM_PROCID": "0", "OMPI_COMM_WORLD_RANK": "3"}, 3),
    ({"PMI_RANK": "../x"}, None),
])
def test_name_pattern_and_header(tracer, scratch, variables, rank):
    client = tracer.client("-o", "%h.%r.%p.100%%", "--", MARKER, "0", b"\xff", env=variables)
    _, pid = client.expect("ready")
    client.finish(7)
    header = Trace(scratch / f"{socket.gethostname()}.{rank or 0}.{pid}.100%",
                   tracer.programs.report).counts["trace"]
    assert header["command"] == [str(MARKER), "0", "\\xff"]
    assert (header["host"], header.get("rank")) == (socket.gethostname(), rank)


def test_long_command_line(tracer):
    run = tracer.launch(MARKER, "0", *["\001" * 100] * 5000, status=7)
    assert run.trace.counts["trace"]["command"][-1] == "..."


def test_summary_agrees_with_the_trace(tracer, scratch):
    client = tracer.client("-o", "-it's here", "--", MARKER)
    client.finish(7)
    counts = Trace(scratch / "-it's here", tracer.programs.report).counts
    assert f"{counts['instructions']:,} instructions" in client.stderr
    assert "\r" not in client.stderr
    suggestion = re.search("next: (.*)", client.stderr)[1]
    tracer.native("sh", "-c", suggestion, env={"PATH": f"{tracer.programs.report.parent}:/bin"})
    assert tracer.launch(MARKER, options=["--quiet"], status=7).stderr == ""


def test_duration_and_size_detach(tracer):
    program = tracer.spawn(MARKER, 1 << 62)
    program.expect("ready")
    program.send()
    assert "--duration" in tracer.attach(program, ["--duration", " 20 MS"]).finish().stderr
    run = tracer.attach(program, ["--max-size", "0.25m"]).finish()
    assert "--max-size" in run.stderr and 0 < run.trace.path.stat().st_size <= 256 * 1024
    assert proc_status(program.pid)["TracerPid"] == "0" and program.poll() is None


def test_function_by_name(tracer):
    session = tracer.start(MARKER, options=["--function", "named_writes.c:leave_marks"])
    marks, _ = session.client.expect("ready")
    session.client.send()
    writes = [row.address for row in session.finish(7).trace.rows() if row.kind == "write"]
    assert writes == [marks + 8 * i for i in range(4)]


def test_unknown_function(tracer):
    run = tracer.launch(MARKER, options=["--function", "leave_mraks"], status=125)
    assert "no function named 'leave_mraks' (similar names: leave_marks" in run.stderr


def test_list(tracer):
    tracer = tracer.using(socket=tracer.daemon().socket)
    program = tracer.spawn(MARKER, "0", "\033[2J")
    program.expect("ready")
    session = tracer.attach(program)
    listing = json.loads(tracer.client("--list", "--json").finish())
    assert [(x["pid"], x["client"], x["mode"]) for x in listing["traces"]] == [
        (program.pid, session.client.pid, "exact")]
    text = tracer.client("--list").finish().decode()
    processes, traces = text.split("Running traces:")
    assert re.search(rf"^ *{program.pid} .*named_writes 0 \\x1b\[2J$", processes, re.M)
    assert re.search(rf"^ *{program.pid} .* exact ", traces, re.M)
    session.detach()


def test_doctor(tracer, scratch):
    config = scratch / "tracerd.conf"
    config.write_text("[access]\nmodes = exact\n")
    daemon = tracer.daemon("--config", config)
    text = tracer.using(socket=daemon.socket).client("--doctor").finish().decode()
    verdicts = dict(re.findall(r"^  (\w+) +(\w+)", text, re.M))
    assert (verdicts["daemon"], verdicts["exact"], verdicts["step"]) == ("works", "works", "no")
    assert b"no daemon answers" in tracer.client("--socket", "none", "--doctor").finish(125)


def test_private_daemon_under_any_prefix(tracer, scratch):
    (scratch / "opt/bin").mkdir(parents=True)
    for program in (tracer.programs.attach, tracer.programs.daemon):
        shutil.copy(program, scratch / "opt/bin")
    (scratch / "link").symlink_to(scratch / "opt/bin/trace-attach")
    client = tracer.spawn(scratch / "link", "--private", "-o", "out", "--", MARKER, env={})
    _, pid = client.expect("ready")
    worker = proc_status(pid)["TracerPid"]
    assert Path(f"/proc/{worker}/cmdline").read_text().startswith(f"{scratch}/opt/bin/tracerd")
    client.finish(7)
