trace-report(1)

# NAME

trace-report - analyse and export memory traces

# SYNOPSIS

*trace-report* _SUBCOMMAND_ [_OPTIONS_] _FILE_...

# DESCRIPTION

Reads the traces that *trace-attach*(1) writes. It needs no daemon and no
privilege. A _FILE_ of *-* is stdin, so no trace need be stored:

	trace-attach -o - -- ./app | trace-report hot -

An _exact_ trace has every instruction and access of the program. A _sampled_ one
has a statistical choice of accesses, and a _watch_ trace only those to chosen
addresses. A _window_ is one stretch of the run during which *trace-attach* was
recording; most traces have only one. From a trace of _bursts_, figures are estimates for the
whole run, with intervals; see *tracerd-bursts*(7).

*trace-report* _SUBCOMMAND_ *--help* lists a subcommand's options.

[[ *Subcommand*
:[ *Gives*
:[ *See*
|  *summary*
:  What to change first
:  *trace-report-summary*(1)
|  *diff*
:  What changed between two runs
:  *trace-report-summary*(1)
|  *phases*
:  Where the run's behaviour changes
:  below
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
:  Heap misuse, leaks, the crash, peak use
:  *trace-report-heap*(1)
|  *address*
:  What lies at an address, and who last wrote it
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
:  The summary and the analyses on one page
:  *trace-report-html*(1)
|  *export*
:  The trace or its costs for another tool
:  *trace-report-export*(1)
|  *simpoints*, *bbv*, *cut*
:  Regions worth simulating
:  *trace-report-export*(1)
|  *names*
:  Code and objects by number, for scripts
:  below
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
	Write the report to _FILE_, which gets mode 0600 even if it existed before. *%r*
	in the name becomes the MPI or Slurm rank. It is an error if the file belongs to
	another user or is a trace, so a misplaced *-o* cannot destroy one.

*--thread* _LIST_
	Report only on these threads, given with commas between them. A plain number is a
	thread id. *T0* is the first thread to start, *T1* the next, and so on. *counts*
	lists both forms.

*--window* _LIST_
	Report only on these windows, counted from 0.

*--from* _TIME_, *--to* _TIME_
	Report only on this part, measured from the trace's start, as in 1.5s. A cut falls
	between batches of a few hundred records.

*--function* _NAME_, *--module* _NAME_, *--object* _NAME_
	Count only code in this function or inlined into it, but not its callees; only code
	in this program or library; only accesses to this object or field, as
	*trace-report-hot*(1) names it. A C++ name needs no scope or parameters, and *libc*
	stands for *libc.so.6*. Each can be repeated.

	Unlike the options above, these hide nothing from a simulation: a miss that other
	code caused is still a miss. So the levels of *cache* and the totals of *sharing*
	stay those of the whole. Only *reuse* measures the chosen accesses alone. *counts*,
	*check*, *heap*, *address*, *bbv*, *cut* and the exports for simulators do not take them.

*--sort* _COLUMN_
	Rank the tables of *hot*, *cache*, *sharing*, *numa* or *diff* by this figure, such as
	*writes*, *L2*, *false_transfers* or *remote*. A wrong name lists the right ones.

*--keep-waiting*
	Count spin loops like any other code; see *WAITING*.

*-j*, *--jobs* _N_
	Use _N_ cores; by default all that the affinity allows. Several files are read
	at once. *counts* also divides a single file, and *summary* and *html* run their analyses side by
	side. The others need the records in order, and take a second core to decode them;
	*cache* takes two more, for its outer levels. Results do not depend on _N_.

*--no-split*
	Under *srun* or *mpirun*, let each rank read all the files; see *MANY FILES*.

# FINDINGS

*sharing*, *numa*, *cache* and *reuse* begin with their conclusions, as sentences. In
JSON these are the array _findings_. Each has a _kind_ for scripts, the sentence as
_text_, and _problem_, which is true if it names something that is worth changing.
Where it concerns one line of source, it also has a _place_.

A _place_, there and in the rows of tables, has _function_, _module_ and _location_,
and _file_ and _line_ if the program has debug information. _location_ is
_file_:_line_, or else the module with an offset.

# WAITING

A thread that spins in a barrier, a lock or MPI can make most of a program's accesses.
*summary*, *diff*, *hot*, *cache*, *numa*, *reuse*, *html* and the exports of costs leave
those out, and say in one line how many there were. In JSON that is _waiting_, with
_accesses_, _instructions_, _share_ and _place_. *sharing* keeps them, since a spinning
read moves lines as any other does.

No name is needed. A thread waits when it has gone round the same instructions with
the same addresses four times, and the loop shows that it expects someone else to end it:

- it has a *pause* instruction, or calls *sched_yield*(2);
- it reads memory that processes share, and writes none; or
- it only moves, compares and branches.

The first rounds of each wait therefore count as work, and a short kernel that goes over
the same shared memory again and again counts as waiting. Samples do not show a loop's
rounds, so a sampled trace keeps its spinning.

# INCOMPLETE TRACES

A trace is stored in chunks, each with a checksum. If it is cut short or damaged,
the report covers the chunks before the first bad one, and warns of it. A count or a
length that no program can have produced is damage too, even under a right checksum;
*tracerd-reader*(3) lists those limits.

On a sampled or watched trace, a report such as *counts* or *hot* counts what was
recorded, and says so. With fewer than 400 samples it warns that they are too few to
rank by. One that needs every access refuses such a trace.

Names come from the traced program's files, and only from ones that match the
trace; see *tracerd-symbols*(7).

# PHASES

Splits the run where at least a quarter of its accesses move to other functions or other
objects, and the change stands out from the noise. A phase is at least 2 to 5% of the run,
and there are at most 12. Each has its times as *--from* and *--to*, so that any report can be
made for it alone, and its busiest functions and objects; *--top* _N_ sets how many. *summary*
lists the phases too, and *html* draws them.

In JSON each of _phases_ has _from_ns_, _to_ns_, _accesses_, _share_, _functions_ and _objects_.

# COUNTS

Counts instructions, reads, writes, prefetches, flushes, bytes, syscalls and
signals: in all, by thread and by window. _lost_ is the number of instructions or
samples that the trace marks as not recorded. *tracerd-accesses*(7) defines what
counts as one access.

Then come the opcodes and syscalls by frequency. For each gather or scatter
instruction it gives how many lanes were active, and how many distinct cache lines
they touched, on average. *--top* _N_ sets the number of rows in the text. JSON has
all rows, and two histograms: element _n_ of _gathers.by_lanes_ counts the gathers
and scatters with _n_ active lanes, and likewise _gathers.by_lines_.

# CHECK

Exits with 0 only if the trace keeps all of these rules, and lists the first 20 problems.

[[ *Rule*
:[ *Demands*
|  file
:  Checksums, order and index are right, and the footer is there
|  totals
:  The footer's totals are those of the records
|  thread
:  Each thread starts once, ends once, and runs only in between
|  code
:  An instruction lies in its mapping, and its bytes decode as described
|  flow
:  Each instruction can follow the one before, or an event explains the jump
|  syscall
:  A syscall instruction, its event and its return go together
|  window
:  Nothing runs between windows
|  access
:  Addresses are in user space
|  time
:  No thread's clock runs backwards

The events that explain a jump are a signal, its return, a restarted call, an
exec, a window, an rseq abort and a loss. Flow is not checked in sampled or
watched traces, nor after an indirect branch.

# NAMES

Prints JSON for a program that reads the trace itself, as *tracerd-python*(3) does. _instructions_ has a
place for each index of *tracerd-reader*(3), and _objects_ a row for each object and field. *--numbers*
writes instead, for each access in merged order, the position of its row as 4 bytes, little-endian.

# MANY FILES

Each file is analysed alone, so address spaces stay apart. The report ends with
a row for each rank and the totals. In JSON the totals are at the top, and
_traces_ holds each file's result.

If *trace-report* itself runs under *srun* or *mpirun* with several files, the
ranks divide the files among them, and each reports on its own part. *merge* then
combines their JSON into what a single run would have printed. It takes any reports
of one kind:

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

*tracerd-tutorial*(7), *trace-report-summary*(1), *trace-attach*(1), *tracerd-reader*(3), *tracerd-trace*(5)
