#include "client/report/analyses/heap/accesses.h"

#include "client/model/heap/story.h"
#include "client/report/analyses/heap/bounds.h"
#include "client/report/framework/trace.h"

#include <inttypes.h>

#define PAGE_BYTES 4096
/* The most that a string routine reads in one turn of its loop, and so past its string. */
#define READ_AHEAD 256
#define RECENT_READS 4
#define MAX_CALLERS 32
#define MAX_DEPTH 4096

/* What was last found out for one instruction. */
struct memo {
	const struct heap *heap;
	uint64_t changes, start, end; /* while the heap has not changed, this range is fine */
	uint8_t role;		      /* enum code_role, plus 1; 0 until it is needed */
};

struct caller {
	uint64_t pc, slot;
};

struct checked_thread {
	bool in_allocator;
	uint64_t time;
	/* Where the C library has rightly read since the program's own code last ran. */
	uint64_t recent[RECENT_READS];
	unsigned recent_count;
	GArray *callers;
};

/*
 * An access happened between its thread's time stamp and the next. Until that next one, another
 * thread may yet turn out to have allocated the address first.
 */
struct suspect {
	const struct heap *heap;
	uint32_t thread;
	uint64_t address, repeats;
	char *key;
	json_t *finding; /* NULL if the key is known already */
};

struct checker {
	struct ledger *ledger;
	struct dense memos, threads;
	GArray *suspects;
};

static void suspect_clear(void *pointer)
{
	struct suspect *suspect = pointer;

	g_free(suspect->key);
	json_decref(suspect->finding);
}

struct checker *checker_new(struct ledger *ledger)
{
	struct checker *checker = SCOPE_NEW(struct checker, 1);

	checker->ledger = ledger;
	checker->suspects = SCOPE_ARRAY(struct suspect);
	g_array_set_clear_func(checker->suspects, suspect_clear);
	return checker;
}

/* Those of one thread, or of all for UINT32_MAX. */
static void convict(struct checker *checker, uint32_t thread)
{
	for (unsigned i = 0; i < checker->suspects->len;) {
		struct suspect *suspect = &g_array_index(checker->suspects, struct suspect, i);

		if (thread != UINT32_MAX && suspect->thread != thread) {
			i++;
			continue;
		}
		if (!ledger_count_again(checker->ledger, suspect->key))
			ledger_add_finding(checker->ledger, suspect->key,
					   g_steal_pointer(&suspect->finding));
		while (suspect->repeats--)
			ledger_count_again(checker->ledger, suspect->key);
		g_array_remove_index(checker->suspects, i);
	}
}

static void acquit(struct checker *checker, const struct heap *heap, uint32_t allocating_thread,
		   uint64_t start, uint64_t size)
{
	for (unsigned i = checker->suspects->len; i--;) {
		const struct suspect *suspect =
			&g_array_index(checker->suspects, struct suspect, i);

		if (suspect->heap == heap && suspect->thread != allocating_thread &&
		    suspect->address - start < size)
			g_array_remove_index(checker->suspects, i);
	}
}

static json_t *describe_callers(const struct checker *checker, const struct heap *heap,
				const struct checked_thread *thread,
				const struct tracerd_instruction *instruction)
{
	unsigned depth = thread->callers->len;
	json_t *stack = json_array();

	story_add_frames(stack, ledger_module(checker->ledger, instruction->mapping),
			 instruction->pc);
	for (unsigned i = 1; i <= MIN(depth, MAX_CALLERS); i++) {
		uint64_t pc = g_array_index(thread->callers, struct caller, depth - i).pc;

		story_add_frames(stack, heap_module_at(checker->ledger, heap, pc), pc);
	}
	return stack;
}

/* The site of an access in a library is the nearest caller outside it. */
static uint64_t site_of(const struct checker *checker, const struct heap *heap,
			const struct checked_thread *thread,
			const struct tracerd_instruction *instruction)
{
	struct module *module = ledger_module(checker->ledger, instruction->mapping);

	if (!module || module_is_program(module) || !g_str_has_prefix(module_name(module), "libc"))
		return instruction->pc;
	for (unsigned i = thread->callers->len; i--;) {
		uint64_t pc = g_array_index(thread->callers, struct caller, i).pc;

		if (heap_module_at(checker->ledger, heap, pc) != module)
			return pc;
	}
	return instruction->pc;
}

static void accuse(struct checker *checker, const struct heap *heap,
		   const struct tracerd_batch *batch, const struct tracerd_record *access,
		   const struct heap_block *block)
{
	const struct checked_thread *thread =
		DENSE_AT(&checker->threads, struct checked_thread, batch->thread);
	bool is_inside = access->address - block->start < block->life.size;
	const char *kind = is_inside && !block_is_live(block) ? "use-after-free" : "out-of-bounds";
	const char *direction = access->kind == TRACERD_WRITE ? "write" : "read";
	g_autofree char *key = g_strdup_printf("%s %s %" PRIx64 " %" PRIu64, kind, direction,
					       site_of(checker, heap, thread, access->instruction),
					       block->life.allocated.stack);
	json_t *finding = NULL;

	for (unsigned i = 0; i < checker->suspects->len; i++) {
		struct suspect *other = &g_array_index(checker->suspects, struct suspect, i);

		if (other->thread == batch->thread && g_str_equal(other->key, key)) {
			other->repeats++;
			return;
		}
	}
	if (!json_object_get(checker->ledger->findings_by_key, key)) {
		finding = story_begin(kind, batch, access->address);
		json_object_update_new(finding, json_pack("{sssIso}", "access", direction, "size",
							  (json_int_t)access->size, "stack",
							  describe_callers(checker, heap, thread,
									   access->instruction)));
		if (access->flags & TRACERD_RECORD_LANE)
			json_object_set_new(finding, "lane", json_integer(access->lane));
		story_set_block(finding, checker->ledger, heap, block, access->address);
	}

	struct suspect suspect = {heap, batch->thread,	       access->address,
				  0,	g_steal_pointer(&key), finding};

	g_array_append_val(checker->suspects, suspect);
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
static bool is_reading_ahead(const struct checked_thread *thread, const struct heap *heap,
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
		if (address - thread->recent[i] + READ_AHEAD <= UINT64_C(2) * READ_AHEAD)
			return true;
	return address % PAGE_BYTES >= PAGE_BYTES - READ_AHEAD;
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
		memo->role = 1 + code_role_at(checker->ledger->roles,
					      ledger_module(checker->ledger, instruction->mapping),
					      instruction->pc);
	return memo->role - 1;
}

static void check_access(struct checker *checker, const struct heap *heap,
			 const struct tracerd_batch *batch, struct checked_thread *thread,
			 const struct tracerd_record *access)
{
	struct memo *memo = DENSE_AT(&checker->memos, struct memo, access->instruction->index);
	enum code_role role = role_of(checker, memo, access->instruction);
	bool may_read_ahead = role == CODE_READS_AHEAD && access->kind == TRACERD_READ;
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
		    !(may_read_ahead && is_reading_ahead(thread, heap, verdict.block, access)))
			accuse(checker, heap, batch, access, verdict.block);
	}
	if (may_read_ahead)
		thread->recent[thread->recent_count++ % RECENT_READS] = address;
}

/* Calls and returns show in their accesses to the stack, which also undo any that were skipped. */
static void follow_branch(struct checked_thread *thread, const struct tracerd_record *access)
{
	const struct tracerd_instruction *instruction = access->instruction;
	bool is_call = instruction->branch != TRACERD_BRANCH_RETURN;
	GArray *callers = thread->callers;

	if (is_call && access->kind != TRACERD_WRITE)
		return;
	thread->recent_count = 0;
	while (callers->len &&
	       g_array_index(callers, struct caller, callers->len - 1).slot <= access->address)
		callers->len--;
	if (!is_call)
		return;
	if (callers->len == MAX_DEPTH)
		g_array_remove_range(callers, 0, MAX_DEPTH / 2);
	g_array_append_val(callers, ((struct caller){instruction->pc, access->address}));
}

static void take_event(struct checker *checker, struct heap *heap,
		       const struct tracerd_batch *batch, struct checked_thread *thread,
		       const struct tracerd_record *record)
{
	const uint64_t *fields = record->event->fields;

	if (record->kind == TRACERD_ALLOCATOR_ENTER || record->kind == TRACERD_ALLOCATOR_LEAVE)
		thread->in_allocator = record->kind == TRACERD_ALLOCATOR_ENTER;
	else if (record->kind == TRACERD_ALLOCATE)
		acquit(checker, heap, batch->thread, fields[0], fields[1]);
	else if (record->kind == TRACERD_WINDOW_END)
		thread->callers->len = 0;
	ledger_take(checker->ledger, heap, batch, record);
}

void checker_take(struct checker *checker, const struct tracerd_batch *batch, bool is_selected)
{
	struct checked_thread *thread =
		DENSE_AT(&checker->threads, struct checked_thread, batch->thread);
	struct heap *heap = ledger_heap(checker->ledger, batch);

	if (!thread->callers)
		thread->callers = SCOPE_ARRAY(struct caller);
	if (batch->time > thread->time)
		convict(checker, batch->thread);
	thread->time = batch->time;
	ledger_look_ahead(heap, batch);
	FOR_EACH_RECORD (record, batch) {
		if (record_is_event(record))
			take_event(checker, heap, batch, thread, record);
		if (!record_is_read_or_write(record))
			continue;
		if (is_selected && !thread->in_allocator && heap->changes)
			check_access(checker, heap, batch, thread, record);
		if (record->instruction->branch >= TRACERD_BRANCH_CALL)
			follow_branch(thread, record);
	}
}

void checker_finish(struct checker *checker)
{
	convict(checker, UINT32_MAX);
}
