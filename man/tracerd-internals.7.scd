tracerd-internals(7)

# NAME

tracerd-internals - a map of the code

# PROCESSES

The root *server* identifies who has connected, and forks a *worker* with that
user's rights. The worker holds the target under ptrace and writes the trace to the
socket. The *client* does all that reads a user's files: it launches commands,
answers the worker's questions about symbols, and writes the file. *tracerd*(8) has
the reasons for that split. Words in _italics_ are in the *GLOSSARY*.

# LAYERS

A folder includes only from itself and from the rows below it. _client/_ and
_daemon/_ meet only in the last group. *./run lint* enforces this, by the lists in
_tests/layers.py_.

|[ _daemon/root/_
:[ All that runs with privilege: socket, peers, quotas, brokers, the log
|  _daemon/worker/session/_
:  Serves one request, and assembles its engine and observers
|  _daemon/worker/engines/_
:  The ways of getting records: translate, step, sample, watch
|  _daemon/worker/observers/_
:  Windows, the watch filter, allocations, crashes, page placement, reads for the census
|  _daemon/worker/record/_
:  Threads, signals, mappings and system calls into the trace
|  _daemon/worker/ptrace/_
:  Threads, stops, signals and injected calls. It knows no feature
|  _daemon/worker/host/_
:  The worker's ways out: _link.h_ to the client, _gate.h_ to a target
|  _daemon/common/_
:  The checks and packets that brokers and workers share

|[ _client/attach/_
:[ *trace-attach*(1). It includes nothing of the next row
|  _client/report/_
:  *trace-report*(1): _analyses/_, _exports/_ and _page/_, over _framework/_
|  _client/model/_
:  The program as a trace shows it: spaces, threads, stacks, heap, objects
|  _client/symbols/_
:  ELF, DWARF and unwinding; types and variables in _data/_, code in _x86/_
|  _client/common/_
:  Containers and text

|[ _common/x86/_
:[ Bytes to instructions to accesses; registers
|  _common/proc/_
:  _/proc_
|  _proto/_
:  Messages and events, each declared once; the format, writer and reader; the Python package
|  _common/_
:  Errors, quantities, and the table of system calls

Code that knows x86 lies in folders of that name, and a trace's header names its
architecture. A port must also look at the few uses of x86 elsewhere: the registers in
_daemon/root/ptracer.c_ and in perf's samples, the cycle counter in _host/clock.h_, and
the vector code of the writer and the cache model. Tests lie in _tests/unit/_ and _tests/e2e/_ by subject, and *./run test
ptrace*, say, runs those of one folder.

# THE WAY OF ONE ACCESS

Take the store *mov %rax, 8(%rdi)* under *--mode exact*, and its row in *trace-report
hot*. Paths in the first five steps are in _daemon/worker/engines/x86/translate/_.

. A thread reaches code that has no translation yet, and asks the worker
  (_misses.c_). The *scan* reads the program's bytes through a _source_, and chooses
  the instructions of a _block_ (_scan/_).
. The *plan* decides, as plain data, that the block logs one value for the store,
  *rdi*. It also picks two free registers, and notes how far the log has got after
  each instruction (_plan/_).
. The *emitter* writes a copy of the store, with an added one that logs *rdi*. For
  each place in that code it notes a _point_ (_emit/_).
. The *cache* publishes the block, and aims the jumps that were waiting for it
  (_cache/_). The thread runs it, and leaves a _run_ in its _ring_.
. A thread of the worker takes each full segment of the ring (_log/_).
. The run passes the _stages_ of the observers, which drop it if it is outside a
  window or not watched (_daemon/worker/observers/_), and reaches the thread's
  stream (_daemon/worker/record/_).
. The writer predicts the run and its value from earlier ones, keeps only what it got
  wrong, and compresses that into a chunk (_proto/write/_). The worker sends the chunk,
  and the client appends the same bytes to the file (_client/attach/output/_).
. The reader undoes the prediction, and makes a record from the block's definition and
  the value: a write of 8 bytes at *rdi* + 8 (_proto/read/_).
. A pass hands the record, in a batch, to the analysis (_client/report/framework/_).
  That asks the model which line the pc has and which object holds the address, and
  adds one to their cell (_client/report/analyses/hot/_). Its result is JSON, which is
  printed as the row.

# HOLDING A TARGET

A thread is either _native_ or inside an engine. Every stop first makes it native, so
calls that wait, signal delivery, fork and detach all happen to the program's own state,
and are written once for all engines. In _daemon/worker/ptrace/_, from the bottom up:

|[ _state/_
:[ Threads, spaces and mappings; the interfaces _driver.h_ and _observer.h_
|  _x86/_
:  The stubs that run in the target
|  _calls/_
:  Injecting our calls, and carrying the program's across our stops
|  _control/_
:  Attach, the main loop, each kind of stop, and release

A module keeps its state in a _part_ of the thread, space or tracer.

These rules keep a target unharmed, also when the worker dies:

- A stop is looked at with *WNOWAIT*, not collected, or its signal would die with
  the tracer (_reports.c_).
- An injected call runs in a stub that restores the thread by itself (_inject.c_).
- A thread in a call that a stop would spoil is not stopped (_sleepers.c_). At the
  end, the exit of the worker's tracing thread releases it (_release.c_).
- A call that was woken all the same is mended in the registers at once (_blocked.c_,
  _transfers.c_).
- A signal that a stop has steered away from the main thread is handed back
  (_shared_signals.c_).
- Threads are held and detached only at *PTRACE_EVENT_STOP*, where the kernel's
  own restart logic has yet to run.
- Only the step engine uses the trap flag or ptrace's debug registers, as their
  *SIGTRAP* would outlive a killed worker.

# DECODING

Capstone decodes for the step, sample and watch engines, with Zydis for EVEX and
whatever Capstone rejects. The translator uses Zydis alone. Two decoders and two
engines that must give the same trace are the main defence against a silent error.
Capstone's read and write flags are wrong for over a hundred mnemonics, and are
never used.

# THE TRANSLATOR

The cache and the rings lie in memory that the worker shares with the target.
Nothing else of ours is in the target: no library, lock, signal handler or thread.
Calls push native return addresses. Between blocks r11 is the log's cursor and r10 is
scratch. The program's values for them are in per-thread slots, reached through GS.
Added code leaves the flags and the stack alone.

A thread that needs the worker rings the _doorbell_: it saves its native pc, calls
*getpid*, and jumps to that pc. The worker redirects it at the syscall stop
(_context_switch.c_). With no worker it simply goes on natively, and since only the
worker lets a ring advance, every thread rings within one lap. The program's own
system calls begin at a doorbell too, and the worker turns that call into the real
one, at its native address. At any other stop, the point that the thread stands on gives its
native registers (_recovery.c_).

A thread that makes many calls goes _direct_: ptrace no longer stops it at them
(_direct.c_). It makes a call from the cache, and logs it, if the call will not wait
(_cache/direct_call.c_). The table of system calls says how to tell: *poll* and
*epoll_wait* are tried with no timeout, and before a transfer the code asks what kind
of descriptor it has, and whether that is ready. For any other call, and in place of the
doorbell, the thread rings the _bell_ and sleeps until the worker interrupts it. It then
stops at its calls again. So a blocked thread stands at its native address, as it must
for a handler to unwind it. If a call waits all the same, the worker moves it there. A
robust futex word tells a direct thread of the worker's death.

Code from a mapping that can change without a system call compares its bytes each
time it is entered, and ends its block after any store that might be to code. Other
code is dropped when its mapping changes, or when it differs from the worker's copy
(_cache/native_code.c_).

The worker translates a block while the thread waits for it, and in a lull goes on along
direct branches (_misses.c_, _ahead.c_). An instruction that has no translation is
emulated or run natively (_rare.c_), and _obstacles.c_ has what rules a cache out.

The log is also a profile (_hot_paths.c_). Each run costs the writer as much as some
dozens of instructions, so hot code is made to log few:

- A block that turns up often is translated again, along the route that was taken:
  through branches, calls and returns, also into other mappings.
- Where threads often leave such a block early, a _limb_ grows, and the run goes on in it
  (_cache/limb.h_). At an indirect branch the limbs are an inline cache of its commonest
  targets.
- A long loop whose addresses all have strides logs two runs, and then only counts its
  instructions (_emit/loop.c_). The other runs follow from those, whether the loop ends,
  faults or is interrupted (_log/segment.c_). The writer takes them in one step.

The scratch registers are ours for good, and added code needs no flags. So there is no
analysis of liveness, and a signal finds every register and flag as it would natively.

With *--values* a run has its data among its values. _common/x86/data.c_ says where each instruction's is to be
found without a second look at memory, and _emit/data.c_ runs those that need a private copy.

Under *--mode bursts* the tracer _rests_ between windows (_bursts.c_, _rests.c_): every thread
is native, and none stops at its calls. _spacing.c_ turns the costs so far into the time of the
next burst.

# SAMPLING AND WATCHING

Threads run natively, and perf writes to one ring for each. *tracerd-sampling*(7)
says what is recorded. In _daemon/worker/engines/_:

|[ _perf/_
:[ Merges the rings by time, follows mappings, and sends stacks to be unwound
|  _x86/sites/_
:  The code at a pc as it was at the sample; from the client if it is gone
|  _x86/sample/_
:  From a timer's tick to a breakpoint to a sample; or from the PMU's record, once _proof.c_ trusts it
|  _x86/watch/_
:  A thread's debug registers, and from a trap back to its instruction and value

# ALLOCATIONS AND CRASHES

The client names the allocators' entries, and the translator logs their arguments in
a _mark_. Each return compares its stack pointer with the awaited one, so a call is
timed at both ends and no thread stops. The allocations observer makes the events,
with stacks from the calls and returns that it has seen. Without accesses a block
logs only those, and a return takes its call back off the ring if nothing was logged
in between. Such code may never fill its ring, so its loops test the robust futex word
too.

The worker keeps no table of blocks. _client/model/_ builds it from the events in
order of time, both for *trace-report heap* and for *trace-attach*, which reads its
own trace as it writes it. At a crash the worker gathers the facts, and the client
adds the stack and the cause. The signal then waits until the client has read that
far, and printed.

String routines and the entry points of offload runtimes are hooked in the same way; the tables
are in _client/symbols/hooks/_. For a string, the hook measures it in the target, so that the
event has the bytes that the call is defined to read. The scan for leaks runs in the client,
which reads through the worker (_client/attach/leaks/_). Uninitialised bytes are followed
afterwards, from the trace alone (_analyses/heap/unwritten/_).

A branch that is no plain return may lead to another coroutine's stack. The frames that it
leaves are then kept under the slot where they would go on (_suspended.c_).

# NAMES FOR MEMORY

_client/symbols/data/_ reduces DWARF to types and to the places of variables. A _pointee_
is memory as a path from a variable gives it, and all three sources of
*tracerd-objects*(7) make those.

The census is in _client/attach/census/_. The client asks for pages, and the worker reads
them with the user's rights. Its budget counts pages and pointers, not time, so that the
names do not depend on the load. Pointers are followed while the job is held, as a block
that was freed in between would get a wrong name. From then on the translator hooks *free*.

_client/symbols/x86/flow.c_ runs a function on values that are only partly known: a pointee,
an offset, and a stride. That gives each memory operand's field, and where the result of a
call ends up. _client/model/fields.c_ chooses between that and the address.

# RECIPES

Each new C file also gets a line in its folder's _meson.build_, and each feature its
place in the manual.

An engine
	Make a folder under _daemon/worker/engines/_ with a function that gives a *struct
	driver* to *tracer_run()*; _x86/step/step.c_ is the shortest. Add its row to
	_session/engines.c_, and its mode to _proto/request.h_ and _proto/request.c_.

An observer
	Write one file in _daemon/worker/observers/_ that defines a *struct observer*: when
	it is wanted, which kinds of system call it needs, and a function for each
	occasion. Declare it in _observers.h_, and add its row to _session/engines.c_.

An event
	Give it a number in _proto/tracerd.h_ and a row in _proto/events.c_. The writer,
	the reader, *dump* and *cut* follow from that row. Write it with *RECORD_EVENT()*.

A message
	Declare its members in _proto/message_list.h_. Packing and unpacking follow from that.

An analysis
	Make a folder under _client/report/analyses/_ that defines a *struct analysis*, and
	add its row to _client/report/meson.build_. The framework supplies options, files,
	filters, threads, merging and output, and takes waiting out. To be ranked by *summary*,
	a finding needs *add_advice*(). To read bursts, a *scale* function names its counters; the
	framework weighs them and adds the intervals.

A system call's quirk
	Change its row in _common/syscalls.c_.

An instruction's quirk
	Change _capstone_operands.c_ and _zydis_operands.c_ in _common/x86/_, and add a line
	to _tests/unit/x86/cases.tsv_.

# GLOSSARY

bell
	A futex by which a direct thread gets the worker's attention.

block, path, run
	A *block* is a sequence of instructions, defined once in a trace. A *path* is a
	block up to one of its instructions. A *run* is one execution of a path: its
	number, and the values from which its addresses follow.

broker
	A short-lived process with the user's ids and one capability, for one step that a
	worker is denied.

direct
	Making system calls from the cache, with no stop.

doorbell
	The system call by which translated code gets the worker's attention.

driver
	An engine's functions, as the ptrace layer calls them.

flavour
	Whether translated code logs runs, or only counts instructions before a window.

gate
	The worker's one way to a target, where the user's right to it is checked.

guest, host
	The translator's state for one thread, and for one address space.

landing
	The entrance to a block for indirect branches, which checks their target.

limb
	A block that shares its first instructions, and their code, with another.

link
	The worker's connection to its client.

lone
	One instruction as a block of its own.

mark
	An entry between the runs of a ring: a call, an allocator's arguments, a loop's count.

native
	With the program's own registers and pc.

part
	A module's private state in a thread, process, space or tracer.

point
	How to get the native state back from one place in the cache.

orphan
	A thread in the cache whose worker has died.

ring
	A thread's circular log, in segments of 64 KiB.

scope
	In a client, an owner of memory that frees all of it at once.

sleeper
	A thread that is left in a blocked call, which a stop would spoil.

slots
	A thread's own variables in the shared memory, reached through GS.

source
	All that the scanner knows of a program. A test can give it one with no process.

stage
	A filter between an engine and a thread's stream.

stamp
	An entry in a ring that gives the time and the CPU.

watermark
	A promise in the trace that no later chunk has an earlier record.

witness
	An idle process by which *trace-attach* tells a signal to its group from one to
	itself.

# SEE ALSO

*tracerd*(8), *tracerd-trace*(5), *tracerd-performance*(7)
