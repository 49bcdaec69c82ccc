"""Tracing works, and harms nothing, without what Linux has gained since 4.18."""

import re
from pathlib import Path

import pytest

from harness import both_engines, proc_status, symbols, target, wait_asleep, wait_until, writes
from harness.service import BOB, Service, obedient, obey, refused, secret_writes
from harness.tiers import long
from test_blocked_calls import TIMEOUT_MS, Calls, assert_same, play

REPORTED = ["pidfd_getfd", "Seccomp_filters", "PTRACE_GET_RSEQ_CONFIGURATION", "quotactl_fd",
            "PERF_FORMAT_LOST"]
UNNOTICED = ["pidfd_open", "close_range", "newer_calls", "PTRACE_GET_SYSCALL_INFO", "SO_PEERPIDFD",
             "PTRACE_GET_SYSCALL_USER_DISPATCH_CONFIG", "remove_on_exec", "saved_sigmask"]
HOST = target("awkward_host")
MARKS = symbols(HOST)["marks"]
NO_LIBC_AREA = "glibc.pthread.rseq=0"


def without(*facilities):
    return pytest.mark.parametrize("lacks", [*facilities, "all"])


@without(*REPORTED, *UNNOTICED)
def test_a_plain_user_attaches_and_launches(tracer):
    user = tracer.as_user() if proc_status("self")["Uid"].startswith("0") else tracer
    program = obedient(user, "threads 2")
    session = user.attach(program, ["--private"])
    obey(program)
    assert secret_writes(session.detach().trace) == 1
    obey(program)
    session = user.start(HOST, "container", "late", options=["--private"])
    assert session.finish().trace.accesses(within=(MARKS, 64))[:8] == writes(MARKS, range(8))


@without("SO_PEERPIDFD", "close_range")
def test_the_system_daemon_keeps_its_rules(tracer):
    service = Service(tracer)
    idle = service.connect(BOB)
    program = obedient(service.user())
    session = service.user().attach(program)
    sockets = [path for path in Path(f"/proc/{service.worker_of(program)}/fd").iterdir()
               if path.is_socket()]
    assert len(sockets) == 2, "its client's and the channel"
    obey(program)
    assert secret_writes(session.detach().trace) == 1
    assert "another user" in refused(service.user(BOB), program)
    outsider = tracer.spawn("unshare", "--user", "--map-root-user", tracer.programs.attach,
                            "--socket", service.socket, "--list")
    outsider.finish(125)
    assert "user namespace" in outsider.stderr
    idle.socket.close()


@pytest.mark.parametrize("lacks", ["SO_PEERGROUPS"])
def test_the_system_daemon_does_not_start_where_it_cannot_keep_them(tracer):
    daemon = tracer.spawn(tracer.programs.daemon, "--socket", "socket")
    daemon.finish(1)
    assert "SO_PEERGROUPS" in daemon.stderr and not (tracer.directory / "socket").exists()


@without(*REPORTED)
def test_the_doctor_names_what_is_missing(tracer, lacks):
    def missing(**popen):
        text = tracer.client("--private", "--doctor", **popen).finish().decode()
        assert all(re.search(rf"^  {mode} +works", text, re.M) for mode in ("exact", "step"))
        return set(re.findall(r"^  kernel +limits +no (\w+)", text, re.M))

    assert missing() - (really := missing(env={})) == set(
        REPORTED if lacks == "all" else [lacks]) - really


@without("remove_on_exec", "PERF_FORMAT_LOST")
@pytest.mark.parametrize("mode", ["sample", "watch"])
def test_an_exec_adds_no_mapping_to_the_image_before_it(tracer, mode):
    before, after = target("obedient"), target("counted_loop")
    program = obedient(tracer)
    session = tracer.attach(program, ["--watch", "secret:8"] if mode == "watch" else [])
    program.send(f"exec {after}")
    program.wait()
    images = []
    for event in session.finish(lossless=False).trace.events("thread_start", "map"):
        if event["kind"] == "thread_start":
            images.append(set())
        else:
            images[-1] |= {event["path"]} & {str(before), str(after)}
    assert images == [{str(before)}, {str(after)}]


@pytest.mark.parametrize("lacks, mode, kind, steps", [
    ("saved_sigmask", "exact", "untimed", "attach begin trickle ignored detach"),
    ("all", "exact", "untimed", "begin attach detach left attach detach left"),
    long("all", "exact", "untimed", "begin attach ignored ignored"),
    long("all", "step", "untimed", "attach begin stray pester"),
    long("all", "sample", "untimed", "begin attach ignored detach"),
    ("pidfd_getfd", "exact", "untimed", "attach begin trickle ignored detach"),
    long("pidfd_getfd", "exact", "timed", "attach begin linger stray pester"),
    ("all", "exact", "timed", "begin attach linger ignored detach"),
    long("all", "exact", "timed", "begin linger attach detach left"),
], ids=lambda text: "-".join(text.split()))
def test_blocked_calls_end_as_they_do_natively(tracer, kind, steps):
    # As in test_blocked_calls.py, only a restart makes a call late with every timeout.
    for timeout_ms in (TIMEOUT_MS, 5 * TIMEOUT_MS, 20 * TIMEOUT_MS):
        expected = play(Calls(tracer, kind, timeout_ms), "begin").outcomes()
        actual = play(Calls(tracer, kind, timeout_ms), steps).outcomes()
        assert_same(actual, expected)
        late = [name for name in expected if actual[name]["waited"] >= 1.45 * timeout_ms]
        if kind == "untimed" or not late:
            return
    pytest.fail(f"these waited too long: {late}")


@without("saved_sigmask")
def test_a_thread_keeps_its_own_signal_mask_beside_that_of_its_call(tracer):
    program = tracer.spawn(target("masked_wait"))
    program.expect("ready")
    wait_asleep(program.pid)
    tracer.attach(program).detach()
    assert program.finish() == b"ok\n"


@without("Seccomp_filters")
@pytest.mark.parametrize("obstacle", ["kill-on-mapping", "container"])
def test_a_filter_that_is_not_counted_is_still_respected(tracer, obstacle):
    program = tracer.spawn(HOST, obstacle, "early")
    program.expect("ready")
    assert "seccomp" in tracer.attach(program, wait=False).given_up(at_once=True).stderr
    assert program.finish() == b"worked\nok\n"


@without("Seccomp_filters")
@pytest.mark.parametrize("when, options", [("late", []), ("early", ["--trust-seccomp"])])
def test_a_filter_that_was_read_or_vouched_for_is_no_obstacle(tracer, when, options):
    program = tracer.spawn(HOST, "container", when)
    program.expect("ready")
    session = tracer.attach(program, options)
    program.send()
    program.expect("worked")
    assert session.detach().trace.accesses(within=(MARKS, 64)) == writes(MARKS, range(8))
    assert "tracerd" not in Path(f"/proc/{program.pid}/maps").read_text()
    assert program.finish() == b"ok\n"


@without("Seccomp_filters")
def test_a_sibling_is_not_taken_to_have_the_clients_filters(tracer):
    wrapper = target("under_filter")
    client = tracer.spawn(wrapper, "allow", "bash", "-c", f"""
        coproc {wrapper} kill {target("named_writes")}
        read -u ${{COPROC[0]}} _ _ pid
        {tracer.programs.attach} --private -o out --duration 1ms $pid; status=$?
        echo >&${{COPROC[1]}} && head -1 <&${{COPROC[0]}} && exit $status""")
    assert client.finish(125).startswith(b"marked") and "--trust-seccomp" in client.stderr


@without("PTRACE_GET_RSEQ_CONFIGURATION")
@pytest.mark.parametrize("attached", [True, False], ids=["attached", "launched"])
def test_libcs_restartable_sequences_stay_atomic(tracer, attached):
    counters = target("per_cpu_counters")
    if attached:
        program = tracer.spawn(counters, 4, 10000)
        program.expect("ready")
        session = tracer.attach(program)
    else:
        session = tracer.start(counters, 4, 10000)
        (program := session.client).expect("ready")
    program.send()
    entered, aborted = program.expect("sequences")
    trace = session.finish().trace
    assert entered - aborted == 4 * 10000
    assert (len(trace.events("rseq_enter")), len(trace.events("rseq_abort"))) == (entered, aborted)


@both_engines
@without("PTRACE_GET_RSEQ_CONFIGURATION")
def test_a_thread_that_is_stopped_inside_a_sequence_aborts_it(tracer, monkeypatch):
    monkeypatch.setenv("GLIBC_TUNABLES", NO_LIBC_AREA)
    program = tracer.spawn(target("own_rseq_area"), "local")
    program.expect("ready")
    for _ in range(3):
        session = tracer.attach(program, ["--duration", "100ms"])
        session.finish(lossless=False)
        wait_until(lambda: proc_status(program.pid)["TracerPid"] == "0")
    assert program.finish() == b"ok\n"


@without("PTRACE_GET_RSEQ_CONFIGURATION")
def test_an_area_that_cannot_be_found_needs_a_launch(tracer, monkeypatch):
    monkeypatch.setenv("GLIBC_TUNABLES", NO_LIBC_AREA)
    command = target("own_rseq_area"), "global"
    program = tracer.spawn(*command)
    program.expect("ready")
    assert "rseq area" in tracer.attach(program, wait=False).given_up(at_once=True).stderr
    assert program.finish() == b"ok\n"
    run = tracer.launch(*command)
    assert run.stdout == b"ready\nok\n" and run.trace.events("rseq_abort")
