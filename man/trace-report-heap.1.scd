trace-report-heap(1)

# NAME

trace-report-heap - misuse of the heap, leaks, uninitialised bytes, and the crash

# SYNOPSIS

*trace-report heap* [*--leaks*] [*--uninitialised*] [*--suppressions* _FILE_] [*--top* _N_] _FILE_...

*trace-report address* [*--top* _N_] _WHERE_ _FILE_

# DESCRIPTION

*heap* lists a trace's misuse of the heap, its crash if it had one, and what the heap held
at its peak and at the end. The program needs no rebuild, preload or restart.

|[ *Recorded with*
:[ *Finds*
|  *--mode faults*
:  The crash, at native speed
|  *--mode faults --allocations*
:  Also the crash's block, bad frees, leaks, the peak and what is still live
|  *--allocations*
:  Also bad accesses that did not crash, and uninitialised bytes

*trace-attach*(1) itself prints crashes and bad frees on stderr, in every mode. The
program does not wait while a free is checked, so a bad one is printed up to about a
second after the call, with that call's stack, thread and time. It is always printed
before a crash ends the process, and before *trace-attach* exits. When glibc aborts
for a bad free, you see glibc's own line, then the bad free, then the crash.

# OPTIONS

*--leaks*
	Also find the blocks that nothing points to; see *LEAKS*.

*--uninitialised*, *--uninitialized*
	Also find what depends on bytes that were never written; see *UNINITIALISED BYTES*.

*--suppressions* _FILE_
	Leave out what this file in Valgrind's format names; repeatable. Frames are *fun:*,
	*obj:*, *src:* or *...*, with wildcards. The kinds *Addr*_N_, *Cond*, *Value*_N_, *Param*,
	*Free* and *Leak* apply, the last with *match-leak-kinds*. What is lost only through a
	suppressed leak is suppressed too.

*-n*, *--top* _N_
	Stacks to show for the peak and for what is still live. The default is 5, and 0
	gives all. Both count the bytes asked of malloc and new, over all processes.

# CRASHES

A crash is a SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP or SIGSYS that the
program does not survive. If its handler prints, exits or raises a signal, as those of
gfortran and MPI do, the report is of the first fault. A fault that a runtime handles and
goes on from, as a JVM does, is not reported. The report has the instruction, its read or
write, the lane and index of a gather or scatter, and the stack. The program then dies as
it would have.

The _cause_ is one of *null*, *stack-overflow*, *non-canonical*, *misaligned*,
*read-only*, *not-executable*, *no-access*, *past-end-of-file*, *device-memory* and
*unmapped*. A global or a mapping at the address is named. With *--allocations* the report
adds the block that holds the address, or the nearest within 512 MiB.

Distances count as memcheck's do: the first byte past a block is 0 bytes after it,
and the last before it is 1 byte before. A block comes with the stacks of its
allocation and its free. Since an allocator reuses addresses, a stale pointer may
belong to an earlier block, so up to four earlier ones at that address are shown too,
newest first. The last 131,072 such blocks of the whole heap are remembered.

From an exact trace in a file, the report also says where the bad pointer was read from,
and who last wrote there.

# WHO WROTE THIS?

*trace-report address* gives an address's object, its block or the nearest, the last
write to it, and its last accesses (5, or *--top* _N_), each with its stack. All is as it
stood at the crash, or else at the end. _WHERE_ is 0x_address_, or a variable with any
members and elements, and may end in :_LENGTH_. A trace has no pointers' values, so a path
through a pointer needs *trace-attach --watch*.

For a job that runs for hours before it crashes, keep only the newest accesses:

```
trace-attach -o job.trace --keep-last 1G --allocations 4242
trace-report heap job.trace
trace-report address 'table[17].next' job.trace
```

# FINDINGS

|[ *double-free*
:[ The block was freed before, perhaps by a racing thread
|  *invalid-free*
:  The pointer is inside a block, or was never allocated
|  *mismatched-free*
:  The block is of another kind, as with new[] and free
|  *use-after-free*
:  An access to a freed block
|  *out-of-bounds*
:  An access past a block's end, or just before its start
|  *host-access*
:  The host's code touches a device's block
|  *device-fault*
:  A GPU runtime returns a kernel's fault
|  *definite-leak*, *indirect-leak*
:  With *--leaks*
|  *uninitialised*
:  With *--uninitialised*

The buffers that a system call reads or fills count as accesses. The C library's string
and memory routines, narrow and wide, are checked for the bytes that the call is defined to
read, whatever their vector code reads beyond. An allocator's own work is never an error.

Equal findings are shown once, with a count. Bad frees are equal if they have the
same stack. Bad accesses are equal if one instruction makes them, to blocks that were
allocated from one stack. For an access inside libc, the call into libc counts as the
instruction.

In JSON each element of _findings_ has _kind_, _count_, _pid_, _tid_ and _stack_, and
where they apply _address_, _access_, _size_, _lane_, _syscall_, _argument_, _relation_
(inside, before or after), _distance_, _block_, _launches_, _use_ and _origin_. A crash may
have _handled_ and _provenance_, and a leak has _bytes_ and _blocks_. A block has _address_,
_size_, _family_, _allocated_, _freed_, _earlier_ and _device_. A frame has _pc_, and if known
_function_, _file_, _line_, _module_ and _offset_. _peak_, _live_ and the members of _leaks_
have _bytes_ and _blocks_, and the first two _stacks_.

# LEAKS

With *--allocations*, *trace-attach* scans a process for pointers when it exits, and when
Ctrl-C or *--duration* ends the trace. It starts from registers, stacks and all memory
that is no allocator's. The trace gets the verdicts, and none of the data. A block is:

|[ *definitely lost*
:[ if nothing points to it
|  *indirectly lost*
:  if only lost blocks do
|  *possibly lost*
:  if it is reached only through a pointer to its inside
|  *still reachable*
:  otherwise

The first two are errors. Any word that looks like a pointer counts as one, so a stale copy
can hide a leak. Blocks from before an attach are never lost. A process that a signal kills
is not scanned, nor one with several threads under *--mode step*.

At a detach the job is held for the scan, for about a second at most. That covers 512 MB;
for a larger heap, give *trace-attach --wait-for-reader*.

# UNINITIALISED BYTES

The bytes of a new block or stack frame are followed through registers and memory. It is
an error when a branch, an address, a string routine or a system call depends on one that
was never written. Copying them is none. The finding names the allocation or the function
that they came from.

A trace has no data, so in doubt a byte counts as written: in x87 registers, in masked or
shuffled vectors, where threads may have raced, and once the program uses asynchronous I/O.
This needs a trace with every write: one made with *--allocations*, and with no *--mode*,
*--watch*, *--function* or *--keep-last*.

# OFFLOAD

With *--allocations*, the host's side of OpenMP target regions, CUDA, HIP and HSA is
followed by their public entry points. No variable need be set. For an address in or near a
device's block, a finding and *trace-report address* give the block, the host array that it
maps, where it was allocated and freed, and the last 8 kernel launches with their stacks.
They are also printed when the runtime returns a kernel's fault, or aborts.

|[ *Runtime*
:[ *Tested with*
|  LLVM's OpenMP
:  Its x86-64 offload target, releases 14 and 19
|  CUDA, HIP
:  Stand-ins for their libraries; no GPU
|  HSA, GCC's OpenMP
:  Nothing but their headers

What a GPU itself accesses is not seen, nor are launches through HSA's queues, or blocks from
*cudaMallocPitch* and *cudaMalloc3D*. LLVM's runtime keeps small blocks for the next map;
those are shown as released, and using one is no error.

# ALLOCATORS

These are found by name, also behind an ifunc, in every module that has symbols for them:

- The malloc family, with its aligned forms, in glibc, musl, tcmalloc and jemalloc, the last
  with any prefix.
- The *mi_* functions of mimalloc, but for *mi_heap_destroy*; TBB's *scalable_* functions.
- C++ new and delete, in their array, aligned, sized and nothrow forms.
- OpenMP's omp_alloc family, and the allocators of the offload runtimes. A block from one of
  them must be freed by its counterpart.

A block grows to the size that *malloc_usable_size*(3) or its like returns
for it. If a dynamically linked program replaces operator new or delete, a compiler
may have inlined them, so only the malloc and free under them are followed. In a static
program, one that is inlined where its counterpart is not shows as a bad free. Where one
function serves as both free and delete, as in tcmalloc, they are one kind.

Calls to mmap, mremap, munmap and brk are recorded too, unless malloc makes them. If a
program takes much memory that way and calls no known allocator, a warning says so.
*trace-attach --allocator* adds a program's own functions. A stack has at most 48
frames.

# WHAT CANNOT BE SEEN

The heap is left exactly as the program makes it, with no red zones and no
quarantine. So:

- A use after free is missed once its bytes have been allocated again.
- An overrun is missed if it lands inside another live block, or on another page.
- Blocks from before an attach are never errors. Since one may lie right beside a known
  block, only about 8 bytes on either side of that are checked.
- An aligned load of 8 bytes or more that starts inside a block is allowed, since
  compilers widen loads so.

# EXIT STATUS

1 if there is a finding. 2 if *--allocations* found no allocator, as in a stripped static
program, if *--leaks* finds no scan, or if the trace cannot be read. Else 0.

# SEE ALSO

*trace-attach*(1), *trace-report*(1), *tracerd-trace*(5)
