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
_.eh_frame_, and need no frame pointers. Code without a file, such as a JIT
compiler's, has no names.

# FINDING FILES

A file is used only if it has the recorded build id or hash, so a rebuild never gives
wrong names. If there is none, one
warning names the file, and its addresses are shown as offsets such as
*libm.so.6+0x2a41c*, which *addr2line*(1) takes. These are tried in order:

. The recorded path: here, in the target's own root while it lives, and under each
  directory of *TRACERD_SYMBOL_PATH*, a list separated by colons.
. The same for each shorter tail of that path, down to the file's name.
. While the target lives: its executable, even if deleted or replaced. Only root can
  reach a deleted library.

So to read a trace after a rebuild, or from a container or another machine, keep a
copy of the binaries:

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
Split DWARF (_.dwo_) is not
read, so such a build has lines, but no inlined frames or fields.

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
|  program
:  True for an executable, false for a library
|  tid
:  A thread through which the file could be reached in _/proc_

# SEE ALSO

*trace-attach*(1), *trace-report*(1), *tracerd-trace*(5)
