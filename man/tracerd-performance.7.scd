tracerd-performance(7)

# NAME

tracerd-performance - measured speed, size and memory

# METHOD

All figures are from *./run bench*, on an otherwise idle virtual machine with 2
cores of an AMD EPYC and Linux 7.3. They are medians of three runs, unless a section
says otherwise. The host is shared, and runs on it differ by up to 20%. More cores
are untested.

A slowdown is the wall time from command to finished file, start-up included, over
the native time. CPU time is that of all processes, so work on the second core
counts. Each workload runs natively for 0.2 to 1.4 s; _tests/bench/workloads.py_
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
:  7.4
:  11.4
:  419
:  0.52
:  2.1
:  20.3
:  2.53
|  sort
:  4.8
:  6.4
:  392
:  0.24
:  2.4
:  12.0
:  1.34
|  python
:  9.2
:  12.4
:  597
:  0.03
:  3.2
:  27.4
:  0.72
|  compiler
:  12.4
:  20.0
:  224
:  0.42
:  4.7
:  54.9
:  2.43
|  sqlite
:  8.9
:  11.7
:  763
:  0.04
:  3.1
:  34.0
:  0.96
|  stream
:  1.7
:  2.5
:  1311
:  0.0004
:  1.1
:  20.3
:  4.00
|  chase
:  1.7
:  2.0
:  47
:  2.61
:  1.0
:  2.8
:  4.96
|  pagerank
:  8.8
:  15.1
:  351
:  1.99
:  2.3
:  39.5
:  4.58
|  openmp-2
:  8.3
:  8.4
:  1485
:  1.01
:  1.3
:  45.6
:  4.87
|  openmp-48
:  11.0
:  10.6
:  1028
:  1.01
:  1.7
:  39.8
:  4.88
|  geomean
:  6.2
:  8.2
:  472
:  0.21
:  2.0
:  23.5
:  2.57

Encoding takes about a core of its own, so on a machine with no core to spare the
CPU column is the one to expect. A block of code takes some 10 microseconds to
translate, which shows in short runs of large programs such as the compiler.

On the same barrier-free work, 48 threads take 1.28 times as long per instruction as
2 (*--sections threads*).

# SYSTEM CALLS

*./run bench --sections syscalls,callers*, as slowdowns. Only the server and one of the
two ranks are traced, and the times include the other side.

|[ *Workload*
:] *Wall*
:] *CPU*
|  find
:  1.5
:  2.2
|  tar
:  2.1
:  2.7
|  redis, with 50 clients
:  2.0
:  1.9
|  MPI ping-pong
:  4.3
:  4.5

In a thread that makes many calls, one that will not wait takes 1.9 microseconds,
against 0.8 natively. Any other call costs two ptrace stops, or 55 microseconds: one
that waits, or changes mappings, threads or signal actions; a transfer on a terminal;
a write of over 4 KB to a blocking pipe or socket; and every call under a seccomp filter.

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
:  1.05
:  16.1
:  19.1
|  gzip
:  0.98
:  1.8
:  1.2

# REPORTS

*./run bench --sections analyses --scale 0.25*, one run. The figures are million
accesses for each CPU second, and for *counts* million instructions.

|[ *Workload*
:] *counts*
:] *cache*
:] *sharing*
:] *numa*
:] *reuse*
:] *html*
|  gzip
:  919
:  83
:  79
:  36
:  38
:  12
|  sort
:  752
:  109
:  103
:  34
:  47
:  13
|  python
:  983
:  129
:  112
:  28
:  44
:  13
|  compiler
:  357
:  51
:  74
:  19
:  31
:  8
|  stream
:  2580
:  53
:  131
:  32
:  44
:  12
|  chase
:  569
:  12
:  49
:  23
:  19
:  5
|  pagerank
:  355
:  15
:  53
:  26
:  19
:  5

*cache* is slowest where the program misses most: each miss walks every level, and
the model's own tables then miss in the real caches.

On 48 threads that each pass lines to a neighbour, *sharing* takes 2.6 s and 445 MB
for 20 million distinct lines, and 19 s and 2.7 GB for 200 million (*--sections
sharing*, one run).

Before compression, the exports write 47 to 88 million records for each CPU second
(*--sections reports*, one run).

# FROM COMMAND TO CACHE REPORT

*./run bench --sections slowdown --workloads all --tools
exact+cache,piped+cache,cachegrind*, one run, as slowdowns.

|[ *Workload*
:] *Through a file*
:] *Through a pipe*
:] *cachegrind*
|  gzip
:  16.7
:  19.1
:  15.8
|  sort
:  15.8
:  13.7
:  16.5
|  python
:  31.6
:  26.2
:  38.7
|  compiler
:  28.2
:  27.0
:  43.1
|  sqlite
:  29.8
:  24.6
:  43.7
|  stream
:  30.6
:  29.8
:  15.1
|  chase
:  8.0
:  6.9
:  5.4
|  pagerank
:  58.8
:  61.0
:  23.6
|  openmp-2
:  25.7
:  25.7
:  41.7
|  openmp-48
:  29.3
:  26.5
:  41.2
|  geomean
:  24.4
:  22.9
:  24.0

On gzip, sort and python at *--scale 0.25*, the pipe takes 25 times the native time,
and drmemtrace's online cache simulator 990 (*--tools piped+cache,drmemtrace+cache*).

# SEE ALSO

*trace-attach*(1), *tracerd-internals*(7)
