#include "client/report/analyses/heap/accesses.h"

#include "client/model/calls.h"
#include "client/report/analyses/heap/bounds.h"

#include <inttypes.h>

#define PAGE_BYTES 4096
/* The most that a string routine reads in one turn of its loop, and so past its string. */
#define LONGEST_OVERREAD 256
#define RECENT_READS 4
#define MAX_CALLERS 32

/* What was last found out for one instruction. */
struct memo {
	const struct heap *heap;
	uint64_t changes, start, end; /* while the heap has not changed, this range is fine */
	uint8_t role;		      /* enum code_role, plus 1; 0 until it is needed */
};

struct checked_thread {
	bool in_allocator;
	uint64_t time;
	/* Where the C library has rightly read since the program's own code last ran. */
	uint64_t recent[RECENT_READS];
	unsigned recent_count;
};

/*
 * An access happened between its thread's time stamp and the next. Until that next one, another
 * thread may yet turn out to have allocated the address first.
 */
struct candidate {
	const struct heap *heap;
	uint32_t thread;
	uint64_t address, repeats;
	char *key;
	json_t *finding; /* NULL if the key is known already */
};

static void candidate_clear(void *pointer)
{
	struct candidate *candidate = pointer;

	g_free(candidate->key);
	json_decref(candidate->finding);
}

void checker_init(struct checker *checker, struct program *program)
{
	checker->findings = findings_new(program);
	checker->candidates = SCOPE_ARRAY(struct candidate);
	g_array_set_clear_func(checker->candidates, candidate_clear);
}

/* Those of one thread, or of all for UINT32_MAX. */
static void confirm(struct checker *checker, uint32_t thread)
{
	for (unsigned i = 0; i < checker->candidates->len;) {
		struct candidate *candidate =
			&g_array_index(checker->candidates, struct candidate, i);

		if (thread != UINT32_MAX && candidate->thread != thread) {
			i++;
			continue;
		}
		if (!findings_count_again(checker->findings, candidate->key))
			findings_add(checker->findings, candidate->key,
				     g_steal_pointer(&candidate->finding));
		while (candidate->repeats--)
			findings_count_again(checker->findings, candidate->key);
		g_array_remove_index(checker->candidates, i);
	}
}

static void withdraw(struct checker *checker, const struct heap *heap, uint32_t allocating_thread,
		     uint64_t start, uint64_t size)
{
	for (unsigned i = checker->candidates->len; i--;) {
		const struct candidate *candidate =
			&g_array_index(checker->candidates, struct candidate, i);

		if (candidate->heap == heap && candidate->thread != allocating_thread &&
		    candidate->address - start < size)
			g_array_remove_index(checker->candidates, i);
	}
}

static json_t *describe_callers(struct program *program, const GArray *calls,
				const struct tracerd_instruction *instruction)
{
	json_t *frames = json_array();

	for (unsigned i = 0; i <= MIN(calls->len, MAX_CALLERS); i++) {
		if (i)
			instruction =
				g_array_index(calls, struct open_call, calls->len - i).instruction;
		frames_append(frames, program_module(program, instruction->mapping),
			      instruction->pc);
	}
	return frames;
}

/* The site of an access in a library is the nearest caller outside it. */
static uint64_t site_of(struct program *program, const GArray *calls,
			const struct tracerd_instruction *instruction)
{
	struct module *module = program_module(program, instruction->mapping);

	if (!module || module_is_program(module) || !g_str_has_prefix(module_name(module), "libc"))
		return instruction->pc;
	for (unsigned i = calls->len; i--;) {
		const struct tracerd_instruction *call =
			g_array_index(calls, struct open_call, i).instruction;

		if (program_module(program, call->mapping) != module)
			return call->pc;
	}
	return instruction->pc;
}

static void add_candidate(struct checker *checker, const struct heap *heap,
			  const struct tracerd_batch *batch, const struct tracerd_record *access,
			  const struct heap_block *block)
{
	struct program *program = checker->findings->program;
	const GArray *calls = program_calls(program, batch->thread);
	bool is_inside = access->address - block->start < block->life.size;
	const char *kind = is_inside && !block_is_live(block) ? "use-after-free" : "out-of-bounds";
	const char *direction = access->kind == TRACERD_WRITE ? "write" : "read";
	g_autofree char *key = g_strdup_printf("%s %s %" PRIx64 " %" PRIu64, kind, direction,
					       site_of(program, calls, access->instruction),
					       block->life.allocated.stack);
	json_t *finding = NULL;

	FOR_EACH (struct candidate, other, checker->candidates) {

		if (other->thread == batch->thread && g_str_equal(other->key, key)) {
			other->repeats++;
			return;
		}
	}
	if (!json_object_get(checker->findings->by_key, key)) {
		finding = finding_new(kind, batch, access->address);
		json_object_update_new(
			finding,
			json_pack("{sssIso}", "access", direction, "size", (json_int_t)access->size,
				  "stack", describe_callers(program, calls, access->instruction)));
		if (access->flags & TRACERD_RECORD_LANE)
			json_object_set_new(finding, "lane", json_integer(access->lane));
		finding_set_block(finding, program, heap, block, access->address);
	}

	struct candidate candidate = {heap, batch->thread,	   access->address,
				      0,    g_steal_pointer(&key), finding};

	g_array_append_val(checker->candidates, candidate);
}

static bool overlaps_live_block(const struct heap *heap, const struct tracerd_record *access)
{
	for (enum layer layer = LAYER_STANDARD; layer < LAYERS; layer++) {
		const struct heap_block *block;

		for (uint64_t end = access->address + access->size;
		     end > access->address &&
		     (block = blocks_near(&heap->layers[layer], end - 1).below);
		     end = block->start)
			if (block_is_live(block) && block_end(block) > access->address)
				return true;
	}
	return false;
}

/*
 * A string routine starts in its string, or a little below it, and goes on in whole
 * vectors. So only its first read can show that the string itself is bad.
 */
static bool is_overread(const struct checked_thread *thread, const struct heap *heap,
			const struct heap_block *block, const struct tracerd_record *access)
{
	uint64_t address = access->address;

	if (overlaps_live_block(heap, access))
		return true;
	/* Rounded down, from a string in a block that is older than the trace. */
	if (!heap->is_complete && access->size && address % access->size == 0 &&
	    address + access->size > block_end(block))
		return true;
	for (unsigned i = 0; i < MIN(thread->recent_count, RECENT_READS); i++)
		if (address - thread->recent[i] + LONGEST_OVERREAD <=
		    UINT64_C(2) * LONGEST_OVERREAD)
			return true;
	return address % PAGE_BYTES >= PAGE_BYTES - LONGEST_OVERREAD;
}

/* Compilers widen a load where its alignment shows that it cannot fault. */
static bool is_widened_load(const struct tracerd_record *access, const struct heap_block *block)
{
	return access->kind == TRACERD_READ && block_is_live(block) &&
	       access->address - block->start < block->life.size && !access->element_size &&
	       access->size >= sizeof(uint64_t) && access->address % access->size == 0;
}

static enum code_role role_of(struct checker *checker, struct memo *memo,
			      const struct tracerd_instruction *instruction)
{
	if (!memo->role)
		memo->role = 1 + code_role_at(&checker->findings->code_roles,
					      program_module(checker->findings->program,
							     instruction->mapping),
					      instruction->pc);
	return memo->role - 1;
}

static void check_access(struct checker *checker, const struct heap *heap,
			 const struct tracerd_batch *batch, struct checked_thread *thread,
			 const struct tracerd_record *access)
{
	struct memo *memo = DENSE_AT(&checker->memos, struct memo, access->instruction->index);
	enum code_role role = role_of(checker, memo, access->instruction);
	bool may_overread = role == CODE_OVERREADS && access->kind == TRACERD_READ;
	uint64_t address = access->address;

	if (role == CODE_ALLOCATOR)
		return;
	if (memo->heap != heap || memo->changes != heap->changes || address < memo->start ||
	    address + access->size > memo->end) {
		struct verdict verdict = bounds_judge(heap, address, access->size);

		*memo = (struct memo){verdict.block ? NULL : heap, heap->changes, verdict.start,
				      verdict.end, memo->role};
		if (verdict.block &&
		    (role == CODE_COPIES || !is_widened_load(access, verdict.block)) &&
		    !(may_overread && is_overread(thread, heap, verdict.block, access)))
			add_candidate(checker, heap, batch, access, verdict.block);
	}
	if (may_overread)
		thread->recent[thread->recent_count++ % RECENT_READS] = address;
}

static void take_event(struct checker *checker, const struct heap *heap,
		       const struct tracerd_batch *batch, struct checked_thread *thread,
		       const struct tracerd_record *record)
{
	const uint64_t *fields = record->event->fields;

	if (record->kind == TRACERD_ALLOCATOR_ENTER || record->kind == TRACERD_ALLOCATOR_LEAVE)
		thread->in_allocator = record->kind == TRACERD_ALLOCATOR_ENTER;
	else if (record->kind == TRACERD_ALLOCATE)
		withdraw(checker, heap, batch->thread, fields[0], fields[1]);
	else if (record->kind == TRACERD_WINDOW_END)
		program_calls(checker->findings->program, batch->thread)->len = 0;
	checker->allocations += record->kind == TRACERD_ALLOCATE &&
				layer_of(fields[3]) != LAYER_MAPPINGS &&
				!(fields[4] & TRACERD_ALLOCATION_RESTORED);
	checker->frees += record->kind == TRACERD_FREE && layer_of(fields[2]) != LAYER_MAPPINGS;
	findings_follow(checker->findings, batch, record);
}

void checker_take(struct checker *checker, const struct tracerd_batch *batch, bool is_selected)
{
	struct checked_thread *thread =
		DENSE_AT(&checker->threads, struct checked_thread, batch->thread);
	const struct space *space = program_space(checker->findings->program, batch->space);

	if (batch->time > thread->time)
		confirm(checker, batch->thread);
	thread->time = batch->time;
	heap_prefetch(space->heap, batch);
	FOR_EACH_RECORD (record, batch) {
		if (record_is_event(record))
			take_event(checker, space->heap, batch, thread, record);
		if (!record_is_read_or_write(record))
			continue;
		if (is_selected && !thread->in_allocator && space->heap->changes)
			check_access(checker, space->heap, batch, thread, record);
		if (access_changes_calls(record)) {
			thread->recent_count = 0;
			calls_follow(checker->findings->program, batch->thread, record);
		}
	}
}

void checker_finish(struct checker *checker)
{
	confirm(checker, UINT32_MAX);
}
