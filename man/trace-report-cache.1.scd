trace-report-cache(1)

# NAME

trace-report-cache - simulate caches and TLBs

# SYNOPSIS

*trace-report cache* [_OPTIONS_] _FILE_...

# DESCRIPTION

Runs a trace through a hierarchy of caches and TLBs, by default the traced
machine's under LRU, and counts misses by level, function, source line, object, field and
thread. It needs an exact trace.

```
trace-report cache --level L1D=48K,12 --level L3=8M,16,srrip app.trace
trace-attach -o - -- ./app | trace-report cache --cores 16 -
```

# OPTIONS

*trace-report*(1) has the options of all reports.

*--level* _LEVEL_=_SIZE_[,_WAYS_][,_POLICY_][,_SHARING_]
	Change or add a level: L1I, L1D, L2, L3, L4, ITLB, DTLB, or STLB, the second-level
	TLB for both code and data. A TLB's size is in entries. _WAYS_ may be *full*, for
	fully associative. _SHARING_ is *private*, *shared* by all cores, or *shared=*_N_
	for one cache to each _N_ cores. What is left out stays as it was; a new level has
	16 ways. _LEVEL_=*none* removes any level but L1D. May be repeated.

*--policy* _POLICY_
	The replacement policy of all levels: *lru*, *fifo*, *lfu*, *srrip* (static
	re-reference interval prediction, with two bits) or *random* (with the same
	sequence in every run).

*--line-size* _SIZE_, *--page-size* _SIZE_
	One size holds for all caches, and one for all TLBs.

*--cores* _N_
	Simulate _N_ cores. Levels that the machine's physical cores share, and those
	beyond L2, serve all of them. The rest are private.

*--topology* _MACHINE_
	Take the CPUs, caches and TLBs from this machine; see *tracerd-topology*(5).
	If it describes no caches, the traced machine's are used, as with *--cores* and its
	number of CPUs.

*--recorded-cpus*
	Run each thread on the CPUs that it really used. By default it stays on the
	core that was least busy at its start, with hyperthreads taken last.

*--addresses* virtual|physical|allocated, *--seed* _N_, *--memory* _SIZE_
	What the caches are indexed by; see *ADDRESSES* in *trace-report-export*(1). The default is
	physical if the trace has that, and else virtual, which is quicker to simulate.

*--no-invalidation*
	Let a write leave other cores' copies alone.

*--prefetch*
	Fetch the next line after each miss in L1D.

*--top* _N_
	Rows in each table; 0 for all. The default is 20.

# THE MODEL

An access that straddles two lines counts once, and as one miss at most, as in
cachegrind; *fills* counts each line that misses, as drmemtrace does. An access longer
than a line counts once for each. Code is fetched once for each line that execution
enters.

Every level that misses loads the line, on a write too. The levels are neither
inclusive nor exclusive: none forces another to hold or drop a line. Write-backs are
not counted. A write removes the line from all data caches that are not the writer's.
A prefetch instruction loads its line into the data caches, and a flush removes its
line from them; neither counts as an access.

With virtual addresses, processes share no lines. If the trace does
not describe the machine, it gets 32 KiB, 8-way L1 caches, a private 1 MiB L2 and a
shared 32 MiB L3 of 16 ways, and an ITLB, DTLB and STLB of 128, 64 and 1,536 entries.

# JSON

*findings*
	The report's conclusions; see *FINDINGS* in *trace-report*(1).

*instructions*, *accesses*, *data_misses*, *prefetches*, *cores*, *line_size*, *page_size*, *addresses*
	*accesses* and *data_misses* are those of L1D.

*levels*
	Under each name: *accesses*, *hits*, *misses*, *fills*, *invalidations*,
	*miss_ratio* and *mpki* (misses per 1,000 instructions), summed over all cores;
	and the first core's *size* or *entries*, *ways*, *policy* and *shared_by*.

*functions*, *source_lines*, *objects*, *fields*, *threads*
	Each row has *misses*, with a count under each level's name. All but the rows of
	*objects* also have *accesses*, which counts those to data.

# SEE ALSO

*trace-report*(1), *trace-report-reuse*(1), *tracerd-topology*(5)
