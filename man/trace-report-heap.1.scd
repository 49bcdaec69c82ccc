trace-report-heap(1)

# NAME

trace-report-heap - use after free, out of bounds, bad frees, and the crash

# SYNOPSIS

*trace-report heap* [*--top* _N_] [*--json*] _FILE_...

# DESCRIPTION

Lists a trace's misuse of the heap, its crash if it had one, and what the heap held
at its peak and at the end. The program needs no rebuild, preload or restart.

|[ *Recorded with*
:[ *Finds*
|  *--mode faults*
:  The crash, at native speed
|  *--mode faults --allocations*
:  Also the crash's block, bad frees, the peak and what is still live
|  *--allocations*
:  Also use after free and out-of-bounds accesses that did not crash

*trace-attach*(1) itself prints crashes and bad frees on stderr, in every mode. The
program does not wait while a free is checked, so a bad one is printed up to about a
second after the call, with that call's stack, thread and time. It is always printed
before a crash ends the process, and before *trace-attach* exits. When glibc aborts
for a bad free, you see glibc's own line, then the bad free, then the crash.

*-n*, *--top* _N_
	Stacks to show for the peak and for what is still live. The default is 5, and 0
	gives all. Both count the bytes asked of malloc and new, over all processes.

# CRASHES

A crash is a SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP or SIGSYS that the
program does not handle. The report has the instruction, its read or write, the
lane and index of a gather or scatter, and the stack. The program then dies as it
would have.

The _cause_ is one of *null*, *stack-overflow*, *non-canonical*, *misaligned*,
*read-only*, *not-executable*, *no-access*, *past-end-of-file* and *unmapped*. A
global or a mapping at the address is named. With *--allocations* the report adds
the block that holds the address, or the nearest within 512 MiB.

Distances count as memcheck's do: the first byte past a block is 0 bytes after it,
and the last before it is 1 byte before. A block comes with the stacks of its
allocation and its free. Since an allocator reuses addresses, a stale pointer may
belong to an earlier block, so up to four earlier ones at that address are shown too,
newest first. The last 131,072 such blocks of the whole heap are remembered.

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

Equal findings are shown once, with a count. Bad frees are equal if they have the
same stack. Bad accesses are equal if one instruction makes them, to blocks that were
allocated from one stack. For an access inside libc, the call into libc counts as the
instruction.

In JSON each element of _findings_ has _kind_, _count_, _pid_, _tid_ and _stack_, and
where they apply _address_, _access_, _size_, _lane_, _relation_ (inside, before or
after), _distance_ and _block_. A block has _address_, _size_, _family_, _allocated_,
_freed_ and _earlier_. A frame has _pc_, and if known _function_, _file_, _line_,
_module_ and _offset_. _peak_ and _live_ have _bytes_, _blocks_ and _stacks_.

# ALLOCATORS

These are found by name, in every module that has symbols for them:

- The malloc family, with its aligned forms, in glibc, musl, jemalloc and tcmalloc.
- C++ new and delete, in their array, aligned, sized and nothrow forms.
- OpenMP's omp_alloc family, omp_target_alloc and the three llvm_omp_target_alloc
  functions. A block from one of them must be freed by its counterpart.

A block grows to the size that *malloc_usable_size*(3), xallocx or sallocx returns
for it. If a dynamically linked program replaces operator new or delete, a compiler
may have inlined them, so only the malloc and free under them are followed.

Calls to mmap, mremap, munmap and brk are recorded too, unless malloc makes them.
*trace-attach --allocator* adds a program's own functions. A stack has at most 48
frames.

# WHAT CANNOT BE SEEN

The heap is left exactly as the program makes it, with no red zones and no
quarantine. So:

- A use after free is missed once any part of the block has been allocated again.
  Also, only the 131,072 most recently freed blocks are remembered.
- An overrun is missed if it lands inside another live block, or on another page.
- Blocks from before an attach are unknown, and never errors. Since such a block may lie
  right beside a known one, only about 8 bytes on either side of that are checked.
- libc's string routines read past the end of a string on purpose, so only the first
  read of a call is checked, and not in the last 256 bytes of a page. Their writes
  and memcpy are all checked.
- An aligned load of 8 bytes or more that starts inside a block is allowed, since
  compilers widen loads so.
- Buffers that a syscall reads or fills are not checked.
- Where one function serves as both free and delete, as in tcmalloc, a mismatched
  free goes unseen.
- In a static program, an operator new of its own that is inlined where its operator
  delete is not, or the reverse, is reported as a bad free.

# EXIT STATUS

1 if there is a finding. 2 if *--allocations* found no allocator, as in a stripped static
program, or the trace cannot be read. Else 0.

# SEE ALSO

*trace-attach*(1), *trace-report*(1), *tracerd-trace*(5)
