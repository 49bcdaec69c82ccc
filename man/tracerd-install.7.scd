tracerd-install(7)

# NAME

tracerd-install - ways to install tracerd, and what it needs of a machine

# WITHOUT ROOT

The tarball needs x86-64 Linux 4.18 and glibc 2.28, as RHEL 8 has them, and brings
every other library. Unpack it anywhere, and move it when you like:

```
tar -xf tracerd-0.1.0-x86_64.tar.gz -C ~
export PATH=~/tracerd-0.1.0-x86_64/bin:$PATH
trace-attach --doctor
```

*--doctor* says which modes work on this machine, and what to ask the administrator
for. *man* finds the manual through *PATH*. In that folder are also:

_share/bash-completion/completions/_, _share/zsh/site-functions/_
	Completions. Source the first in bash, or add the second to *fpath* in zsh.

_lib/pkgconfig/_
	Add it to *PKG_CONFIG_PATH* to build against *tracerd-reader*(3).

_share/doc/tracerd/third-party/_
	The licences of the bundled libraries, and where their source is.

The bundled libraries come before *LD_LIBRARY_PATH*, so a cluster's modules do not
replace them. A command that you launch does not see them.

To make the tarball, run *./run dist* on Debian 12 with *micromamba* in *PATH*. It
takes a compiler and libraries from conda-forge, and leaves the file in _build-dist/_.

# AS A SERVICE

*tracerd*(8) says what the system service adds, and why it is safe.

Debian, Ubuntu
	*./run deb* builds the packages into _build-deb/_. Installing them starts the service.

RHEL 8 and 9, and their rebuilds
	*./run rpm* packs the tarball into RPMs in _build-rpm/_, since RHEL has no Zydis and
	too old a GLib. Install _tracerd_ and _tracerd-libs_, and run *systemctl enable --now
	tracerd.socket*. The RPMs are built and linted on Debian. They have not been installed
	on a real RHEL, and come with no SELinux policy.

# FROM SOURCE

```
./run build
sudo meson install -C build
```

On Debian 12 and 13, *./run* installs the packages that are missing. Elsewhere it lists
them. A build takes gcc 8 or later or clang, glibc 2.28, GLib 2.72, Capstone 4 or 5,
and Zydis 4.

# KERNELS

tracerd tries each facility, and never goes by the kernel's version. So it uses what a
distribution has backported.

## Needed

These are the newest facilities that it cannot do without, by the release that brought them.

|[ 3.4
:[ PTRACE_SEIZE, PTRACE_INTERRUPT, PTRACE_LISTEN
|  3.5
:  seccomp filters, no_new_privs, *kcmp*, _/proc/PID/task/TID/children_
|  3.7
:  User registers and stacks in perf samples
|  3.10
:  PTRACE_PEEKSIGINFO; weights and data sources in perf samples
|  3.11
:  PTRACE_GETSIGMASK, PTRACE_SETSIGMASK
|  3.16
:  perf's MMAP2 records
|  3.17
:  *memfd_create* and its seals, _/proc/thread-self_
|  4.1
:  NSpid in _/proc/PID/status_, perf's *use_clockid*
|  4.11
:  *statx*
|  4.13
:  SO_PEERGROUPS. The system daemon does not start without it
|  4.17
:  MAP_FIXED_NOREPLACE, PERF_EVENT_IOC_MODIFY_ATTRIBUTES

## Used if present

Each entry says what happens without the facility. *--doctor* names the missing ones
among the first five. The rules of *tracerd*(8) on who may trace what depend on none.

*pidfd_getfd* (5.6), with *pidfd_open* (5.3) and PIDFD_THREAD (6.9)
	A thread that waits on a socket or terminal at an attach is traced only once it has
	run. A woken thread reads its socket's options for the worker. PIDFD_THREAD matters
	only after the main thread has exited.

Seccomp_filters in _/proc/PID/status_ (5.9)
	Attaching to a process under any seccomp filter needs *--trust-seccomp*.

PTRACE_GET_RSEQ_CONFIGURATION (5.13)
	The rseq area is sought near the thread pointer, where glibc, librseq and TCMalloc keep
	it. A program that has it elsewhere must be launched, not attached to.

*quotactl_fd* (5.14)
	A disk quota is seen ahead only if _/dev/block_ has the file system's device.

PERF_FORMAT_LOST (6.0)
	Samples that are lost at a thread's end are marked, but not counted.

A thread's own signal mask from PTRACE_GETSIGMASK, during *ppoll* (5.1)
	The mask is read as the thread leaves the call.

PTRACE_GET_SYSCALL_USER_DISPATCH_CONFIG (6.4)
	Syscall user dispatch is noticed at our first call, and the target is let go.

SO_PEERPIDFD (6.5)
	A client that exits at once can have its namespaces mistaken; see *tracerd*(8).

Short time slices (6.12)
	A full machine may lose more samples. They are counted.

IBS's *swfilt* (6.14)
	AMD CPUs sample by the task clock.

# TESTING ON OTHER SYSTEMS

*./run test-distros*
	Runs the README's two commands in bare chroots of Debian 12 and 13. Runs
	*tracerd-tutorial*(7) from the tarball as a plain user in Debian 11, and on glibc 2.28.
	Builds with gcc 8 and 11 against the glibc of RHEL 8 and 9.

*./run test-vm*
	Boots Debian's Linux 5.10 and 6.1 in QEMU. It installs the package under systemd,
	tries every level of Yama, and runs the tests that depend most on the kernel.

*./run test ptrace*
	Includes tests in which all that Linux has gained since 4.18 fails with *ENOSYS* or its
	like. No real Linux 4.18 has been booted.

# SEE ALSO

*tracerd-tutorial*(7), *trace-attach*(1), *tracerd*(8)
