trace-report-export(1)

# NAME

trace-report-export - feed a trace, or a region of it, to a simulator or a viewer

# SYNOPSIS

*trace-report export --format* drmemtrace|champsim|lackey|din [*-o* _PATH_] _FILE_

*trace-report export --format* ramulator|dramsim3 [*--level* _CACHE_]... [*-o* _PATH_] _FILE_

*trace-report export --format* callgrind|pprof [*-o* _PATH_] _FILE_

*trace-report simpoints* [*--format* champsim|drmemtrace] [*-o* _DIR_] _FILE_

*trace-report bbv* [*--interval* _N_] [*--partial*] [*--pc-file* _FILE_] _FILE_

*trace-report cut -o* _FILE_ [*--skip-instrs* _N_] [*--max-instrs* _N_] _FILE_

# DESCRIPTION

*export* streams an exact trace in another tool's format, and holds none of it in memory.
It reports on stderr how many records of instructions and of accesses it wrote, and what the
format could not hold.

*-o* _PATH_
	*-* is stdout, the default for the text formats. A name that ends in *.gz*,
	*.xz*, *.bz2* or *.zst* is compressed. With *%t* in the name, each thread gets a
	file, named by its id. If an id is used again, as after an exec, the later thread
	gets that id plus 4194304, which no real thread has.
	Files get mode 0600, old ones too, and new directories 0700.

*--thread* _LIST_, *--window* _LIST_, *--from* _TIME_, *--to* _TIME_
	Only these; see *trace-report*(1).

*--skip-instrs* _N_, *--max-instrs* _N_
	Leave out the first _N_ instructions, or stop after _N_. They are counted over the
	chosen threads and windows together, in order of time. The first counts a *rep* once, as *bbv*
	does. The second counts the instructions' records in the files, of which an expanded *rep*
	has one for each element in ChampSim's format and in drmemtrace's.

*--expand-rep*
	Write a *rep* string instruction element by element. Otherwise it has one
	access for each operand, as in *counts*.

# ADDRESSES

*--addresses* chooses among these. The default is *virtual*, but for the formats of memory.

*virtual*
	As the program has them.

*physical*
	As *trace-attach --physical* has recorded them. A page that the trace does not place, such as
	the kernel's clock page, keeps its virtual address, with a warning.

*allocated*
	Made up, for any trace. At its first touch each page of 4 KiB gets a frame at random from
	the free ones among *--memory* (8G), by a Mersenne Twister from *--seed* (1). An unmapped page
	is free again. Processes share the frames of shared memory and of read-only files. The same
	trace and options give the same addresses.

Lackey's and Dinero's lines are split where an access crosses a page. ChampSim's pcs stay virtual.
In drmemtrace's format all addresses do, and markers translate each page, as its *-use_physical*
expects.

# DRMEMTRACE

The format of DynamoRIO's trace analysis tools.
_PATH_ is a new directory, with a file for each thread. *--compress* gzips them.
With *-o -*, or a name that ends in *.gz*, one thread is written as one file.

```
trace-report export --format drmemtrace -o app.dir app.trace
drrun -t drmemtrace -indir app.dir -tool basic_counts
```

It has encodings, branch types and targets, timestamps, CPUs, syscalls, signals
and windows, so it needs no binaries and no post-processing.

- *basic_counts* gives the numbers of *counts*, except that an access of more
  than 65535 bytes is split and *clwb* is a read. With *--expand-rep* it gives
  the numbers of drmemtrace's own tracer.
- A thread with gathers or masked accesses is marked as data-filtered, as is
  every file that is compressed or piped. Nothing is left out: the mark only
  stops *invariant_checker* from demanding one access for each operand.
- The format allows a jump that no instruction made only at a signal or a new
  window. So the window number also rises after lost records, and where a signal
  handler changes the pc that it returns to.
- An indirect branch at the end of a thread or window has the target -1, and a
  conditional one there is marked as not taken.

# CHAMPSIM

One record for each instruction, with registers and branch outcomes. A file
holds one thread: the first that runs, unless *--thread* or *%t* says otherwise.

```
trace-report export --format champsim -o app.champsimtrace.xz app.trace
champsim --warmup-instructions 1000000 app.champsimtrace.xz
```

A record has room for 4 read and 2 written addresses, and as many registers.
Further addresses, such as a gather's last lanes, are dropped and counted. There
are no sizes, so a long access keeps only its first address. Prefetches and
flushes are left out.

# LACKEY

The lines of *valgrind --tool=lackey --trace-mem=yes*, with all threads merged.
Prefetches and flushes have only their *I* line. A *rep* or a masked move has a
line for each element.

Valgrind traces its own translation of a program, so its output differs:

[[ *Case*
:[ *Here*
:[ *Valgrind*
|  *lock* prefix, *xchg*
:  *M*
:  *L*, then *M*
|  *rep* over n elements
:  One *I*
:  Up to n + 1 *I*
|  Gather
:  An *L* for each active lane
:  For every lane; idle ones read the stack
|  *fxsave*, *xsave* and their restores
:  One access
:  Several parts
|  *bt* and its kin on a register
:  No access
:  Accesses below the stack pointer
|  Load whose result is never used
:  *L*
:  May be optimised away
|  Stack and mapping addresses
:  The kernel's
:  Valgrind's own
|  Code that asks *cpuid*, as libc does
:  Sees the real CPU
:  Sees another, and takes other paths

# DIN

Dinero IV's extended format (*-informat D*), with all threads merged. A flush is
*c*, then *v*. Prefetches are left out, and an access of more than 65535 bytes is
split. Stock Dinero IV keeps only the low 32 bits of an address.

# RAMULATOR AND DRAMSIM3

The requests that reach memory behind the caches, for all threads together. The caches are those of
*trace-report-cache*(1), whose options *--level*, *--policy*, *--line-size*, *--cores*, *--topology*
and *--recorded-cpus* apply. Addresses are physical if the trace has them, and else allocated.

```
trace-report export --format ramulator --level L3=8M,16 -o app.ram app.trace
trace-report export --format dramsim3 -o app.dram app.trace
dramsim3main DDR4_8Gb_x8_3200.ini -c 10000000 -t app.dram
```

A line is read when no cache has it, for code and prefetches too. A changed line is written when
its last copy is evicted or flushed; those that are left at the end are not. Skipped instructions
warm the caches, and *--max-instrs* counts those that are simulated after them.

Ramulator 2 reads the file with its front end *LoadStoreTrace*: *LD* or *ST*, and an address. DRAMsim3
also needs a cycle for each request. That is the number of instructions so far, of all threads, divided by
*--instrs-per-cycle* (4); the traced run's own times would include the tracer's.

# CALLGRIND AND PPROF

These hold no records, but the figures of *trace-report-summary*(1) by function and line:
*cycles*, *instructions*, *accesses*, *writes*, *L1_misses*, *L2_misses*,
*last_level_misses* and *page_walks*. A trace that is not exact gives *accesses* and
*writes*. The profiles are flat; *hot --folded* has call stacks. In pprof each sample has
the label *object*. Of the options above they take *-o* and the filters.

```
trace-report export --format callgrind -o callgrind.out app.trace
kcachegrind callgrind.out
trace-report export --format pprof -o app.pb.gz app.trace
go tool pprof -top -sample_index=L1_misses -tagfocus=grid app.pb.gz
```

# SIMPOINTS

Simulators are too slow for a whole run, so *simpoints* picks a few windows that stand for it, and
writes each for ChampSim, or with *--format drmemtrace* for that. From a command it takes one step:

```
trace-attach --report='simpoints -o points' -- ./app
```

_points/points.csv_ has each window's _file_, _weight_, _warmup_, _instructions_ and _start_. A file
holds the warm-up and then the window. Simulate each, take its figures for one instruction, and add
those up by weight; for a ratio, do so with both its parts. Without *-o* the windows are only listed.

The run is cut into intervals of *--interval* instructions: by default about 1/200 of it, and at most
100 million. *--warmup* is by default 8 times that, and at most 50 million. As in SimPoint, intervals are grouped by k-means on a random
projection of the code that they run. Their misses in the machine's caches, or in those of *--level*, count
too, as do those in four direct-mapped caches from 8K to 4M. Groups are added, up to *--max-points* (30), until 3% of the variance is left and the windows give the whole
run's misses within 1%. The report compares the two, with warm caches; a large cache needs a long warm-up to agree.

The windows are of one thread: the busiest, or the first that *--thread* lets through.

# REGIONS

*bbv* writes the basic-block vectors that the original SimPoint reads, in the format
of Valgrind's exp-bbv: a line for each *--interval* instructions (100000000 by
default), giving the instructions that ran in each block. A block ends at a
branch or syscall. The short interval at the end is dropped unless *--partial* is
given. *--pc-file* lists each block's address and function.

Threads are merged; use *--thread* for one. Interval _k_, counted from 0, begins
at instruction _k_ times the interval. Give that number to *export* or *cut* as
*--skip-instrs*, or to *trace-attach* as *--trace-after-instrs*.

*cut* writes threads, windows or a range of instructions as a new trace. In a
whole file it seeks to the range without decoding what comes before.

```
trace-report bbv --interval 10M -o app.bb app.trace
simpoint -loadFVFile app.bb -maxK 10 -saveSimpoints app.points
trace-report cut --skip-instrs 70M --max-instrs 10M -o region.trace app.trace
```

# SEE ALSO

*trace-report*(1), *tracerd-tutorial*(7), *tracerd-accesses*(7)
