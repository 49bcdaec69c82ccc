trace-report-reuse(1)

# NAME

trace-report-reuse - reuse distance, miss-ratio curve and working set

# SYNOPSIS

*trace-report reuse* [_OPTIONS_] _FILE_...

# DESCRIPTION

The reuse distance of an access is the number of other cache lines that were touched
since its own line was last touched. In the sequence A B C B A, the second A has
distance 2. This report computes it exactly for every read and write, taking all
threads as one sequence; use *--thread* for one alone. An access that spans several
lines counts once for each. It needs an exact trace.

A fully associative LRU cache of _n_ lines hits exactly the distances below _n_, so
the distances give the miss ratio at every cache size: the _miss-ratio curve_. For the
_working set_, the run is cut into up to 257 intervals with equally many accesses, and
the data that each touches is measured.

Memory is up to about 20 bytes for each line, whatever the trace's length.

# OPTIONS

*trace-report*(1) has the options of all reports.

*--granularity* _SIZE_
	The size of a line: any power of two, such as 4K for pages. The default is
	the traced machine's.

*--every-distance*
	Give each distance that occurs its own row, in place of ranges that double.

# JSON

*findings*
	The report's conclusions; see *FINDINGS* in *trace-report*(1).

*granularity*, *accesses*, *touched_lines*, *footprint*
	The line size, the accesses, the distinct lines, and those in bytes. A line's first
	touch has no distance, so the histogram has *touched_lines* fewer accesses.

*mean*, *median*, *deviation*
	Of the distances. Missing if no line was reused.

*histogram*
	*from*, *to* (inclusive) and *count*.

*curve*
	*size*, *misses* and *miss_ratio*, at four sizes for each doubling.

*working_set*
	The *interval* in accesses, and the *sizes*. The last interval may be shorter.

# SEE ALSO

*trace-report*(1), *trace-report-cache*(1)
