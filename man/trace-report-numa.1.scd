trace-report-numa(1)

# NAME

trace-report-numa - local and remote accesses, first touch and page placement

# SYNOPSIS

*trace-report numa* [_OPTIONS_] _FILE_...

# DESCRIPTION

Counts accesses by the node that the thread ran on and the node that the page lay
on, for each thread, function, source line, object and field, and names what to change:

```
array is first touched by one thread (T0) at init.c:12 in main, lies on node 0,
and is then used from all 4 nodes: 75% of its 8,192 accesses to memory are remote.
```

Record with *--allocations* to name heap data by its allocation site. With
*--topology*, a trace from a laptop predicts a server:

```
OMP_NUM_THREADS=48 trace-attach -o - -- ./solver | trace-report numa --topology 4x12 -
```

# OPTIONS

*trace-report*(1) has the options of all reports.

*--topology* _MACHINE_
	Predict the placement on another machine, instead of using the recorded one; see
	*tracerd-topology*(5). In such a _replay_ every thread is pinned to a node. A page
	goes to the node of the thread that first writes it, or to the nearest node that
	has memory. Under an interleave policy pages go to all nodes in turn. Other policies
	and the nodes' capacity are ignored.

*--bind* spread|close
	In a replay, deal threads to the nodes in turn, which is the default, or
	fill the CPUs of one node before the next.

*--page-size* _SIZE_
	In a replay, place pages of this size, such as 2M.

*--numalize* _DIR_
	Write the accesses by page and thread, in the format of the tool numalize, to
	_DIR_/_NAME_.full.page.csv.
	Files get mode 0600, and new directories 0700.

*--interval* _TIME_
	With *--numalize*, write the counts so far after each interval.

*--top* _N_
	Rows in each table; 0 for all. The default is 20.

# COUNTERS

Every access is *local*, *remote* or *unknown*, by the CPU that its thread was on.
An access longer than a cache line counts once for each line.

Only accesses that reach memory pay for its distance. *memory.local* and *memory.remote*
count those that miss a cache on their node as large as the machine's last level.
Findings and the order of rows go by them. Samples cannot fill a cache, so among
those all count but for variables and mappings under 1 MiB.

For comparison with the profiler numaprof, the report also has that tool's counters.
They leave out accesses to stacks, and sort the rest by what was _pinned_, that is,
put on its node on purpose. A thread is pinned if all CPUs that it may use are on one
node. A page is pinned if its first writer was pinned or had a policy that chooses
nodes, if *mbind*(2) has bound it, or if it was placed before the trace began. An
access goes to the first of these counters that fits:

*firstTouch*, *unpinnedFirstTouch*
	The write that placed a page, in pages of 4 KiB: a huge one adds 512. A
	*read*(2), *pread*(2) or *recvfrom*(2) into a page places it too. Unlike in
	numaprof, a load does not count.

*localMcdramAccess*, *remoteMcdramAccess*
	The page is on a node without CPUs, such as high-bandwidth memory. It is local if
	the thread is pinned to the nearest node with CPUs, and otherwise remote.

*unpinnedThreadAccess*, *unpinnedBothAccess*, *unpinnedPageAccess*
	The thread was not pinned, neither was, or the page was not.

*localAccess*, *remoteAccess*
	Both were pinned: to the same node, or to different ones.

*nonAlloc* is counted in addition, for an address that is in no heap block. It needs
*--allocations*.

# WHAT IS RECORDED

On a machine with more than one node, a trace has each thread's CPU affinity and
memory policy, and their changes. With one node nothing is recorded, and all accesses are
local.

*tracerd* learns where pages lie by scanning the mappings with *move_pages*(2). It scans
at attach; before memory is unmapped, discarded or moved; before exec, exit and detach;
and in between in the background, for at most a twentieth of the time. So as not to
hold the program up, a scan gives up after 20 ms at attach, 200 ms at a system call or
at detach, and 10 s at exit. Mappings over 64 GiB that are nearly empty are skipped.
Policies that were set on address ranges before the attach are not seen.

Accesses that come before the first scan to find a page count on the node where that
scan finds it. A page that the kernel migrates counts on its old node until the next
scan. Accesses to a page that no scan finds are *unknown*; one that is only read, for
example, is the kernel's shared zero page and has no node of its own.

The kernel tells how much of a mapping is in transparent huge pages, not which parts.
So pages are known to be huge only if the whole mapping is, but for its unaligned ends.
Otherwise they count as small pages, as they do if a program unmaps them so often that
there is no time to ask.

# JSON

*findings*
	The report's conclusions; see *FINDINGS* in *trace-report*(1).

*accesses*, *local*, *remote*, *unknown*, *memory*, *numaprof*
	Totals. Rows of *threads*, *objects*, *fields*, *functions* and *source_lines* have them
	too. A thread also has the *node* that it was last pinned to, and logs of up
	to 32 changes of *affinity* and *policy*.

*nodes*
	*id*, *cpus*, *has_memory*, *distances* and *peak_pages*.

*matrix*
	Accesses by the thread's node, then the page's, in the order of *nodes*. One
	more row and column hold the unknown.

*migrated_pages*, *pages_in_huge_pages*, *replay*, *topology*
	Pages are counted in 4 KiB. Those of private file mappings do not count as
	migrated, since a copy on write looks the same.

# LIMITS

A replay knows only the touches in the trace. For a process that was attached to,
or traced in windows, memory that was mapped before the trace or window began may have
been placed already, so accesses to it are *unknown*. On a sampled trace the report is an estimate, has no first touches, and
cannot replay.

# SEE ALSO

*trace-report*(1), *trace-report-html*(1), *tracerd-topology*(5), *numa*(7)
