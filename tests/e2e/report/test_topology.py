"""--topology on what people paste. The real lscpu and lstopo describe a sysfs that is made here."""

import json
import os
import subprocess

import pytest

from harness import needs_program

KIB, GIB = 1 << 10, 1 << 30
# Two sockets of 12 cores with two threads. Node 1 has no memory, and node 3 no CPUs.
NODES = [
    {"id": 0, "cpus": "0-11,24-35", "memory": 64 * GIB, "distances": [10, 21, 17]},
    {"id": 1, "cpus": "12-23,36-47", "memory": 0, "distances": [21, 10, 28]},
    {"id": 3, "cpus": "", "memory": 128 * GIB, "distances": [17, 28, 10]},
]
CORES = [f"{core},{core + 24}" for core in range(24)]
SOCKETS = [node["cpus"] for node in NODES[:2]]
CACHES = [(1, "data", 48 * KIB, 12, CORES), (1, "instruction", 32 * KIB, 8, CORES),
          (2, "unified", 1280 * KIB, 20, CORES), (3, "unified", 36608 * KIB, 11, SOCKETS)]

NUMACTL = """available: 3 nodes (0-1,3)
node 0 cpus: 0 1 2 3 4 5 6 7 8 9 10 11 24 25 26 27 28 29 30 31 32 33 34 35
node 0 size: 65536 MB
node 0 free: 51877 MB
node 1 cpus: 12 13 14 15 16 17 18 19 20 21 22 23 36 37 38 39 40 41 42 43 44 45 46 47
node 1 size: 0 MB
node 1 free: 0 MB
node 3 cpus:
node 3 size: 131072 MB
node 3 free: 131000 MB
node distances:
node   0   1   3
  0:  10  21  17
  1:  21  10  28
  3:  17  28  10
"""
OLD_LSCPU = """Architecture:        x86_64
CPU(s):              48
On-line CPU(s) list: 0-47
Thread(s) per core:  2
Core(s) per socket:  12
Socket(s):           2
NUMA node(s):        3
Vendor ID:           GenuineIntel
L1d cache:           {}
L1i cache:           {}
L2 cache:            {}
L3 cache:            {}
NUMA node0 CPU(s):   0-11,24-35
NUMA node1 CPU(s):   12-23,36-47
NUMA node3 CPU(s):
Flags:               fpu vme
"""
LSCPU_2_32 = OLD_LSCPU.format("48K", "32K", "1280K", "36608K")
LSCPU_2_34 = OLD_LSCPU.format("1.1 MiB", "768 KiB", "30 MiB", "71.5 MiB")
JSON = json.dumps({"nodes": NODES}, indent=1) + "\n"

FORMS = {
    "clean": lambda text: text,
    "notepad": lambda text: "\ufeff" + text.replace("\n", "\r\n").rstrip(),
    "prompts": lambda text: f"{{me@login}}$ describe\n{text}[me@login ~]$ \n",
    "mail": lambda text: "Zoë wrote:\n" + "".join(f"> > {line}\n" for line in text.splitlines())
                         + "\n-- \n555 0100\n",
    "web": lambda text: "```\n" + text.replace("  ", "\xa0 ").replace("\n", "\n\n") + "```\n",
}


def ids(text):
    ranges = [part.split("-") for part in text.split(",") if part]
    return [n for ends in ranges for n in range(int(ends[0]), int(ends[-1]) + 1)]


def mask(text):
    bits = sum(1 << n for n in ids(text))
    return f"{bits >> 32:08x},{bits & 0xffffffff:08x}"


@pytest.fixture(scope="module")
def sysroot(tmp_path_factory):
    root = tmp_path_factory.mktemp("machine")

    def put(directory, **files):
        (root / directory).mkdir(parents=True, exist_ok=True)
        for name, value in files.items():
            (root / directory / name).write_text(f"{value}\n")

    put("proc", cpuinfo="".join(f"processor\t: {cpu}\nvendor_id\t: GenuineIntel\n"
                                "model name\t: Xeon\nflags\t\t: fpu lm\n\n" for cpu in range(48)))
    system = "sys/devices/system"
    put(f"{system}/cpu", online="0-47", possible="0-47", present="0-47", kernel_max=63)
    put(f"{system}/node", online="0-1,3")
    for node in NODES:
        put(f"{system}/node/node{node['id']}", cpumap=mask(node["cpus"]), cpulist=node["cpus"],
            distance=" ".join(map(str, node["distances"])),
            meminfo=f"Node {node['id']} MemTotal: {node['memory'] // KIB} kB")
    for cpu in range(48):
        core, socket = cpu % 24, cpu % 24 // 12
        put(f"{system}/cpu/cpu{cpu}/topology", core_id=core % 12, physical_package_id=socket,
            thread_siblings=mask(CORES[core]), core_siblings=mask(SOCKETS[socket]))
        for index, (level, kind, size, ways, lists) in enumerate(CACHES):
            own, = (cpus for cpus in lists if cpu in ids(cpus))
            put(f"{system}/cpu/cpu{cpu}/cache/index{index}", level=level, type=kind.title(),
                size=f"{size // KIB}K", ways_of_associativity=ways, coherency_line_size=64,
                number_of_sets=size // ways // 64, physical_line_partition=1,
                id=lists.index(own), shared_cpu_map=mask(own))
    return root


def output_of(*command, **variables):
    return subprocess.check_output(command, text=True,
                                   env={**os.environ, "LC_ALL": "C", **variables})


@pytest.fixture
def report(tracer):
    trace = tracer.launch("/bin/true", options=["--trace-for-instrs", "100"]).trace

    def run(text, subcommand="numa", status=0):
        path = tracer.directory / "machine.txt"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        done = trace.report(subcommand, "--json", "--topology", path, status=status)
        return done.stderr if status else json.loads(done.stdout)
    return run


def caches_of(machine):
    return sorted((cache["level"], cache["type"], cache["size"], cache["ways"], cache["cpus"])
                  for cache in machine["caches"])


def assert_cache_sizes(machine):
    assert [cache[:3] + cache[4:] for cache in caches_of(machine)] == [
        cache[:3] + cache[4:] for cache in CACHES]


def test_numactl_and_json(report):
    wrapped = NUMACTL.replace(" 30 ", "\n30 ")
    compressed = NUMACTL.replace(NUMACTL.splitlines()[1], "node 0 cpus: 0-11, 24-35 (24)")
    reals = JSON.replace("21", "21.0")
    for text in (NUMACTL, wrapped, compressed, JSON, reals):
        for name, form in FORMS.items():
            assert report(form(text))["topology"]["nodes"] == NODES, name


def test_numactl_without_distances(report):
    text = NUMACTL.split("node distances")[0] + "No distance information available.\n"
    assert report(text)["nodes"][0]["distances"] == [10, 20, 20]


def test_lscpu(report, sysroot):
    current = [output_of("lscpu", "--sysroot", sysroot, *more) for more in ([], ["--bytes"])]
    on_a_terminal = output_of("script", "-qc", f"stty cols 80; lscpu --sysroot {sysroot}",
                              "/dev/null")
    wrapped = LSCPU_2_32.replace("23,36-47", "23,3\n     6-47")
    for text in (*current, on_a_terminal, LSCPU_2_32, LSCPU_2_34, wrapped):
        for name, form in FORMS.items():
            machine = report(form(text))["topology"]
            assert machine["nodes"] == [{"id": n["id"], "cpus": n["cpus"]} for n in NODES], name
            assert_cache_sizes(machine)


def test_lscpu_with_numactl_and_what_is_assumed(report):
    for text in (NUMACTL + "$ lscpu\n" + LSCPU_2_34, LSCPU_2_34 + NUMACTL):
        machine = report(text)["topology"]
        assert machine["nodes"] == NODES
        assert_cache_sizes(machine)
    warning, = report(LSCPU_2_34, "cache")["trace"]["warnings"]
    assert "ways and sharing are assumed" in warning


def test_lscpu_of_neighbouring_threads_no_numa_and_unlike_cores(report):
    text = LSCPU_2_32.replace("0-11,24-35", "0-23").replace("12-23,36-47", "24-47")
    assert report(text)["topology"]["caches"][0]["cpus"][:2] == ["0-1", "2-3"]
    text = "".join(line for line in LSCPU_2_32.splitlines(True) if "NUMA" not in line)
    assert report(text)["topology"]["nodes"] == [{"id": 0, "cpus": "0-47"}]
    assert "caches" not in report(LSCPU_2_34.replace("socket:  12", "socket:  14"))["topology"]


@needs_program("lstopo-no-graphics")
def test_hwloc(report, sysroot):
    def lstopo(*more):
        return output_of("lstopo-no-graphics", "--no-io", "--of", "xml", *more,
                         HWLOC_FSROOT=str(sysroot), HWLOC_COMPONENTS="-x86")

    xml = lstopo()
    for text in (xml, lstopo("--export-xml-flags", "1")):
        for name, form in FORMS.items():
            machine = report(form(text))["topology"]
            assert (machine["nodes"], caches_of(machine)) == (NODES, CACHES), name
    assert not report(xml, "cache")["trace"]["warnings"]
    lines = xml.splitlines(True)
    assert "line 20: hwloc's XML is cut off" in report("".join(lines[:20]), status=2)
    assert f"line {len(lines) + 3}: a second machine" in report(xml + xml, status=2)
    assert "line 6 " in report("$\n" + "".join(lines[:4]) + "<a b>\n</topology>", status=2)
    assert "line 2: hwloc" in report("$\n<topology></topology>\n", status=2)


def test_no_part_of_a_paste_reads_as_another_machine(report):
    for text in (NUMACTL, LSCPU_2_32.split("Flags")[0]):
        lines = text.splitlines(True)
        for count in range(3, len(lines)):
            assert ": line " in report("".join(lines[:count]), status=2)


def test_mistakes_name_their_line(report):
    for text, words in [
        (NUMACTL[:-2], "line 15: a distance of 1 is cut off"),
        (NUMACTL[:-4], "line 15: node 3 needs 3 distances, and has 2"),
        (NUMACTL.split("\n", 1)[1], 'line 1: expected "available: N nodes'),
        (NUMACTL.replace("node 1 size: 0 MB\n", ""), 'line 6: expected "node 1 size'),
        (NUMACTL.replace("0   1   3", "0   1   2"), "line 12: the columns are not"),
        (NUMACTL.replace("cpus: 12", "cpus: 11"), "line 5: CPU 11 is listed twice"),
        (NUMACTL * 2, "line 16: a second machine"),
        (LSCPU_2_32 * 2, 'line 19: "On-line CPU(s) list" is in line 3 too'),
        (LSCPU_2_32.replace("36-47", "36"), "line 3: CPUs 0-47 are on line"),
        (LSCPU_2_32.replace("48K", "lots"), "line 9: 'lots' is not a cache's size"),
        (LSCPU_2_32.replace("list: 0-47", "mask: ffff"), "line 3: CPUs are given as masks"),
        (LSCPU_2_32.replace("node3", "node2") + NUMACTL, "line 15: numactl describes this node"),
        ('{"nodes": []}\n' + NUMACTL, "line 2: this is numactl's output, and the file has JSON"),
        ('{"nodes": []}\n' * 2, "line 2: more JSON follows"),
        ('$ cat x\n{"nodes":\n[}', "line 3: unexpected token"),
        (JSON.replace("21", '"n/a"'), "node 0: distances[1] must be a whole number"),
        (NUMACTL.encode("utf-16"), "save it as UTF-8"),
        ("Knoten: 2\n", "LC_ALL=C lscpu"),
        ("", "the file is empty"),
    ]:
        assert words in report(text, status=2)
