trace-report-dump(1)

# NAME

trace-report-dump - print a trace's records

# SYNOPSIS

*trace-report dump* [*--format* text|csv|jsonl] [_OPTIONS_] _FILE_...

# DESCRIPTION

Prints a line for each instruction, access and event, with the threads merged by
time. An instruction comes before its accesses.

CSV has a header and the columns _tid_, _kind_, _pc_, _address_, _size_ and
_lane_, then those that options add, then _detail_ for an event's other fields.
_lane_ is the element of a gather or scatter, and is empty otherwise.
_pc_ and _address_ are hexadecimal; in an event that has none they are 0x0.

A trace with *--values* also has the column _value_: the bytes as one little-endian number, in
hex with two digits for each. One with *--physical* has _physical_. Both are empty where
they are not known.

JSON lines (also *--json*) have the first five columns as members, with _pid_ and
_window_. Where they apply there are _bytes_ (an instruction's), _lane_, _value_, _physical_,
_element_size_ and _backward_, and an event's fields by name.
*tracerd-trace*(5) defines the events.

# OPTIONS

A record must pass every filter. A filter that is repeated takes any of its
values. *trace-report*(1) has *--function*, *--module*, *--object*, *--thread* and
the like. With the first three or *--address*, events appear only if *--kind* names them.

*-k*, *--kind* _LIST_
	*instr*, *read*, *write*, *prefetch*, *flush*, or an event such as *syscall*
	or *thread_start*. *access* and *event* name those groups.

*-a*, *--address* _RANGE_
	Records that overlap _ADDRESS_, _START_-_END_ (without _END_), or
	_START_+_LENGTH_.

*-n*, *--limit* _N_
	Stop after _N_ lines.

*-d*, *--disassemble*
	Add the instruction, in Intel syntax.

*-s*, *--symbols*
	Add function and source line to CSV and JSON. Text always has them.

*--time*
	Add the thread's latest timestamp, from the start of the trace, and its CPU.
	CSV and JSON give nanoseconds.

# EXAMPLE

This loads the accesses of *app.trace* into pandas, and prints the five cache
lines that are written most, with the number of threads that write each.

```
import subprocess

import pandas

dump = subprocess.Popen(
    ["trace-report", "dump", "--format", "csv", "--kind", "access", "app.trace"],
    stdout=subprocess.PIPE)
accesses = pandas.read_csv(
    dump.stdout, converters={"address": lambda text: int(text, 16)})

writes = accesses[accesses.kind == "write"]
lines = writes.groupby(writes.address // 64 * 64).agg(
    writes=("size", "count"), threads=("tid", "nunique"))
print(lines.nlargest(5, "writes").rename(index=hex))
```

For more records than fit in memory, filter them, or give *read_csv* a
_chunksize_. *tracerd-python*(3) is much faster than any text.

# SEE ALSO

*trace-report*(1), *tracerd-accesses*(7)
