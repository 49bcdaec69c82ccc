trace-report(1)

# NAME

trace-report - analyse and export memory traces

# SYNOPSIS

*trace-report* _SUBCOMMAND_ [_OPTIONS_] _FILE_...

# DESCRIPTION

Reads the traces that *trace-attach*(1) writes. It needs no daemon and no
privilege. A _FILE_ of *-* is stdin, so no trace need be stored:

	trace-attach -o - -- ./app | trace-report hot -

*trace-report* _SUBCOMMAND_ *--help* lists a subcommand's options.

[[ *Subcommand*
:[ *Gives*
:[ *See*
|  *counts*
:  Totals, opcodes, syscalls, gathers
:  below
|  *check*
:  Whether a trace is whole and consistent
:  below
|  *dump*
:  Every record
:  *trace-report-dump*(1)
|  *hot*
:  Accesses by function, line and object
:  *trace-report-hot*(1)
|  *heap*
:  Heap misuse, the crash, peak use
:  *trace-report-heap*(1)
|  *sharing*
:  Communication; true and false sharing
:  *trace-report-sharing*(1)
|  *numa*
:  Local and remote accesses
:  *trace-report-numa*(1)
|  *cache*
:  Cache and TLB misses
:  *trace-report-cache*(1)
|  *reuse*
:  Reuse distance and working set
:  *trace-report-reuse*(1)
|  *html*
:  Those four on one page
:  *trace-report-html*(1)
|  *export*
:  The trace for another tool
:  *trace-report-export*(1)
|  *bbv*, *cut*
:  Regions worth simulating
:  *trace-report-export*(1)
|  *merge*
:  One report from several
:  below

# OPTIONS

*--json*
	Print JSON. The members _report_ and _version_ name its kind, and _trace_
	describes the input: _file_, _command_, _pid_, _host_, _rank_, _engine_,
	_complete_, _exact_, _estimate_ and _warnings_. Addresses are strings.
	Members are added over time and never removed.

*-o*, *--output* _FILE_
	Write there, with mode 0600 even if the file is old. *%r* is the MPI or Slurm
	rank. Another user's file is refused, and a trace is never overwritten by a report.

*--thread* _LIST_
	Only these threads: ids, or *T0*, *T1*, ... in order of start.

*--window* _LIST_
	Only these windows, counted from 0.

*-j*, *--jobs* _N_
	Use _N_ cores; by default all that the affinity allows. Several files are read
	at once. *counts* also divides a single file; the other analyses need its
	records in order, and take a second core to decode them.

*--no-split*
	See *MANY FILES*.

# INCOMPLETE TRACES

A cut or damaged trace is read up to its last good chunk, with a warning. Counts
and lengths that no program can have given are damage too, whatever the checksums
say; *tracerd-reader*(3) lists them.

On a sampled or watched trace, a report such as *counts* or *hot* counts what was
recorded, and says so. One that needs every access refuses such a trace.

Names come from the traced program's files, and only from ones that match the
trace; see *tracerd-symbols*(7).

# COUNTS

Instructions, reads, writes, prefetches, flushes, bytes, syscalls and signals:
in all, by thread and by window. _lost_ adds up what the trace marks as not
recorded. *tracerd-accesses*(7) defines an access.

Then come the opcodes and syscalls by frequency, and for each gather or scatter
its mean active lanes and distinct cache lines. *--top* _N_ sets the rows in the
text. JSON has all rows, and the histograms _gathers.by_lanes_ and
_gathers.by_lines_, from 0.

# CHECK

Exits with 0 only if all of these hold, and lists the first 20 problems.

[[ *Rule*
:[ *Demands*
|  file
:  Checksums, order and index are right, and the footer is there
|  totals
:  The footer's totals are those of the records
|  thread
:  Each starts once, ends once, and runs only in between
|  code
:  An instruction lies in its mapping, and its bytes decode as described
|  flow
:  Each pc follows from the last instruction, or an event explains it
|  syscall
:  Instruction, call and return go together
|  window
:  Nothing runs between windows
|  access
:  Addresses are in user space
|  time
:  No thread's clock runs backwards

The events that explain a jump are a signal, its return, a restarted call, an
exec, a window, an rseq abort and a loss. Flow is not checked in sampled or
watched traces, nor after an indirect branch.

# MANY FILES

Each file is analysed alone, so address spaces stay apart. The report ends with
a row for each rank and the totals. In JSON the totals are at the top, and
_traces_ holds each file's result.

Under *srun* or *mpirun*, each rank takes every _N_-th of several files, unless
*--no-split* is given. *merge* combines the ranks' JSON, or any reports of one
kind, into what a single run would have printed:

```
srun trace-attach -o run.%r.trace -- ./app
srun trace-report hot --json -o hot.%r.json run.*.trace
trace-report merge hot.*.json
```

It refuses a trace that would be counted twice, and warns of a missing rank.

# EXIT STATUS

[[ 0
:[ The report was made
|  1
:  It found something wrong, as *check* may
|  2
:  Wrong usage, unreadable input, unwritable output, or out of memory

A closed pipe ends it quietly, by SIGPIPE.

# SEE ALSO

*tracerd-tutorial*(7), *trace-attach*(1), *tracerd-reader*(3), *tracerd-trace*(5)
