tracerd-python(3)

# NAME

tracerd-python - read memory traces as NumPy arrays

# SYNOPSIS

```
import tracerd

for batch in tracerd.open("job.trace").accesses():
    batch["tid"], batch["kind"], batch["pc"], batch["address"], batch["size"]
```

# INSTALLING

*pip install .* at the top of a checkout installs the package, and so does a git URL. It needs
Python 3.9, a C compiler, and the headers of zstd and xxHash, but none of the tracer's other
libraries, and downloads nothing but NumPy. *CC*, *CFLAGS* and *LDFLAGS* are heeded. It holds its own copy of *tracerd-reader*(3), and reads the same traces.

# DESCRIPTION

*tracerd.open*(_path_) gives a *Trace*; *-* is stdin. Each method reads it from the start, so a
pipe serves only one. A batch is a structured array of _batch_size_ rows, 16,384 by default, in
order of time. It is filled in C, and is yours to keep. A trace that is cut or damaged gives all
its good rows, and then raises *TraceError*. *tracerd-performance*(7) has the rate.

*accesses*(_values_, _physical_, _objects_, _share_, _batch_size_)
	A row for each read, write, prefetch and flush. With _share_=(_i_, _n_) it gives only one
	part of _n_, for as many threads or processes; see *tracerd-reader*(3).

*instructions*(_physical_, _share_, _batch_size_)
	A row for each instruction, with its own address and length.

*records*(_values_, _physical_, _batch_size_)
	Instructions, each followed by its accesses, and markers, all in their order.

*markers*(_name_...)
	A *Marker* for each event, or for those with these names, such as _syscall_. It has _name_,
	_kind_, _pid_, _tid_, _time_, _data_, the named _fields_, and all of them in order as
	_values_. *tracerd-trace*(5) lists the events.

*allocations*(_batch_size_)
	Of a trace with *--allocations*: rows with _kind_ (*Kind.ALLOCATE* or *Kind.FREE*), _address_,
	_size_, _family_, _stack_, _time_, _tid_ and _pid_. *stack*(_number_) gives the pcs of one.

*code*()
	For each number in the column _instruction_: its _pc_, its bytes as _code_, the path of its
	_module_, and its _offset_ in that file.

*names*()
	Arrays of text. The column _instruction_ indexes _functions_, _locations_ and _modules_, and
	the column _object_ indexes _objects_ and _fields_.

*header*, *footer*
	As dictionaries; see *tracerd-trace*(5).

*names*() and _objects_=True run *trace-report*(1), from *PATH* or *TRACERD_REPORT*, and go at
its speed. They need the traced program's files, as it does.

# COLUMNS

_tid_, _pid_, _pc_, _address_, _size_
	As in *trace-report-dump*(1). All columns are unsigned.

_kind_
	A number of *tracerd.Kind*: *INSTR*, *READ*, *WRITE*, *PREFETCH* or *FLUSH*, from 0 to 4. From
	16 on, a marker's.

_time_
	Nanoseconds from the start, at the thread's latest time stamp.

_instruction_
	A number for each distinct instruction, from 0.

_flags_, _lane_, _branch_
	As in _tracerd.h_; the last is the instruction's.

_value_, _value_rest_, _value_size_
	With _values_=True: the first 8 bytes that were read or written, 7 further words, and how
	many bytes of those are known. That is 0 for an access without a value.

_physical_
	With _physical_=True: the physical address, or 0 if it is not known.

_object_
	With _objects_=True: a number for the data object or field.

# EXAMPLES

The commonest strides, each from one access to the next by the same instruction:

```
import tracerd
import numpy as np
from collections import Counter

strides, latest = Counter(), None
for batch in tracerd.open("job.trace").accesses():
    rows = batch if latest is None else np.concatenate([latest, batch])
    rows = rows[np.lexsort((rows["kind"], rows["pc"], rows["tid"]))]
    keys = rows[["tid", "pc", "kind"]]
    goes_on = keys[1:] == keys[:-1]
    steps = np.diff(rows["address"].astype(np.int64))[goes_on]
    strides.update(dict(zip(*np.unique(steps, return_counts=True))))
    latest = rows[np.append(~goes_on, True)]
for stride, count in strides.most_common(10):
    print(stride, count)
```

A pandas table of the cache lines that are written most:

```
import tracerd
import pandas

writes = pandas.concat(
    pandas.DataFrame(batch[batch["kind"] == tracerd.Kind.WRITE])
    for batch in tracerd.open("job.trace").accesses())
lines = writes.groupby(writes.address // 64 * 64).agg(
    writes=("size", "count"), threads=("tid", "nunique"))
print(lines.nlargest(5, "writes").rename(index=hex))
```

A plot of every hundredth access, with the pages side by side:

```
import tracerd
import matplotlib.pyplot as plot
import numpy as np

rows = np.concatenate(
    [batch[::100].copy() for batch in tracerd.open("job.trace").accesses()])
pages = np.unique(rows["address"] // 4096, return_inverse=True)[1]
plot.scatter(100 * np.arange(len(rows)), pages, s=1, c=rows["kind"])
plot.xlabel("access")
plot.ylabel("page")
plot.savefig("addresses.png")
```

Accesses by data object:

```
import tracerd
import numpy as np

trace = tracerd.open("job.trace")
names = trace.names().fields
counts = sum(np.bincount(batch["object"].astype(int), minlength=len(names))
             for batch in trace.accesses(objects=True))
for number in np.argsort(-counts)[:5]:
    print(counts[number], names[number])
```

# SEE ALSO

*tracerd-reader*(3), *trace-attach*(1), *tracerd-accesses*(7), *tracerd-objects*(7)
