"""The client vouches for a seccomp filter only where it has tried that very filter."""

import pytest

from harness import Session, Trace, target

FILTER = target("under_filter")
MARKER = target("named_writes")


@pytest.fixture
def filtered_client(tracer, scratch):
    """Runs a shell script under a filter; in it, `attach` is the client. The daemon is outside."""
    daemon = tracer.daemon()
    attach = f'attach() {{ exec {tracer.programs.attach} --socket {daemon.socket} -o out "$@"; }}'

    def start(verdict, script):
        client = tracer.spawn(FILTER, verdict, "bash", "-c", f"{attach}; {script}")
        return Session(client, Trace(scratch / "out", tracer.programs.report), "translate")

    return start


@pytest.mark.parametrize("verdict", ["allow", "kill", "deny"])
def test_launched_command(filtered_client, verdict):
    session = filtered_client(verdict, f"attach --trace-for-instrs 100 -- {MARKER}")
    run = session.finish(7, fallback=verdict != "allow")
    assert ("seccomp" in run.stderr) == (verdict != "allow")


@pytest.mark.parametrize("verdict, wrapper, falls_back", [
    ("allow", "", False),
    ("kill", "", True),
    ("allow", f"{FILTER} kill", True),
])
def test_sibling(filtered_client, verdict, wrapper, falls_back):
    session = filtered_client(verdict, f"""
        coproc {wrapper} {MARKER}
        read -u ${{COPROC[0]}} _ _ pid
        (attach --duration 1ms $pid) && echo >&${{COPROC[1]}} && head -1 <&${{COPROC[0]}}""")
    assert session.finish(fallback=falls_back).stdout.startswith(b"marked")


def test_stranger_with_as_many_filters(tracer, filtered_client):
    program = tracer.spawn(FILTER, "kill", MARKER)
    program.expect("ready")
    filtered_client("allow", f"attach --duration 1ms {program.pid}").finish(fallback=True)
    program.finish(7)


def test_trust_seccomp(tracer):
    program = tracer.spawn(FILTER, "allow", MARKER)
    program.expect("ready")
    assert "--trust-seccomp" in tracer.attach(program).detach(fallback=True).stderr
    tracer.attach(program, ["--trust-seccomp"]).detach()
    program.finish(7)
