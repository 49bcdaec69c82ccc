tracerd-symbols(7)

# NAME

tracerd-symbols - how addresses get names, and names get addresses

# DESCRIPTION

A trace holds no symbols. For each ELF file whose code the target mapped, it holds
the path, the load address and the build id, or a hash of a file that has none.
*trace-attach*(1) and *trace-report*(1) read names from the file itself, with your
rights, and never use the network.

Functions and variables come from the symbol tables. Source lines, inlined frames
and the fields of variables need DWARF, so build with *-g*. Stacks are unwound by
_.eh_frame_, and need no frame pointers. *tracerd-objects*(7) covers the heap and the stack.

Debug sections may be compressed with zlib or zstd. A stripped file's functions are also
read from _.gnu_debugdata_, as Fedora and RHEL leave it. Code that a program has moved
onto huge pages, at the same address, keeps its names.

Generated code is named by the process's _/tmp/perf-PID.map_, if its user wrote that
after it began: *node --perf-basic-prof* and *python3 -X perf* do. *trace-attach* copies
the file, up to 16 MiB, to the end of the trace. So *dump* and *hot --folded*, which name
code as they read, may lack those names. An address that was used twice is "a or b".

# FINDING FILES

A file is used only if it has the recorded build id or hash, so a rebuild never gives
wrong names. If there is none, one
warning names the file, and its addresses are shown as offsets such as
*libm.so.6+0x2a41c*, which *addr2line*(1) takes. These are tried in order:

. The recorded path: here, in the target's own root while it lives, and under each
  directory of *TRACERD_SYMBOL_PATH*, a list separated by colons.
. The same for each shorter tail of that path, down to the file's name.
. The copy that *trace-attach* has kept.
. While the target lives: its executable, even if deleted or replaced. Only root can
  reach a deleted library.

After a trace, *trace-attach* copies the files that are not the distribution's, with their
debug information, to _~/.cache/tracerd_ (under *XDG_CACHE_HOME*, if that is set). So a trace
keeps its names after a rebuild. *TRACERD_SYMBOL_CACHE* is the most that the copies may take:
1G by default, or 0 for none. Those that were traced longest ago go first. A file is left out
if it would take half of that, or a twentieth of the free disk space.

To read a trace on another machine, copy the binaries there:

```
TRACERD_SYMBOL_PATH=~/builds/v1:/srv/rootfs trace-report hot job.trace
```

If the debug information is in a separate file, that is looked for by build id, as
_.build-id/xx/yyyy.debug_ under _/usr/lib/debug_ and the directories of
*TRACERD_SYMBOL_PATH*. Then it is looked for by the name in the binary's
_.gnu_debuglink_ section: in those directories, beside the binary, in _.debug_ beside
it, and under _/usr/lib/debug_. Each of these paths is also tried in the target's root,
and with each directory of *TRACERD_SYMBOL_PATH* as the root.
The common files that *dwz*(1) makes are found likewise.
Split DWARF is looked for
where it was built, beside the binary, and in a package that has the binary's name and
_.dwp_. Without it, a build has lines, but no inlined frames or variables.

# NAMING A FUNCTION OR VARIABLE

Options such as *trace-attach --function* and *--watch* take a name in any of these
forms.

[[ *Form*
:[ *Means*
|  step
:  That name; if there is none, that name in any C++ scope, Fortran module or Go package
|  Solver::step
:  All its overloads and template instances
|  Solver::step(int)
:  One overload
|  solve, SOLVE
:  Fortran's external procedure, common block or program, in any case
|  Mesh::relax, spread::<u64>
:  Rust's method, by its type or its trait; one instance of a generic function
|  List.Push, Sum
:  Go's method; a generic function for all types
|  \_ZN6Solver4stepEi
:  That symbol
|  mesh.c:count
:  The one from this source file
|  libm:count
:  The one in this library or program

The program's own definition hides those of libraries. An unknown name gets a list
of similar ones. Where one variable is needed, an ambiguous name gets a list of the
candidates with their addresses, and a thread-local one is refused.

A function that picks its implementation at load time (an ifunc) stands for all of
them. In glibc, *memcpy* and *memmove* share theirs.

# MODULE NOTES

Each executable mapping of an ELF file has a module note in the trace: a JSON
object with these members. Addresses are the target's.

[[ *Member*
:[ *Value*
|  path
:  The file's path, as text; the mapping has the exact bytes
|  build_id
:  The GNU build id in hexadecimal, if the file has one
|  xxh128
:  Otherwise the XXH3 128-bit hash of the whole file
|  bias
:  An address minus this is the address in the file
|  start, end
:  The range of all segments, bss included
|  code_start, code_end
:  The range of the executable segments
|  moved
:  True if the mapping is anonymous, and holds the code of the file at _path_
|  program
:  True for an executable, false for a library
|  tid
:  A thread through which the file could be reached in _/proc_

# SEE ALSO

*trace-attach*(1), *trace-report*(1), *tracerd-objects*(7), *tracerd-trace*(5)
