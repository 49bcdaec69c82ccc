tracerd-topology(5)

# NAME

tracerd-topology - a machine's CPUs, NUMA nodes, caches and TLBs

# DESCRIPTION

A trace's header describes its machine in the member *topology*, from sysfs and
CPUID. The *--topology* option of *trace-report*(1) takes another machine as one of:

_NODES_*x*_CPUS_
	Such as 4x12: four nodes of twelve CPUs each, with no caches described.

A file with the output of *numactl -H*, of *lscpu*, or of both
	See *PASTED OUTPUT*.

A file with hwloc's XML
	From *lstopo machine.xml*. It is the fullest of the three.

A JSON file
	The object below, or any object that has it under *topology*. To describe a
	server, run this on it:

```
trace-attach -o - -- true | trace-report numa --json - > server.json
```

A directory
	A copy of /sys, of which devices/system/cpu and devices/system/node are read.

# PASTED OUTPUT

Save the mail as it is, in UTF-8. Prompts and prose around the output, quoting with
">", wrapped lists of CPUs, CRLF and a byte-order mark do no harm, also around JSON.
Output that is cut off, or that is of two machines, is an error that names the line.

```
trace-report numa --topology mail.txt app.trace
trace-report cache --topology <(ssh server lstopo --of xml) app.trace
```

[[ *Source*
:[ *CPUs of nodes*
:[ *Memory, distances*
:[ *Caches*
|  numactl -H
:  yes
:  yes
:  no
|  lscpu
:  yes
:  no
:  sizes
|  hwloc
:  yes
:  yes
:  yes

*lscpu* must be in English (*LC_ALL=C*), and without options other than *--bytes*.
Since util-linux 2.34 it prints the rounded sum of each level's caches, and the
roundest size that fits is taken. The rest is assumed, and *trace-report cache*
warns of it: up to 12 ways in L1 and 16 beyond; a core's threads numbered as far
apart as the nodes allow; and, where it prints no count of instances, an L1 and L2 for
each core and an L3 for each socket. A hybrid CPU gets no caches from *lscpu*.

hwloc lists the nearby CPUs for a node that has none. A CPU that several nodes list
goes to the one with the lowest id.

# FORMAT

Lists are the kernel's, such as "0-11,16-27". Ids may have gaps, and offline CPUs are
left out. Only *nodes* is required, with CPUs on one node and memory on one.

```
{
  "cpus": "0-3",
  "nodes": [
    {"id": 0, "cpus": "0,2", "memory": 68719476736, "distances": [10, 21]},
    {"id": 2, "cpus": "1,3", "memory": 68719476736, "distances": [21, 10]}
  ],
  "caches": [
    {"level": 1, "type": "data", "size": 32768, "ways": 8, "line_size": 64,
     "cpus": ["0", "1", "2", "3"]},
    {"level": 3, "type": "unified", "size": 33554432, "ways": 16,
     "line_size": 64, "cpus": ["0,2", "1,3"]}
  ],
  "tlbs": [{"level": 1, "type": "data", "entries": 64, "ways": 4}]
}
```

*nodes*
	In ascending order of *id*, which defaults to the position. *cpus* may be empty.
	*memory* is in bytes; 0 means none, and leaving it out means some. *distances*
	has one number for each node, in order, and defaults to 10 and 20.

*caches*
	One entry for each kind and geometry, so a hybrid CPU has several for a level.
	*cpus* has one list for each physical cache. *type* is data, instruction or
	unified. *assumed* is true if the source gave only the size.

*tlbs*
	Those for 4 KiB pages, of the CPU that *trace-attach* ran on.

# SEE ALSO

*trace-report-numa*(1), *trace-report-cache*(1), *tracerd-trace*(5)
