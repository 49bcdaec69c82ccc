trace-report-hot(1)

# NAME

trace-report-hot - accesses by function, source line and data object

# SYNOPSIS

*trace-report hot* [*--top* _N_] [*--by* function|line|object] [*--folded*] _FILE_...

# DESCRIPTION

Ranks functions, source lines and data objects by their reads and writes, with
bytes and the commonest access pattern. It takes exact, sampled and watch traces.

An inlined function counts under its own name, unless it comes from a system
header, as intrinsics and the C++ library do; then it counts as its caller.

# OPTIONS

*-n*, *--top* _N_
	Rows in each table, in JSON too. The default is 20, and 0 gives all.

*--by* function|line|object
	Print only this table. With *--folded*, end each stack with the source line or
	the object instead.

*--folded*
	Print each call stack with its number of accesses, in place of the tables:

	trace-report hot --folded app.trace | flamegraph.pl > app.svg

	Samples and watch hits come with the stack that was unwound when they were taken.
	An exact trace has no such stacks, so they are rebuilt from its calls and returns,
	to a depth of 128. They therefore lack the calls that were made before the trace or
	window began, and a tail call replaces its caller.

# OBJECTS

An object is a named piece of the program's memory. An access counts for the first
of these kinds that holds its address at that time.

[[ *Kind*
:[ *Is*
|  heap
:  All blocks from one allocation stack; needs *trace-attach --allocations*
|  global
:  A variable in a symbol table
|  stack
:  One thread's stack, with the thread-local data that libc keeps beside it
|  mapping
:  A file, *[heap]*, an anonymous mapping, or the rest of a module
|  unknown
:  Memory for which the trace has no mapping

A block from one of the program's own allocators (*trace-attach --allocator*) is an
object of its own, even inside a block from malloc. Each process has its own objects.
In a forked child, the address and size of an inherited heap object are those of the
blocks that the child has touched.

In each row, one pair of an instruction and an object makes the most accesses. An
object's row gives that instruction's source line as _busiest_, and the row of a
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

*trace-report*(1), *tracerd-symbols*(7)
