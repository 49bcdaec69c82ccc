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
    if verdict == "allow":
        assert "seccomp" not in session.finish(7).stderr
    else:
        assert "seccomp" in session.given_up(at_once=True).stderr


@pytest.mark.parametrize("verdict, wrapper, is_refused", [
    ("allow", "", False),
    ("kill", "", True),
    ("allow", f"{FILTER} kill", True),
])
def test_sibling(filtered_client, verdict, wrapper, is_refused):
    session = filtered_client(verdict, f"""
        coproc {wrapper} {MARKER}
        read -u ${{COPROC[0]}} _ _ pid
        (attach --duration 1ms $pid); status=$?
        echo >&${{COPROC[1]}} && head -1 <&${{COPROC[0]}} && exit $status""")
    run = session.given_up(at_once=True) if is_refused else session.finish()
    assert run.stdout.startswith(b"marked")


def test_stranger_with_as_many_filters(tracer, filtered_client):
    program = tracer.spawn(FILTER, "kill", MARKER)
    program.expect("ready")
    filtered_client("allow", f"attach --duration 1ms {program.pid}").given_up(at_once=True)
    program.finish(7)


def test_trust_seccomp(tracer):
    program = tracer.spawn(FILTER, "allow", MARKER)
    program.expect("ready")
    assert "--trust-seccomp" in tracer.attach(program, wait=False).given_up(at_once=True).stderr
    tracer.attach(program, ["--trust-seccomp"]).detach()
    program.finish(7)
