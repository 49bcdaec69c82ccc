tracerd-performance(7)

# NAME

tracerd-performance - measured speed, size and memory

# METHOD

All figures are from *./run bench*, on an otherwise idle virtual machine with 2
cores of an AMD EPYC and Linux 7.3. Runs on it differ by up to 20%. More cores are
untested.

A slowdown is the wall time from command to finished file, start-up included, over
the native time. Each workload runs natively for 0.3 to 0.5 s: *gzip -6* and *sort*
on generated text, and a Python loop over a dictionary. CPU time is that of all
processes, so work on the second core counts.

# EXACT TRACING

*./run bench --sections slowdown --tools skip*, medians of three. Skipping is the
count-only code that runs before a window.

|[ *Workload*
:] *Slowdown*
:] *In CPU time*
:] *M instr/s*
:] *Bytes/access*
:] *Skipping*
|  gzip
:  6.9
:  11.7
:  598
:  0.51
:  1.6
|  sort
:  7.0
:  8.9
:  310
:  0.24
:  2.2
|  python
:  8.2
:  13.6
:  968
:  0.03
:  2.3
|  geometric mean
:  7.3
:  11.2
:  564
:  0.15
:  2.0

Encoding takes about a core of its own, so on a machine with no core to spare the
CPU column is the one to expect. Each system call costs two ptrace stops, of some
20 microseconds each.

# BESIDE DRMEMTRACE

*./run bench --sections slowdown --tools drmemtrace --repeats 1*, with *DRRUN* set.
drmemtrace runs with *-offline*, and its post-processing is left out.

|[ *Workload*
:] *Our slowdown*
:] *Its slowdown*
:] *Its bytes/access*
|  gzip
:  5.7
:  22.9
:  2.52
|  sort
:  5.6
:  14.6
:  1.34
|  python
:  10.1
:  35.5
:  0.73
|  geometric mean
:  6.9
:  22.8
:  1.35

# LATENCY

*./run bench --sections step,start-up,pause*, medians of three.

|[ Launching and tracing _/bin/true_
:] 45 ms
|  Longest pause of any of 48 threads, at attach
:  10 ms
|  The same, at detach
:  3 ms
|  *--mode step*
:  25,000 steps/s
|  A bare *PTRACE_SINGLESTEP* loop
:  13,000 steps/s

The step engine is the quicker as it stays awake between stops.

# LONG TRACES

*./run bench --sections length --scale 5*, attached to Python, one run.

|] *Instructions*
:] *File*
:] *M instr/s*
:] *Worker's peak*
:] *Reader's peak*
|  1 billion
:  57 MB
:  602
:  31 MB
:  23 MB
|  10 billion
:  567 MB
:  758
:  34 MB
:  23 MB

Memory grows with the amount of distinct code and the number of threads, not with
the length of the trace.

# SEE ALSO

*trace-attach*(1), *tracerd-internals*(7)
