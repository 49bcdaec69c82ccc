"""Jobs under Open MPI and under a one-node Slurm."""

import json
import re
import socket
import subprocess

import pytest

from harness import SOURCES, Trace, needs_program, target, wait_until

RANKS = 4
TOTALS = ("instructions", "reads", "writes")
MPIRUN = ["mpirun", "-n", RANKS, "--allow-run-as-root", "--oversubscribe",
          "--bind-to", "hwthread:overload-allowed", "--mca", "btl", "self,vader",
          "--mca", "pml", "ob1", "--mca", "mpi_yield_when_idle", "1"]

# Nothing outside its network namespace can reach it, so it needs no authentication.
SLURM_CONF = """
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthType=auth/none
CredType=cred/none
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
StateSaveLocation={0}/state
SlurmdSpoolDir={0}/spool
SlurmctldPidFile={0}/slurmctld.pid
SlurmdPidFile={0}/slurmd.pid
NodeName=node NodeAddr=127.0.0.1 NodeHostname=localhost CPUs=4
PartitionName=all Nodes=node Default=YES
"""

pytestmark = pytest.mark.long


def traced(tracer, *command):
    return [tracer.programs.attach, "-o", "run.%r.trace", "--", *command]


def check_ranks(tracer, launcher, host):
    """Each rank left its own valid trace, and reports split over ranks add up."""
    report = tracer.programs.report
    traces = [Trace(tracer.directory / f"run.{rank}.trace", report) for rank in range(RANKS)]
    for rank, trace in enumerate(traces):
        trace.verify("translate")
        assert (trace.counts["trace"]["rank"], trace.counts["trace"]["host"]) == (rank, host)

    paths = [trace.path for trace in traces]
    tracer.native(*launcher, report, "counts", "--json", "-o", "part.%r.json", *paths)
    parts = [f"part.{rank}.json" for rank in range(RANKS)]
    merged = json.loads(tracer.native(report, "merge", "--json", *parts))
    for name in TOTALS:
        assert merged[name] == sum(trace.counts[name] for trace in traces) > 0


@needs_program("mpifort")
def test_open_mpi(tracer):
    tracer.native("mpifort", "-O1", SOURCES / "mpi_ring.f90", "-o", "ring")
    native = sorted(tracer.native(*MPIRUN, "./ring").splitlines())
    assert len(native) == RANKS
    assert sorted(tracer.native(*MPIRUN, *traced(tracer, "./ring")).splitlines()) == native
    check_ranks(tracer, MPIRUN, socket.gethostname())


@pytest.fixture
def slurm(tracer, scratch):
    """The words that run a command inside a private cluster."""
    if subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode:
        pytest.skip("network namespaces are not allowed here")
    (scratch / "slurm.conf").write_text(SLURM_CONF.format(scratch))
    (scratch / "state").mkdir()
    (scratch / "spool").mkdir()
    # With 127.0.0.1 alone, getaddrinfo(AI_ADDRCONFIG) finds no IPv4.
    network = tracer.spawn("unshare", "--net", "--uts", "sh", "-ec", """
        hostname localhost
        ip link set lo up; ip address add 127.0.0.2/8 dev lo
        echo up; read x""")
    network.expect("up")
    inside = ["nsenter", "--target", network.pid, "--net", "--uts",
              "env", f"SLURM_CONF={scratch}/slurm.conf"]
    for daemon in (["/usr/sbin/slurmctld", "-D"], ["/usr/sbin/slurmd", "-D", "-N", "node"]):
        tracer.spawn(*inside, *daemon, stdout=subprocess.DEVNULL)
    wait_until(lambda: tracer.native(*inside, "sinfo", "-h", "-o", "%t", status=None) == b"idle\n")
    return inside


def stable_lines(output):
    """Without the variables that differ from job to job."""
    changing = re.compile(rb"^\d+: (SLURM\w*(_ID|JOBID|PID|PORTS?|JOB_NAME))=")
    return sorted(line for line in output.splitlines() if not changing.match(line))


@pytest.mark.root
@needs_program("srun")
def test_slurm(tracer, slurm):
    srun = [*slurm, "srun", "-n", RANKS]
    command = [target("surroundings"), "inherited"]
    native = stable_lines(tracer.native(*srun, "--label", *command))
    assert b"3: SLURM_PROCID=3" in native
    quiet = traced(tracer, *command)
    quiet.insert(1, "--quiet")
    assert stable_lines(tracer.native(*srun, "--label", *quiet)) == native
    check_ranks(tracer, srun, "localhost")


@pytest.mark.root
@needs_program("srun")
def test_slurm_signals_reach_each_rank_once(tracer, slurm):
    job = tracer.spawn(*slurm, "srun", "-n", RANKS, "--job-name", "listeners",
                       *traced(tracer, target("surroundings"), "signals"))
    for _ in range(RANKS):
        job.expect("ready")
    for number in (10, 15):
        tracer.native(*slurm, "scancel", "--signal", number, "--name", "listeners")
        assert [job.expect("signal") for _ in range(RANKS)] == [[number]] * RANKS
    assert job.finish() == b"ok\n" * RANKS
    for rank in range(RANKS):
        Trace(tracer.directory / f"run.{rank}.trace", tracer.programs.report).verify("translate")


def check_summary(output):
    """Of two_phases, whose rank 1 does other work."""
    summary = json.loads(output[output.index(b"{"):])
    assert [result["trace"]["rank"] for result in summary["traces"]] == [*range(RANKS)]
    assert {"ranks": [1], "function": "chase"} in [
        {"ranks": each["ranks"], "function": each.get("function")}
        for each in summary["differences"]]


BURSTS = ["--overhead", "30", "--duration", "8s", "--report=summary --json"]


@pytest.mark.parametrize("launcher", [
    pytest.param("mpirun", marks=needs_program("mpirun")),
    pytest.param("srun", marks=[pytest.mark.root, needs_program("srun")])])
@pytest.mark.parametrize("attached", [False, True], ids=["launched", "attached"])
def test_one_command_and_one_summary_for_a_job(tracer, scratch, request, launcher, attached):
    inside = request.getfixturevalue("slurm") if launcher == "srun" else []
    start = [*inside, "srun", "-n", RANKS] if inside else MPIRUN
    attach = [tracer.programs.attach, *BURSTS]
    if not attached:
        check_summary(tracer.native(*start, *attach, "--exit-after-tracing", "--",
                                    target("two_phases")))
        return
    job = tracer.spawn(*start, target("two_phases"))
    for _ in range(RANKS):
        job.expect("ready")
    which = (["--job", int(tracer.native(*inside, "squeue", "-h", "-o", "%i"))] if inside
             else ["--ranks", job.pid])
    check_summary(tracer.native(*inside, *attach, *which))
    (scratch / "stop").touch()
    job.finish()
