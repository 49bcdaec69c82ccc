tracerd-trace(5)

# NAME

tracerd-trace - the format of trace files

# DESCRIPTION

This page specifies version 2 of the format that *trace-attach*(1) writes. Most
programs should use *tracerd-reader*(3) and need only *HEADER AND FOOTER*,
*EVENTS* and *NOTES* from here.

# HOW A TRACE WORKS

A trace does not store one record for each access. It describes each *block* of
instructions once, and says how the block's addresses follow from a few *values*,
such as the contents of a register. Take this loop:

```
0x1000  mov rax, [rbx + 8]     reads 8 bytes at value 0 + 8
0x1004  mov [rbx + 16], rax    writes 8 bytes at value 0 + 16
0x1008  add rbx, 64
0x100c  cmp rbx, rcx
0x100f  jne 0x1000
```

It is a block of five instructions with two memory *operands* and one value, rbx.
Each time that a thread goes through it, the trace gets a *run*: how far the
thread got in the block, and the values. From the run "all five, 0x5000" a reader
makes five instructions, a read at 0x5008 and a write at 0x5010.

Writer and reader both guess each run from the earlier ones, by the same rules,
and the file holds only the wrong guesses, or *misses*. Here the guess soon becomes
"the same block again, with rbx 64 higher", so further rounds take no space.

Whatever is not an instruction or an access is an *event*: a thread starts, memory
is mapped, a system call is made. Events lie between the runs. Other words on this
page are:

*chunk*
	The unit of the file. A chunk of records holds a stretch of one thread, and can
	be decoded without the chunks of records before it.

*layout event*
	One whose effect lasts, such as a new mapping. A reader that skips chunks must
	still take these, so a flag shows which chunks have any.

*address space*
	The memory that a process's threads share. A fork or an exec makes a new one.

*window*
	A stretch of the program that was traced, when *--trace-for-instrs* or the like
	leaves gaps. Windows are numbered from 0.

*snapshot*
	A copy of the stack, taken at a sample or a watch hit. The trace keeps only the
	call stack that was unwound from it.

*note*
	A fact that belongs to no thread, such as a call stack. Events name it by id.

# NOTATION

_u8_ to _u64_ are little-endian. A _varint_ has 7 bits in each byte, lowest first,
and the top bit set in all but its last byte; it is at most 10 bytes long. A
_signed_ number is a varint _n_ that stands for (_n_ >> 1) xor -(_n_ & 1), so that
0, 1, 2, 3 mean 0, -1, 1, -2. _data_ is a varint size, that many bytes, and a zero
byte. Fields are varints unless another type is given. Arithmetic is modulo 2^64.
Times are nanoseconds from the start of the trace.

# FILE

```
8 bytes  89 54 52 41 43 45 52 44  ("\\x89TRACERD")
u32      version: 2
u32      flags: 1 if the trace ends with an index, else 0
chunks
```

Each chunk is a header of 64 bytes and a payload. Fields that its type does not
use are 0.

```
u32  check        low half of XXH64 of the next 60 bytes,
                  seeded with the chunk's offset in the trace
u16  type
u16  flags        1: holds a layout event; 2: holds THREAD_END
u32  size         of the payload
u32  thread       its number, from the definitions
u64  checksum     XXH64 of the payload, with seed 0
u64  first_time   of its first record
u64  last_time    of its last record
u32  tid          of that thread
u32  instructions in the chunk's runs
u64  lost         its LOSS counts, plus its opaque instructions
u64  last_window  the thread's window at the chunk's end
```

A payload is a count of sections, at most 16, and then for each its size, its
stored size and the stored bytes. If the stored size is the smaller, the bytes
are a zstd frame. Sections beyond the count are empty. Neither a payload nor the
sum of its sections exceeds 32 MiB.

[[ *Type*
:[ *Name*
:[ *Holds*
|  1
:  header
:  A JSON object. It is the first chunk.
|  2
:  definitions
:  Threads, mappings, blocks and notes, before their first use.
|  3
:  records
:  Runs and events of one thread.
|  4
:  watermark
:  Nothing. It promises that no later chunk starts before its first_time, so a reader on a pipe can merge the threads up to there.
|  5
:  footer
:  A JSON object. No records or watermarks follow.
|  6
:  index
:  Entries for all earlier chunks but those of the index.
|  7
:  end
:  The offset of the first index chunk, a u64. It is the last 75 bytes.

A trace is whole if it reaches its end chunk, or its footer if it has no index.
Files always have one. An index entry is type, flags, size, thread, first_time,
last_time - first_time, tid, instructions, lost and last_window; offsets follow
from the sizes. A long index takes several chunks, each of whole entries.

A thread's chunks are in order, and its time never falls. Chunks of different
threads are in no order. To merge them, sort records by time, and by thread within
one time. Time is stamped at locked instructions and syscalls and at short
intervals, so plain accesses of different threads are ordered only that finely.

# HEADER AND FOOTER

Members that do not apply are left out. The header has:

*engine*
	_translate_, _step_, _bursts_, _sample_, _watch_ or _faults_. The first two record every
	instruction and access, unless *watches* is present; the third does within its windows.

*mode*, *function*, *watches*, *allocations*
	The options of *trace-attach*(1) that were given. With *allocations* come *follow*,
	and *pools*: the names of the allocator families from 16 on (see ALLOCATE below).
	The footer then has *allocator_found* if any allocator's functions were found.

*values*, *physical*
	True with those options.

*string_reads*
	True if it has STRING_READ and KERNEL_ACCESS events.

*keep_last*
	The size that was given to *--keep-last*; see note 9.

*pid*, *command*, *host*, *rank*
	The first process, its arguments as an array, and where it ran.

*architecture*
	That of the instructions and system calls, as *uname -m* prints it: _x86\_64_.
	Traces from the first release lack it, and are of x86-64 too. The format and
	*tracerd-reader*(3) do not depend on it; *trace-report*(1) refuses any other.

*huge_pages*
	True if transparent huge pages are the machine's default.

*page_size*, *line_size*, *topology*
	The machine; see *tracerd-topology*(5).

*start_unix_ns*
	The wall clock at time 0.

*writer*
	The program and release that wrote the trace.

*cut*
	True if *trace-report cut* made it from another trace.

The footer has:

*instructions*, *lost*, *threads*
	Sums over the chunks of records, and the number of threads that have any.

*engine*
	The engine that ran, as in the header.

*end*, *error*
	A word for why the trace ended, and the message if that was a failure:

	- _exit_: the target exited.
	- _stop_, _hangup_: the client asked for the end, or went away.
	- _duration_, _size_, _windows_: the limit that the user gave was reached.
	- _time-limit_, _memory-limit_: a limit in *tracerd.conf*(5) was reached.
	- _shutdown_: the daemon was told to stop.
	- _stalled_: the client or its reader made no progress, so the target was let go.
	- _disk_: the output ran out of room.
	- _refused_: the target became one that the user may not trace.
	- _debugger_: the target was let go because it uses *ptrace*(2) itself.
	- _unsupported_: the target was let go because exact tracing could not go on.
	  *error* has the cause.
	- _error_: tracing failed.
	- _cut_: *trace-report cut* made the trace.

*untraced_children*
	Without *--follow*: how many processes the target started, if any.

*source*, *frequency*, *ticks*, *missed_ticks*
	With *--mode sample*: what took the samples, and how many a second were asked for.
	If that was the task clock, *ticks* counts how often it fired in user code, and
	*missed_ticks* how many of those were near an access and still gave no sample.
	See *tracerd-sampling*(7).

*bursts*, *user_ns*, *cost_ns*
	With *--mode bursts*: how many there were, the job's time in user mode, and the most
	that the trace may have cost it.

*full*
	True if records were dropped at the size limit, or for lack of room. Each thread
	is then whole up to some point, where it ends as detached.

# DEFINITIONS

A chunk of definitions has one section, which is a series of definitions. Each is
a type, a size, and a body of that size. The types and their bodies are:

*1*, thread
	pid, tid, address space. Threads are numbered from 0 in this order. Spaces are
	too, by their first mention. An exec starts a new thread in a new space. A
	thread that ended before it first ran has no records.

*2*, mapping
	Flags (1 read, 2 write, 4 execute, 8 shared), start, length, file offset,
	device, inode, and the path as data. Mappings are numbered from 1. One takes
	effect with a MAP event.

*3*, block
	The mapping that it begins in or 0, and the number of its instructions, 1 to 64.
	These follow.

*4*, note
	Type, id, data. It replaces any earlier note of that type and id.

An instruction is:

```
u8      its length, plus 0x10 to 0x80 for the fields below
signed  if 0x10: its pc, less the end of the one before (or less 0)
bytes   the instruction itself
u8, u8  if 0x20: branch, flags
signed  if 0x40: the target of a direct branch, less the pc
varint  if 0x80: the mapping of this and later instructions
varint  its operands * 32 + the values that it adds to a run
operands
```

Branch is 0 none, 1 jump, 2 conditional, 3 indirect jump, 4 call, 5 indirect call,
6 return or 7 syscall. Flags are 1 locked, 2 rep, 4 gather or scatter, 8 masked,
and 16 opaque: it touches memory in a way that the trace does not describe.

A block has at most 31 values and 256 operands, an instruction at most 64
operands. An operand uses only values added by its instruction or earlier ones:

```
u8      shape * 8 + kind (1 read, 2 write, 3 prefetch, 4 flush),
        plus 0x80 if it has data
varint  size
u8      base: the number of a value, from 0, or 255 for none
signed  offset; without a base, less the pc
5 u8    unless shape is 0: extra, lanes, elements, scale, index_size
varint  if it has data: the number of the first value that holds that
```

The shape says which accesses the operand makes in a run. Most operands have shape
0. Below, _A_ is the run's value number _base_, plus _offset_; without a base it is
the offset alone. _X_ is value number _extra_, and _M_ is the low _lanes_ bits of
_X_. An access of 0 bytes is left out.

*0*, fixed
	_size_ bytes at _A_.

*1*, range
	_X_ bytes at _A_.

*2*, string
	A rep whose pointer moved from _A_ to _E_ = _X_ + _offset_. If _E_ - _A_ is
	positive, that many bytes at _A_. Otherwise it ran backward, over _A_ - _E_ bytes
	at _E_ + _size_.

*3*, masked
	Of _elements_ elements of _size_ bytes at _A_, bit _i_ of _M_ selects number _i_
	mod _elements_. One access for each run of adjacent selected ones, lowest first.

*4*, packed
	At _A_, _size_ bytes for each bit set in _M_, as one access.

*5*, gather
	For each bit _i_ of _M_, lowest first, _size_ bytes at _A_ + index _i_ times
	_scale_. The indices are signed, of _index_size_ bytes (4 or 8), and fill the
	values after _X_.

*6*, bit
	_size_ bytes (2, 4 or 8) at _A_ + _size_ times floor(_B_ / bits in _size_), _B_
	being the low _size_ bytes of _X_, signed.

An operand's data is at most 64 bytes, little-endian, in consecutive values. They are the _size_ bytes of
shapes 0 and 6, or one element of shape 2. Shape 3 has all _elements_, and shapes 4 and 5 all _lanes_, each
in its place. Bytes that no access covers mean nothing.

*tracerd-reader*(3) limits the sizes of operands, accesses and placements.

A thread can leave a block early, at a conditional branch. So a run names not a
block but a _path_: a block up to and including one of its instructions. Paths are
numbered from 1 over all instructions of all blocks, in order. If the first two
blocks have 5 and 3 instructions, path 5 is all of the first, and path 6 is the
first instruction of the second.

A _run_ is a path with the values that its instructions add. It stands for each of
those instructions, followed by the accesses of its operands.

A block's _slot_ is where the guesses for its values are kept (see *Values*). It is
the sum of the numbers of values of all earlier blocks, each rounded up to a
multiple of 4.

# RECORDS

A chunk of records depends on the definitions alone. It has these sections:

```
0  state            how to start
1  marks            time stamps and events, and where they lie among the runs
2  times            how far each time stamp moves the time
3  path misses      which runs had their path guessed wrongly
4  path literals    the right paths for those
5  value misses     which values were guessed wrongly
6  value literals   the right values for those
```

To decode it, work out the paths first, then the values, whose number follows from
the paths, and then put the marks between the runs.

The state is the number of runs (at most 2^25), _bits_ (6 to 15), which sizes the
tables of guesses, the CPU + 1 (0 if unknown), and the window. Time starts at
first_time.

Each mark is the number of runs since the last mark, and then one of these kinds.
Runs that remain come after the last mark.

*0*
	Time grows by the next varint of the times section.

*1*
	The same, and the new CPU + 1 follows.

*16* and above
	An event. Next is the number of its fields times 2, plus 1 if it has data; then
	the fields, signed; then the data. Missing fields are 0.

## Paths

The next path is guessed from the last four. For each such history, one table keeps
the path that followed it last time, and another the one before that.

Each varint of the path misses is _hits_ times 2 + _spelled_: _hits_ runs are
predicted, and the next is not. Its path is in the literals if _spelled_ is 1, and
is otherwise the second guess. All runs after the last miss are predicted. Start
with _history_, _path_ and two tables of 2^_bits_ entries at 0, and for each run:

```
i = history * 0x9e3779b97f4a7c15 >> (64 - bits)
if the run is predicted:
    path = first[i]
else:
    path = path + the next signed literal, if spelled, else second[i]
    second[i] = first[i]
    first[i] = path
history = (history << 16) + path
```

## Values

A value is guessed to differ from the last one in its slot by that slot's stride.
The difference is its _delta_, and a delta becomes the stride once it has come twice
in a row.

The values of all runs form one series. Each byte of the value misses is _hits_
times 16 + _code_; if _hits_ is 15, a varint follows that adds to it. That many
values are predicted, and the code gives the delta of the next. All values after
the last miss are predicted.

*0* to *8*
	That many bytes of the value literals, little-endian, with a sign as for
	_signed_.

*9*, *10*, *11*
	The delta of the last miss, of the one before it, or twice that of the last.
	Before the first miss these are 0.

With three tables of 2^_bits_ + 28 entries at 0, for value _k_ of a run:

```
i = (the block's slot mod 2^bits) + k
delta = stride[i] if the value is predicted, else as its code says
low = the low 32 bits of delta, sign-extended
if low == last_delta[i]:
    stride[i] = low
last_delta[i] = low
last[i] += delta
value = last[i]
```

# EVENTS

Each line has an event's number, its name, an L if it is a layout event, and its
fields in order. *trace-report dump --kind event* prints them.

```
16 THREAD_START     L  creator's tid or 0, stack pointer, pc; data: name
17 THREAD_END       L  0 exited, 1 detached or 2 exec; wait status
18 FORK             L  child's pid, clone flags
19 EXEC             L  former tid; data: the executable's path
20 MAP              L  mapping; it replaces what was in its range
21 UNMAP            L  start, length
22 SYSCALL             number, six arguments, 0 for x86-64 or 1 for i386
23 SYSCALL_RETURN      number, result
24 SIGNAL              number, si_code, interrupted pc, fault address,
                       handler's pc or 0
25 SIGNAL_RETURN       pc at which the thread resumes
26 WINDOW_START     L  window, which becomes the thread's; a burst's
                       planned nanoseconds
27 WINDOW_END       L  window
28 LOSS                0 samples, 1 throttled, 2 untraced code or
                       3 unknown accesses; count; pc or 0
29 RSEQ_ENTER          start pc, end pc, abort pc
30 RSEQ_ABORT          interrupted pc, abort pc
31 SAMPLE              snapshot, latency, data source; before its run
32 WATCH_HIT           snapshot, watch, value, bytes of the value that
                       were read, flags (see tracerd-sampling(7));
                       before its run
33 ALLOCATE            address, size, stack, family, flags; at the return.
                       Family: 0 malloc, 1 new, 2 new[], 3 any of these,
                       4 mmap, 5 brk, from 16 the header's "pools". Flags:
                       1 the 8 bytes on each side are the allocator's,
                       2 a failed realloc undoes its FREE, 4 its bytes are
                       unwritten, 8 a mapping of no file
34 FREE                address, stack, family, size for mmap and brk,
                       1 if it is to be resized; at the call's entry
35 ALLOCATOR_ENTER     accesses up to ALLOCATOR_LEAVE are its own
36 ALLOCATOR_LEAVE
37 CRASH               data: the report, as JSON
38 AFFINITY         L  tid; data: CPU bitmap
39 MEMORY_POLICY    L  mode, start, length or 0 for the thread's own;
                       data: node bitmap
40 PLACEMENT        L  start, length, node, page size or 0 if not known
                       to be huge. Node 2^64 - 1: the one range of the space
                       that has not been looked at yet
41 USABLE_SIZE         address, size that the allocator has told the
                       program it may use, as malloc_usable_size does
42 RELEASE          L  address that the program frees, if a block of
                       note 4 may start there
43 STRING_READ         address and size, twice: what a string routine
                       is defined to read; its pc; its stack pointer
                       if it has yet to return
44 KERNEL_ACCESS       address, size, 1 read or 2 write, call's number,
                       argument from 1, the size that was allowed, pc,
                       1 for a structure that may have padding
45 OFFLOAD_CALL        0 map, 1 unmap, 2 launch, 3 copy, 4 look up or
                       5 wait; stack, size, subject, source, 1 if
                       nested; data: maps and names, as JSON
46 OFFLOAD_RETURN      result
47 HEAP_SCAN           number of a scan for leaks; 0 before it, or 1
48 BURST_START         window; nanoseconds that all processes have run
                       in user mode so far
49 BURST_END           the same two; instructions that were only counted
                       before the window, and their nanoseconds
50 CENSUS           L  id of the notes 4 and 5 that hold from now on
51 PHYSICAL         L  address and size of a page; its physical address,
                       or 0 if unknown
```

# NOTES

The types of note are:

*1*, module
	The id is an executable mapping's. A JSON object: *path*; *build_id*, or for a
	file without one *xxh128* of its contents; *bias*, which added to an address in
	the file gives that in memory; *start* and *end* of all its segments;
	*code_start* and *code_end*; *program*, true for an executable; and *tid*, a
	thread that had it mapped. With *moved*, the mapping is a copy of that file's code.

*2*, stack
	The pcs of a call stack, as u64, innermost first.

*3*, snapshot's stack
	The id is the snapshot field of a SAMPLE or WATCH_HIT. A u64: the id of the note
	of type 2 that has its call stack. Many snapshots can share one.

*4*, blocks
	A heap, by address; with id 0 that of the first address space at an attach. For each piece:
	u64 start, u64 size, u32 position of its name in note 5, and u32 1 if it continues the
	allocator's block before it. A RELEASE of its start, or an UNMAP, ends a block.

*5*, names of blocks
	The same id. A JSON object: *frees*, true if every free has a RELEASE; *renewed*, true if later
	censuses replace it; and *names*. Each of those
	is empty or has *name*; *function*, if it begins with a local variable; *type*, of an
	element; *many*, for an array; *vague*, if that is of void or of bytes; *bounds*, _type_
	or _inferred_ if they are not an allocator's; and for a structure *stem* and *layout*.
	A layout has *size* and *fields*: each an offset, a size, a suffix, and for an array of
	structures their layout. A field's name is the stem and its suffix, less the first character.

*6*, generated code
	The id is a pid. The text of its _perf-PID.map_.

*7*, scan
	The id is a HEAP_SCAN's. A JSON object: *whole*, false if the heap was too large; *exit*;
	and how many *pieces* of type 8 it has.

*8*, unreached blocks
	The id is the scan's times 2^32, plus a piece's number. For each block three u64: its
	start; 0 if it is lost, 1 indirectly or 2 possibly; and the block that it was lost with.

*9*, dropped
	Id 0. A u64: the time up to which a flight recorder has dropped runs.

# COMPATIBILITY

The version rises only for a change that an older reader would misread. Within a
version, readers must skip what they do not know: chunk types and flags, sections,
definition types, bytes at the end of a definition or of the state, event kinds
and fields, note types and JSON members.

Version 1 differs only in that no instruction or operand has the bit 0x80.

# SEE ALSO

*trace-attach*(1), *trace-report*(1), *tracerd-reader*(3)
