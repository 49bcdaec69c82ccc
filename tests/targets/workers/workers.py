"""Streams through a pipe and a socket, timed waits, exceptions and cyclic garbage."""

import ctypes
import errno
import gc
import os
import random
import select
import socket
import sys
import threading
import time
import traceback

BLOCK, SHIFTS, WAIT_MS = 300000, 251, 3
PATTERN = memoryview(random.randbytes(BLOCK + SHIFTS))
LIBC = ctypes.CDLL(None, use_errno=True)
oddities: list[str] = []


def note_oddity(what):
    print(what, file=sys.stderr)
    oddities.append(what)


def block_of(lap):
    return PATTERN[lap % SHIFTS:][:BLOCK]


def writer(write):
    def work(lap):
        rest = block_of(lap)
        while rest := rest[write(rest):]:
            note_oddity(f"a write left {len(rest)} bytes")

    return work


def slow_reader(read):
    def work(lap):
        data = b""
        while len(data) < BLOCK:
            data += read(BLOCK // 3)
            time.sleep(0.001)
        assert data == block_of(lap).tobytes()

    return work


def receive_all(source, size):
    data = source.recv(size, socket.MSG_WAITALL)
    assert data
    if len(data) == size:
        return data
    note_oddity(f"recv gave {len(data)}")
    return data + receive_all(source, size - len(data))


def time_out(epoll):
    """Through ctypes, because the interpreter hides EINTR."""
    start = time.monotonic_ns()
    result = LIBC.epoll_wait(epoll.fileno(), ctypes.create_string_buffer(12), 1, WAIT_MS)
    if result < 0 and ctypes.get_errno() == errno.EINTR:
        note_oddity("epoll_wait gave EINTR")
    else:
        assert result == 0 and time.monotonic_ns() - start >= WAIT_MS * 10**6


def make_garbage(lap):
    cycle = [lap]
    cycle.append(cycle)
    try:
        raise LookupError(cycle)
    except LookupError as error:
        gc.collect(0)
        start = time.monotonic()
        assert not threading.Event().wait(WAIT_MS / 1000)
        assert time.monotonic() - start >= WAIT_MS / 1000 and error.args[0][1][0] == lap


def main():
    read_end, write_end = os.pipe()
    source, sink = open(read_end, "rb"), open(write_end, "wb", buffering=0)
    sender, receiver = socket.socketpair()
    epoll = select.epoll()
    workers = [writer(sink.write), slow_reader(source.read), writer(sender.send),
               slow_reader(lambda size: receive_all(receiver, size)),
               lambda _: time_out(epoll), make_garbage]
    laps = dict.fromkeys(workers, 0)

    def keep_working(worker):
        try:
            while True:
                worker(laps[worker])
                laps[worker] += 1
        except BaseException:
            traceback.print_exc()
            os._exit(99)

    for worker in workers:
        threading.Thread(target=keep_working, args=[worker]).start()
    while True:
        for worker, before in list(laps.items()):
            while laps[worker] < before + 2:
                time.sleep(0.001)
        print("alive", len(oddities), flush=True)
        if not sys.stdin.readline():
            os._exit(0)


main()
