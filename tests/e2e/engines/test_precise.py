"""Precise sampling, and the worker's proof of it, with page faults standing in for a PMU."""

import dataclasses
import os
import shutil

import pytest

from harness import symbols, target
from harness.programs import BUILD
from harness.service import Service

MOCK = BUILD / "tests/unit/engines/tracerd-mock-pmu"
PROGRAM = target("faulting_accesses")
PAGE, ROUNDS, MOCK_LATENCY = 4096, 10, 77
OP_LOAD, OP_STORE = 2, 4


def intel(device, number, loads, stores, aux=None):
    events = {"mem-loads": loads + ",ldlat=3", "mem-stores": stores, "mem-loads-aux": aux}
    return {f"{device}/type": number,
            **{f"{device}/events/{name}": text for name, text in events.items() if text}}


# From arch/x86/events/intel/core.c and amd/ibs.c.
GOLDEN_COVE = ("event=0xcd,umask=0x1", "event=0xcd,umask=0x2", "event=0x03,umask=0x82")
MACHINES = {
    "ice lake": intel("cpu", 4, "event=0xcd,umask=0x1", "event=0xd0,umask=0x82"),
    "sapphire rapids": intel("cpu", 4, *GOLDEN_COVE),
    "alder lake": {**intel("cpu_core", 4, *GOLDEN_COVE),
                   **intel("cpu_atom", 10, "event=0xd0,umask=0x5", "event=0xd0,umask=0x6")},
    "zen": {"cpu/type": 4, "ibs_op/type": 11, "ibs_op/format/swfilt": "config2:0"},
    "zen before 6.14": {"cpu/type": 4, "ibs_op/type": 11},
    "virtual": {"software/type": 1},
}

pytestmark = pytest.mark.skipif(not MOCK.exists(), reason="the mock daemon is in a build only")


@pytest.fixture
def mode():
    return "sample"


@pytest.fixture
def on(tracer, scratch, monkeypatch):
    """Gives a tracer whose daemon believes that it is on such a machine."""
    def start(machine, flaw="", system=False):
        for name, text in MACHINES[machine].items():
            (scratch / "devices" / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / "devices" / name).write_text(f"{text}\n")
        monkeypatch.setenv("MOCK_PMU_DEVICES", str(scratch / "devices"))
        monkeypatch.setenv("MOCK_PMU_FLAW", flaw)
        mock = tracer.using(programs=dataclasses.replace(tracer.programs, daemon=MOCK))
        if system:
            return tracer.using(socket=Service(mock).socket).as_user()
        return tracer.using(socket=mock.daemon().socket)

    return start


def check_samples(run, source, timed=True):
    start = symbols(PROGRAM)["pages"]
    assert f"engine sample ({source})" in run.stderr and "task clock" not in run.stderr
    assert set(run.trace.accesses(within=(start, 8 * PAGE))) == {
        (kind, own + offset, size) for own in (start, start + 4 * PAGE) for kind, offset, size in [
            ("read", 8, 2), ("write", PAGE + 0x80, 4),
            ("read", 2 * PAGE + 16, 8), ("write", 3 * PAGE + 0x90, 8)]}
    assert {(int(event["source"], 0) & 0x1f, event["latency"])
            for event in run.trace.events("sample")} == {
        (OP_LOAD, MOCK_LATENCY if timed else 0), (OP_STORE, 0)}


def sample(tracer, *options, **expected):
    return tracer.launch(PROGRAM, options=["--frequency", 1000, *options], lossless=False,
                         **expected)


@pytest.mark.parametrize("machine, source", [
    ("ice lake", "Intel PEBS"), ("zen", "AMD IBS"),
    pytest.param("sapphire rapids", "Intel PEBS", marks=pytest.mark.sanitize),
    pytest.param("alder lake", "Intel PEBS", marks=pytest.mark.skipif(
        len({cpu % 2 for cpu in os.sched_getaffinity(0)}) < 2, reason="needs two CPUs"))])
def test_a_pmu_that_passes_gives_the_accesses_of_every_thread(on, machine, source):
    check_samples(sample(on(machine)), source, timed=machine != "zen")


def test_the_proof_runs_within_the_system_daemons_sandbox(on):
    check_samples(sample(on("sapphire rapids", system=True), "--source", " Precise"), "Intel PEBS")


def test_plain_loads_stand_in_for_timed_ones(on):
    run = sample(on("ice lake", "no threshold register"))
    check_samples(run, "Intel PEBS without latency", timed=False)


def test_a_rate_that_the_kernel_has_lowered_is_kept_to(on):
    run = sample(on("ice lake", "lowered rate"))
    check_samples(run, "Intel PEBS")
    assert "kernel.perf_event_max_sample_rate" in run.stderr


def test_a_burst_is_thinned(on):
    run = on("ice lake").launch(PROGRAM, options=["--frequency", 1], lossless=False)
    assert "(Intel PEBS)" in run.stderr
    assert len(run.trace.touching(symbols(PROGRAM)["pages"], 8 * PAGE)) < 2 * 3 * ROUNDS / 2


@pytest.mark.parametrize("machine, flaw, cause", [
    ("ice lake", "skid", "wrong instruction or address"),
    ("zen", "second half", "wrong instruction or address"),
    ("zen", "inexact", "too few exact samples of known loads"),
    ("sapphire rapids", "no stores", "too few exact samples of known stores"),
    ("ice lake", "paranoid", "kernel.perf_event_paranoid"),
    ("sapphire rapids", "busy", "Device or resource busy")])
def test_a_pmu_that_fails_gives_way_to_the_task_clock_or_is_refused(on, machine, flaw, cause):
    tracer = on(machine, flaw)
    said = sample(tracer).stderr
    assert said.count("sampling by the task clock") == 1 and cause in said
    assert "engine sample (task clock)" in said
    said = sample(tracer, "--source", "precise", status=125, verify=False).stderr
    assert "no precise sampling here" in said and cause in said
    said = sample(tracer, "--source", "clock").stderr
    assert "engine sample (task clock)" in said and cause not in said


@pytest.mark.parametrize("machine, cause", [("zen before 6.14", "swfilt"),
                                            ("virtual", "virtual machines")])
def test_a_machine_without_a_pmu_says_why_only_when_asked_for_one(on, machine, cause):
    tracer = on(machine)
    assert cause not in sample(tracer).stderr
    assert cause in sample(tracer, "--source", "precise", status=125, verify=False).stderr


@pytest.mark.parametrize("options, complaint", [
    (["--source", "pebs"], "not precise or clock"),
    (["--source", "clock", "--mode", "exact"], "goes with --mode sample"),
    (["--source", "precise", "--allocations"], "not with --allocations")])
def test_a_source_that_makes_no_sense(tracer, options, complaint):
    client = tracer.client(*options, "--", shutil.which("true"))
    assert client.wait() != 0 and complaint in client.stderr
