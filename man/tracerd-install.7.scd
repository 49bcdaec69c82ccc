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

|[ _share/bash-completion/completions/_
:[ Source these in bash
|  _share/zsh/site-functions/_
:  Add it to *fpath* in zsh
|  _lib/pkgconfig/_
:  Add it to *PKG_CONFIG_PATH* for *tracerd-reader*(3)
|  _share/doc/tracerd/third-party/_
:  The licences of the bundled libraries, and where their source is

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

[[ *Linux*
:[ *Facility*
:[ *For*
|  3.4
:  PTRACE_SEIZE, PTRACE_INTERRUPT, PTRACE_LISTEN
:  Attaching without a signal
|  3.5
:  seccomp filters, no_new_privs
:  The worker's sandbox
|  3.5
:  *kcmp*, _/proc/PID/task/TID/children_
:  Shared descriptors; debuggers in the job
|  3.7 to 4.1
:  perf's user registers and stacks, MMAP2 records and *use_clockid*
:  Sampling and watching
|  3.11
:  PTRACE_PEEKSIGINFO, PTRACE_GETSIGMASK, PTRACE_SETSIGMASK
:  Leaving signals as they are
|  3.17
:  *memfd_create* and its seals; _/proc/thread-self_
:  The code cache; timeouts
|  4.1
:  NSpid in _/proc/PID/status_
:  Pid namespaces
|  4.11
:  *statx*
:  Looking at a descriptor without blocking
|  4.13
:  SO_PEERGROUPS
:  Telling users apart. The system daemon does not start without it
|  4.17
:  MAP_FIXED_NOREPLACE
:  Placing the code cache
|  4.17
:  PERF_EVENT_IOC_MODIFY_ATTRIBUTES
:  Sampling by the task clock

## Used if present

*--doctor* names those that are marked with + when they are missing. The rules of
*tracerd*(8) on who may trace what depend on none of these.

[[ *Linux*
:[ *Facility*
:< *Without it*
|  5.1
:  A thread's own signal mask during *ppoll* and the like
:  It is found when the thread leaves the call
|  5.6 +
:  *pidfd_getfd*, with *pidfd_open* from 5.3
:  A thread that waits on a socket or terminal at an attach is traced only once it has
   run. A woken thread reads its socket's options for the worker
|  5.9 +
:  Seccomp_filters in _/proc/PID/status_
:  Attaching to a process under any seccomp filter needs *--trust-seccomp*
|  5.13 +
:  PTRACE_GET_RSEQ_CONFIGURATION
:  The rseq area is sought near the thread pointer, where glibc, librseq and TCMalloc
   keep it. A program with it elsewhere must be launched
|  5.14 +
:  *quotactl_fd*
:  A disk quota is seen ahead only if _/dev/block_ has the file system's device
|  6.0 +
:  PERF_FORMAT_LOST
:  Samples that are lost at a thread's end are marked, but not counted
|  6.4
:  PTRACE_GET_SYSCALL_USER_DISPATCH_CONFIG
:  Syscall user dispatch is noticed at our first call, and the target is let go
|  6.5
:  SO_PEERPIDFD
:  See _What it does not protect against_ in *tracerd*(8)
|  6.9
:  PIDFD_THREAD
:  As without *pidfd_getfd*, once the main thread has exited
|  6.12
:  Short time slices
:  A full machine may lose more samples. They are counted
|  6.14
:  IBS's *swfilt*
:  AMD CPUs sample by the task clock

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
