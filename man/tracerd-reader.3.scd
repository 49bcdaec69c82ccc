tracerd-reader(3)

# NAME

tracerd-reader - read memory traces from a C program

# SYNOPSIS

```
#include <tracerd.h>

enum tracerd_status tracerd_reader_open(int fd,
        const struct tracerd_options *options,
        struct tracerd_reader **reader);
enum tracerd_status tracerd_reader_next(struct tracerd_reader *reader,
        const struct tracerd_batch **batch);
void tracerd_reader_close(struct tracerd_reader *reader);

const char *tracerd_reader_error(const struct tracerd_reader *reader);
const char *tracerd_reader_header(const struct tracerd_reader *reader);
const char *tracerd_reader_footer(const struct tracerd_reader *reader);
const struct tracerd_mapping *tracerd_reader_mapping(
        const struct tracerd_reader *reader, uint32_t id);
const void *tracerd_reader_note(const struct tracerd_reader *reader,
        uint32_t type, uint64_t id, size_t *size);
uint64_t tracerd_reader_position(const struct tracerd_reader *reader);
```

Compile and link with *pkg-config --cflags --libs tracerd*.

# DESCRIPTION

libtracerd is the reader that *trace-report*(1) uses. It needs neither the traced
program's files nor a disassembler, and it never prints or exits. _tracerd.h_
describes each field of each type.

*tracerd_reader_open*() reads the start of a trace from a file or a blocking
pipe. It sets _\*reader_ on failure too, and the caller closes it in either case.
The descriptor stays the caller's. A file is read from its current offset, which
does not move.

*tracerd_reader_next*() gives a batch: an array of consecutive records of one
thread. The batch has what they have in common: pid, tid, address space, CPU, window
and time. Each record has a _kind_, which says what else it holds:

*TRACERD_INSTR*
	An instruction ran. _instruction_ has its pc, bytes and mapping.

*TRACERD_READ*, *TRACERD_WRITE*, *TRACERD_PREFETCH*, *TRACERD_FLUSH*
	An access of _size_ bytes at _address_, made by _instruction_. It follows that
	instruction's own record, in the same batch.

*TRACERD_VALUE*
	The next _size_ bytes, up to 8, of what the access before it read or wrote, in _value_;
	only with *TRACERD_WANT_VALUES*. A wider access has several, lowest first.

*TRACERD_BLOCK*
	Several instructions ran; only with *TRACERD_WANT_BLOCKS*.

*TRACERD_THREAD_START* and above
	An event, such as a system call or a new mapping. _event_ has its fields, which
	*tracerd-trace*(5) lists. The batch's _events_ says how many it has.

A batch and its events are valid until the next call. Instructions, blocks, mappings
and notes are valid until the reader is closed. Their _index_ or _id_ counts up with
no gaps, so what you keep for each can be in an array, as in the example below.

*tracerd_reader_header*() and *tracerd_reader_footer*() give JSON text, whose
members *tracerd-trace*(5) lists. The footer is NULL until *TRACERD_END*.

*tracerd_reader_mapping*() gives the range and file of the mapping that a
*TRACERD_MAP* event names. *tracerd_reader_note*() gives what else events name by
id, such as the call stack of an allocation. Both give NULL for what the trace has
not defined so far. *tracerd_reader_position*() is the number of bytes dealt with,
for a progress bar.

A reader takes one caller at a time. Separate readers share nothing.

# OPTIONS

NULL asks for all instructions, accesses and events, merged by time. Otherwise
set _size_ to the size of the struct, and leave what you do not need at 0.

_want_ is a set of these. What is not wanted is not decoded.

*TRACERD_WANT_INSTRUCTIONS*, *TRACERD_WANT_ACCESSES*, *TRACERD_WANT_EVENTS*
	One record for each.

*TRACERD_WANT_BLOCKS*
	In place of instructions, one record each time that a thread goes through a
	block: a series of instructions that run in order, perhaps from several mappings. It
	says that the first _size_
	instructions of _block_ ran, and their accesses follow it. This is much faster.

*TRACERD_WANT_VARYING_ACCESSES*
	Only accesses whose number or size can differ each time, as those of a *rep* or a
	gather do. All others are summed in _block->fixed_[_size_ - 1]. So with
	*TRACERD_WANT_BLOCKS*, this is the fastest way to count accesses.

*TRACERD_WANT_VALUES*
	The data of the accesses, in a trace with *--values*.

*TRACERD_WANT_LAYOUT*
	The events whose effect lasts: those on threads, mappings, windows, physical pages and NUMA
	placement. It is for readers of a share, described below.

_order_ is *TRACERD_ORDER_MERGED*, by time, or *TRACERD_ORDER_PER_THREAD*, which
keeps only each thread's own order and holds one chunk in memory. A record's time
is that of the last time stamp before it in its thread. On a pipe, merged records
come as soon as the tracer has promised that no earlier ones will, about twice a
second; past 32 MB, those that wait go to a temporary file.

To use several cores, open one reader for each on the same file. Set _shares_ to
their number, and _share_ to 0 in the first, 1 in the second and so on. The file's
chunks are dealt out to them in turn, so every record goes to exactly one reader, and
each sees gaps in every thread. That suits counting, but not a simulation that needs
every access in order. All readers have the same indices, mappings, notes and footer.

A reader that must know what is mapped where needs events that went to the others.
With *TRACERD_WANT_LAYOUT* it gets those too, flagged *TRACERD_RECORD_OTHER_SHARE* so
that it does not count them a second time.

# RETURN VALUE

*TRACERD_OK*
	The reader is open, or _\*batch_ is set.

*TRACERD_END*
	The whole trace has been read.

*TRACERD_ERROR_CUT*, *TRACERD_ERROR_DAMAGED*
	The trace ends early, or fails a check. All good chunks before that point
	were delivered first.

*TRACERD_ERROR_NOT_A_TRACE*, *TRACERD_ERROR_NEWER_VERSION*
	This library cannot read the file.

*TRACERD_ERROR_SYSTEM*, *TRACERD_ERROR_INVALID_ARGUMENT*
	Reading failed or memory ran out; the options are wrong.

After any but the first, later calls return the same, and
*tracerd_reader_error*() says why in one line.

# LIMITS

Checksums do not show that a count is right, and a few bytes can stand for billions
of records. So a trace is also *TRACERD_ERROR_DAMAGED*, before the records in
question are delivered, if it has:

- more runs or instructions in a chunk than the chunk's header states;
- an operand above 64 KiB, or an element of a vector or a rep above 64 bytes;
- a placement on a node that is longer than 1 GiB;
- an access of over 1 MiB that cannot have happened.

Such an access must fit in the sum of all mappings so far, and above 1 GiB also in
the time since the trace began, at 1024 bytes a nanosecond. The main stack grows
with no mapping, so an access in the 1 TiB below its top may exceed the mappings by
64 bytes for each nanosecond. If no later time stamp is in its chunk, the time counts
as 17 s.

A reader takes at most 512 MiB of memory, plus 4 KiB for each byte that it has read.

# COMPATIBILITY

Programs built against libtracerd.so.1 keep working with later releases, and
later releases read all earlier traces. Ignore record kinds and flags that you do
not know. Paths and names in a trace are the traced program's choice: escape them
before you show them. If you decode instructions or system call numbers, check the
header's *architecture* first.

# EXAMPLE

This counts the accesses that straddle two cache lines, and names the instruction
that makes the most.

```
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tracerd.h>

static uint64_t *splits; /* by instruction index */
static size_t capacity;
static uint64_t accesses, total, worst, worst_pc;

static void count(const struct tracerd_record *access)
{
    size_t index = access->instruction->index;

    accesses++;
    if (access->address % 64 + access->size <= 64)
        return;
    if (index >= capacity) {
        size_t larger = 2 * index + 1;

        splits = realloc(splits, larger * sizeof(*splits));
        if (!splits)
            abort();
        memset(splits + capacity, 0, (larger - capacity) * sizeof(*splits));
        capacity = larger;
    }
    total++;
    if (++splits[index] > worst) {
        worst = splits[index];
        worst_pc = access->instruction->pc;
    }
}

int main(void)
{
    struct tracerd_options options = {
        .size = sizeof(options),
        .want = TRACERD_WANT_ACCESSES,
        .order = TRACERD_ORDER_PER_THREAD,
    };
    struct tracerd_reader *reader;
    const struct tracerd_batch *batch;
    enum tracerd_status status = tracerd_reader_open(0, &options, &reader);

    while (status == TRACERD_OK &&
           (status = tracerd_reader_next(reader, &batch)) == TRACERD_OK)
        for (size_t i = 0; i < batch->count; i++)
            count(&batch->records[i]);

    if (status == TRACERD_END)
        printf("%" PRIu64 " of %" PRIu64 " accesses are split, %" PRIu64
               " of them at %#" PRIx64 "\\n", total, accesses, worst, worst_pc);
    else
        fprintf(stderr, "%s\\n", tracerd_reader_error(reader));
    tracerd_reader_close(reader);
    free(splits);
    return status != TRACERD_END;
}
```

```
cc -O2 -o splits splits.c $(pkg-config --cflags --libs tracerd)
trace-attach -o - -- ls | ./splits
```

# SEE ALSO

*trace-attach*(1), *trace-report*(1), *tracerd-python*(3), *tracerd-trace*(5)
