tracerd-accesses(7)

# NAME

tracerd-accesses - which memory accesses a trace holds for each x86-64 instruction

# DESCRIPTION

A trace holds the accesses that an instruction makes by the architecture's
rules. It does not hold speculation, page-table walks, shadow-stack traffic, or
what the kernel does to the process's memory in a system call or for a signal.

An access is a *read*, *write*, *prefetch* or *flush*, with a virtual address
and a size in bytes. It follows its instruction. Addresses include the *fs* or
*gs* base, and wrap at 32 bits under an address-size prefix.

An instruction that faults has not run, and has no accesses.

# GENERAL INSTRUCTIONS

Read-modify-write
	A read, then a write. A failed *cmpxchg* still writes, and a *cmov* that
	moves nothing still reads.

*lea*, *nop*, *cldemote*, *monitor*, MPX
	None.

*push*, *pop*, *call*, *ret*, *enter*, *leave*
	Each stack slot, in the order of use. *push* from memory reads first; *pop*
	to memory writes last, at an address formed after *rsp* has moved.

*bt*, *bts*, *btr*, *btc*
	The operand-sized word that holds the bit, which a register offset can put
	far from the named address.

*prefetch*, *clflush*, *clflushopt*, *clwb*
	One prefetch or flush of size 1, at the address as given.
	*prefetchit0* and *prefetchit1* fetch code, and have no access.

*clzero*
	A write of the aligned 64 bytes.

*xsave* and *xrstor* family
	One write or read, from the start of the area to the end of the last
	requested feature, in the standard or compacted layout. The CPU may skip
	parts of it.

# STRING INSTRUCTIONS

A *rep* is one instruction. Each operand has one access over the bytes that
were really touched, from the lowest address, with the source first. At a count
of 0 there are none.

# VECTOR INSTRUCTIONS

Gather, scatter
	One access for each active lane, in lane order, once, even if the CPU
	restarts the instruction after a page fault.

Masked operand
	One access for each run of adjacent active elements. This covers
	*maskmovdqu*, *vmaskmov* and AVX-512 instructions under an opmask.

Masked broadcast
	Each element that an active lane uses.

Masked permute, shuffle, unpack, insert, or shift by a count in memory
	The whole operand: the mask selects results, not sources.

Compress, expand
	One access, as long as the active elements together.

# ORDER ACROSS THREADS

Each thread records the time and its CPU before and after every system call,
after every locked instruction, and at least once in every 8,192 words of log:
about every 20,000 instructions. Readers merge threads by the last such time before
a record, and a locked instruction by the one just after it. So:

- What a thread did before a futex call or a locked instruction comes before what
  another thread did after taking over from it by a futex call or a locked
  instruction.
- Locked instructions are in the order in which they ended, to within the few
  nanoseconds that it takes to read the time, unless a thread is preempted then.
- Any other record is placed no later than it happened, and earlier by at most the
  time to its thread's next stamp. That skew is some tens of microseconds while
  the thread has a CPU, and includes any time for which it is preempted.
- Under *--mode step* every instruction has its own time, and no CPU number.

Times come from the time stamp counter, which must run alike on all CPUs.

# WINDOWS

Windows count the instructions of all threads together, and open and close on the
very instruction. With several threads, which instructions those are depends on
the order in which their logs are read.

With *--function*, each stay of a thread in the function is a window. It ends with
the function's return, or when *longjmp* or an exception leaves it. Signal handlers
that run inside count as callees. A call that was under way at the attach is not
traced. With both kinds of option, an instruction must satisfy both.

# LIMITS

These instructions are recorded without accesses, and each run of one counts in
*lost*:

- AMX tile loads and stores
- *enclu*, *saveprevssp*, user interrupts and VIA PadLock
- a *rep* whose source has both a 32-bit address and an *fs* or *gs* prefix

Instructions newer than Zydis 4.0, such as those of APX, cannot be decoded.

When the kernel aborts a restartable sequence it does not say where, so the last
instruction before an abort may be missing. The committing store never is.

# VALUES

With *--values* a read or a write has its bytes, and each lane of a gather or scatter its own. A load's
are those that the instruction used, whatever other threads store meanwhile: they come from its
register, or it runs on a private copy. A locked instruction stays atomic. A *rep stos* has its one element.

These have no value, and are shown without one:

- other *rep* instructions, such as the *rep movsb* of a large *memcpy*(3);
- accesses of over 64 bytes, as by *xsave*, and those in a restartable sequence;
- rare ones: *cmps*, *scas*, *bt* and its kin with a register's offset, *pushf*, *popf*, *pop* to memory,
  *enter*, far branches, *fisttp*, a 64-bit *fistp*, and most with 32-bit addresses.

*--mode step* reads memory before and after each instruction instead. Where another thread or process
may have written there, it gives a value only if a register has it.

# PHYSICAL ADDRESSES

With *--physical* each thread names the frame of a page, code included, before it first touches it and
again when that has changed. The kernel is asked shortly after the access, and reports no moves. So a page in use
is looked up again after a call that changes mappings, after a fork, at its first write, and every 20 ms; more
seldom if that would take over a tenth of the time. Accesses within that time of a move can have the frame from its other
side. A page that has gone by then has none.

# SEE ALSO

*trace-attach*(1), *trace-report*(1), *tracerd-trace*(5)
