/*
 * libtracerd: reads traces. See tracerd-reader(3), and tracerd-trace(5) for the file format.
 *
 * Enum values are never renumbered, and structs only grow at their end; struct tracerd_record never
 * grows. Ignore kinds and flags that you do not know. The library never prints or exits.
 */
#ifndef TRACERD_H
#define TRACERD_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An event's fields are listed in order. Fields that an older writer left out read as 0. */
enum tracerd_kind {
	TRACERD_INSTR = 0,
	TRACERD_READ = 1,
	TRACERD_WRITE = 2,
	TRACERD_PREFETCH = 3,
	TRACERD_FLUSH = 4,
	/* A run of `size` instructions from `address`: the first ones of record.block. */
	TRACERD_BLOCK = 5,
	/* The next `size` bytes, up to 8, of what the access before it read or wrote: `value`. */
	TRACERD_VALUE = 6,

	TRACERD_THREAD_START = 16, /* creator's tid or 0, stack pointer, pc; data: name */
	TRACERD_THREAD_END = 17,   /* enum tracerd_thread_end, wait status */
	TRACERD_FORK = 18,	   /* child's pid, clone flags */
	TRACERD_EXEC = 19,	   /* former tid; data: executable's path */
	/* Mapping id. Replaces whatever was in its range. Existing mappings come first in a trace.
	 */
	TRACERD_MAP = 20,
	TRACERD_UNMAP = 21,	     /* start, length */
	TRACERD_SYSCALL = 22,	     /* number, six arguments, enum tracerd_syscall_abi */
	TRACERD_SYSCALL_RETURN = 23, /* number, result */
	/* Number, si_code, interrupted pc, fault address, handler's pc or 0 if none runs. */
	TRACERD_SIGNAL = 24,
	TRACERD_SIGNAL_RETURN = 25, /* pc at which the thread resumes */
	TRACERD_WINDOW_START = 26,  /* window id, from 0; a burst's planned nanoseconds */
	TRACERD_WINDOW_END = 27,    /* window id */
	TRACERD_LOSS = 28,	    /* enum tracerd_loss, count (1 if unknown), pc or 0 */
	TRACERD_RSEQ_ENTER = 29,    /* start pc, end pc, abort pc */
	TRACERD_RSEQ_ABORT = 30,    /* interrupted pc, abort pc */
	/* Each precedes its instruction and accesses. Stack snapshot id, latency, data source. */
	TRACERD_SAMPLE = 31,
	/* Stack snapshot id, watch index, value, bytes of the value that were read, enum
	 * tracerd_hit_flag. */
	TRACERD_WATCH_HIT = 32,
	/* Address, size, stack id, enum tracerd_family, flags; at the call's return. */
	TRACERD_ALLOCATE = 33,
	/*
	 * Address, stack id, enum tracerd_family, for mmap and brk a size, and 1 if it is to be
	 * resized; at the call's entry.
	 */
	TRACERD_FREE = 34,
	/* The thread's accesses between these two are the allocator's own. */
	TRACERD_ALLOCATOR_ENTER = 35,
	TRACERD_ALLOCATOR_LEAVE = 36,
	TRACERD_CRASH = 37,	    /* data: the report, as JSON */
	TRACERD_AFFINITY = 38,	    /* tid; data: CPU bitmap */
	TRACERD_MEMORY_POLICY = 39, /* mode, start, length (0: the thread's); data: node bitmap */
	TRACERD_PLACEMENT = 40,	    /* start, length, node, page size if known to be huge */
	/* Address, size: the allocator has told the program that it may use this much. */
	TRACERD_USABLE_SIZE = 41,
	/* address: the program frees this block, which may be one of TRACERD_NOTE_BLOCKS */
	TRACERD_RELEASE = 42,
	/*
	 * What a string routine is defined to read: address and size, twice. Its pc, and its stack
	 * pointer if the call is still to return, which it does from there.
	 */
	TRACERD_STRING_READ = 43,
	/*
	 * Address, size, TRACERD_READ or TRACERD_WRITE, syscall number, argument from 1, the size
	 * that the call was allowed, pc, and 1 if it is a structure that may have padding.
	 */
	TRACERD_KERNEL_ACCESS = 44,
	/* enum tracerd_offload_action, stack id, size, subject, source, 1 if nested; data: JSON */
	TRACERD_OFFLOAD_CALL = 45,
	TRACERD_OFFLOAD_RETURN = 46, /* result; a nested call has none */
	/* Number of the scan for leaks; 0 before it, and 1 once its notes are in the trace. */
	TRACERD_HEAP_SCAN = 47,
	/* Window id, and the nanoseconds that all traced processes have run in user mode so far. */
	TRACERD_BURST_START = 48,
	/* The same two; then instructions that were only counted, and the nanoseconds they took. */
	TRACERD_BURST_END = 49,
	/* id: those TRACERD_NOTE_BLOCKS and TRACERD_NOTE_BLOCK_NAMES now hold for this space */
	TRACERD_CENSUS = 50,
	/* Address and size of a page, and its physical address or 0; before the accesses to it. */
	TRACERD_PHYSICAL = 51,
};

enum tracerd_offload_action {
	TRACERD_OFFLOAD_MAP = 0,
	TRACERD_OFFLOAD_UNMAP = 1,
	TRACERD_OFFLOAD_LAUNCH = 2,  /* subject: the kernel's handle, or its symbol on the host */
	TRACERD_OFFLOAD_COPY = 3,    /* size bytes, from source to subject */
	TRACERD_OFFLOAD_LOOK_UP = 4, /* a kernel by name; the result is its handle */
	TRACERD_OFFLOAD_WAIT = 5,
};

/*
 * As a placement's node: the pages of this range may be present, but have not been looked for yet.
 * It replaces the last such range of the address space.
 */
#define TRACERD_NODE_NOT_ASKED UINT64_MAX

enum tracerd_thread_end {
	TRACERD_END_EXITED = 0,
	TRACERD_END_DETACHED = 1,
	TRACERD_END_EXEC = 2, /* it, or another thread, called exec */
};

enum tracerd_syscall_abi {
	TRACERD_ABI_X86_64 = 0,
	TRACERD_ABI_I386 = 1,
};

enum tracerd_loss {
	TRACERD_LOSS_SAMPLES = 0,
	TRACERD_LOSS_THROTTLED = 1,
	TRACERD_LOSS_UNTRACED_CODE = 2, /* the thread ran instructions that are not recorded */
	TRACERD_LOSS_ACCESSES = 3,	/* an instruction's accesses cannot be known */
};

enum tracerd_hit_flag {
	/* The access is given as the watched bytes that trapped, of which it touched at least one.
	 */
	TRACERD_HIT_EXTENT_UNKNOWN = 1 << 0,
	/* The value was in memory shortly afterwards, with no hit in between. */
	TRACERD_HIT_VALUE_READ_LATER = 1 << 1,
	/* A loss follows in place of an instruction. */
	TRACERD_HIT_NO_INSTRUCTION = 1 << 2,
	/* The instruction is in code that the program can rewrite, as that was shortly afterwards.
	 */
	TRACERD_HIT_CODE_READ_LATER = 1 << 3,
};

/* A block must be freed by a function of the family that made it. */
enum tracerd_family {
	TRACERD_FAMILY_MALLOC = 0,
	TRACERD_FAMILY_NEW = 1,
	TRACERD_FAMILY_NEW_ARRAY = 2,
	TRACERD_FAMILY_ANY = 3, /* one function serves as several of those above */
	TRACERD_FAMILY_MMAP = 4,
	TRACERD_FAMILY_BRK = 5,
	/* From here on they are named by the header's `pools`. Their blocks may lie inside others.
	 */
	TRACERD_FAMILY_FIRST_POOL = 16,
};

enum tracerd_allocation_flag {
	/* The 8 bytes on either side of the block belong to the allocator. */
	TRACERD_ALLOCATION_GUARDED = 1 << 0,
	/* A realloc has failed: the block that it freed lives on as it was. The size is 0. */
	TRACERD_ALLOCATION_RESTORED = 1 << 1,
	/* It is known to promise nothing of the new bytes, as malloc does and calloc does not. */
	TRACERD_ALLOCATION_UNWRITTEN = 1 << 2,
	TRACERD_ALLOCATION_ANONYMOUS = 1 << 3, /* a mapping of no file, and no stack */
};

enum tracerd_branch {
	TRACERD_BRANCH_NONE = 0,
	TRACERD_BRANCH_JUMP = 1,
	TRACERD_BRANCH_CONDITIONAL = 2,
	TRACERD_BRANCH_INDIRECT_JUMP = 3,
	TRACERD_BRANCH_CALL = 4,
	TRACERD_BRANCH_INDIRECT_CALL = 5,
	TRACERD_BRANCH_RETURN = 6,
	TRACERD_BRANCH_SYSCALL = 7,
};

enum tracerd_instruction_flag {
	TRACERD_INSTRUCTION_LOCKED = 1 << 0,
	TRACERD_INSTRUCTION_REP = 1 << 1,
	TRACERD_INSTRUCTION_GATHER = 1 << 2, /* or scatter */
	TRACERD_INSTRUCTION_MASKED = 1 << 3,
	/* It touches memory in a way that the trace does not describe. Each run counts as lost. */
	TRACERD_INSTRUCTION_OPAQUE = 1 << 4,
};

enum tracerd_mapping_flag {
	TRACERD_MAPPING_READ = 1 << 0,
	TRACERD_MAPPING_WRITE = 1 << 1,
	TRACERD_MAPPING_EXECUTE = 1 << 2,
	TRACERD_MAPPING_SHARED = 1 << 3,
};

struct tracerd_mapping {
	uint32_t id; /* from 1 */
	uint32_t flags;
	uint64_t start, end, offset;
	uint64_t device, inode;
	const char *path; /* as in /proc/PID/maps; "" if anonymous. Untrusted bytes */
};

/* One for each distinct mapping, pc and bytes. It lives as long as the trace is open. */
struct tracerd_instruction {
	uint64_t pc;
	uint64_t target;		       /* of a direct branch or call */
	const struct tracerd_mapping *mapping; /* NULL if unknown */
	uint32_t index;			       /* dense, from 0: a key for arrays */
	uint8_t branch;			       /* enum tracerd_branch */
	uint8_t flags;
	uint8_t length;
	uint8_t bytes[15];
};

/* Accesses that every run makes: all but those of TRACERD_WANT_VARYING_ACCESSES. */
struct tracerd_fixed_accesses {
	uint32_t count[4]; /* by kind - TRACERD_READ */
	uint64_t bytes[4];
};

/* Instructions that run in this order, also through direct branches. It lives as long as the trace.
 */
struct tracerd_block {
	uint32_t index; /* dense, from 0 */
	uint32_t count;
	const struct tracerd_instruction *const *instructions;
	/* fixed[i] is the sum over instructions 0 to i. */
	const struct tracerd_fixed_accesses *fixed;
};

#define TRACERD_EVENT_FIELDS 16

struct tracerd_event {
	uint64_t fields[TRACERD_EVENT_FIELDS];
	const void *data; /* not aligned; followed by a zero byte */
	size_t data_size;
};

enum tracerd_record_flag {
	TRACERD_RECORD_BACKWARD = 1 << 0, /* a rep that ran from its highest address down */
	TRACERD_RECORD_LANE = 1 << 1,	  /* one lane of a gather or scatter */
	/* A layout event that another share owns: apply it, but do not count it. */
	TRACERD_RECORD_OTHER_SHARE = 1 << 2,
	/* The first active lane. A block can hold one gather many times, with no record between. */
	TRACERD_RECORD_FIRST_LANE = 1 << 3,
};

struct tracerd_record {
	uint16_t kind;
	uint8_t flags;
	uint8_t lane;	       /* with TRACERD_RECORD_LANE */
	uint32_t element_size; /* of a rep or a masked access; else 0 */
	union {
		uint64_t address;
		uint64_t value; /* little-endian */
	};
	uint64_t size;
	union {
		const struct tracerd_instruction *instruction; /* an instruction or its access */
		const struct tracerd_block *block;
		const struct tracerd_event *event; /* valid as long as the batch */
	};
};

/* Consecutive records of one thread. An instruction and its accesses are never split. */
struct tracerd_batch {
	const struct tracerd_record *records;
	size_t count;
	uint32_t pid, tid;
	uint32_t thread; /* dense, from 0, in order of start; a reused tid gets a new one */
	uint32_t space;	 /* address space: dense, from 0; a fork or an exec makes a new one */
	uint32_t cpu;	 /* UINT32_MAX if unknown */
	uint64_t window;
	uint64_t time; /* nanoseconds from the start of the trace, at or before the first record */
	size_t events; /* how many of the records are events */
};

enum tracerd_status {
	TRACERD_OK = 0,
	TRACERD_END = 1,
	TRACERD_ERROR_SYSTEM = -1,
	TRACERD_ERROR_NOT_A_TRACE = -2,
	TRACERD_ERROR_NEWER_VERSION = -3,
	TRACERD_ERROR_CUT = -4, /* all whole chunks were delivered first */
	TRACERD_ERROR_DAMAGED = -5,
	TRACERD_ERROR_INVALID_ARGUMENT = -6,
};

enum tracerd_want {
	TRACERD_WANT_INSTRUCTIONS = 1 << 0,
	TRACERD_WANT_ACCESSES = 1 << 1,
	TRACERD_WANT_EVENTS = 1 << 2,
	TRACERD_WANT_BLOCKS = 1 << 3, /* in place of instructions, and much faster */
	/* Only the accesses whose number or size varies: rep, masked, gather, xsave. */
	TRACERD_WANT_VARYING_ACCESSES = 1 << 4,
	/*
	 * The events whose effect lasts, from all shares: THREAD_START, THREAD_END, FORK, EXEC,
	 * MAP, UNMAP, WINDOW_START, WINDOW_END, AFFINITY, MEMORY_POLICY, PLACEMENT, RELEASE, CENSUS
	 * and PHYSICAL.
	 */
	TRACERD_WANT_LAYOUT = 1 << 5,
	TRACERD_WANT_VALUES = 1 << 6, /* of the accesses that are wanted, if the trace has them */
};

enum tracerd_order {
	TRACERD_ORDER_MERGED = 0,     /* all threads, by time */
	TRACERD_ORDER_PER_THREAD = 1, /* each thread in its own order; threads interleave freely */
};

struct tracerd_options {
	size_t size;   /* sizeof(struct tracerd_options) */
	uint32_t want; /* 0: instructions, accesses and events */
	uint32_t order;
	/*
	 * Deliver only every `shares`-th chunk, from `share`: one reader for each core. 0: all.
	 * Each record goes to exactly one share. All see the same indices, mappings, notes and
	 * footer, and batches that are right in every field. To follow the address space or the
	 * threads, a share needs TRACERD_WANT_LAYOUT.
	 */
	uint32_t share, shares;
};

struct tracerd_reader;

/*
 * Reads from a file or a pipe, and leaves fd open. A file is read from its offset, which does not
 * move, so readers can share one fd. *reader is set on failure too, for tracerd_reader_error(), and
 * must be closed. options may be NULL.
 */
enum tracerd_status tracerd_reader_open(int fd, const struct tracerd_options *options,
					struct tracerd_reader **reader);
void tracerd_reader_close(struct tracerd_reader *reader);

/* TRACERD_OK with a batch that is valid until the next call, TRACERD_END, or an error. */
enum tracerd_status tracerd_reader_next(struct tracerd_reader *reader,
					const struct tracerd_batch **batch);
/* One line on the last error. */
const char *tracerd_reader_error(const struct tracerd_reader *reader);

/* JSON objects; tracerd-trace(5) lists their members. The footer is NULL until TRACERD_END. */
const char *tracerd_reader_header(const struct tracerd_reader *reader);
const char *tracerd_reader_footer(const struct tracerd_reader *reader);

/* NULL for an id that the trace has not defined so far. */
const struct tracerd_mapping *tracerd_reader_mapping(const struct tracerd_reader *reader,
						     uint32_t id);

/* Facts that belong to no thread, each stored once under a type and an id. */
enum tracerd_note_type {
	TRACERD_NOTE_MODULE = 1, /* id: a mapping's. JSON: build id and what else names the file */
	TRACERD_NOTE_STACK = 2,	 /* 64-bit pcs, innermost first */
	TRACERD_NOTE_SNAPSHOT_STACK = 3, /* id: a snapshot's. The 64-bit id of its stack */
	TRACERD_NOTE_BLOCKS = 4,      /* the heap blocks that a census found; id 0 is an attach's */
	TRACERD_NOTE_BLOCK_NAMES = 5, /* the same id. JSON: what those are called */
	TRACERD_NOTE_JIT_MAP = 6,     /* id: a pid. The text of its perf-PID.map */
	TRACERD_NOTE_SCAN = 7,	      /* id: a TRACERD_HEAP_SCAN's. JSON: how it went */
	TRACERD_NOTE_UNREACHED = 8,   /* id: that times 2^32, plus a piece's number */
	TRACERD_NOTE_DROPPED =
		9, /* id 0: the 64-bit time up to which a flight recorder lacks accesses */
};

/* NULL if there is none so far. The bytes are 8-byte aligned, have a zero byte after them, and live
 * as long as the trace. */
const void *tracerd_reader_note(const struct tracerd_reader *reader, uint32_t type, uint64_t id,
				size_t *size);

/* Bytes of the input consumed so far. */
uint64_t tracerd_reader_position(const struct tracerd_reader *reader);

#ifdef __cplusplus
}
#endif

#endif
