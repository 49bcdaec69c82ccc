"""The installed service under systemd. These change the whole machine, so they run only in a VM."""

import json
import os
import pwd
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import (SOURCES, both_engines, children, proc_status, target, thread_states, tracers,
                     wait_asleep, wait_until)
from harness.programs import PYTHON
from harness.service import (ALICE, BOB, ERROR, Connection, obedient, obey, privileged_copy,
                             refused, secret_writes)

pytestmark = pytest.mark.skipif(not os.environ.get("TRACERD_EMULATOR"),
                                reason="changes sysctls and services; use ./run test-vm")
SOCKET = Path("/run/tracerd/socket")
MANUAL = SOURCES.parents[1] / "man"
SETTINGS = Path("/etc/tracerd.conf")
SCOPE = Path("/proc/sys/kernel/yama/ptrace_scope")
PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")
MODES = ["exact", "step", "sample", "watch", "faults"]
SYS_PRCTL, SYS_EPOLL_WAIT = 157, 232
ASK = "ask the administrator for kernel.yama.ptrace_scope=0"
JUSTIFIED = {
    *(f"CapabilityBoundingSet=~CAP_{name}" for name in
      ["SET(UID|GID|PCAP)", "KILL", "SYS_PTRACE", "(DAC_*|FOWNER|IPC_OWNER)", "SYS_ADMIN"]),
    *(f"SystemCallFilter=~@{name}" for name in ["debug", "privileged", "resources"]),
    "User=/DynamicUser=", "PrivateUsers=", "ProtectProc=", "ProcSubset=", "DeviceAllow=",
    "RestrictAddressFamilies=~AF_UNIX", "RootDirectory=/RootImage=",
}


def shell(command):
    return subprocess.check_output(command, shell=True, text=True)


def logged(pattern):
    return wait_until(lambda: re.findall(pattern, shell("journalctl -u tracerd -o cat")))[-1]


def brokers_used(program):
    return logged(rf"end .*target={program.pid} .*broker=(\S+)")


def configure(settings):
    reloads = shell("journalctl -u tracerd -o cat").count("reloaded the")
    SETTINGS.write_text(settings)
    shell("systemctl start tracerd && systemctl reload tracerd")
    wait_until(lambda: shell("journalctl -u tracerd -o cat").count("reloaded the") > reloads)


@pytest.fixture(autouse=True)
def defaults():
    shipped = SETTINGS.read_text()
    SCOPE.write_text("0")
    PARANOID.write_text("3")
    yield
    if SETTINGS.read_text() != shipped:
        configure(shipped)


@pytest.fixture
def alice(tracer):
    return tracer.as_user(ALICE)


def options_for(mode):
    return ["--watch", "secret:8"] if mode == "watch" else []


def assert_traces(user, program):
    session = user.attach(program, options_for(user.mode))
    obey(program)
    trace = session.detach().trace
    assert user.mode in ("sample", "faults") or secret_writes(trace) == 1
    obey(program)


def test_the_package_enables_the_socket_which_starts_the_service(alice):
    assert shell("systemctl is-enabled tracerd.socket") == "enabled\n"
    shell("systemctl stop tracerd.service")
    worker = Connection(SOCKET, ALICE).greet()
    assert proc_status(worker.worker)["Uid"].split()[0] == str(pwd.getpwnam("_tracerd").pw_uid)
    assert shell("systemctl is-active tracerd.service") == "active\n"
    assert int(shell("systemctl show --value -p WatchdogTimestampMonotonic tracerd")) > 0


def test_a_client_waits_for_a_slow_start(alice):
    slow = Path("/run/systemd/system/tracerd.service.d/slow.conf")
    slow.parent.mkdir()
    slow.write_text("[Service]\nExecStartPre=sleep 12\n")
    try:
        shell("systemctl stop tracerd.service && systemctl daemon-reload")
        assert_traces(alice, obedient(alice))
    finally:
        slow.unlink()
        shell("systemctl daemon-reload")


def test_the_unit_leaves_open_only_what_the_manual_justifies():
    print(shell("systemd-analyze security tracerd.service").splitlines()[-1])
    report = json.loads(shell("systemd-analyze security --json=short tracerd.service"))
    assert {row["name"] for row in report if row["set"] is False} == JUSTIFIED


@pytest.mark.parametrize("scope", [0, 1])
@pytest.mark.parametrize("mode", MODES)
def test_a_user_traces_their_own_running_process(alice, scope, mode):
    SCOPE.write_text(str(scope))
    program = obedient(alice, "threads 2")
    assert_traces(alice, program)
    used = brokers_used(program)
    assert ("yama" in used) == (scope == 1)
    assert "perf" in used or mode not in ("sample", "watch")


@pytest.mark.parametrize("scope", [0, 1])
def test_nobody_elses_process_is_traced(tracer, alice, scope):
    SCOPE.write_text(str(scope))
    for program in (obedient(tracer), obedient(tracer.as_user(BOB))):
        for mode in MODES:
            error = Connection(SOCKET, ALICE).greet().trace(program.pid, mode).until(ERROR)
            assert "belongs to another user" in error["message"]
        logged(f"refused uid={ALICE} .*target={program.pid} ")


@pytest.mark.parametrize("mode", MODES)
def test_root_traces_a_users_process(tracer, alice, mode):
    SCOPE.write_text("2")
    assert_traces(tracer, obedient(alice))


@pytest.mark.parametrize("mode", ["sample", "watch"])
def test_perf_needs_no_broker_at_level_2(alice, mode):
    PARANOID.write_text("2")
    program = obedient(alice)
    assert_traces(alice, program)
    assert brokers_used(program) == "none"


def test_each_broker_can_be_turned_off(alice):
    configure("[broker]\nyama = no\nperf = no\n")
    watch = alice.using(mode="watch")
    assert "perf_event_paranoid" in refused(watch, obedient(alice), options_for("watch"))
    SCOPE.write_text("1")
    assert "ptrace_scope is 1" in refused(alice, obedient(alice))


def test_launching_at_level_1_needs_no_broker(alice):
    SCOPE.write_text("1")
    pid = alice.launch(target("counted_loop")).trace.counts["threads"][0]["pid"]
    assert logged(rf"end .*target={pid} .*broker=(\S+)") == "none"


def test_a_private_daemon_at_level_1_launches_and_says_why_it_cannot_attach(alice):
    SCOPE.write_text("1")
    shell("systemctl stop tracerd.socket tracerd.service")
    try:
        alice.launch(target("counted_loop"))
        assert "ptrace_scope is 1" in refused(alice, obedient(alice))
    finally:
        shell("systemctl start tracerd.socket tracerd.service")


@pytest.mark.parametrize("kind", ["setuid", "capable"])
@pytest.mark.parametrize("command", ["exec", "spawn"])
def test_no_privilege_is_gained_after_the_yama_broker(tracer, alice, kind, command):
    SCOPE.write_text("1")
    program = obedient(alice)
    alice.attach(program, ["--follow"])
    program.send(f"{command} {privileged_copy(tracer, kind)}")
    assert program.expect("privilege") == [ALICE, 0]


def test_the_yama_broker_is_not_noticed(alice):
    SCOPE.write_text("1")
    waiting = obedient(alice)
    waiting.send("epoll")
    wait_asleep(waiting.pid, SYS_EPOLL_WAIT)
    alice.attach(waiting).detach()
    obey(waiting)
    busy = alice.spawn(target("survivor"))
    busy.expect("alive")
    for _ in range(5):
        alice.using(mode="sample").attach(busy).detach(lossless=False)
        busy.send()
        busy.expect("alive")


def test_the_yama_broker_takes_an_event_loop_as_its_timeout_begins(alice):
    SCOPE.write_text("1")
    server = alice.spawn(PYTHON, "-uc", "import select\nprint('ready')\npoller = select.epoll()\n"
                         "while True: poller.poll(1)")
    server.expect("ready")
    wait_asleep(server.pid, SYS_EPOLL_WAIT)
    alice.attach(server).detach(lossless=False)
    assert brokers_used(server) == "yama" and server.poll() is None


def test_the_yama_broker_aborts_a_restartable_sequence(alice):
    SCOPE.write_text("1")
    program = alice.spawn(target("own_rseq_area"), "local",
                          env={"GLIBC_TUNABLES": "glibc.pthread.rseq=0"})
    program.expect("ready")
    for _ in range(3):
        alice.using(mode="sample").attach(program).detach(lossless=False)
    assert brokers_used(program) == "yama,perf"
    assert program.finish() == b"ok\n"


def test_the_yama_broker_leaves_a_stopped_job_stopped(alice):
    SCOPE.write_text("1")
    program = obedient(alice)
    program.signal(signal.SIGSTOP)
    wait_until(lambda: thread_states(program.pid)[program.pid] == "T")
    alice.attach(program).detach()
    wait_until(lambda: thread_states(program.pid)[program.pid] == "T")
    program.signal(signal.SIGCONT)
    obey(program)


def test_the_yama_broker_injects_nothing_under_a_filter_or_in_a_container(tracer, alice):
    SCOPE.write_text("1")
    filtered = obedient(alice, f"forbid {SYS_PRCTL}")
    assert re.search("seccomp filter.*" + ASK, refused(alice, filtered))
    obey(filtered)
    container = tracer.spawn("unshare", "--pid", "--fork", "--kill-child", target("obedient"),
                             "ids " + f"{ALICE} " * 6)
    container.expect("ready")
    assert re.search("pid namespace.*" + ASK, refused(alice, children(container.pid)[0]))
    obey(container)


def test_attaching_races_with_a_setuid_exec(tracer, alice):
    """Each round makes the exec land at another point of the broker's and the worker's steps."""
    SCOPE.write_text("1")
    path = privileged_copy(tracer, "setuid")
    for delay in range(0, 20000, 500):
        program = obedient(alice)
        connection = Connection(SOCKET, ALICE).greet()
        program.send(f"syscalls {delay}\nexec {path}")
        connection.trace(program.pid, "sample")
        program.expect("done")
        connection.socket.shutdown(1)
        uid, _ = program.expect("privilege")
        assert uid == ALICE or connection.worker not in tracers(program.pid)
        program.expect("ready")
        wait_until(lambda: not tracers(program.pid))
        obey(program)
        program.close()


@both_engines
@pytest.mark.parametrize("action", [
    "systemctl restart tracerd.service",
    "systemctl kill --kill-whom=main --signal=KILL tracerd.service",
    "dpkg --install /mnt/tracerd.deb",
], ids=["restart", "crash", "upgrade"])
def test_the_services_end_in_mid_trace_harms_nothing(alice, action):
    program = alice.spawn(target("survivor"), preexec_fn=lambda: os.nice(19))
    program.expect("alive")
    # Short windows keep the target in the engine's hands, and the file small.
    windows = ["--trace-for-instrs", "10K", "--retrace-every-instrs", "100M"]
    session = alice.attach(program, windows if alice.mode == "exact" else [])
    shell(action)
    assert session.finish(status=None).trace.counts["instructions"] > 0
    program.send()
    program.expect("alive")
    # On the guest's one CPU, every step of the next trace would wait for its busy threads.
    program.close()
    assert_traces(alice, obedient(alice))


def test_a_bad_reload_fails_and_keeps_the_service(alice):
    shell("systemctl start tracerd")
    SETTINGS.write_text("[limits]\ntraces = lots\n")
    assert subprocess.run(["systemctl", "reload", "tracerd"]).returncode != 0
    logged("tracerd.conf:2: traces")
    assert_traces(alice, obedient(alice))


def test_the_manuals_commands_and_settings_work(alice):
    def example(page):
        return re.search(r"^```\n(.*?)^```", (MANUAL / page).read_text(), re.M | re.S)[1]

    shell("systemctl disable --now tracerd.socket tracerd.service")
    shell("set -e\n" + example("tracerd.8.scd"))
    shell(f"groupadd --gid {ALICE} hpc")
    configure(example("tracerd.conf.5.scd"))
    shell("tracerd --check-config && tracerd --version && tracerd --help")
    assert "none of the groups" in Connection(SOCKET, BOB).refusal()
    program = obedient(alice)
    alice.attach(program)
    assert re.search(rf"\b{program.pid}\b.*\bexact\b", shell("trace-attach --list"))


def test_a_syscall_heavy_sample_has_no_kernel_pc(alice):
    program = obedient(alice)
    session = alice.using(mode="sample").attach(program)
    obey(program, "syscalls 1000000")
    rows = session.detach(lossless=False).trace.rows()
    assert rows and max(row.pc for row in rows) < 1 << 47
