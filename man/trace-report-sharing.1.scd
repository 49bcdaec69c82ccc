trace-report-sharing(1)

# NAME

trace-report-sharing - communication between threads, and true and false sharing

# SYNOPSIS

*trace-report sharing* [_OPTIONS_] _FILE_...

# DESCRIPTION

Gives the threads' communication matrix, and ranks cache lines by how often they
move between threads. Each line is called true or false sharing, with the field
and the source line on each side. Record with *--allocations* to name heap data
by its allocation site.

Threads are numbered from T0 in order of start.

# OPTIONS

*trace-report*(1) has the options of all reports.

*--granularity* _SIZE_
	The size of a line: any power of two, such as 4K for pages. The default is
	the traced machine's.

*--interval* _TIME_
	Also give a matrix for each interval of the trace's clock. Lines keep their
	history from one to the next.

*--numalize* _DIR_
	Write numalize's matrix to _DIR_/_NAME_.full._BITS_.comm.csv, where _NAME_ is
	the program's and lines are 2^_BITS_ bytes long. With *--interval*, a counter
	from 000000 replaces "full". Rows run from the last thread down, as in
	numalize. With several traces, each has a directory under _DIR_. Files get mode
	0600, and new directories 0700.

*--top* _N_
	Rows in each table; 0 for all. The default is 20.

# DEFINITIONS

*Communication* follows numalize. A line remembers the threads of its last two
accesses. An access adds 1 for each of them that is another thread. Reads count as
writes do, an access counts at its first byte, each round of a *rep* counts, and
nothing counts before a second thread has started.

A *transfer* is a read of a line that another thread has modified, or a write to a
line that another thread holds. Each thread is taken to have a cache of its own
that never evicts.

A transfer is *true* if one would also have happened, before the line next moves,
were every byte a line of its own. Otherwise it is *false*, and padding would
avoid it. In a line of over 64 bytes, a 64th stands for a byte. A line takes the
verdict of most of its transfers, and is *unknown* if none has one.

# JSON

*findings*
	Sentences: *kind*, *text*, *problem*, and a *place* where there is one.

*granularity*, *accesses*, *touched_lines*, *shared_lines*, *communication*
	The line size, and totals.

*transfers*, *true_transfers*, *false_transfers*
	Totals. Rows of *objects*, *functions*, *source_lines* and *lines* have them too.

*lines*
	*address*, *verdict*, *object*, *threads*, and the 64 busiest *sides*. A side
	has its *thread*, the offsets that it *read* and has *written*, and *sites*: a
	place with *field*, *kind*, *address* and *size*.

*threads*
	*thread*, *pid* and *tid*.

*pairs*, *matrix*
	Each pair that communicates as [a, b, count]; and, for up to 1,024 threads,
	the same as symmetric rows from T0 up.

*intervals*
	*start_ns* and *pairs*.

*followed_from*
	The number of transfers from which a line is followed byte by byte.

# LIMITS

Every transfer is counted, but not all have a verdict. A line is followed byte by
byte from its first transfer, and a transfer that depends on what was read before
then has none. Once followed lines take 128 MiB, only busier ones stay followed.

All other memory is about 12 bytes for each line of the pages that were touched.

Transfers depend on how threads interleave, which tracing changes, and which the
trace knows only within a skew; see *tracerd-accesses*(7). Compare lines by them,
and do not read them as a hardware counter. Threads that never run at the same
time show few.

Processes are kept apart, even where they share memory. On a sampled trace the
report is an estimate, and only threads that met between samples are seen.

# SEE ALSO

*trace-report*(1), *trace-report-numa*(1), *trace-report-html*(1)
