/*
 * The memory that the worker shares with a translated target, all in one sealed memfd:
 *
 *	lookup tables | hot code | cold code | thread area | thread area | ...
 *	\-------- read and execute --------/ \------ read and write ------/
 *
 * A thread area holds the thread's slots, which its GS base points to while it is in the cache, and
 * its ring. The target can write all of it, so the worker never reads code or tables back, and
 * checks what it takes from a thread area.
 */
#pragma once

#include "common/x86/data.h"
#include "daemon/worker/engines/x86/exact/marks.h"
#include "daemon/worker/observers/watches.h"

#include <poll.h>
#include <stddef.h>
#include <sys/stat.h>
#include <ucontext.h>

/* Translated code either logs runs or only counts instructions. Each has its own lookup table. */
enum flavour {
	FLAVOUR_LOGGING,
	FLAVOUR_COUNTING,
	FLAVOURS,
};

/* How a thread gets through the code at a pc. */
enum entry_kind {
	ENTRY_MISSING,
	ENTRY_LINKED,	/* other blocks jump straight to its code */
	ENTRY_ASSISTED, /* it is reached by the doorbell, as the worker logs its first values */
	ENTRY_CHECKED,	/* so is this one, for the reason in `check` */
	ENTRY_RARE,	/* it has no code; see rare.h */
	ENTRY_UNHOSTED, /* the instruction cannot run while we are here */
};

enum check {
	CHECK_NONE,
	CHECK_BYTES, /* they can change, and the thread itself cannot read them */
	CHECK_KEYS,  /* wrpkru may lock the thread out of our memory */
	CHECK_STORE, /* see sequences_must_inspect() */
	CHECK_HOOK,  /* see hook_needs_details() */
};

/* Reasons for which a target cannot host a code cache, of those that several places find. */
#define OBSTACLE_CLOCK "it has turned the time stamp counter off"
#define OBSTACLE_GS "it uses the GS segment"
#define OBSTACLE_KEY "it denies itself protection key 0, which our memory has"

#define WORD ((int32_t)sizeof(uint64_t))

/* Indexed by the low 16 bits of a branch target. Each is aligned to its size. */
#define TABLE_ENTRIES 65536
#define TABLE_BYTES ((size_t)TABLE_ENTRIES * sizeof(uint64_t))
#define TABLES_BYTES (FLAVOURS * TABLE_BYTES)

/*
 * Between blocks two registers are ours, and the program's values for them are in the slots. They
 * are the two that compilers use last. The cursor is where the next run goes, or the count.
 */
#define CURSOR X86_R11
#define SCRATCH X86_R10

/*
 * A block starts by testing whether bits 8 to 15 of the cursor are zero, which needs no flags. So a
 * segment begins 256 bytes into a 64 KiB window, and its last run spills into the next window's
 * 256.
 */
#define SEGMENT_BYTES 65536
#define SEGMENT_MARGIN 256
#define MIN_SEGMENTS 2
#define MAX_SEGMENTS 128
/* Tables by segment number are indexed by its low byte, which also needs no flags. */
#define SEGMENT_TABLE_ENTRIES 256

_Static_assert((1 + BLOCK_MAX_VALUES) * sizeof(uint64_t) <= SEGMENT_MARGIN, "a run must fit");

#define RING_OFFSET SEGMENT_BYTES
#define AREA_BYTES(segments) ((size_t)((segments) + 2) * SEGMENT_BYTES)
/* Odd enough to tell a GS base that a killed worker left from one of the program's own. */
#define SLOTS_OFFSET 0x7c0

/*
 * Just under where the kernel puts executables. The mmap area does not reach down here, so the
 * program's own addresses stay what they were, and the sanitizers count it as the program's memory.
 */
#define HOME_START UINT64_C(0x550000000000)
#define HOME_END UINT64_C(0x555500000000)

/* For the pc in the slots. */
enum question {
	QUESTION = 1,
	QUESTION_WITH_LANDING,
};

/* What becomes of a direct call if a stop interrupts it. */
enum in_call {
	IN_SLOW_CALL = 1, /* that is up to a file system */
	IN_WAKEABLE_CALL, /* it can be made again, or continued */
};

/* See direct.h. The worker sets the first four. */
struct direct_slots {
	uint64_t is_on;
	uint64_t bell, life_sign; /* the addresses of a bell_word, and of the robust word's byte */
	uint64_t is_recalled;	  /* no further call may begin */
	uint64_t is_waiting;	  /* for the worker's interrupt */
	uint64_t in_call;	  /* enum in_call, or 0 */
	uint64_t calls;
	uint32_t bell_word; /* only the first area's is used */

	/* Of the present call. */
	uint64_t is_trial, result, r11_after;
	struct {
		uint64_t ticks, cpu;
	} began, ended;
	struct pollfd probe;
	struct statx file;
};

struct slots {
	uint64_t gprs[X86_GPR_COUNT];
	uint64_t flags;	 /* as lahf and seto give them */
	uint64_t pc;	 /* native */
	uint64_t resume; /* in the cache */
	uint64_t cursor;
	uint64_t fs_base;
	uint64_t own_address, all_signals;

	/* For restartable sequences. */
	uint64_t rseq_pointer; /* where the kernel looks for this thread's descriptor */
	uint64_t section_pc;
	uint64_t rcx_borrowed;
	uint64_t unused_rseq_pointer;

	/* The allocator's call whose return is awaited: its negated stack pointer and HOOK_OUT. */
	uint64_t awaited_sp, awaited_out;
	uint64_t outer_sp, outer_out; /* of one around it that has a HOOK_OUT too */
	uint64_t needs_help;  /* the worker is to do what comes before the block's first instruction
			       */
	uint64_t last_branch; /* where only calls are logged: the offset of an indirect one */
	uint64_t is_multithreaded; /* other threads may race with its calls */

	uint64_t sampled[X86_GPR_COUNT]; /* see BEHIND_SAVED */

	/* While a loop only counts: where its mark is. And the count that the next starts with. */
	uint64_t loop_mark, loop_count;

	/* A thread that needs code asks here, if the worker is listening, and waits a little. */
	_Alignas(64) uint64_t question;
	uint64_t answer;		  /* where to go on */
	uint64_t patience, more_patience; /* turns of the wait; 0 if nobody listens */

	_Alignas(64) struct direct_slots direct;

	/* Finished segments. The thread rings the doorbell once this reaches the limit. */
	_Alignas(64) uint64_t produced;
	_Alignas(64) uint64_t limit;
	_Alignas(64) uint64_t segment_ends[SEGMENT_TABLE_ENTRIES];
	uint64_t next_segments[SEGMENT_TABLE_ENTRIES];
	/* For emit_link_test(). An address of 0 ends them. */
	struct watch_link links[WATCH_MAX_LINKS + 1];
	uint8_t lower_case[UINT8_MAX + 1];

	/* For --values; see emit/data.h. */
	struct {
		uint64_t gprs[X86_GPR_COUNT], flags;
		uint64_t changed; /* a bit for each of those registers */
	} outcome;
	_Alignas(64) uint8_t stage[X86_STAGE_BYTES];

	/* For the way out when the worker has died; see syscall_doorbell.c. */
	ucontext_t exit_context;
	_Alignas(64) uint8_t exit_xsave[];
};

#define SLOT(name) ((int32_t)offsetof(struct slots, name))
#define GPR_SLOT(gpr) (SLOT(gprs) + (int32_t)sizeof(uint64_t) * (gpr))

/* A mark has a negative word in place of a run word, and its fields as the values. */
static inline uint64_t mark_word(enum mark kind, unsigned fields)
{
	return run_word(~(uint64_t)kind, fields);
}

static inline bool is_mark(uint64_t word)
{
	return (int64_t)word < 0;
}

static inline uint64_t mark_kind(uint64_t word)
{
	return ~word >> RUN_VALUE_BITS;
}

#define STAMP_BYTES (STAMP_WORDS * (int32_t)sizeof(uint64_t))

/* The mark of a branch or a function's entry has three fields, used or not. */
#define CALL_MARK_WORDS 4
#define HOOK_MARK_WORDS ((int)(1 + HOOK_FIELDS))

/*
 * A loop whose values have strides logs two runs, and then only counts instructions. This follows
 * those runs. The count goes on from loop to loop, and the segment ends when it reaches 0.
 */
struct loop_mark {
	uint64_t word;
	uint64_t run; /* the word of those two */
	uint64_t first_count, last_count;
};

#define LOOP_MARK_WORDS (sizeof(struct loop_mark) / sizeof(uint64_t))
#define LOOP_MAX_VALUES ((SEGMENT_MARGIN / WORD - LOOP_MARK_WORDS) / 2 - 1)
/* About as many instructions as fill a segment elsewhere, so that time is stamped as often. */
#define LOOP_BUDGET (UINT64_C(1) << 18)
