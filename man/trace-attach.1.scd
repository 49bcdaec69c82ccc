trace-attach(1)

# NAME

trace-attach - record the memory accesses of a process

# SYNOPSIS

*trace-attach* [_OPTIONS_] _PID_...

*trace-attach* [_OPTIONS_] *--* _COMMAND_ [_ARG_...]

*trace-attach* [_OPTIONS_] *--job* _ID_ | *--ranks* _PID_

*trace-attach --list* [*--json*]

*trace-attach --doctor*

# DESCRIPTION

*trace-attach* attaches to running x86-64 processes, or launches a command, and
records every instruction and memory access of all its threads. Ctrl-C detaches,
and leaves a complete trace and a running process. *trace-report*(1) reads the
trace, and *tracerd-accesses*(7) says what counts as an access.

Up to 1,024 pids go into one trace, which ends when all have exited. They may be separated by commas,
as *pgrep -d,* prints them. If one may not be traced, none is touched.

The tracing is done by *tracerd*(8). With no system daemon, a private one is
started with your own rights, so there is nothing to set up.

Progress, warnings and a closing summary go to stderr. If that is closed, only
they are lost.

An attach first takes a census of the job's heap, so that reports can name the arrays that
it has already. The job runs on meanwhile, which takes seconds if it has gigabytes of small
blocks; see *tracerd-objects*(7).

# EXAMPLES

See what to change in a running job, at a cost of 3% for a minute:

```
trace-attach --mode bursts --duration 1m --report 4242
```

Keep every access of one second:

```
trace-attach -o job.trace --duration 1s 4242
trace-report summary job.trace
```

Read the accesses of one function as they happen:

```
trace-attach --function solve -- ./app input | less
```

Skip the start, record 100M instructions, and end the program:

```
trace-attach -o app.trace --trace-after-instrs 10G \\
    --trace-for-instrs 100M --exit-after-tracing -- ./app
```

Analyse without a file:

```
trace-attach -o - -- ./app | trace-report counts -
```

# OPTIONS

Counts and sizes take K, M, G, T, P and E, in either case, as powers of 1024;
*1.5G* and *1e9* are fine. Times take ns, us, ms, s, m, h and d, as in *500ms* or
*1h30m*; a bare number is seconds.

## Output

*-o*, *--output* _FILE_
	Write the binary trace; *-* is stdout. In the name, *%p* is the pid, *%h* the
	host, *%r* the rank (see *CLUSTERS*) and *%%* a percent sign. The file gets
	mode 0600, as it holds addresses and code. An old file is replaced only once
	tracing has begun, and never if it is another user's or another trace is being
	written to it. Tracing stops before the disk is full; see *DISK SPACE*.

	Without *-o*, each access is a line on stdout: thread, kind, address, size, pc,
	function and source line. *tracerd-symbols*(7) says where names come from.

```
   4242 write    0x55d0c8a04060   8  0x55d0c8a01189 fill app.c:12
```

*--report*[=_SUBCOMMAND_]
	When the trace ends, print this report of *trace-report*(1) on stdout; *summary* by default.
	It may have options, as in *--report='hot --top 5'*. On a terminal, a table of the
	hottest objects and lines is shown meanwhile.

	Without *-o* the trace goes to a temporary file in *TMPDIR* or _/var/tmp_, which is kept
	only if the report fails.

*-q*, *--quiet*
	Leave out the progress line and the summary. Warnings remain.

*--keep-last* _SIZE_
	A flight recorder: hold only about the newest _SIZE_ bytes of the trace, in memory, and
	write them when it ends, as at a crash. Threads, mappings, code and the blocks that are
	still known are kept from the whole run. See *trace-report-heap*(1).

*--wait-for-reader*
	Let an attached job wait for a stalled reader, as a launched command does. A
	reader stalls when you suspend *trace-attach*, say, or leave a pager unread.
	Without this option the job is let go after 10 s without progress. The trace up
	to there is whole, and is written once the reader goes on, with a warning.

## What to record

*--mode* _MODE_
	*exact*, the default, records every instruction and access through a
	translator. See *WHAT EXACT CANNOT TRACE*.

	*bursts* records so for some milliseconds at a time, and lets the job run natively in
	between. See *tracerd-bursts*(7).

	*step* gives the same records by single-stepping, thousands of times slower.
	No other mode ever steps a thread.

	*sample* records a sample of the accesses at almost full speed.

	*watch* records the accesses to a few bytes through hardware watchpoints.

	*faults* records no accesses; it waits for a crash and explains it.

*--overhead* _PERCENT_
	By how much bursts may slow the job, from 0.01 to 1000; 3 by default. Implies *--mode
	bursts*.

*--burst* _TIME_
	How long each burst logs, up to 10 s. Longer ones show larger caches, and come more
	seldom. Implies *--mode bursts*.

*--frequency* _HZ_
	Samples for each second of a thread's CPU time; 47 by default. Implies *--mode
	sample*. See *tracerd-sampling*(7).

*--source* *precise*|*clock*
	Take samples from the CPU's own sampler (PEBS, IBS), or from the task clock. By
	default the first is used if it passes a test; *precise* is refused, with the cause,
	if it does not. Implies *--mode sample*.

*--watch* _WHERE_[:_LEN_][:*w*|*rw*]
	Watch a variable, a path such as *'grid->cells[10].flux'*, or 0x_address_; by default
	its whole size, for writes. Repeatable. Implies *--mode watch*. With an explicit *--mode
	exact* it filters that trace instead, at any length, and sees what system calls read and
	write too. See *tracerd-sampling*(7).

*--allocations*
	Also record allocations and frees, with stacks. Bad frees are told on stderr
	within about a second and before any crash, and a crash names its block. At the end
	the heap is scanned for leaks, which can hold the job for a second; see
	*trace-report-heap*(1).

	It goes with any mode but *bursts*, and always runs the target in the translator. With
	*faults* and *sample* that follows only calls and returns; a sample is then the
	access that a thread has just made when a timer stops it, or else the one that it is
	about to make. With *--watch* it means *--mode
	exact*.

*--allocator* _ALLOC_[,size=_N_[\*_M_]][,out=_N_],_FREE_[,pointer=_N_]
	Also record this pair of functions, as a kind of its own. Repeatable; implies
	*--allocations*. The numbers name arguments, from 1 to 6: the size or its two
	factors, and the pointer that is freed. Both default to 1. The block is the
	result, or with *out* it is stored through that argument and the result is 0.
	For example: *--allocator pool_get,size=2,pool_put,pointer=2*.

*--values*
	Also record the data that each access reads or writes; see *tracerd-accesses*(7). *The trace then
	holds the job's data*, passwords and keys included, so guard it as you would a core file. It goes with
	*exact*, *bursts* and *step*, as does the next. With *--watch*, both mean *--mode exact*.

*--physical*
	Also record where pages lie in physical memory, and when they move; see *tracerd-accesses*(7).
	The kernel tells that only to root with *CAP_SYS_ADMIN*, and the system daemon lends no such right. So
	this always uses a private daemon. For others, *trace-report-export*(1) can make addresses up.

*--function* _NAME_
	Trace only while a thread is inside this function or its callees. All overloads
	and compiler-made clones count, but not copies that were inlined. The function
	may be in a library that is loaded later. If it never appears, the error offers
	similar names. A function that yields to another coroutine is traced again when it
	is resumed on the same thread.

*-f*, *--follow*
	Also trace child processes, into the same file: those that exist, as a server's workers do, and
	those that come. An existing one that may not or cannot be traced is left out, with a warning; *--trust-seccomp*
	does not cover a filter that it has added. Without this option, a script is traced but
	not the programs that it runs. The summary then counts the children that were
	left out, and gives the command with *--follow*. For MPI jobs, see *CLUSTERS*.

*--job* _ID_[._STEP_]
	In place of a pid: attach to every rank of this running Slurm job. See *CLUSTERS*.

*--ranks*
	The pid is that of an *mpirun*: attach to each of its ranks on this node.

## When

*--duration* _TIME_
	Detach after this time.

*--max-size* _SIZE_
	Detach when the trace reaches this size.

*--trace-after-instrs* _N_
	Skip _N_ instructions first.

*--trace-for-instrs* _N_
	Trace a window of _N_ instructions.

*--retrace-every-instrs* _N_
	After each window, skip _N_ instructions and open another.

*--exit-after-tracing*[=_N_]
	Kill a launched command, but not its children, when tracing ends, and exit with
	0. With _N_, tracing ends after that many records; a gather's lanes count as
	one. A process that was attached to is never killed, so there only the form with
	_N_ is accepted. The command is also killed, with status 125, if the reader of stdout leaves, as *head* does.

## The daemon

*--socket* _PATH_
	Use the daemon at this socket; it is an error if none answers. It must be run
	by root or by you. The default is _/run/tracerd/socket_, or else a private
	daemon.

*--private*
	Use a private daemon even if the system has one. A client in a container needs
	this if the host's socket is visible there.

*--trust-seccomp*
	Promise that the target's seccomp filter allows the calls under *SECCOMP*. If it
	does not, the target may be killed.

*--cache-size* _SIZE_
	The size of the translator's code cache. A small one serves to test flushing.

## Other

*--list*
	Show the processes that you may trace, and your running traces. Root sees
	everyone's.

*--json*
	With *--list*: print an object with the arrays *processes* (*pid*, *uid*, *name*,
	*command*, *threads*, *tracer*) and *traces* (*pid*, *uid*, *client*, *worker*,
	*mode*, *elapsed_ns*, *bytes*).

*--doctor*
	Try each mode on a short command, and say which work on this machine, how to
	enable the rest, and what the kernel lacks. Exits with 125 if none works.

*-h*, *--help*
	Show a summary of the options.

*-V*, *--version*
	Show the version.

# LAUNCHED COMMANDS

A command is a child of *trace-attach*, traced from its first instruction. It
keeps the descriptors, environment, directory, signal mask and actions, affinity,
limits and cgroup that *trace-attach* was given. With *-o -*, its stdout goes to
stderr. If tracing ends first, it runs on untraced and *trace-attach* waits for
it.

A set-user-ID program, such as *sudo*(8), gains no privilege under a user's
trace.

# DISK SPACE

A trace never takes the last of the space that the job may need. When only a
reserve is left, *trace-attach* detaches, completes the trace, says why, and exits
with 125. If there is no room to begin with, it refuses to start. The same holds
for text or a trace on a stdout that is a file.

The reserve is 1 GiB or 1% of the file system, whichever is more. Where little is
free at the start, it is half of what is free, or half of what *--max-size* would
leave. It is never below 16 MiB or 5%, whichever is less. Your user and group
quotas get a reserve in the same way, and the file stays within *ulimit -f*.

Some quotas, as on NFS, show only when a write fails. A binary trace then gives
back its newer half, up to 1 GiB, and is completed there.

# SIGNALS

SIGINT, SIGTERM, SIGHUP and SIGQUIT detach and complete the trace; lines of text
that are still to be printed are dropped. If the output or the daemon is stuck, a
second such signal, over a second later, gives up and leaves a cut trace.

A launched command gets each signal once, whether it came from the terminal, to
the process group, or to *trace-attach* alone. That covers those four, SIGUSR1,
SIGUSR2, SIGALRM, SIGURG, SIGWINCH, SIGPWR, job control and real-time signals. An
idle helper process, _signal-witness_, tells the cases apart. The exception is the
first SIGINT to *trace-attach* alone, which only detaches, so that a script can
end a trace and keep the job.

# CLUSTERS

Put *trace-attach* between the launcher and the program. Each rank uses its
node's daemon, or a private one.

```
srun trace-attach -o run.%r.trace -- ./app
mpirun -n 4 trace-attach -o run.%r.trace -- ./app
trace-report counts run.*.trace
```

With *--report* there is one report for the whole job, and *summary* names the ranks that differ.
A job that runs already is reached by its id, or through its *mpirun*:

```
srun trace-attach --mode bursts --report -- ./app
trace-attach --mode bursts --duration 1m --report --job 4711
trace-attach --mode bursts --duration 1m --report --ranks 4242
```

Each rank is analysed on its own node. The results meet in a hidden folder of the working
directory, which the nodes must share. If the report has a *-o* of its own, each rank writes
its own instead. *--job* runs *trace-attach* on each node with *srun --overlap*, under the
same path. Where a rank is a script and its program, the busier of the two is traced.

Given *mpirun*, *mpiexec* or *srun* as its command, *trace-attach* traces only that
launcher, and ends with a warning that has the command in the form above. *--follow*
reaches the ranks that *mpirun* starts on the same node, and none of *srun*'s.

The trace records the host and the rank. The rank is the first of
*OMPI_COMM_WORLD_RANK*, *PMIX_RANK*, *PMI_RANK*, *MV2_COMM_WORLD_RANK*,
*PALS_RANKID*, *FLUX_TASK_RANK* and *SLURM_PROCID* in the target's environment,
or else in that of *trace-attach*. Outside a job, *%r* is 0.

A private daemon shares the CPUs that its rank is bound to. Give each rank a spare
one (*srun -c 2*) for a faster trace.

# CONTAINERS

Every mode traces a job in other mount, pid and user namespaces, as under Apptainer,
Podman and Docker. A trace has pids and tids as *trace-attach* sees them.

From the host, give the job's pid there, or launch it with *--follow*:

```
trace-attach --follow -o job.trace -- apptainer exec job.sif ./app
trace-attach --trust-seccomp -o job.trace $(docker inspect -f '{{.State.Pid}}' job)
```

- The job must run under your uid on the host; otherwise trace it as root. A launcher
  that is set-uid, or a client of a service as *docker run* is, cannot be followed:
  attach to the job.
- Under a container's seccomp profile, *exact* needs *--trust-seccomp*; see *SECCOMP*.

Inside, run *trace-attach --private*. The container needs a _/proc_ of its own pid
namespace. Docker's default profile denies perf events, and so *sample* and *watch*.

Names are read from the container's own files while it runs. Afterwards, run
*trace-report* in the same image, or set *TRACERD_SYMBOL_PATH* to its unpacked root; see
*tracerd-symbols*(7). A different binary at the same path on the host is never used. The
source text in an HTML page comes from that root if it is there, and else from the host.

This is tested with namespaces, overlays and a filter like those of the three
runtimes, not with the runtimes themselves.

# WHAT EXACT CANNOT TRACE

The translator runs the target from a _code cache_, which it maps into it. Some
targets cannot have one. They are refused before anything is touched, or else let
go, with a whole trace, just before the call or instruction that is the cause.
*trace-attach* names the cause and exits with 125, and the job runs on untraced. A
command that is refused at its start runs untraced too. Use *--mode step* or *--mode
sample* for a target that:

- uses the GS segment, a shadow stack, syscall user dispatch or 32-bit code;
- turns *rdtsc* off, or denies itself protection key 0;
- has a seccomp filter that might harm it; see *SECCOMP*;
- has no vdso, or no free descriptor at the attach;
- needs the last 2 MB that *ulimit -v* allows, or all addresses from
  0x550000000000 to 0x555500000000;
- has a restartable sequence with a call, an indirect branch, a *rep* or over 64
  instructions in it;
- before Linux 5.13, is attached to and has an rseq area that is not thread-local.

A private daemon under a *ulimit -f* of less than 2 MB, and 256 KB more for each
thread, cannot make a cache either. *--allocations* always needs the translator,
except under *--mode step*.

# DEBUGGERS

A thread can have only one tracer. So a process is let go just before *ptrace*(2)
is used on it from within the job: by AddressSanitizer's leak check at exit, by a
crash reporter, or by a followed parent. A warning says so, the trace is whole, and
the exit status is as usual. A child that is not followed is free from the start.

The modes that do not stop at system calls watch for this in crash handlers, and
in programs that link *ptrace* or a leak checker.

# SECCOMP

The translator has the target make a few system calls: *memfd_create*, *mmap*,
*mremap*, *munmap*, *munlock*, *madvise*, *close*, *getpid*, *prctl*, *rt_sigaction*,
*rt_sigprocmask* and *rt_sigreturn*; before Linux 5.13 also *rseq*, and before 5.6
*getsockopt* and *ioctl*. A seccomp filter could kill the target for them.

A filter that the target installs during the trace is read as it does so, and
tracing goes on if the filter allows what is needed. The kernel shows an earlier
one to no sandboxed or unprivileged process. A target that has one is refused,
unless:

- It has only the filters of *trace-attach* itself, as in a container, and the
  calls work in a throw-away child. A launched command has those. A running process
  is taken to have them if it, *trace-attach* and a common ancestor all have the
  same number of filters; that is wrong only if the ancestor added a filter to
  itself between starting the two, and the target added one too.
- You give *--trust-seccomp*. That is right for a process in the same container,
  reached through *docker exec*, that has no filter of its own.

# WHAT A TARGET CAN NOTICE

Its memory, registers, flags, signal masks and actions, the order of its signals,
and the results and timeouts of its system calls are as they would have been. What
follows is either beyond what a correct program can rely on, or forced by the kernel.

## In every mode

- Time passes. A timer that fires faster than its handler is traced starves the
  thread: at about 10 kHz under *exact*, and 100 Hz under *step*.
- _/proc/PID/status_ names a tracer, and no debugger from outside the job can attach.
  Nor can one that the job starts through *exec* with no earlier sign; see
  *DEBUGGERS*.
- A set-user-ID or file-capability program that it runs gains no privilege. The
  kernel has that rule for all traced processes. Children that are not followed are
  exempt.
- The last page of its vdso becomes a private copy, with the same bytes.
- A stop aborts a restartable sequence, as a preemption does.
- A signal for the whole process may be handled by another thread than the main one,
  as POSIX allows. If the main thread is blocked in a call, it gets the signal.

## Blocked calls

A ptrace stop wakes a blocked call. So a thread is not stopped while it is in a call
that this could cut short, or whose timeout would begin again. It is looked at every
millisecond and taken once it has run. What it ran until then counts as lost.

The kernel also wakes a traced thread for signals that it ignores. The worker then
makes the call again, and ends it when its timeout is due. The rest of a transfer
runs from the end of the vdso, with its arguments in a mapping of ours. If the trace
ends meanwhile, the worker stays the thread's tracer until that call returns.

- A transfer can still end short if an ignored signal wakes it under a seccomp filter
  that we cannot read.
- The worker does not see a call return in a thread that it has yet to stop. Under
  *bursts*, *sample*, *watch* and *faults* it sees none until an ignored signal has come to a
  process with several threads, or to a call with a timeout. That first timeout may
  expire late, by as long as the call had waited.
- A call that a stop wakes within 150 microseconds of its timeout may wait that timeout again,
  since it cannot be told from the thread's next call.
- If such a thread is woken for an ignored signal and another thread takes that
  first, its call may end short, or with *EINTR*. A *nanosleep* that such a signal
  wakes stores the time that is left, as it does after job control.
- A call can end in the same way if such a signal comes in the moment of the attach
  or detach, while only some of the threads are traced.

## Under exact

- Two mappings named _/memfd:tracerd-cache_ lie just above 0x550000000000. They take
  about 75 MB of address space, and 2 MB more for each thread; under *ulimit -v*, a
  sixteenth of what is left. They are never locked, inherited or dumped. If a call
  asks for their addresses, or fails for want of their space, they are removed and
  the call is made without them. If all threads are in calls that must not be woken
  at the detach, they stay, emptied, until the next attach.
- At attach and exec a descriptor exists for a moment, while the threads are held.
- Its own profiler sees addresses in that cache, as does the instruction pointer
  that *fnstenv* and *fxsave* store. Signal handlers do not.
- A thread that makes a thousand system calls a second makes those that will not wait
  from the cache, with no stop. To find out which they are it also calls *statx*, *fcntl*
  and *poll*, and to reach the worker *futex*. Under a seccomp filter every call stops.
  A detach holds the other threads until such a call has returned. It interrupts one
  that takes a second, as on a stalled network file system, and makes it again; but
  *close* can then give *EINTR*, or end its lingering early.
- With *--values*, an instruction that changes an inaccessible page faults as a read first.
- A hardware transaction always aborts, as it may on any CPU.
- Read-only code that another process patches, or that a write to its file changes,
  is noticed when the program next returns from a call that communicates or waits, or
  gets a signal. The comparison is given 1% of the time. If that is used up, or the
  program hears of the change through shared memory or a call with no stop, its old
  code runs for some milliseconds more.
- A restartable sequence is found by the instruction that names its descriptor. If
  the descriptor is built on the heap or the stack, it is found by the signature of
  its abort handler. That must lie within 2 KB of it, or in the first or last 4 MB of
  its file's code, as linkers place it.

## Under step

- A *SIGTRAP* that it ignores shows as not ignored in _/proc/PID/status_. If it
  also has an unknown seccomp filter, it is refused.
- Two debug registers are in use at times.
- Restartable sequences run untraced, and count as lost. So does an instruction that
  another thread or process overwrites during its step, and a reading of the clock
  that steps too slowly ever to finish between two ticks.

## If the worker is killed

The death of *trace-attach* or of the server, and any signal that the worker can
catch, end in a clean detach. *SIGKILL* to the worker does not:

- *Under step it kills the target*, with the *SIGTRAP* of the step under way.
  The kernel offers no way around that, so the system daemon's workers cannot be
  signalled by users.
- In every other mode the target runs on natively, within a few milliseconds, and can
  be attached again. The cache stays mapped, and GS keeps pointing into it.
- A signal that finds a thread running in those milliseconds shows a cache address as
  its pc. Its handler cannot unwind the stack, and must not return in a forked child.
  The same holds until a call returns that had just blocked in the cache against
  expectation, as in opening a FIFO, and in the rest of a transfer. If that rest has yet
  to move a byte on a TCP socket, the transfer ends short.
- A call that the worker had just woken, or had just let begin, may end with *EINTR* or
  a short count. The kernel wakes a stopped thread of a dead tracer as a signal would.

# EXIT STATUS

[[ 0
:[ Success; a launched command exited with 0, or *--exit-after-tracing* ended it.
|  2
:  A usage error.
|  125
:  Tracing failed. The target runs on; a command that had started is waited for.
|  126
:  The command cannot be run.
|  127
:  The command was not found.
|  other
:  The launched command's own status, or 128+_N_ if signal _N_ ended it.

After a failed write or a closed pipe, the trace reads up to its last whole chunk.

# ENVIRONMENT

*TRACERD_SOCKET*
	The default for *--socket*.

*TRACERD_SYMBOL_PATH*, *TRACERD_SYMBOL_CACHE*
	See *tracerd-symbols*(7).

# SEE ALSO

*trace-report*(1), *tracerd-accesses*(7), *tracerd-bursts*(7), *tracerd-sampling*(7),
*tracerd-objects*(7), *tracerd-symbols*(7), *tracerd-install*(7), *tracerd*(8)
