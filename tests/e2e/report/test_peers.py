"""Other tools read our exports. DRRUN and CHAMPSIM name the programs that Debian lacks."""

import os
import re
import signal
import subprocess

import pytest

from harness import needs_cpu, needs_program, symbols, target, wait_asleep


def needs_peer(variable):
    return pytest.mark.skipif(variable not in os.environ, reason=f"{variable} is not set")


def drmemtrace(directory, tool):
    done = subprocess.run([os.environ["DRRUN"], "-t", "drmemtrace", "-indir", directory, "-tool",
                           tool], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def assert_drmemtrace_agrees(trace, scratch):
    summary = trace.json("export", "--format", "drmemtrace", "-o", scratch / "out")
    assert "checks passed" in drmemtrace(scratch / "out", "invariant_checker")

    text = drmemtrace(scratch / "out", "basic_counts")
    theirs = {name: int(count) for count, name in re.findall(r"(\d+) total (.+)", text)}
    assert summary["split"] == 0
    assert [theirs[name] for name in ("(fetched) instructions", "data loads", "data stores",
                                      "prefetches", "threads")] == [
        *(trace.counts[name] for name in ("instructions", "reads", "writes", "prefetches")),
        sum(thread["instructions"] > 0 for thread in trace.counts["threads"])]

    trace.report("export", "-f", "drmemtrace", "--expand-rep", "--compress", "-o", scratch / "rep")
    assert "checks passed" in drmemtrace(scratch / "rep", "invariant_checker")
    assert "Miss rate" in drmemtrace(scratch / "rep", "cache_simulator")


WINDOWS = ["--trace-after-instrs", "5K", "--trace-for-instrs", "1K", "--retrace-every-instrs", "2K"]


@needs_peer("DRRUN")
@pytest.mark.parametrize("command, options", [
    (["/bin/true"], []),
    ([target("thread_lives"), "all-at-once"], []),
    ([target("thread_lives"), "exec-from-thread"], []),
    *(([target("signal_handlers"), name], []) for name in (
        "queued", "nested", "simultaneous", "long-jump")),
    # It spins between signals, and the checker reads only a million instructions a second.
    ([target("signal_handlers"), "edited-context"], ["--trace-for-instrs", "2M"]),
    pytest.param([target("pagerank"), 200, 2], [], marks=needs_cpu("avx2")),
    ([target("access_patterns")], WINDOWS),
], ids=lambda words: "-".join(os.path.basename(str(word)) for word in words[:2]))
def test_drmemtrace_reads_our_export(tracer, scratch, command, options):
    assert_drmemtrace_agrees(tracer.launch(*command, options=options).trace, scratch)


@needs_peer("DRRUN")
def test_drmemtrace_reads_restarted_calls(tracer, scratch):
    program = tracer.spawn(target("signal_handlers"), "interrupted")
    session = tracer.attach(program)
    for _ in range(4):
        call, = program.expect("waiting")
        # SIGWINCH is ignored, and the kernel restarts a read without a handler.
        for number in [signal.SIGWINCH] * (int(call) == 0) + [signal.SIGUSR1]:
            wait_asleep(program.pid, call)
            program.signal(number)
        program.expect("handled")
    program.finish()
    assert_drmemtrace_agrees(session.finish().trace, scratch)


@needs_peer("CHAMPSIM")
def test_champsim_runs_our_export(tracer, scratch):
    trace = tracer.launch(target("access_patterns")).trace
    path = scratch / "out.champsimtrace.xz"
    summary = trace.json("export", "--format", "champsim", "-o", path)
    text = subprocess.check_output([os.environ["CHAMPSIM"], "--warmup-instructions", "0", path],
                                   text=True)

    def figure(pattern):
        return float(re.findall(pattern, text)[-1])

    # It stops fetching at the end of the file, without draining its pipeline.
    assert 0 <= summary["instructions"] - figure(r"cumulative IPC: \S+ instructions: (\d+)") < 1000
    assert 80 < figure(r"Branch Prediction Accuracy: ([\d.]+)") < 100
    # A column and a random walk, of 2000 lines each, are cold.
    assert 3500 < figure(r"L1D LOAD\s+ACCESS:.*?MISS:\s+(\d+)") < 6000


@needs_program("valgrind")
def test_lackey_matches_valgrind(tracer):
    program = target("valgrind_twin")
    ours = tracer.launch(program).trace.report("export", "--format", "lackey").stdout
    theirs = subprocess.run(["valgrind", "-q", "--tool=lackey", "--basic-counts=no",
                             "--trace-mem=yes", program], capture_output=True, text=True).stderr
    labels = symbols(program)
    repeated, locked = (f"I  {labels[name]:08x},\\d+\n" for name in ("repeated", "locked"))
    first, rest = re.split(f"(?<={re.search(repeated, theirs)[0]})", theirs, maxsplit=1)
    theirs = first + re.sub(repeated, "", rest)
    theirs = re.sub(f"({locked}) L .*\n", r"\1", theirs)
    assert len(ours.splitlines()) > 20000
    assert ours.splitlines() == theirs.splitlines()


@needs_program("valgrind")
def test_bbv_matches_valgrind(tracer, scratch):
    def vectors(text):
        return [{int(block): int(count) for block, count in re.findall(r":(\d+):(\d+)", line)}
                for line in text.splitlines() if line.startswith("T")]

    program = target("valgrind_twin")
    subprocess.run(["valgrind", "--tool=exp-bbv", "--interval-size=5000",
                    f"--bb-out-file={scratch}/bb", program], capture_output=True, check=True)
    theirs = vectors((scratch / "bb").read_text())
    ours = vectors(tracer.launch(program).trace.report("bbv", "--interval", 5000).stdout)
    assert len(ours) == len(theirs) > 1
    for our, their in zip(ours, theirs):
        # Valgrind ends each interval one instruction late.
        assert sum(abs(our.get(block, 0) - their.get(block, 0)) for block in our | their) <= 2
