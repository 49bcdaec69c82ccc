"""The system daemon stays fair, accountable and alive, whatever its users do."""

import array
import contextlib
import os
import re
import signal
import socket
import struct
import time
from pathlib import Path

import pytest

from harness import both_engines, children, proc_status, target, tracers, wait_asleep, wait_until
from harness.programs import UNDER_QEMU
from harness.service import (ALICE, ANSWER, ATTACHED, BOB, DONE, ERROR, HEADER, HELLO, QUESTION,
                             STOP, TRACE, Connection, Service, descriptors, frame, obedient, obey,
                             paused, refused, secret_writes)

pytestmark = pytest.mark.root
READ = 0


@pytest.fixture
def service(tracer):
    return Service(tracer)


def assert_serves(service, uid=BOB):
    program = obedient(service.user(uid))
    session = service.user(uid).attach(program)
    obey(program)
    assert secret_writes(session.detach().trace) == 1


def stalled_trace(service):
    """A busy target whose client has stopped reading, once that holds up the worker."""
    program = service.user().spawn(target("survivor"))
    program.expect("alive")
    connection = service.connect().greet().trace(program.pid, wait_for_reader=True)
    connection.until(ATTACHED)

    def is_held_up():
        with contextlib.suppress(BlockingIOError):
            unread = connection.socket.recv(1 << 20, socket.MSG_PEEK | socket.MSG_DONTWAIT)
            if b'"topic"' in unread:
                connection.until(QUESTION)
                connection.send(ANSWER)
        # Only the wait for room on the socket is a poll() of two descriptors without a timeout.
        calls = [path.read_text().split() for path in
                 Path(f"/proc/{connection.worker}/task").glob("*/syscall")]
        return any(call[0] == "7" and call[2] == "0x2" and call[3].endswith("ffffffff")
                   for call in calls)

    wait_until(is_held_up)
    return program, connection


@pytest.mark.sanitize
@pytest.mark.parametrize("sent, reason", [
    (b"GET / HTTP/1.0\r\n\r\n", "does not speak"),
    (HEADER.pack(b"T", 1, HELLO, 2**32 - 1), "over the limit"),
    (HEADER.pack(b"T", 1, HELLO, 60000) + b"[" * 60000, "not a JSON object"),
    (frame(TRACE), "not a greeting"),
    (frame(HELLO) + frame(999), "knows no request of type 999"),
    (frame(HELLO) + frame(TRACE, {"pid": "1", "mode": "step"}), "pid is not"),
], ids=["http", "huge", "deep", "ungreeted", "unknown", "mistyped"])
def test_a_bad_message_is_refused_and_logged(service, sent, reason):
    connection = service.connect()
    connection.socket.sendall(sent)
    assert reason in connection.until(ERROR)["message"]
    assert reason in service.await_line(f"refused uid={ALICE}")


def test_a_passed_descriptor_is_discarded(service):
    connection = service.connect()
    with open(service.settings) as file:
        socket.send_fds(connection.socket, [frame(HELLO)], [file.fileno()])
    assert str(service.settings) not in descriptors(connection.until(HELLO)["pid"])


def test_a_lingering_socket_does_not_hold_up_the_server(tracer):
    service = Service(tracer, f"[access]\ngroups = {BOB}")
    with socket.create_server(("127.0.0.1", 0)) as deaf, paused(service.process):
        connection = service.connect(ALICE)
        with socket.create_connection(deaf.getsockname()) as lingering:
            lingering.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 3600))
            with contextlib.suppress(BlockingIOError):
                while True:
                    lingering.send(bytes(1 << 16), socket.MSG_DONTWAIT)
            socket.send_fds(connection.socket, [b"T"], array.array("i", [lingering.fileno()]))
        unread = deaf.accept()[0]
    with unread:
        assert "none of the groups" in connection.until(ERROR)["message"]
        service.connect(BOB).greet()


def test_a_request_must_arrive_in_five_seconds(service):
    started = time.monotonic()
    silent, halting, greeted = service.connect(), service.connect(), service.connect().greet()
    halting.socket.send(b"T")
    for connection in (silent, halting, greeted):
        assert "within 5 s" in connection.until(ERROR)["message"]
        assert time.monotonic() - started > 4.9


@pytest.mark.parametrize("setting, neighbour_served",
                         [("connections_per_user", True), ("connections", False)])
def test_connections_are_limited_before_the_fork(tracer, setting, neighbour_served):
    service = Service(tracer, f"[limits]\n{setting} = 3")
    service.connect(0).greet().socket.close()
    wait_until(lambda: not children(service.process.pid))
    idle = [service.connect() for _ in range(3)]
    assert f"raise {setting} in" in service.connect().refusal()
    assert not children(service.process.pid), idle
    neighbour = service.connect(BOB)
    neighbour.send(HELLO)
    assert neighbour.receive()[0] == (HELLO if neighbour_served else ERROR)


def test_a_flood_is_turned_away_and_counted(tracer):
    service = Service(tracer, "[limits]\nconnection_rate = 5")
    with paused(service.process):
        flood = [service.connect() for _ in range(300)]
    assert "connection_rate" in flood[200].refusal() + flood[201].refusal()
    assert_serves(service)
    service.process.signal(signal.SIGTERM)
    service.process.finish()
    logged = service.lines(f"refused uid={ALICE} client")
    counted = [int(line.split("=")[-1]) for line in service.lines(f"refused uid={ALICE} more")]
    assert len(logged) < 100 and len(logged) + sum(counted) == len(flood)


def test_traces_are_limited(tracer):
    service = Service(tracer, "[limits]\ntraces_per_user = 1\ntraces = 2")
    alice, bob = service.user(ALICE), service.user(BOB)
    first = alice.attach(obedient(alice))
    assert "raise traces_per_user in" in refused(alice, obedient(alice))
    bob.attach(obedient(bob))
    assert "raise traces in" in refused(service.root, obedient(service.root))
    first.detach()
    service.await_line("end")
    assert_serves(service, ALICE)


@both_engines
def test_threads_are_limited(tracer):
    service = Service(tracer, "[limits]\nthreads_per_user = 3")
    program = obedient(service.user(), "threads 1")
    session = service.user().attach(program)
    obey(program, "threads 1")
    obey(program, "threads 1")
    run = session.finish(status=None)
    assert "threads_per_user" in run.stderr and secret_writes(run.trace) == 1
    obey(program)


def test_memory_is_limited(service):
    program = obedient(service.user())
    session = service.user().attach(program)
    obey(program)
    service.reload("[limits]\nmemory_per_user = 100K")
    run = session.finish(status=None)
    assert "limit on memory" in run.stderr and secret_writes(run.trace) == 1
    obey(program)


def test_time_is_limited(tracer):
    service = Service(tracer, "[limits]\ntrace_time = 200ms")
    program = obedient(service.user())
    run = service.user().attach(program, ["--duration", "1h"], wait=False).finish(None, False)
    assert "trace_time" in run.stderr
    obey(program)


def test_groups_and_modes_are_limited(tracer):
    service = Service(tracer, f"[access]\ngroups = 7000, {BOB}\nmodes = step")
    assert "none of the groups" in service.connect(ALICE).refusal()
    service.connect(ALICE, groups=[7000]).greet()
    service.connect(0).greet()
    assert "does not allow --mode exact" in refused(service.user(BOB), obedient(service.user(BOB)))
    service.user(BOB).using(mode="step").launch(target("counted_loop"))


def test_a_bad_reload_keeps_the_old_settings(service):
    service.reload(f"[access]\ngroups = {BOB}")
    assert "none of the groups" in service.connect(ALICE).refusal()
    service.reload(f"[access]\ngroups = {ALICE}\nmodez = step")
    assert f"{service.settings}:3: modez" in service.lines(".*old settings stay")[0]
    assert "none of the groups" in service.connect(ALICE).refusal()


def test_a_bad_start_says_why(service):
    service.settings.write_text("[limits]\ntraces = lots")
    for arguments, status, reason in [
        (["--socket", service.socket], 1, "already listens"),
        (["--socket", service.settings], 1, "is not a socket"),
        (["--socket", "/" + "x" * 200], 1, "1 to 107 bytes"),
        (["--check-config", "--config", service.settings], 1, "tracerd.conf:2: traces"),
        (["--sockit"], 2, "--help"),
    ]:
        daemon = service.root.spawn(service.root.programs.daemon, *arguments)
        daemon.finish(status)
        assert reason in daemon.stderr
    service.connect().greet()


def test_the_socket_of_a_dead_daemon_is_replaced(service):
    service.process.close()
    again = service.root.spawn(service.root.programs.daemon, "--socket", service.socket)
    wait_until(lambda: "listening on" in again.stderr or again.poll() is not None)
    Connection(service.socket).greet()
    again.signal(signal.SIGTERM)
    again.finish()
    assert not service.socket.exists()


@pytest.mark.parametrize("ending", ["hang-up", "stop", "shutdown"])
def test_a_stalled_client_holds_up_only_its_own_trace(service, ending):
    program, connection = stalled_trace(service)
    assert_serves(service)
    if ending == "hang-up":
        connection.socket.close()
    elif ending == "stop":
        connection.send(STOP)
    else:
        service.process.signal(signal.SIGTERM)
        service.process.finish()
    wait_until(lambda: not tracers(program.pid))
    program.send()
    program.expect("alive")
    if ending == "stop":
        assert connection.until(DONE)["end"] == "stop"


@both_engines
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_servers_end_leaves_whole_traces(service, number):
    program = obedient(service.user())
    session = service.user().attach(program)
    obey(program)
    service.process.signal(number)
    run = session.finish(status=None)
    assert "told to stop" in run.stderr and secret_writes(run.trace) == 1
    obey(program)


@pytest.mark.parametrize("mode", ["step"])
@pytest.mark.parametrize("name", ["HUP", "QUIT", "TSTP", "PIPE", "ABRT", "XCPU", "RTMAX"])
def test_a_worker_detaches_on_any_signal(service, name):
    program = service.user().spawn(target("counted_loop"), "without", "end")
    session = service.user().attach(program)
    os.kill(service.worker_of(program), signal.Signals["SIG" + name])
    session.finish(status=None)
    assert not tracers(program.pid) and program.poll() is None


def test_the_log_has_both_ends_of_every_trace(service):
    programs = [obedient(service.user()) for _ in range(2)]
    whole, cut = [service.user().attach(program) for program in programs]
    os.kill(service.worker_of(programs[1]), signal.SIGKILL)
    cut.finish(status=125, verify=False)
    obey(programs[0])
    size = whole.detach().trace.path.stat().st_size
    for session, program, outcome in zip((whole, cut), programs, ("stop", ".* signal 9")):
        who = f"uid={ALICE} client={session.client.pid} worker=\\d+ target={program.pid} mode=exact"
        assert service.lines(f"start {who}")
        service.await_line(f'end {who} broker=\\w+ bytes=\\d+ outcome="{outcome}"')
    assert 0 < int(re.search(r"bytes=(\d+)", service.lines('end .*"stop"')[0])[1]) <= size


def test_a_hostile_name_stays_text_in_the_log_and_the_list(service):
    program = obedient(service.user(), b'name \x1b[2J"\xff')
    strace = service.root.directory / os.fsdecode(b'\x1b[2J"\xff')
    strace.symlink_to("/usr/bin/strace")
    service.root.spawn(strace, "-o", "/dev/null", "-p", program.pid)
    wait_until(lambda: tracers(program.pid))
    shown = [refused(service.user(), program), service.await_line("refused"),
             service.user().client("--list").finish().decode()]
    for text in shown:
        assert "\\x1b[2J" in text and "\x1b" not in text and "\ufffd" not in text
    assert shown[1].count('"') == 2


@pytest.mark.sanitize
def test_a_target_that_scribbles_over_its_rings_ends_only_its_own_trace(service):
    bystander, program = obedient(service.user(BOB)), obedient(service.user())
    other, session = service.user(BOB).attach(bystander), service.user().attach(program)
    program.send("scribble")
    assert "overwr" in session.finish(status=125).stderr
    assert "overwr" in service.await_line(f"end uid={ALICE}")
    obey(bystander)
    assert secret_writes(other.detach().trace) == 1


@pytest.mark.sanitize
def test_shared_memory_keeps_its_size_and_a_hole_in_it_harms_no_worker(service):
    program = obedient(service.user())
    session = service.user().attach(program)
    obey(program)
    (addresses, _, offset), = [line.split()[:3] for line
                               in Path(f"/proc/{program.pid}/maps").read_text().splitlines()
                               if "memfd:" in line and " rw-s " in line]
    path = f"/proc/{program.pid}/map_files/{addresses}"
    for size in (0, 1 << 40):
        with pytest.raises(PermissionError):
            os.truncate(path, size)

    def punch_from(start):
        # A thread in translated code would lose its registers, or the code under its feet.
        wait_asleep(program.pid, READ)
        service.root.native("fallocate", "--punch-hole", "--offset", start,
                            "--length", os.stat(path).st_size - start, path)

    punch_from(int(offset, 16))
    obey(program)
    punch_from(0)
    assert secret_writes(session.detach().trace) == 2
    obey(program)
    assert "signal" not in service.await_line("end")


def footprint(pid):
    return len(descriptors(pid)), int(proc_status(pid)["RssAnon"].split()[0])


@pytest.mark.skipif(UNDER_QEMU, reason="an emulated CPU cannot start 50 clients within the 5 s "
                    "that a request may take")
@pytest.mark.parametrize("timed", [False, pytest.param(True, marks=pytest.mark.long)])
def test_ten_users_with_fifty_traces_and_five_hundred_idle_connections(service, timed):
    server = service.process.pid
    assert_serves(service)
    service.await_line("end")
    idle_descriptors, idle_kib = footprint(server)
    users = [service.user(62000 + index) for index in range(10)] * 5
    programs = [obedient(user) for user in users]
    sessions = [user.attach(program, wait=False) for user, program in zip(users, programs)]
    for session in sessions:
        session.wait_attached()
    newcomer = obedient(service.user())
    idle = [service.connect(user.uid) for user in users * 10]
    for program in programs:
        program.send("syscalls 100")
    started = time.monotonic()
    late = service.user().attach(newcomer)
    seconds = time.monotonic() - started
    print(f"a new attach took {seconds:.3f} s, with {footprint(server)} descriptors and KiB")
    assert seconds < 1 or not timed
    late.detach()
    for program, session in zip(programs, sessions):
        program.expect("done")
        assert session.detach().trace.counts["instructions"] > 100
    for connection in idle:
        connection.socket.close()
    wait_until(lambda: not children(server) and footprint(server)[0] <= idle_descriptors)
    wait_until(lambda: footprint(server)[1] <= idle_kib + 128)
    print(f"idle before: {idle_descriptors, idle_kib}, after: {footprint(server)}")
