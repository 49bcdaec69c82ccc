trace-report-sharing(1)

# NAME

trace-report-sharing - communication between threads, and true and false sharing

# SYNOPSIS

*trace-report sharing* [_OPTIONS_] _FILE_...

# DESCRIPTION

Shows which threads use the same data, as a matrix, and ranks objects, fields and cache
lines by how often they move from one thread's cache to another's. If the threads use the same bytes of
such a line, that is _true sharing_. If they use different bytes that only happen to
lie in one line, it is _false sharing_, and padding removes it. For each line the
report names the fields and source lines by which each thread touches it. Record with
*--allocations* to name heap data by its allocation site.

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
	numalize is a Pin tool that measures communication, and scripts exist for its
	files. Write the matrix in its format to _DIR_/_NAME_.full._BITS_.comm.csv,
	where _NAME_ is the program's and lines are 2^_BITS_ bytes long.
	With *--interval*, a counter
	from 000000 replaces "full". Rows run from the last thread down, as in
	numalize. With several traces, each has a directory under _DIR_. Files get mode
	0600, and new directories 0700.

*--top* _N_
	Rows in each table; 0 for all. The default is 20.

# DEFINITIONS

*Communication* is counted as numalize counts it. Each line remembers which threads
made its last two accesses. A new access is compared with both, and each that was by
another thread adds 1 to the count of that pair of threads. Reads and writes count
alike. An access counts only in the line of its first byte, and each round of a *rep*
is an access. Nothing counts before a second thread has started.

A *transfer* is a read of a line that another thread has modified, or a write to a
line that another thread holds. Each thread is taken to have a cache of its own
that never evicts.

To judge a transfer, imagine that every byte were a cache line of its own. If some
byte would still have had to move, at that access or before the line's next transfer,
the transfer is *true*. Otherwise it is *false*, and padding would avoid it. A line
of over 64 bytes is judged in 64 equal parts instead of bytes. A line takes the
verdict of most of its transfers, and is *unknown* if none has one; see *LIMITS*.

# FINDINGS

A finding concerns an object, and names the stores in its worst line.

*false_sharing*
	One of its lines has moved falsely 20 times, or its lines 500 times in all.

*potential_false_sharing*
	It has seldom moved, but one thread writes a line hundreds of times, and another
	writes or reads other bytes of it as often. That depends on no schedule, so it shows on a single core too. It
	costs nothing if those threads never run at once. The counts are from a sample of
	one access in 31. What the first thread writes before or after others only read does
	not count.

*no_false_sharing*, *one_thread*, *no_verdict*
	There is neither. The last says why the trace cannot rule them out: it is sampled,
	damaged or filtered, too many lines moved, or memory is shared with processes that
	it lacks.

# JSON

*findings*
	The report's conclusions; see *FINDINGS* in *trace-report*(1).

*granularity*, *accesses*, *touched_lines*, *shared_lines*, *communication*
	The line size, and totals.

*transfers*, *true_transfers*, *false_transfers*
	Totals. Rows of *objects*, *fields*, *functions*, *source_lines* and *lines* have them too.

*lines*
	*address*, *verdict*, *object*, *threads*, and *sides*: the 64 threads with the most
	transfers. A side has its *thread*, the offsets in the line that it *read* and has
	*written*, and *sites*: the places of its accesses, stores first, each with *field*, *kind*,
	*address* and *size*.

*threads*
	*thread*, *pid* and *tid*.

*pairs*, *matrix*
	Each pair that communicates as [a, b, count]; and, for up to 1,024 threads,
	the same as symmetric rows from T0 up.

*intervals*
	*start_ns* and *pairs*.

*followed_from*
	The number of transfers from which a line is followed byte by byte. It is 1 unless
	memory ran short; see *LIMITS*.

# LIMITS

Every transfer is counted, but not all have a verdict. To save memory, the report
notes which bytes each thread reads only from a line's first transfer on. A transfer
whose verdict depends on earlier reads has none. Once such notes take 128 MiB, they
are kept only for lines with more transfers.

All other memory is about 12 bytes for each line of the pages that were touched.

Transfers depend on how threads interleave, which tracing changes. Also, the trace
orders different threads' accesses only approximately; see *tracerd-accesses*(7). So
use transfers to compare lines, and do not read them as a hardware counter. Threads
that never run at the same time show few.

Memory that processes share is followed by its file and offset, if *--follow* has put
them in one trace. On a sampled trace the
report is an estimate, and only threads that met between samples are seen.

# SEE ALSO

*trace-report*(1), *trace-report-numa*(1), *trace-report-html*(1)
