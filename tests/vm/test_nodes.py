"""Traces OpenMP programs in one boot of a machine with four nodes, and reads them on the host."""

import pytest

from harness.analyses import findings, location, named
from harness import Programs, Trace, target

from . import qemu

NODES, CPUS = 4, 8
WORDS, PAGES = 131072, 2048
PROGRAMS = Programs.under_test()
TARGET = target("first_touch")

# Local and remote accesses in sweeps of the array, and first touches in arrays.
EXPECTED = {
    "serial": (1.25, 0.75, 1),
    "parallel": (2, 0, 1),
    "interleaved": (0.5, 1.5, 1),
    "inherited": (0.5, 1.5, 1),
    "huge": (0.5 + 4 / WORDS, 1.5, 1),
    "migrated": (1.5, 1.5, 1),
    "read-in": (0.5, 1.5, 1),
    "discarded": (3.25, 0.75, 2),
}

# CPU i is on node i % 4, so these places put thread i on node i.
SCRIPT = f"""
echo 0 >/proc/sys/kernel/numa_balancing
echo madvise >/sys/kernel/mm/transparent_hugepage/enabled
export OMP_WAIT_POLICY=passive
trace-attach -o unpinned -- first_touch serial
export OMP_PROC_BIND=true OMP_PLACES='{{0}},{{5}},{{2}},{{7}}'
for name in {" ".join(EXPECTED)}; do trace-attach -o $name -- first_touch $name >$name.out; done

mkfifo /tmp/in /tmp/out
first_touch attached </tmp/in >/tmp/out &
exec 3>/tmp/in 4</tmp/out
read -r word <&4
trace-attach -o attached $! &
until [ -s attached ]; do sleep 0.1; done
echo >&3
read -r word <&4
kill $!; wait $!
"""


def machine():
    options = ["-m", str(256 * NODES), "-smp", f"{CPUS},sockets={CPUS}"]
    for node in range(NODES):
        options += ["-object", f"memory-backend-ram,id=m{node},size=256M",
                    "-numa", f"node,nodeid={node},memdev=m{node}"]
    for cpu in range(CPUS):
        options += ["-numa", f"cpu,node-id={cpu % NODES},socket-id={cpu}"]
    return options


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    programs = [PROGRAMS.daemon, PROGRAMS.attach, TARGET]
    return qemu.run_bare(tmp_path_factory.mktemp("nodes"), programs, SCRIPT, machine(), 3600)


@pytest.fixture
def numa(results, monkeypatch):
    monkeypatch.setenv("TRACERD_SYMBOL_PATH", str(TARGET.parent))

    def report(name):
        trace = Trace(results / name, PROGRAMS.report)
        trace.verify("translate")
        return trace.json("numa")

    return report


@pytest.mark.parametrize("name", EXPECTED)
def test_local_and_remote_counts(numa, name):
    local, remote, first_touches = EXPECTED[name]
    array = named(numa(name)["objects"], "array")
    assert (array["local"], array["remote"], array["unknown"]) == (local * WORDS, remote * WORDS, 0)
    remote_first_touches = 0.75 * PAGES if name in ("interleaved", "inherited") else 0
    assert array["numaprof"]["firstTouch"] == first_touches * PAGES
    assert array["numaprof"]["remoteAccess"] == remote * WORDS - remote_first_touches


def test_the_machine_and_the_pinning_are_recorded(numa):
    report = numa("serial")
    assert [(node["id"], node["cpus"]) for node in report["nodes"]] == [
        (node, f"{node},{node + 4}") for node in range(NODES)]
    assert [(thread["node"], thread["affinity"][-1]["cpus"]) for thread in report["threads"]] == [
        (0, "0"), (1, "5"), (2, "2"), (3, "7")]
    assert report["threads"][0]["affinity"][0]["cpus"] == "0-7"
    [text] = findings(report, "serial_first_touch")
    assert location("first_touch.c", "serial") in text and "all 4 nodes" in text
    assert not findings(numa("parallel"), "serial_first_touch")


def test_policies_huge_pages_and_migration_are_recorded(numa, results):
    [policy] = numa("interleaved")["threads"][0]["policy"]
    assert (policy["mode"], policy["nodes"], policy["size"]) == ("interleave", "0-3", PAGES * 4096)
    before_exec, after_exec = [thread["policy"] for thread in numa("inherited")["threads"][:2]]
    assert [(each["mode"], each["nodes"]) for each in before_exec + after_exec] == [
        ("interleave", "0-3")] * 2
    huge_kilobytes = int((results / "huge.out").read_text().split()[0])
    assert numa("huge")["pages_in_huge_pages"] == huge_kilobytes / 4 == PAGES
    assert numa("migrated")["migrated_pages"] == PAGES


def test_unpinned_threads(numa):
    report = numa("unpinned")
    array = named(report["objects"], "array")
    assert array["local"] + array["remote"] == 2 * WORDS
    assert array["numaprof"]["unpinnedFirstTouch"] == PAGES
    assert array["numaprof"]["unpinnedBothAccess"] == 2 * WORDS - PAGES
    assert findings(report, "unpinned_threads")


def test_pages_from_before_the_attach(numa):
    array = named(numa("attached")["objects"], "array")
    assert (array["local"], array["remote"], array["unknown"]) == (WORDS / 4, 3 * WORDS / 4, 0)
