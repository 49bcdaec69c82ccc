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
	Only this table. With *--folded*, add the line or object as a last frame.

*--folded*
	Print each call stack with its number of accesses, in place of the tables:

	trace-report hot --folded app.trace | flamegraph.pl > app.svg

	Samples and watch hits have their unwound stacks. In an exact trace, stacks
	are rebuilt from calls and returns, to a depth of 128. They begin where the
	trace or window does, and a tail call replaces its caller.

# OBJECTS

An address belongs to the first of these that holds it at the time.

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

A row's _busiest_ is the other side of the instruction and object that make most
of its accesses: an object's line, or a line's object.

# PATTERNS

Each access is compared with the last one of the same instruction and direction.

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
:  There is no last one, or another thread made it

Samples and watch hits are not consecutive, so among them only gathers and *rep*
have a pattern.

# SEE ALSO

*trace-report*(1), *tracerd-symbols*(7)
