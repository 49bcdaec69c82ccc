trace-report-hot(1)

# NAME

trace-report-hot - accesses by function, source line, data object and field

# SYNOPSIS

*trace-report hot* [*--top* _N_] [*--by* function|line|object|field] [*--folded*] _FILE_...

# DESCRIPTION

Ranks functions, source lines, data objects and their fields by their reads and writes,
with bytes and the commonest access pattern. It takes a trace of any mode.
*tracerd-objects*(7) explains the names.

An inlined function counts under its own name, unless it comes from a system
header, as intrinsics and the C++ library do; then it counts as its caller.

# OPTIONS

*-n*, *--top* _N_
	Rows in each table, in JSON too. The default is 20, and 0 gives all.

*--by* function|line|object|field
	Print only this table. With *--folded*, end each stack with the source line,
	object or field instead.

*--live*
	Draw the hottest objects and lines again and again while a growing trace is read, as
	*trace-attach --report* does on a terminal.

*--folded*
	Print each call stack with its number of accesses, in place of the tables:

	trace-report hot --folded app.trace | flamegraph.pl > app.svg

	Samples and watch hits come with the stack that was unwound when they were taken.
	An exact trace has no such stacks, so they are rebuilt from its calls and returns,
	to a depth of 128. They therefore lack the calls that were made before the trace or
	window began, and a tail call replaces its caller.

# ROWS

In each row, one pair of an instruction and an object makes the most accesses. The row of an
object or field gives that instruction's source line as _busiest_, and the row of a
function or line gives that object.

# PATTERNS

Each read is compared with the previous read by the same instruction, and each write
with its previous write. A row shows the pattern that most of its accesses have.

[[ *Pattern*
:[ *Means*
|  gathered
:  A lane of a gather or scatter
|  fixed
:  The same address
|  sequential
:  Adjacent, up or down; also *rep*, and an unrolled loop that leaves no gaps
|  strided
:  The same distance as before; _stride_ gives it in bytes
|  random
:  Any other distance
|  unknown
:  There is no previous one, or another thread made it

Samples and watch hits are not consecutive, so among them only gathers and *rep*
have a pattern.

# SEE ALSO

*trace-report*(1), *tracerd-objects*(7), *tracerd-symbols*(7)
