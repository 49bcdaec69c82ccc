tracerd-performance(7)

# NAME

tracerd-performance - measured speed, size and memory

# METHOD

All figures are from *./run bench*, on an otherwise idle virtual machine with 2
cores of an AMD EPYC and Linux 7.3. They are medians of three runs, unless a section
says otherwise. Those marked _Xeon_ are single runs on 2 cores of an Intel Xeon (Ice Lake), where
the mean slowdown of exact tracing is 4.1 to 4.6. The host is shared, and single runs on it differ by 20% or more.
More cores are untested.

A slowdown is the wall time from command to finished file, start-up included, over
the native time. CPU time is that of all processes, so work on the second core
counts. Each workload runs natively for 0.15 to 1.4 s; _tests/bench/workloads.py_
defines them.

# EXACT TRACING

*./run bench --sections slowdown --workloads all --tools skip,drmemtrace*, with
*DRRUN* set. _Wall_ and _CPU_ are slowdowns, _MIPS_ are million instructions a second,
and _Bytes_ are per access. _Skip_ is the slowdown of the count-only code that runs
before a window. The last two columns are those of drmemtrace with *-offline*,
without its post-processing.

|[ *Workload*
:] *Wall*
:] *CPU*
:] *MIPS*
:] *Bytes*
:] *Skip*
:] *Its wall*
:] *Its bytes*
|  gzip
:  5.2
:  8.1
:  835
:  0.68
:  1.6
:  22.1
:  2.52
|  sort
:  2.8
:  4.4
:  707
:  0.37
:  1.3
:  11.9
:  1.35
|  python
:  6.5
:  11.4
:  1339
:  0.03
:  2.9
:  44.0
:  0.73
|  compiler
:  6.7
:  11.0
:  364
:  0.52
:  2.6
:  42.6
:  2.43
|  sqlite
:  6.3
:  9.3
:  1319
:  0.04
:  3.4
:  40.5
:  0.96
|  stream
:  1.3
:  1.5
:  1756
:  0.0004
:  1.2
:  20.6
:  3.99
|  chase
:  1.4
:  1.9
:  115
:  2.61
:  0.9
:  4.8
:  4.95
|  pagerank
:  5.5
:  9.9
:  474
:  2.03
:  1.8
:  23.5
:  4.58
|  openmp-2
:  7.0
:  6.8
:  1687
:  1.01
:  2.0
:  43.2
:  4.87
|  openmp-48
:  8.9
:  8.1
:  1328
:  1.01
:  1.6
:  41.0
:  4.88
|  geomean
:  4.3
:  6.1
:  778
:  0.23
:  1.8
:  24.6
:  2.57

Encoding takes most of a core of its own, so on a machine with no core to spare the
CPU column is the one to expect. A block of code takes 20 to 30 microseconds to
translate, which shows in short runs of large programs. The compiler's ratio depends most
on the host's load, and reaches 9 or 10 where that is light.

*--values* raises the mean slowdown to 10.2, or 15.7 in CPU time, and the size to 0.71 bytes per
access. *--physical* raises the slowdown to 11.8 (*--tools values,physical*, Xeon).

# BURSTS

*./run bench --sections bursts-cost,bursts-pause,bursts-accuracy*, Xeon.

To see 1% through the host's noise, each program times its own units of work for 20 s. The time lost is
the excess over the median unit of each stretch of 2,000, less the same excess without a trace.

|[ *Program*
:] *Added, %*
|  calls
:  1.7
|  stream
:  0.9
|  chase
:  0.2
|  system calls
:  2.3
|  barriers
:  1.7
|  python
:  1.2

With 48 threads, the longest pause in a second is 2.3 ms in the median, and 5.8 ms at worst.

Estimates from runs of 15 to 28 s, with 32 to 143 bursts, are compared with exact traces of shorter runs
of the same steady work, scaled up. _Functions_ and _Objects_ are the worst error among the top
ten shares, in points. _Total_ is the error in the number of accesses. _Held_ counts the 95% intervals that
hold the truth. _MB/h_ is for a busy thread at *--overhead 0.1*.

|[ *Workload*
:] *Functions*
:] *Objects*
:] *Total, %*
:] *Held*
:] *MB/h*
|  gzip
:  2.9
:  0.4
:  -21
:  12 of 13
:  56
|  python
:  4.0
:  3.4
:  -48
:  21 of 22
:  8
|  sqlite
:  6.6
:  3.1
:  9
:  12 of 19
:  16
|  stream
:  0.0
:  0.0
:  10
:  7 of 7
:  0.2
|  pagerank
:  0.7
:  0.1
:  -10
:  7 of 8
:  87
|  openmp-2
:  0.0
:  0.0
:  0
:  4 of 4
:  75
|  two-phases
:  4.0
:  0.0
:  -7
:  5 of 6
:  33

So 86% of the intervals held. The L1 miss ratio was given only for stream, where it was exact; every
other miss ratio was called unknown.

# SYSTEM CALLS

*./run bench --sections syscalls,callers --tools drmemtrace*, as slowdowns. Only the
server and one of the two ranks are traced, and the times include the other side.

|[ *Workload*
:] *Wall*
:] *CPU*
:] *drmemtrace*
|  find
:  2.3
:  2.5
:  7.1
|  tar
:  2.1
:  2.3
:  5.0
|  redis, with 50 clients
:  2.1
:  1.9
:  6.8
|  MPI ping-pong
:  6.0
:  6.1
:  14.0

In a thread that makes many calls, one that will not wait takes 0.9 microseconds, against
0.25 natively and 2.8 under drmemtrace. These cost two ptrace stops, or 55 microseconds:

- a call that waits, or changes mappings, threads or signal actions;
- *select* and *ppoll*;
- a transfer of over 1 MB, or on a terminal or a file of _/proc_;
- a write of over 4 KB to a blocking pipe or socket;
- every call under a seccomp filter.

# LATENCY

*./run bench --sections step,start-up,pause*

|[ Launching and tracing _/bin/true_
:] 63 ms
|  Longest pause of any of 48 threads, at attach
:  11 ms
|  The same, at detach
:  3 ms
|  *--mode step*
:  24,000 steps/s
|  A bare *PTRACE_SINGLESTEP* loop
:  12,000 steps/s

The step engine is the quicker as it stays awake between stops.

With many threads, from *--sections crowd-attach*:

|] *Threads*
:] *Attach*
:] *Its longest pause*
:] *Detach*
:] *Its longest pause*
|  200
:  91 ms
:  38 ms
:  17 ms
:  6 ms
|  2,000
:  2.6 s
:  476 ms
:  184 ms
:  64 ms

*./run bench --sections census* attaches to a heap of 4 GB in 10 million blocks. The trace
begins after 2.5 s, the job's longest pause is 25 ms, and client and worker together
take 29 MB.

# LONG TRACES

*./run bench --sections length --scale 5*, attached to Python, one run.

|] *Instructions*
:] *File*
:] *MIPS*
:] *Worker's peak*
:] *Reader's peak*
|  1 billion
:  56 MB
:  548
:  33 MB
:  27 MB
|  10 billion
:  569 MB
:  613
:  41 MB
:  27 MB

Memory grows with the amount of distinct code and the number of threads, not with
the length of the trace.

# SAMPLING AND WATCHING

*./run bench --sections overhead --repeats 7*, on all workloads but compiler and
chase, and on a loop of gathers.

Starting and ending a trace adds 15 to 45 ms, once. A watch adds about 2 ms for each
of a program's first threads, in which the kernel clears its buffer.

At 40 times the default frequency, sampling slows the workloads by 41 to 88%, and
the gathers by 55%. That makes 1 to 2.2% at the default, or up to 3.4% in CPU time.
Ticks that are far apart cost more each, as they find the caches cold: the two OpenMP
workloads, which leave no CPU idle, lose 2 to 3.5% at the default. On the others
this host's noise hides a direct reading, as it does for an idle watch, whose
medians are -1 and 2% on those two.

A hardware watchpoint takes 66,000 hits a second, where *perf record* takes 76,000
(*--sections hits*).

# FAULTS AND ALLOCATIONS

*./run bench --sections heap*, as slowdowns.

|[ *Workload*
:] *--mode faults*
:] *With --allocations*
:] *heaptrack*
|  a bare malloc and free loop
:  1.0
:  15.3
:  16.9
|  gzip
:  1.1
:  1.5
:  1.2

To record and then check with *trace-report heap* takes 26 times the native time, and 40 times with
*--uninitialised*, where memcheck takes 21 (*--sections slowdown --workloads all --tools
heap,uninitialised,memcheck*, Xeon). Ours is the quicker on loops over arrays, and the slower by up to 3
and 5 times on programs that make many calls.

# REPORTS

*./run bench --sections analyses --scale 0.05*, one run. The figures are million
accesses for each CPU second, and for *counts* million instructions.

|[ *Workload*
:] *counts*
:] *cache*
:] *sharing*
:] *numa*
:] *reuse*
:] *html*
|  gzip
:  632
:  39
:  45
:  19
:  29
:  4
|  sort
:  629
:  40
:  39
:  17
:  50
:  6
|  python
:  1088
:  122
:  93
:  26
:  54
:  7

*cache* is slowest where the program misses most: each miss walks every level, and
the model's own tables then miss in the real caches. It simulates the outer levels
on other cores. *summary* reads 5 to 10 million accesses in a CPU second; like *html*, it
runs its analyses side by side.

On 48 threads that each pass lines to a neighbour, *sharing* takes 2.6 s and 445 MB
for 20 million distinct lines, and 19 s and 2.7 GB for 200 million (*--sections
sharing*, one run).

Before compression, the exports write 47 to 88 million records for each CPU second
(*--sections reports*, one run).

The Python package gives 46 to 132 million accesses a second, 88 in the geometric mean, and 86 to 193
million with two threads (*--sections python --workloads all*, Xeon). It is slowest on random addresses and
on much code.

On gzip, cc1, xz and sqlite, the weighted windows of *simpoints* were run through a separate LRU model of a 32K and
a 256K cache. Their L1 miss ratios were within 2% of the whole run's. Those of the L2 were within 3.1%,
but for 11% on gzip, where only one access in 2,000 misses. A run of a few million instructions can be 6% off.

# ADVICE

The speed-up that *trace-report summary* predicted for its first finding, and the one
measured after following it: the best of three native runs, or of two for PageRank
and XSBench. The first seven are the pairs of _tests/targets/twins.c_. The programs
that have threads ran two.

|[ *Program*
:] *Finding*
:] *Predicted*
:] *Measured*
|  stride
:  stride against the layout
:  7.2
:  1.8
|  sparse
:  partly used lines
:  3.2
:  6.4
|  conflict
:  conflict misses
:  2.3
:  38
|  tlb
:  TLB misses
:  2.6
:  1.8
|  gather
:  contiguous gather
:  4.3
:  5.9
|  churn
:  memory churn
:  5.8
:  15
|  sharing
:  false sharing
:  4.0
:  1.9
|  Phoenix linear_regression, -O0
:  false sharing
:  1.7
:  2.5
|  LULESH, size 30
:  memory churn
:  1.2
:  1.9
|  GAP PageRank, scale 21
:  TLB misses
:  2.0
:  2.0
|  PolyBench mvt, extra large
:  stride against the layout
:  3.1
:  1.3
|  XSBench, small
:  TLB misses
:  1.2
:  1.0

So a prediction tells what to try, and not how much it will give. Serial first touch has not
been timed, for want of a second node.

# FROM COMMAND TO CACHE REPORT

*./run bench --sections slowdown --workloads all --tools
exact+cache,cachegrind*, one run, as slowdowns.

|[ *Workload*
:] *Ours*
:] *cachegrind*
|  gzip
:  13.1
:  13.1
|  sort
:  9.6
:  13.8
|  python
:  20.0
:  39.9
|  compiler
:  22.5
:  39.2
|  sqlite
:  29.7
:  49.4
|  stream
:  20.5
:  18.3
|  chase
:  4.7
:  2.2
|  pagerank
:  56.1
:  38.7
|  openmp-2
:  26.8
:  36.3
|  openmp-48
:  20.4
:  40.3
|  geomean
:  18.6
:  22.4

Ours takes both cores, and also simulates a second level and the TLBs.

# SEE ALSO

*trace-attach*(1), *tracerd-internals*(7)
