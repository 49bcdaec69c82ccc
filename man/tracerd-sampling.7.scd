tracerd-sampling(7)

# NAME

tracerd-sampling - sample a job's memory accesses, and watch addresses

# DESCRIPTION

Two modes of *trace-attach*(1) let the target run natively. *--mode sample* answers
"which data is hot?", and *--watch* answers "who writes this?". Both use perf events
on every thread, later ones too, and see user space only: a *read*(2) into a watched
variable is no hit.

Neither puts anything in the target or sends it a signal. If the worker is killed,
its events close and the target runs on. Threads do stop briefly for the tracer when
they start, exit or get a signal.

```
trace-attach --mode sample --duration 10s -o job.trace 4242
trace-report hot job.trace
trace-report hot --folded job.trace | flamegraph.pl >job.svg

trace-attach --watch counter --watch 'table+24:8:rw' 4242
trace-attach --mode exact --watch table -o table.trace -- ./app
```

# SAMPLING

*--frequency* sets the ticks for each second of a thread's CPU time: 47 by default,
100000 at most. The closing summary names the source of the samples.

## Task clock

A timer's tick lands after the instruction that took the time, when the registers
that made its address may be gone. So a tick only picks an instruction: the nearest
before it that touches memory. A breakpoint then catches the next run of that
instruction, before it runs. Samples are thus weighted by time, not by number of
accesses, and each has the accesses that *--mode exact* would record for that run.

- If the instruction does not run again by the next tick, the sample is the
  instruction at the tick, provided that it touches memory.
- A gather, scatter, masked move or thread-local access needs registers that perf
  does not copy. The thread is stopped at it for a moment, which works only if it
  runs again within microseconds, as in a loop.
- A *rep* is sampled whole, from its start, so one that runs only once is missed. A
  *repe* or *repne* comparison shows only its first element.
- An instruction that faults gives no sample.

A tick in the kernel, or far from any access, gives none either. The summary counts
the ticks that found no access in time; they are not *lost*.

Sampling takes two of a thread's four debug registers. Without them it warns, and
takes only instructions at ticks.

## Intel PEBS and AMD IBS

Where the CPU samples memory accesses itself, each sample has its address, latency
in cycles and data source (*union perf_mem_data_src* of *perf_event_open*(2)), which
*trace-report dump* shows. Samples are then weighted by number of accesses, not by time.

[[ *CPU*
:[ *Events*
|  Intel
:  _mem-loads_ and _mem-stores_, each at half the frequency; _mem-loads-aux_ leads the loads where the kernel lists it
|  Intel, if those fail
:  All retired loads, which have no latency or cache level, and _mem-stores_
|  Hybrid Intel
:  The same for each kind of core
|  AMD, from Linux 6.14
:  _ibs_op_. Operations that touch no memory give no sample, and only loads that miss have a latency

Most virtual machines have none of these. An older AMD driver cannot leave out the
kernel's own accesses, so it is not used. Both get the task clock.

Before each trace the worker proves the events on itself. It runs a loop of two loads
and two stores, of 8 bytes and of the widest vector, on every kind of core. Each event
must give 16 exact samples of each kind that it takes, within 0.1 s of CPU time, and none
with a wrong instruction, address, size or direction. Otherwise a warning gives the
cause and the task clock is used. *--source precise* refuses instead, and *--source
clock* skips the proof. The proof needs *kernel.perf_event_paranoid* at 2 or less, even
with the system's daemon.

A precise sample is one access: one lane of a gather, one element of a *rep*. Masked
moves give none, nor do operands of several parts, such as those of *fldt* and *xsave*.

- The stack is from a little after the access. If the thread has by then called,
  returned or moved its stack pointer, the callers can be missing or wrong.
- If the thread has entered the kernel by then, the sample is dropped, as it would hold
  the kernel's registers. So accesses just before a system call or a fault are
  sampled too seldom.
- The kernel finds the period for a frequency by trial, in a burst of samples. An
  event's first sample is dropped, and so is any that comes within an eighth of the
  interval that *--frequency* asks for.
- No event runs above *kernel.perf_event_max_sample_rate*, which the kernel lowers by
  itself when interrupts take long.

*This path has not met hardware.* The events and their rules are read from Intel's
driver in Linux 4.18, 5.14 and 6.12, AMD's in 6.14 and later, and *perf mem*. The
proof and all that follows it are run with page faults standing in for the samples.

# WATCHING

*--watch* _WHERE_[:_LEN_][:*w*|*rw*]

[[ *Part*
:[ *Meaning*
|  _symbol_
:  A global or static variable. _file.c_:_symbol_ or _library.so_:_symbol_ picks one of several; see *tracerd-symbols*(7)
|  _symbol_._member_, _symbol_[_index_], _symbol_->_member_
:  A part of it, or of what it points to, to any depth. Fortran writes *%* and *()*. It needs debug information
|  _symbol_+_offset_
:  From that byte of it
|  0x_address_
:  That address, in each traced process
|  _LEN_
:  Bytes. By default up to the symbol's end, or 8 for an address
|  *w*, *rw*
:  Writes, the default; or reads and writes

A thread has four debug registers, each for 1, 2, 4 or 8 aligned bytes. Ranges are
split over them exactly, so 32 aligned bytes fit, and so do 8 at an odd address. What
does not fit is refused. With *--mode exact* or *step*, *--watch* instead filters that
trace, at any length and number: it keeps each access that overlaps a range, with its
instruction, and each buffer of a system call that does. It has no values or stacks.

A thread-local of the program is watched in each thread; one of a library, and a Fortran
allocatable, only by address. A path through pointers moves when they do: at once in an exact
trace, and in hardware when the worker next looks. So a launched command with such a path is
traced exactly unless *--mode watch* is given.

A name that is ambiguous is an error that lists the candidates. If a launched command
is refused at its start, it does not run.

## Libraries

A name that the program lacks may be in a library that is loaded later, so the trace
waits for it; if it never appears, the trace ends in an error that offers similar
names. A library's variable is watched from before its constructors run, wherever and
however often it is loaded. For that, threads stop at every system call while a name
is missing, and from the time that a watched library has been loaded with *dlopen*(3).

A library that was there at the attach costs no such stops. If it is then unloaded and
loaded again, its first hits may be missed, and the trace records a loss.

## Hits

A hit has the thread, time, CPU, instruction, direction, address, size and stack, and
often the value. Without *-o* it is a line that ends in the value and the nearest
callers:

```
   4242 write    0x55d0c8a04060   8  0x55d0c8a01189 add app.c:12  = 0x2a  < solve < main
```

The CPU traps after the access. The instruction is found by decoding the code before
the trap, and confirmed by working its address back from the registers. A hit's
*flags* say where that falls short:

[[ *Flag*
:[ *In text*
:[ *Meaning*
|  1
:  (extent unknown)
:  The instruction overwrote its own address register, has lanes, or is a fast *rep*. The access is given as the watched bytes that trapped.
|  2
:  ~ for =
:  The value is not from a register, but was read from memory up to 20 ms later, with no hit in between. The kernel or another process could have changed it.
|  4
:  no line
:  The instruction is unknown, as after a jump or return through a watched word. The hit also counts as lost.
|  8
:  (generated code)
:  The instruction was read up to 20 ms later, from memory that the program can rewrite. If it did, the size and value may be those of the new code.

The value is exact for moves, *stos*, *cmpxchg* and accesses near the top of the stack.
Other instructions get one only with flag 2, and accesses of over 8 bytes get none. A
*rep* can make a hit for each element.

# STACKS

The kernel copies the top of the stack with each sample or hit, and *trace-attach*
unwinds it with no need of frame pointers. Callers beyond the copy are left out.

[[ *Record*
:[ *Bytes copied*
|  Sample
:  16384
|  Hit, with one or two debug registers in use
:  8192; 256 to 1024 in a burst, or above 10000 hits a second
|  Hit, with three or four in use
:  1024

# LIMITS

The kernel never waits for the worker. What does not fit in a thread's buffer is
dropped and counted as *lost*, as is each time that the kernel throttles sampling.

The buffers are locked memory. They shrink, and the copies of stacks with them, as
threads multiply: 8 MiB of *RLIMIT_MEMLOCK* is enough for 250 threads, and the kernel
adds room for about 60 more with each CPU. Each thread also takes up to five
descriptors. Soft limits are raised to the hard ones; past those the trace fails and
names the limit.

A private daemon needs *kernel.perf_event_paranoid* at 2 or less. The system's daemon
works at 3 too; see *tracerd*(8).

# SEE ALSO

*trace-attach*(1), *trace-report-hot*(1), *tracerd-symbols*(7), *perf_event_open*(2)
