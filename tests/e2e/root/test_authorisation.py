"""A user gets ptrace on their own processes, and nothing more."""

import os
import platform
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import (both_engines, children, needs_program, proc_status, symbols, target, tracers,
                     wait_asleep, wait_until)
from harness.service import (ALICE, ATTACHED, BOB, ERROR, PROCESS, RUNNING, Connection, Service,
                             acting_as, descriptors, obedient, obey, paused, privileged_copy,
                             refused, secret_writes)

pytestmark = pytest.mark.root
KERNEL = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
MODES = ["exact", "step", "sample", "watch", "faults"]
SYS_PAUSE, SYS_MEMFD_CREATE = 34, 319
AS_ALICE = "ids " + f"{ALICE} " * 6


@pytest.fixture
def service(tracer):
    return Service(tracer)


@both_engines
@pytest.mark.sanitize
def test_a_user_and_root_can_trace_the_users_process(service):
    program = obedient(service.user())
    for who in (service.user(), service.root):
        session = who.attach(program)
        obey(program)
        assert secret_writes(session.detach().trace) == 1


def test_another_users_process_and_roots_are_refused(service):
    for owner in (service.user(BOB), service.root):
        assert "belongs to another user" in refused(service.user(), obedient(owner))


def test_becoming_root_after_connecting_gains_nothing(service):
    connection = service.connect(ALICE)
    assert os.geteuid() == 0
    assert connection.greet().trace(obedient(service.root).pid).until(ERROR)["code"] == "refused"


def mismatches():
    for position, name in enumerate(["ruid", "euid", "suid", "rgid", "egid", "sgid"]):
        ids = " ".join(str(BOB if each == position else ALICE) for each in range(6))
        yield pytest.param([f"ids {ids}"], "another " + ("user", "group")[position // 3], id=name)
    yield pytest.param([AS_ALICE, "dumpable 0"], "not dumpable", id="undumpable")
    yield pytest.param(["keepcaps 1", AS_ALICE], "holds capabilities", id="capable")


@pytest.mark.parametrize("commands, reason", mismatches())
def test_each_mismatch_alone_is_refused_in_every_mode(service, commands, reason):
    program, control = obedient(service.root, *commands), obedient(service.root, AS_ALICE)
    for mode in MODES:
        assert reason in service.connect().greet().trace(program.pid, mode).until(ERROR)["message"]
    listed = {process["pid"] for process in service.connect().greet().listing(PROCESS)}
    assert control.pid in listed and program.pid not in listed


def test_one_foreign_thread_refuses_the_process(service):
    program = obedient(service.root, "threads 1", AS_ALICE)
    assert "belongs to another user" in refused(service.user(), program)
    assert not tracers(program.pid)
    obey(program)


def test_owning_a_user_namespace_gives_no_other_uid(service):
    path = shutil.copy(target("obedient"), service.root.directory)
    inside = service.user().spawn("unshare", "--user", "sh", "-c",
                                  'echo made; read _; exec "$0" "ids 1 1 1 1 1 1"', path)
    inside.expect("made")
    for name in ("uid_map", "gid_map"):
        Path(f"/proc/{inside.pid}/{name}").write_text(f"0 {ALICE} 1\n1 {BOB} 1\n")
    inside.send()
    inside.expect("ready")
    assert "belongs to another user" in refused(service.user(), inside)


def test_root_without_the_capability_is_an_ordinary_user(service):
    program = obedient(service.user())
    client = service.root.spawn("setpriv", "--bounding-set", "-sys_ptrace",
                                service.root.programs.attach, "--socket", service.socket,
                                program.pid)
    client.finish(125)
    assert "belongs to another user" in client.stderr


def test_a_daemon_run_by_a_user_serves_that_user_alone(tracer):
    alice = tracer.as_user(ALICE)
    daemon = alice.daemon()
    assert "serves nobody else" in Connection(daemon.socket, BOB).refusal()
    program = obedient(alice)
    session = alice.using(socket=daemon.socket).attach(program)
    obey(program)
    assert secret_writes(session.detach().trace) == 1


def test_a_private_daemon_serves_its_own_user_alone(tracer):
    connection = Connection()
    with acting_as(BOB):
        connection.socket, theirs = socket.socketpair()
    alice = tracer.as_user(ALICE)
    alice.spawn(alice.programs.daemon, "--private", theirs.fileno(), pass_fds=[theirs.fileno()])
    assert "its own user alone" in connection.refusal()


def test_a_reused_target_pid_is_not_followed(service):
    first, maker = obedient(service.user()), obedient(service.root)
    connection = service.connect().greet()
    # The worker pins the target, then waits for the server to admit the trace.
    with paused(service.process):
        connection.trace(first.pid)
        wait_until(lambda: Path(f"/proc/{connection.worker}/syscall").read_text().startswith("7 ")
                   and f"/proc/{first.pid}" in descriptors(connection.worker))
        first.close()
        obey(maker, f"pid {first.pid} " + f"{ALICE} " * 6)
        wait_until(lambda: proc_status(first.pid)["Uid"].startswith(str(ALICE)))
    assert connection.until(ERROR)["code"] == "gone"
    assert not tracers(first.pid)


@pytest.mark.skipif(KERNEL < (6, 5), reason="SO_PEERPIDFD came with Linux 6.5")
def test_a_reused_client_pid_is_refused(service):
    connection, maker = Connection(), obedient(service.root)
    with paused(service.process):
        if (client := os.fork()) == 0:
            os._exit(connection.socket.connect_ex(str(service.socket)))
        assert os.waitpid(client, 0)[1] == 0
        obey(maker, f"pid {client}")
    assert "has exited" in connection.refusal()


@pytest.mark.parametrize("kind, option", [("user", "--map-root-user"), ("pid", "--fork")])
def test_a_client_in_another_namespace_is_refused(service, kind, option):
    client = service.root.spawn("unshare", f"--{kind}", option, service.root.programs.attach,
                                "--socket", service.socket, "--list")
    client.finish(125)
    assert f"another {kind} namespace" in client.stderr and "private daemon" in client.stderr


@both_engines
def test_a_target_in_a_container_is_traced_from_outside(service):
    container = service.root.spawn("unshare", "--pid", "--fork", "--kill-child", "--mount-proc",
                                   target("obedient"), AS_ALICE)
    container.expect("ready")
    session = service.user().attach(children(container.pid)[0])
    obey(container)
    assert secret_writes(session.detach().trace) == 1


def test_the_worker_has_the_users_rights_and_nothing_else(service):
    others = [service.connect(BOB), service.connect(BOB).greet()]
    connection = service.connect(ALICE, groups=range(5000, 5300)).greet()
    status = proc_status(connection.worker)
    real, effective, saved, files = map(int, status["Uid"].split())
    assert effective == files == ALICE and real == saved and real not in (0, ALICE)
    assert status["Gid"].split() == [str(ALICE)] * 4
    assert list(map(int, status["Groups"].split())) == list(range(5000, 5300))
    assert {int(status[name], 16) for name in ("CapInh", "CapPrm", "CapEff", "CapAmb")} == {0}
    assert status["NoNewPrivs"] == "1"
    filters = [int(proc_status(pid)["Seccomp_filters"])
               for pid in ("self", service.process.pid, connection.worker)]
    assert filters == [filters[0] + more for more in range(3)]
    assert os.stat(f"/proc/{connection.worker}/mem").st_uid == 0, "it is dumpable"
    kinds = sorted(name.split(":")[0] for name in descriptors(connection.worker))
    assert kinds == ["/dev/null"] * 3 + ["anon_inode", "socket", "socket"], others


@both_engines
@needs_program("strace")
def test_the_user_cannot_signal_or_trace_the_worker(service):
    program = obedient(service.user())
    session = service.user().attach(program)
    worker = service.worker_of(program)
    obey(program)
    for command in (["sh", "-c", f"kill -0 {worker}"], ["strace", "-p", worker]):
        attempt = service.user().spawn(*command)
        attempt.finish(1)
        assert "not permitted" in attempt.stderr
    session.detach()


@pytest.mark.parametrize("kind, native", [("setuid", 0), ("capable", ALICE)])
@pytest.mark.parametrize("command", ["exec", "spawn"])
def test_a_traced_program_gains_no_privilege(service, kind, native, command):
    path = privileged_copy(service.root, kind)
    program = obedient(service.user())
    program.send(f"spawn {path}")
    uid, capabilities = program.expect("privilege")
    assert uid == native and capabilities
    program.expect("ready")
    program.expect("done")
    session = service.user().attach(program, ["--follow"])
    program.send(f"{command} {path}")
    assert program.expect("privilege") == [ALICE, 0]
    program.finish()
    session.finish(status=None, verify=False)


@both_engines
def test_a_target_that_hides_ends_its_trace_and_lives(service):
    program = obedient(service.user())
    session = service.user().attach(program)
    obey(program)
    obey(program, "dumpable 0")
    run = session.finish(status=None)
    assert "not dumpable" in run.stderr and secret_writes(run.trace) == 1
    assert not tracers(program.pid)
    obey(program)


@both_engines
def test_nothing_is_recorded_of_an_unreadable_program(service):
    program = obedient(service.user())
    session = service.user().attach(program)
    program.send(f"exec {privileged_copy(service.root, 'unreadable')}")
    run = session.finish(status=None)
    assert "not dumpable" in run.stderr
    assert symbols(target("obedient"))["_start"] not in {row.pc for row in run.trace.rows()}
    program.expect("privilege")
    program.expect("ready")


def test_a_target_that_dies_on_memfd_create_is_refused_and_lives(service):
    program = obedient(service.user(), f"forbid {SYS_MEMFD_CREATE}")
    service.user().attach(program, wait=False).given_up(at_once=True)
    session = service.user().using(mode="step").attach(program)
    obey(program)
    assert secret_writes(session.detach().trace) == 1
    obey(program)


@both_engines
def test_a_filtered_target_that_ignores_sigtrap_is_refused(service):
    program = obedient(service.user(), f"forbid {SYS_MEMFD_CREATE}", f"ignore {signal.SIGTRAP:d}")
    run = service.user().attach(program, ["--duration", "1ms"], wait=False).finish(125, False)
    assert "seccomp filter" in run.stderr
    program.signal(signal.SIGTRAP)
    obey(program)


@pytest.mark.parametrize("directory", ["/var/tmp", "/dev/shm"])
def test_a_file_in_place_of_the_shared_memory_is_left_alone(service, directory):
    """The filter makes memfd_create return descriptor 0, which is this file."""
    with tempfile.TemporaryFile(dir=directory) as file:
        os.fchown(file.fileno(), ALICE, ALICE)
        program = service.user().spawn(target("obedient"), f"fake {SYS_MEMFD_CREATE}", "pause",
                                       stdin=file)
        wait_asleep(program.pid, SYS_PAUSE)
        run = service.user().attach(program, ["--trust-seccomp"], wait=False).given_up(True)
        assert "swapped" in run.stderr and os.fstat(file.fileno()).st_size == 0


def test_a_launched_command_is_the_clients_child(service):
    user = service.user()
    script = "grep NoNewPrivs /proc/self/status; ulimit -n; cat /proc/self/cgroup"
    client = user.spawn("prlimit", "--nofile=321", user.programs.attach, "--socket", service.socket,
                        "-o", "/dev/null", "--", "sh", "-c", script)
    assert client.finish().decode() == (f"NoNewPrivs:\t{proc_status('self')['NoNewPrivs']}\n321\n"
                                        + Path("/proc/self/cgroup").read_text())


def test_a_user_lists_their_own_traces_and_root_all(service):
    programs = {uid: obedient(service.user(uid)) for uid in (ALICE, BOB)}
    held = [service.connect(uid).greet().trace(each.pid) for uid, each in programs.items()]
    for connection in held:
        connection.until(ATTACHED)

    def seen_by(uid):
        traces = service.connect(uid).greet().listing(RUNNING)
        return {(each["uid"], each["pid"]) for each in traces}

    assert seen_by(ALICE) == {(ALICE, programs[ALICE].pid)}
    assert seen_by(0) == {(uid, program.pid) for uid, program in programs.items()}


@needs_program("strace")
def test_the_daemon_opens_no_file_of_a_users(service):
    log = service.root.directory / "calls"
    watcher = service.root.spawn("strace", "-f", "-y", "-o", log, "-e", "trace=open,openat,openat2",
                                 "-p", service.process.pid)
    wait_until(lambda: tracers(service.process.pid))
    service.user().launch("/bin/true")
    watcher.signal(signal.SIGINT)
    watcher.wait()
    opened = re.findall(r"= \d+<([^>]*)>", log.read_text())
    assert any(path.endswith("/mem") for path in opened)
    assert [path for path in opened if not path.startswith(("/proc/", "/sys/"))] == []


def test_the_daemon_links_no_elf_or_dwarf_parser(tracer):
    libraries = subprocess.check_output(["ldd", tracer.programs.daemon], text=True)
    assert "libseccomp" in libraries and not re.search(r"lib(elf|dw|unwind|bfd)", libraries)


def test_the_client_distrusts_another_users_daemon(tracer):
    daemon = tracer.as_user(BOB).daemon()
    alice = tracer.as_user(ALICE).using(socket=daemon.socket)
    message = refused(alice, obedient(alice))
    assert str(BOB) in message and "serves nobody else" not in message
