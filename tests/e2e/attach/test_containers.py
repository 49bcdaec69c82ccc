"""Targets in mount, pid and user namespaces of their own, traced from the host and from inside."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import NOBODY, SOURCES, Trace, children, target, wait_until
from harness.service import Service
from harness.tiers import long

pytestmark = pytest.mark.root

JOB = "/opt/job/bin/job"  # nothing is there outside
MODES = {"exact": [], "sample": ["--frequency", 2000],
         "watch": ["--watch", "job_total", "--watch", "first_counter"]}
ENGINES = {"exact": "translate", "sample": "sample", "watch": "watch"}
YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
each_mode = pytest.mark.parametrize("mode", MODES)


def line_of(source, text):
    lines = (SOURCES / source).read_text().splitlines()
    return f"{source}:{next(i for i, line in enumerate(lines, 1) if text in line)}"


class Image:
    """A root with the job, its library and the tools. Outside, the library's path has another."""

    def __init__(self, tracer, scratch):
        self.root, self.out = scratch / "root", scratch / "out"
        self.library = scratch / "libcount.so"
        for name in ("proc", "dev", "usr", "etc", "out", "../layer", "../out"):
            (self.root / name).mkdir(parents=True)
        self.out.chmod(0o1777)
        for name in ("lib", "lib64", "bin"):
            (self.root / name).symlink_to(f"usr/{name}")
        self.add(target("contained_job"), JOB)
        self.add(target("counting_first.so"), self.library)
        self.add(target("awkward_host"), "/opt/awkward_host")
        self.add(tracer.programs.attach, "/opt/trace-attach")
        self.add(tracer.programs.daemon, "/opt/tracerd")
        shutil.copy(target("counting_other.so"), self.library)

    def add(self, source, path):
        copy = self.root / Path(path).relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, copy)

    def run(self, kind, *command, seccomp=False):
        profile = ["/opt/awkward_host", "contain"] if seccomp else []
        return [target("in_container"), kind, self.root, *profile, *command]

    def job(self, mode):
        return [JOB, self.library, 30 if mode == "sample" else 0]


@pytest.fixture
def image(tracer, scratch):
    if not Path("/lib64").is_symlink():
        pytest.skip("the containers take their libc from a merged /usr")
    umask = os.umask(0o022)
    image = Image(tracer, scratch)
    try:
        for user, kind in (tracer, "docker"), (tracer.as_user(), "podman"):
            if user.native(*image.run(kind, "/bin/true")):
                pytest.skip("namespaces are not allowed here")
        yield image
    finally:
        os.umask(umask)


def user_for(tracer, who):
    if who == "system":
        return Service(tracer).user(NOBODY)
    return tracer.as_user() if who == "private" else tracer


def check_names(trace, mode):
    """All three threads' accesses are there, under their names and lines."""
    objects = {each["name"] for each in trace.json("hot", "--top", 0)["objects"]}
    assert objects >= ({"job_table"} if mode == "sample" else {"job_total", "first_counter"})
    dump = trace.report("dump", "--kind", "write")
    assert "raw offsets" not in dump.stderr, dump.stderr
    lines = dump.stdout.splitlines()
    if mode != "sample":
        for text, count in ("*other = times", 3), ("COUNTER++", 9):
            found = [line.split()[0] for line in lines
                     if f"count_first {line_of('counting_plugin.c', text)}" in line]
            assert len(found) == count and len(set(found)) == 3, lines[-20:]
    if mode != "watch":
        place = f"sweep {line_of('contained_job.c', 'line: sweep')}"
        assert len({line.split()[0] for line in lines if place in line}) == 3, lines[-20:]


def check_names_afterwards(trace, mode, image, monkeypatch):
    """The container has gone: no name of the job's until its root is given, and no wrong one."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(image.root / "no-copies"))
    dump = trace.report("dump", "--kind", "write")
    assert not any(name in dump.stdout for name in ("count_", "sweep", "counting_plugin.c"))
    assert "TRACERD_SYMBOL_PATH" in dump.stderr and "container" in dump.stderr
    monkeypatch.setenv("TRACERD_SYMBOL_PATH", str(image.root))
    check_names(trace, mode)


def start(user, image, kind, mode, **profile):
    if YAMA.exists() and int(YAMA.read_text()):
        pytest.skip("Yama keeps users from attaching to a container")
    container = user.spawn(*image.run(kind, *image.job(mode), **profile))
    container.expect("ready")
    return container, children(container.pid)[0]


def attach_for_one_round(user, container, pid, mode, *options):
    session = user.attach(pid, ["--follow", *MODES[mode], *options])
    container.send()
    container.expect("done")
    run = session.detach(lossless=mode != "sample")
    assert "warning" not in run.stderr
    return run.trace


@each_mode
@pytest.mark.parametrize("kind, who", [
    ("apptainer", "private"), ("podman", "system"), ("chroot", "private"), ("podman", "root")])
def test_attached_from_the_host(tracer, image, mode, kind, who, monkeypatch):
    container, pid = start(tracer if kind == "docker" else tracer.as_user(), image, kind, mode)
    trace = attach_for_one_round(user_for(tracer, who), container, pid, mode)
    check_names(trace, mode)
    container.finish()
    if kind == "apptainer":
        check_names_afterwards(trace, mode, image, monkeypatch)


@each_mode
@pytest.mark.parametrize("kind, who", [
    long("apptainer", "system"), ("podman", "private"), long("chroot", "private"),
    ("docker", "root")])
def test_launched_from_the_host(tracer, image, mode, kind, who, monkeypatch):
    run = user_for(tracer, who).launch(*image.run(kind, *image.job(mode)),
                                       options=["--follow", *MODES[mode]],
                                       lossless=mode != "sample")
    assert run.stdout == b"ready\ndone\n" and "warning" not in run.stderr
    monkeypatch.setenv("TRACERD_SYMBOL_PATH", str(image.root))
    check_names(run.trace, mode)


def inside(mode):
    return ["/opt/trace-attach", "--private", "-o", "/out/job.trace", "--mode", mode, "--follow",
            *MODES[mode]]


def trace_from_inside(tracer, image, mode):
    trace = Trace(image.out / "job.trace", tracer.programs.report)
    trace.verify(ENGINES[mode], lossless=mode != "sample")
    return trace


@pytest.mark.parametrize("kind, mode, seccomp", [
    *((kind, mode, False) for kind in ("apptainer", "podman") for mode in MODES),
    ("docker", "exact", True)])
def test_launched_inside(tracer, image, mode, kind, seccomp, monkeypatch):
    user = tracer if kind == "docker" else tracer.as_user()
    client = user.spawn(*image.run(kind, *inside(mode), "--", *image.job(mode), seccomp=seccomp))
    assert client.finish() == b"ready\ndone\n" and "warning" not in client.stderr
    check_names_afterwards(trace_from_inside(tracer, image, mode), mode, image, monkeypatch)


@each_mode
def test_attached_inside_to_process_1(tracer, image, mode, monkeypatch):
    container, pid = start(tracer.as_user(), image, "apptainer", mode)
    client = tracer.as_user().spawn("nsenter", "--target", pid, "--user", "--mount", "--pid",
                                    "--preserve-credentials", *inside(mode), 1)
    path = image.out / "job.trace"
    wait_until(lambda: client.poll() is not None or path.exists() and path.stat().st_size > 16)
    container.send()
    container.expect("done")
    os.kill(children(client.pid)[0], signal.SIGINT)
    client.finish()
    container.finish()
    check_names_afterwards(trace_from_inside(tracer, image, mode), mode, image, monkeypatch)


@each_mode
def test_dockers_filter_from_the_host(tracer, image, mode):
    container, pid = start(tracer, image, "docker", mode, seccomp=True)
    if mode == "exact":
        assert "--trust-seccomp" in tracer.attach(pid, wait=False).finish(125, verify=False).stderr
    check_names(attach_for_one_round(tracer, container, pid, mode, "--trust-seccomp"), mode)
    container.finish()


@pytest.mark.parametrize("mode", ["sample", "watch"])
def test_dockers_filter_denies_perf_events_inside(tracer, image, mode):
    client = tracer.spawn(*image.run("docker", *inside(mode), "--", *image.job(mode), seccomp=True))
    client.finish(125)
    assert "seccomp" in client.stderr and "from the host" in client.stderr


def test_a_pid_namespace_with_the_hosts_proc_is_refused(tracer, image):
    client = tracer.as_user().spawn(*image.run("hostproc", *inside("exact"), "--",
                                               *image.job("exact")))
    assert client.finish(125) == b""
    assert "another pid namespace" in client.stderr and "mount" in client.stderr


def test_a_signal_to_itself_is_not_taken_for_one_from_outside(tracer, image):
    run = tracer.using(mode="faults").launch(
        *image.run("docker", "/bin/sh", "-c", "/bin/sh -c 'kill -ABRT $$'; true"),
        options=["--follow"])
    assert re.search(r"sent by process \d+ itself", run.stderr), run.stderr


@pytest.mark.parametrize("under", [long("."), "usr/lib/debug"])
def test_separate_debug_information_is_found_in_the_root(tracer, image, under, monkeypatch):
    job, debug = image.root / JOB[1:], image.root / under / f"{JOB[1:]}.debug"
    debug.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["objcopy", "--only-keep-debug", job, debug], check=True)
    subprocess.run(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", job], check=True)
    run = tracer.launch(*image.run("docker", *image.job("exact")), options=["--follow"])
    check_names_afterwards(run.trace, "exact", image, monkeypatch)
