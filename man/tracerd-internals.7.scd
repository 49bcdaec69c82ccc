tracerd-internals(7)

# NAME

tracerd-internals - a map of the code

# DATA FLOW

```
target -> engine -> writer -> socket -> file -> reader -> analysis
```

The root *server* identifies a peer and forks a *worker* with that peer's rights.
The worker holds the target under ptrace and writes the trace to the socket. The
*client* does all that reads a user's files: it launches commands, answers the
worker's questions about symbols, and writes the file. *tracerd*(8) has the
reasons for that split.

# DIRECTORIES

|[ _proto/_
:[ Wire messages, and the trace's format, writer and reader
|  _common/x86/_
:  Bytes to instructions to accesses, and which values a block must log
|  _client/symbols/_
:  ELF, DWARF and unwinding, for clients only
|  _daemon/root/_
:  All that runs with privilege: socket, peers, limits, brokers, the log
|  _daemon/common/_
:  The checks and packets that brokers and workers share
|  _daemon/worker/session/_
:  Serves one request
|  _daemon/worker/host/_
:  The worker's ways out: _link.h_ to the client, _gate.h_ to a target
|  _daemon/target/_
:  ptrace: threads, stops, syscalls, signals, mappings, windows
|  _daemon/engines/_
:  One folder for each way of getting records
|  _client/attach/_
:  *trace-attach*(1)
|  _client/report/_
:  *trace-report*(1): one file or folder for each analysis
|  _tests/_
:  Unit and end-to-end tests, their target programs, VMs, fuzzers, benchmarks

# HOLDING A TARGET

Start at _daemon/target/tracer.h_. A thread is either native or inside an engine.
Every stop first makes it native, so syscalls, signal delivery, fork and detach
all happen to the program's own state, and are written once for all engines.

These rules keep a target alive when the worker dies:

- A stop is looked at with *WNOWAIT*, not collected, or its signal would die with
  the tracer (_wait.c_).
- An injected call runs in a stub that restores the thread by itself (_inject.c_).
- A call that our stop has woken is mended in the registers at once (_blocked.c_,
  _transfers.c_).
- A thread in a call that a stop would spoil is not stopped (_sleepers.c_). At the
  end, the exit of the worker's tracing thread releases it (_release.c_).
- Threads are held and detached only at *PTRACE_EVENT_STOP*, where the kernel's
  own restart logic has yet to run.

# DECODING

Capstone decodes for the step, sample and watch engines, with Zydis for EVEX and
whatever Capstone rejects. The translator uses Zydis alone. Two decoders and two
engines that must give the same trace are the main defence against a silent error.
Capstone's read and write flags are wrong for over a hundred mnemonics, and are
never used.

# THE TRANSLATOR

The worker copies the target's code into a cache in shared memory, with added
stores that log a few values for each block. Nothing else of ours is in the
target: no library, lock, signal handler or thread. Calls push native return
addresses. In _daemon/engines/translate/_:

|[ _layout.h_, _memory.c_
:[ The shared memory, and putting it into the target
|  _obstacles.c_
:  What rules a cache out
|  _scan.c_
:  Which instructions make a block
|  _blocks.c_, _heads.c_, _emitter.c_, _values.c_
:  Their code: entrances, logging, branches
|  _assembler.c_, _encoding.c_
:  Encoding, with a _point_ for each place that says where the native state is
|  _recovery.c_
:  From any point to native registers
|  _cache.c_, _misses.c_
:  Links, lookup tables, and translating on demand
|  _hot_paths.c_
:  Longer blocks along the routes that the log shows
|  _routines.c_
:  Shared code: the doorbell, time stamps, the next segment
|  _rings.c_
:  The logs, and the threads that encode them
|  _sections.c_
:  Restartable sequences
|  _crossing.c_
:  Entering and leaving the cache

Between blocks r11 is the log's cursor and r10 is scratch. The program's values
for them are in per-thread slots, reached through GS. Added code leaves the flags
and the stack alone.

A thread that needs the worker rings the _doorbell_: it saves its native pc, calls
*getpid*, and jumps to that pc. The worker redirects it at the syscall stop. With no
worker it simply goes on natively, and since only the worker lets a ring advance,
every thread rings within one lap. The program's own system calls begin as that
*getpid* too. The worker turns it into the real call, at its native address.

Code from a mapping that can change without a syscall compares its bytes each time
it is entered, and ends its block after any store that might be to code. Other code
is dropped when its mapping changes.

# SAMPLING AND WATCHING

Threads run natively, and perf writes to one ring for each. *tracerd-sampling*(7)
says what is recorded. In _daemon/engines/_:

|[ _perf/feed.c_
:[ Merges the rings by time, and follows mappings through their records
|  _perf/sites.c_
:  The code at a pc as it was at the sample; from the client if it is gone
|  _perf/stacks.c_
:  Sends each distinct stack to the client to be unwound
|  _sample/timer.c_
:  From a tick to a breakpoint to a sample, and the stop for a gather's lanes
|  _watch/points.c_
:  A thread's debug registers
|  _watch/hit.c_
:  From a trap back to its instruction and value

Neither engine uses the trap flag or ptrace's debug registers, whose SIGTRAP would
outlive a killed worker. _daemon/target/filter.c_ is *--watch* for exact traces.

# ALLOCATIONS AND CRASHES

The client names the allocators' entries, and the translator logs their arguments
(_hooks.c_). Each return compares its stack pointer with the awaited one, so a call
is timed at both ends and no thread stops. _daemon/target/allocations.c_ makes the
events, with stacks from the calls and returns that it has seen. Without accesses a
block logs only those, and a return takes its call back off the ring if nothing was
logged in between. Such code may never fill its ring, so its loops test a robust
futex word for the worker's death (_lifeline.c_).

The worker keeps no table of blocks. _client/model/_ builds it from the events
in order of time, both for *trace-report heap* and for *trace-attach*, which reads
its own trace as it writes it. At a crash the worker gathers the facts
(_crash.c_), and the client adds the stack and the cause. The signal then waits until
the client has read that far, and printed.

# REPORTS

Start at _client/report/framework/analysis.h_. _pass.c_ feeds an analysis with
batches, which _decoder_thread.c_ decodes on a second thread. The analysis asks
_client/model/program.h_ about threads, code, stacks, heap blocks and named objects.
Most analyses take a record for each access.
*counts* and *cache* take whole runs, and work out each path only once.

# SEE ALSO

*tracerd*(8), *tracerd-trace*(5), *tracerd-performance*(7)
