trace-report-reuse(1)

# NAME

trace-report-reuse - reuse distance, miss-ratio curve and working set

# SYNOPSIS

*trace-report reuse* [_OPTIONS_] _FILE_...

# DESCRIPTION

An access's reuse distance is the number of other lines that were touched since its
own last was. This report computes it exactly for every read and write of all
threads together, once for each line that the access touches. *--thread* gives one
thread's. It needs an exact trace.

A fully associative LRU cache of _n_ lines hits exactly the distances below _n_, which
gives the miss-ratio curve. The working set is the data touched in each of up to 257
equal intervals, counted in accesses.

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
	Sentences: *kind*, *text* and *problem*.

*granularity*, *accesses*, *touched_lines*, *footprint*
	A line's first touch has no distance. Sizes are in bytes.

*mean*, *median*, *deviation*
	Of the distances. Missing if no line was reused.

*histogram*
	*from*, *to* (inclusive) and *count*.

*curve*
	*size*, *misses* and *miss_ratio*, at four sizes in each octave.

*working_set*
	The *interval* in accesses, and the *sizes*. The last interval may be shorter.

# SEE ALSO

*trace-report*(1), *trace-report-cache*(1)
