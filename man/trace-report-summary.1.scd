trace-report-summary(1)

# NAME

trace-report-summary - what to change first, and whether the change helped

# SYNOPSIS

*trace-report summary* [*--top* _N_] [*--topology* _MACHINE_] _FILE_...

*trace-report diff* [*--top* _N_] [*--topology* _MACHINE_] [*--sort* _FIGURE_] _OLD_ _NEW_

# SUMMARY

Ranks the faults that a trace shows by what mending them would gain. Each has its
object, its line, the evidence and a change. Where the change can be simulated on
the trace, it also has a predicted speed-up. If no fault matters, the report says
that nothing stands out. *--top* sets how many are printed; the default is 5.

Advice needs bursts or an exact trace, and a short one will do. Of samples, the summary says
only where most fall. Record a launched command with *--allocations* to name its
heap blocks. Misuse of the heap is the subject of *trace-report-heap*(1).

*stride_against_layout*
	A loop steps by a line or more, and its next sweep starts just beside the last.
	The prediction fetches each line once, as a stream.

*partly_used_lines*
	A loop with a constant stride uses at most half of each line that it fetches.
	The prediction fetches only the bytes that were used.

*conflict_misses*
	Most of an instruction's misses vanish in a second simulation, in which addresses
	are spread over all sets as padding would spread them.

*tlb_misses*
	Misses of the last TLB level that pages of 2 MiB would avoid. Memory counts as being
	in huge pages if they are the machine's default, or if the trace shows that it is or
	that *madvise*(2) asks for it. A request from before an attach is not seen.

*contiguous_gather*
	All lanes of most runs of a gather or scatter follow one another.

*memory_churn*
	Pages are unmapped or discarded and then touched again, as when *malloc*(3) returns
	large temporaries to the kernel. The prediction drops those page faults.

*scattered_accesses*
	Accesses in no order miss the second level and make a quarter of the cost. There
	is no prediction.

*false_sharing*, *potential_false_sharing*
	See *trace-report-sharing*(1). The prediction drops the transfers.

*serial_first_touch*, *remote_object*
	See *trace-report-numa*(1). The prediction puts each page on the node that fetches
	most of it. A trace from a machine with one node is replayed on two, and what that
	finds is set apart as a forecast. *--topology* names the machine instead.

A run that changes is also listed by phase; see *PHASES* in *trace-report*(1).

Of several traces there is one summary, in which a fault at one line is one finding with its
ranks. It names the ranks whose accesses differ from the median by a quarter, or in which a
function's share differs by 15 points, unless the intervals overlap.

# COSTS

The cost of a run is an estimate in cycles, summed over its threads. It serves to rank.
The caches are the machine's, private to each thread but for the last level, and
least recently used lines are evicted. A miss is _streamed_ if a line next to it has
just missed. The prices add up, and are what a typical core fails to hide:

[[ *Event*
:] *Cycles*
:] *Streamed*
|  Instruction
:  1/3
:  -
|  Miss of the first level
:  3
:  1
|  Miss of the second level
:  8
:  2
|  Miss of the last level
:  40
:  8
|  Miss of the last TLB level
:  15
:  -
|  Fault on a page that was given back
:  3000
:  -
|  Lane of a gather
:  1
:  -
|  Remote access to memory
:  20
:  -
|  True transfer
:  4
:  -
|  False transfer
:  70
:  -
|  Or, if more, competing write
:  10
:  -

A fault is named if it costs 2% of the whole. One of the first six kinds must
promise to save 4%, and 200,000 cycles. Arithmetic, branches, first page faults and system
calls have no price, so a program that is bound by those gains less than predicted.
*tracerd-performance*(7) compares predictions with the clock.

# DIFF

Gives the totals of both runs, an estimated speed-up, and the largest changes by
function, line and object. Both runs should do the same job.

The program may have been built again. Functions and objects are matched by name,
leaving out line numbers, addresses, thread ids and suffixes such as *.constprop.0*.
A function's lines are matched by the object that they use most, by their number of
accesses, and then by their distance from its first line.

*--sort* chooses the figure: *cycles*, *instructions*, *accesses*, *L1_misses*,
*L2_misses*, *last_level_misses*, *page_walks*, *transfers* or *remote*. The default is
*cycles*, or *accesses* unless both traces are exact. *--top* is 10 by default.

# JSON

*summary* has *cycles*, *accesses*, *notes*, and all *findings* and *forecasts*. Beside
the members in *trace-report*(1), each of those has *rank*, *title*, *object*,
*evidence*, *change*, *cycles* and *share*, and with a prediction *saving* and *speedup*.
For several traces, *differences* has rows of *ranks*, *function*, *mean* and *median*.

*diff* has *by*, *speedup*, and for *old* and *new* the *trace*, the figures above and the
*findings*. Rows of *functions*, *source_lines* and *objects* have *change*, and *old*
and *new* with all figures. One of the two is missing if there is no match.

# SEE ALSO

*tracerd-tutorial*(7), *trace-report*(1), *trace-report-html*(1), *trace-report-cache*(1)
