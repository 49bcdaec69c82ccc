tracerd-objects(7)

# NAME

tracerd-objects - how memory gets its names in the source

# DESCRIPTION

Reports count each access under an _object_, and where they can, under a _field_ of
it. Names and types need DWARF, so build with *-g*; any optimisation will do.

An access counts for the first of these kinds that holds its address at that time.
Each process has its own objects, and a forked child inherits its parent's.

[[ *Kind*
:[ *Is*
|  heap
:  All blocks from one allocation stack, or with one name
|  global
:  A variable in a symbol table, or the main thread's thread-local data
|  stack
:  One thread's stack, with the thread-local data that libc keeps beside it
|  mapping
:  A file, the rest of a module, or what has no name in *[heap]* and anonymous mappings
|  unknown
:  Memory for which the trace has no mapping

# READING A NAME

[[ *Name*
:[ *Means*
|  pressure[]
:  The array that the global *pressure* points to, or holds as a container
|  \*mesh
:  The one structure that *mesh* points to
|  mesh->rows[][]
:  All the arrays that the elements of *mesh->rows* point to
|  chunk%tiles(:)%density(:,:)
:  The same in Fortran
|  residual[] in main
:  The way begins with a variable of that function
|  struct client.buffer[]
:  That member of any such structure
|  struct node
:  Only the type is known, or the blocks form a list or a tree
|  heap block at 0x7f30a0010
:  A block of 16 KiB or more that no variable leads to
|  prices[], heap from main (a.c:30)
:  The blocks that this line allocates, and the variable that gets them
|  grid.cells[].flux
:  A field
|  tally[] in count
:  As a field of a stack: a variable of that function

*std::vector*, *unique_ptr*, *shared_ptr* and the other types of the C++ library,
Fortran's descriptors, Rust's *Vec*, *Box* and slices, and Go's slices are read as
the pointers that they are. A pointer in a union is not followed.

In JSON an object has _name_, _kind_, _address_, _size_ and _space_. A heap object has
its first block's address and its largest one's size, its _type_ if that is known, and
_known_from_: one of the three sources below. A field has _name_, _object_, and on a stack
_tid_.

# FROM THE ALLOCATION

With *trace-attach --allocations*, all blocks from one call stack are an object, with
_site_ for the line. A block from one of the program's own allocators
(*--allocator*) is an object of its own, even inside a block from malloc.

The code that follows the call shows which variable or member gets the block, also
through functions that return it or store it for their caller. If several objects
have one site, each is named by the first caller that tells it apart. That caller
replaces the site if the function only returns the block, and else follows as "via", or
_caller_ in JSON.

# FROM THE CENSUS

An attach begins with a census of the blocks that exist. It is left out without *-o*,
and under *--watch* and *--mode faults*. Of several processes, those after the first get only the
second step, as many as 0.2 s allow.

. While the job runs, *trace-attach* reads the DWARF of the program and of the libraries
  that are not the distribution's. It then walks the chunks of glibc's malloc, in
  all arenas and in their own mappings, for 5 s at most. The trace begins after that.
. While the job is held, it follows typed pointers from globals, from the program's
  thread-locals, and from the open calls of 128 threads. The shortest way from a global or
  from the main thread's outermost call names a block; inner calls come second.

The second step has a fixed budget, of 14,000 pointers and 7 MB, and goes breadth first. Of
an array it reads the first 64 KiB.
Pages that are swapped out or were never touched are not read. A chunk counts only if its
neighbour's header agrees, so a heap that is corrupt or changing gets fewer names. The
trace keeps addresses, sizes and names, and none of the job's data.

A name says what pointed to the block at the attach. Two arrays whose pointers are
swapped later keep their first names. An exact trace sees the block freed, and the name
ends there. Names can carry a mark:

(at the attach)
	The trace does not see frees, as it has samples, or gaps between windows. Blocks that
	came or went within 40 ms before the attach have no name, if the heap is small.

(bounds inferred)
	No allocator has said where the array ends, so it is taken to reach to the next known
	pointer or to the mapping's end. Only instructions that use it with its own type count
	for it. That is so for the arrays in a pool, for the program's own mappings, and for
	the large blocks of jemalloc, tcmalloc and mimalloc, whose tables are not read. JSON has
	_inferred_.

# FROM THE CODE

Other heap memory is named by the instruction that touches it. DWARF says which
registers hold which variables, and *trace-report* follows those through the function's
loads and arithmetic. A structure that a function's own pointer leads to is shown by its type.

Such an object has no bounds, and its size is 0. One array can be several of them, under
the names that it has in several functions. The findings of *trace-report numa* therefore
name the mapping instead; *--allocations* gives them the block.

What *memcpy*, *strlen* and their like touch is named by the caller's argument, in *hot*,
*numa* and *dump*.

# FIELDS

In a global, or in a block whose type is known, the address tells the field. Elsewhere
the instruction does. An access that spans several members counts for the first. Stack
memory with no variable, such as a saved register, has no field.

# SEE ALSO

*trace-report-hot*(1), *tracerd-symbols*(7), *tracerd-performance*(7)
