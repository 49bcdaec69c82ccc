tracerd.conf(5)

# NAME

tracerd.conf - settings of the memory access tracing service

# SYNOPSIS

_/etc/tracerd.conf_

# DESCRIPTION

*tracerd*(8) needs no file: every setting has a default. The file has
*[section]* headers and *name = value* lines. *#* and *;* begin comments. Names
and words may be in any letter case, and a value may be quoted.

An unknown name, a bad value or a setting given twice is an error that names
its line. At start the daemon then exits; on a reload it keeps the old settings.
*tracerd --check-config* checks the file and changes nothing.

A reload applies to new connections and to whatever a running trace asks for
next. Lower memory limits apply to running traces too.

# [access]

*groups* = _group_, ...
	Only members of these groups may connect, and root. A group is a name, looked
	up when the file is read, or a number. Default: everybody.

*modes* = _mode_, ...
	Which of *exact*, *bursts*, *step*, *sample*, *watch* and *faults* may be asked for.
	Default: all.

These govern the system daemon. A user can always run a private one, which has
no more than that user's own rights.

# [broker]

A broker is a short-lived helper that takes one step for a user which the kernel's
settings would otherwise deny, and only on that user's own processes. *tracerd*(8)
says what each does. Turn one off if you set the sysctl in order to stop just that.

*yama* = *yes* | *no*
	Whether users may attach to their own running processes when
	kernel.yama.ptrace_scope is 1. Default: yes.

*perf* = *yes* | *no*
	Whether users may sample and watch their own processes when
	kernel.perf_event_paranoid denies it. Default: yes.

# [limits]

A limit is a positive number or *unlimited*. K, M and G are powers of 1024. Each
name in this table limits all users together. Add *\_per\_user* to it, as in
*traces\_per\_user*, for the limit on one uid.

[[ *Name*
:[ *Default*
:[ *Per user*
:[ *Past the limit*
|  *connections*
:  4096
:  512
:  The connection is refused
|  *traces*
:  1024
:  256
:  The trace is refused
|  *threads*
:  32768
:  8192
:  The trace ends with an error
|  *memory*
:  50%
:  25%
:  The largest trace ends early

*connections* can be at most 65536. Root may connect past the total, to see who
has taken it. *threads* counts the most threads that each running trace has held
at once. *memory* is the resident memory of the daemon's workers, one for each
trace, and not that of the traced programs. They report it five times a second. Give
a size, or a percentage of the machine's memory.

*connection\_rate* = _number_
	New connections per user and second. Default: 512.

*trace\_time* = _time_
	The longest that one trace may run, such as *90s* or *2h*. Default: unlimited.

A trace that ends at a limit is complete, and its target runs on.

# EXAMPLE

```
[access]
groups = hpc

[limits]
traces_per_user = 64
memory_per_user = 8G
trace_time = 12h
```

# SEE ALSO

*tracerd*(8), *trace-attach*(1)
