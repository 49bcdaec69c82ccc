tracerd(8)

# NAME

tracerd - memory access tracing service

# SYNOPSIS

*tracerd* [*--socket* _PATH_] [*--config* _FILE_]

*tracerd --check-config* [*--config* _FILE_]

# DESCRIPTION

*tracerd* traces processes for *trace-attach*(1). Run by root, it serves every
user of a machine, and gives each one ptrace and perf events on their own
processes and nothing more. It stays in the foreground and logs to stderr.

You do not have to install it as a service. If no system daemon answers,
*trace-attach* starts a private one, which has the caller's own rights and ends with
the trace. A system daemon adds:

- Attaching to a running process where kernel.yama.ptrace_scope is 1, which normally
  lets a user trace only their own children.
- Sampling and watchpoints where kernel.perf_event_paranoid is 3, which normally
  denies perf events to users.
- Tracing that the user cannot kill by accident.
- Limits for each user, and a log of who traced what.

The daemon is a small *server*, which forks a *worker* for each connection. The
*client* is *trace-attach*, and the *target* is the process that is traced.

# OPTIONS

*--socket* _PATH_
	Listen here. The default is the socket that systemd passes, or else
	_/run/tracerd/socket_.

*--config* _FILE_
	Read these settings, which must exist; see *tracerd.conf*(5). The default is
	_/etc/tracerd.conf_, or _etc/tracerd.conf_ under an install prefix other than
	_/usr_, and need not exist.

*--check-config*
	Check the settings and exit.

*--private* _FD_
	Serve the one connection on this descriptor with the caller's rights, and
	exit. This is how *trace-attach* starts a private daemon.

*--help*, *--version*

The exit status is 0 after a clean stop, 1 on failure and 2 for a usage error.

# SIGNALS

*SIGHUP* reloads the settings. *SIGTERM*, *SIGINT* and *SIGQUIT* stop the daemon:
every trace first detaches and is completed. A worker does the same on any
signal that it can catch, and when the server dies. A client that has stopped
reading is then given up after 2 seconds, and its file ends early.

Never send a worker *SIGKILL*. A target survives that in every mode but
*step*, where it dies of *SIGTRAP*.

# INSTALLING

The packages create the user *\_tracerd*; see *tracerd-install*(7). Debian's also
enables _tracerd.socket_. After *meson install* do both by hand:

```
systemd-sysusers
systemctl enable --now tracerd.socket
```

The daemon refuses to start on a kernel that cannot tell it who has connected, and
with which groups. Without that user it warns and uses *nobody*. Run by an ordinary user,
it serves that user alone. *trace-attach --list*, as root, shows every trace in
progress.

# THE LOG

The server writes a line when a trace starts and one when it ends, even if the
worker was killed, and one for each refusal. Under systemd, read them with
*journalctl -u tracerd*.

```
start uid=1000 client=812 worker=813 target=790 mode=exact
also uid=1000 worker=813 target=791
end uid=1000 client=812 worker=813 target=790 mode=exact broker=yama bytes=48213 outcome="stop"
refused uid=1001 client=820 target=790 mode=exact reason="process 790 belongs to ..."
refused uid=1001 more=412
```

*client*, *worker* and *target* are process ids; each further one that is named gets a line *also*. *broker* says which brokers the trace
used, and *outcome* is an error message or the *end* of *tracerd-trace*(5).

After a burst of 30, a user's refusals get one line a second, and the rest are
counted in a *more* line. The log holds nothing from a target's memory, and
process names in it are escaped.

# THREAT MODEL

Users distrust each other. A user controls their client, every byte on their
connection, and their target, including the memory that it shares with the
worker. The daemon must keep such a user from reading or changing any other
process, from gaining privilege, and from stopping or stalling others' traces.
Root and the kernel are trusted.

## Processes

*The server*
	is root. It asks the kernel who has connected (the *peer*), applies the limits,
	forks and logs. It reads no byte from a client, and only fixed-size packets from workers.
	A connection that sends nothing costs a descriptor, for 5 seconds.

*A worker*
	serves one connection. Before it reads the request it takes the peer's groups
	and effective uid, drops every capability, closes all other descriptors, and
	loads a seccomp allow list without exec, sockets, signals or creating files.
	Its real and saved uid are *\_tracerd*, so the user cannot signal or trace it,
	except during the single calls that need the user's real uid. It opens no path
	that a user names and parses no ELF or DWARF. The client launches commands.

*A broker*
	is forked by the server when the kernel denies a worker one step: see *Yama* and
	*perf events* below. It has the user's ids and one capability, takes that step and
	exits.

In the source, _daemon/root/_ has the server, the brokers and the dropping of a
worker's privilege. The checks that brokers share with workers are in _daemon/common/_.
Nothing in _daemon/worker/_ runs until privilege has been dropped.

## Who may trace what

A user may trace a thread only if its real, effective and saved user and group
ids are all the user's, it is dumpable (see *PR_SET_DUMPABLE* in *prctl*(2)), it holds
no capability, and no security module objects. That is checked for each thread before
and after attaching, and again at exec, at each new task, and after calls that change
credentials. A trace whose target fails the check ends, and the target runs on. The
worker keeps the process's directory in _/proc_ open, so it never follows a pid that
has been reused.

The attachment carries no privilege, so a setuid or file-capability program that
a traced process runs gains none: *sudo* fails under a user's trace.

Root, if it holds CAP_SYS_PTRACE, may trace anything but the daemon and its own
client. Its worker, alone of all workers, keeps CAP_SYS_PTRACE, and
CAP_DAC_OVERRIDE because only its owner may open a process's _/proc/PID/mem_. The
second adds nothing to the first, which can already take over any process.

A target may be in a container. A client may not: one in another user or pid
namespace is refused, and can use *trace-attach --private* instead.

## Yama

Yama is the security module that restricts ptrace, by kernel.yama.ptrace_scope.

[[ *ptrace_scope*
:[ *A user may*
|  0
:  launch and attach
|  1
:  launch, and attach through the broker
|  2
:  do nothing; root may trace
|  3
:  do nothing; nor may root

At level 1 a process may name one other process that is allowed to trace it. So the
broker attaches to one thread with CAP_SYS_PTRACE, drops the
capability, checks the thread, makes it call *prctl*(PR_SET_PTRACER) naming the
worker, restores it and detaches. The worker then attaches without privilege.
This waives level 1 within one uid, and replaces any ptracer that the target had
named. It is refused for a target in another pid namespace, and for one under a
seccomp filter, which might kill it for that call, unless *trace-attach*(1) knows the
filter to allow it or is given *--trust-seccomp*.

The broker waits up to 10 seconds for a moment at which its stop cuts no transfer
short, and puts no timeout off by more than a millisecond. If none comes, it refuses.
It cannot see a socket's own timeout, which starts again. Launching a command needs no
broker.

## perf events

The worker first tries without privilege. If the kernel denies that, the broker
checks the thread, opens the event disabled with CAP_SYS_ADMIN, checks the thread
again, and passes the event to the worker. The daemon builds every event: one
thread, user mode only, at no more than 100 kHz. It is a clock, the CPU's count of
cycles or instructions, its memory sampling, page faults or a breakpoint. A client
never gets the descriptor, nor a sample that holds the kernel's registers.

## Reading the target

For the census of *tracerd-objects*(7), the worker reads the target's memory at the client's
request, with the user's rights. It checks the thread after each batch and before it sends
any of it. The client never gets the descriptor, which would outlive that check.

## What it does not protect against

- A client's own seccomp, Landlock or other sandbox does not reach its worker.
  Keep the socket out of sandboxes that share the user's uid.
- Limits count by uid, so a user with subordinate uids has several allowances.
  The totals still hold, and *groups* keeps such uids out.
- Workers run in the daemon's cgroup, so their CPU time is not charged to the
  user. Set *CPUWeight=* or *CPUQuota=* on the unit if that matters.
- Before Linux 6.5 a client that exits just after connecting can have its
  namespaces mistaken for those of the process that reuses its pid. Its ids
  cannot be mistaken.

# THE UNIT

_tracerd.service_ has no network, no devices and a read-only file system. With
systemd 252, *systemd-analyze security tracerd.service* rates its exposure at 2.3
of 10. The permissions that it still lists are needed:

[[ *Open*
:< *Because*
|  Root, CAP_SETUID, CAP_SETGID
:  Workers take their peers' ids
|  CAP_KILL
:  The server stops workers
|  CAP_SYS_PTRACE
:  The Yama broker, and root's traces
|  CAP_DAC_OVERRIDE
:  Root's traces open other users' files in /proc
|  CAP_SYS_ADMIN
:  The perf broker; level 3 does not accept CAP_PERFMON
|  @debug, @privileged, @resources
:  ptrace and perf events, changing ids, *move_pages*(2)
|  PrivateUsers=
:  Every peer would be nobody
|  ProtectProc=, ProcSubset=
:  Refusals could not be explained, and the sysctls would be hidden
|  DeviceAllow=
:  ProtectClock= adds the real-time clock, which PrivateDevices= hides
|  AF_UNIX, RootDirectory=
:  The socket, and the host's /proc and user database

Leave *KillMode=control-group* as it is: *mixed* kills workers before they have
detached.

# SEE ALSO

*tracerd.conf*(5), *tracerd-install*(7), *trace-attach*(1), *trace-report*(1), *ptrace*(2)
