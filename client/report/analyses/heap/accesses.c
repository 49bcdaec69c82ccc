#include "client/report/analyses/heap/accesses.h"

#include "client/model/findings/blame.h"
#include "client/model/findings/devices.h"
#include "client/report/analyses/heap/bounds.h"
#include "client/report/analyses/heap/fine_bytes.h"

#include <inttypes.h>

#define LEAST_VECTOR_BYTES 16

struct checked_thread {
	bool in_allocator;
	bool has_returned; /* before that, it may be in a string routine whose call was not seen */
	uint64_t routine_sp; /* where the string routine that it is in has its return address, or 0
			      */
	uint64_t time;
};

/* An instruction's access, or one that an event tells of. */
struct access {
	const struct tracerd_batch *batch;
	const struct tracerd_record *record;
	uint64_t address, size;
	bool is_write;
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
	checker->has_string_reads = json_is_true(json_at(program->header, "string_reads"));
	checker->fine = SCOPE_NEW(struct fine_bytes, 1);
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
			findings_add(checker->findings, candidate->heap->space, candidate->key,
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

static json_t *describe(struct program *program, const struct access *access, const char *kind,
			const struct call_trail *trail)
{
	const struct tracerd_record *record = access->record;
	json_t *finding = finding_new(kind, access->batch, access->address);

	json_object_update_new(finding,
			       json_pack("{sssIso}", "access", access->is_write ? "write" : "read",
					 "size", (json_int_t)access->size, "stack",
					 frames_of_trail(program, trail)));
	if (record->kind == TRACERD_KERNEL_ACCESS)
		finding_set_syscall(finding, record->event->fields[3], record->event->fields[4]);
	else if (record->flags & TRACERD_RECORD_LANE)
		json_object_set_new(finding, "lane", json_integer(record->lane));
	return finding;
}

/* kind is NULL for what the block's bounds and life say. */
static void add_candidate(struct checker *checker, const struct heap *heap,
			  const struct access *access, const struct heap_block *block,
			  const char *kind)
{
	struct program *program = checker->findings->program;
	uint32_t thread = access->batch->thread;
	struct call_trail trail;

	calls_trail_at(program, access->batch, access->record, &trail);
	if (trail_is_allocators(checker->findings, &trail))
		return;
	kind = kind
		       ?: access->address - block->start < block->life.size && !block_is_live(block)
			  ? "use-after-free"
			  : "out-of-bounds";

	g_autofree char *key =
		g_strdup_printf("%s %d %" PRIx64 " %" PRIu64, kind, access->is_write,
				trail_site(program, &trail), block->life.allocated.stack);
	json_t *finding = NULL;

	FOR_EACH (struct candidate, other, checker->candidates) {
		if (other->thread == thread && g_str_equal(other->key, key)) {
			other->repeats++;
			return;
		}
	}
	if (!json_object_get(checker->findings->by_key, key)) {
		finding = describe(program, access, kind, &trail);
		finding_set_block(finding, program, heap, block, access->address);
	}

	struct candidate candidate = {heap,   thread, access->address, 0, g_steal_pointer(&key),
				      finding};

	g_array_append_val(checker->candidates, candidate);
}

/* Compilers widen a load where its alignment shows that it cannot fault. */
static bool is_widened_load(const struct tracerd_record *access, const struct heap_block *block)
{
	return block_is_live(block) && access->address - block->start < block->life.size &&
	       !access->element_size && access->size >= sizeof(uint64_t) &&
	       access->address % access->size == 0;
}

/* The loader has string routines of its own, and no symbols for them. */
static bool may_read_ahead(const struct checker *checker, const struct checked_thread *thread,
			   const struct tracerd_record *access)
{
	struct module *module =
		program_module(checker->findings->program, access->instruction->mapping);

	return !checker->has_string_reads || !thread->has_returned ||
	       access->size >= LEAST_VECTOR_BYTES || !g_str_has_prefix(module_name(module), "libc");
}

static bool is_excused(struct checker *checker, const struct checked_thread *thread,
		       const struct tracerd_record *access, const struct heap_block *block)
{
	enum code_role role = instruction_role(checker->findings, access->instruction);

	if (role == CODE_ALLOCATOR)
		return true;
	return access->kind == TRACERD_READ && role != CODE_COPIES &&
	       (is_widened_load(access, block) ||
		(role == CODE_OVERREADS && may_read_ahead(checker, thread, access)));
}

/* Where the device is the CPU, both sides can reach what is the other's without a fault. */
static void check_side(struct checker *checker, const struct heap *heap,
		       const struct access *access)
{
	struct program *program = checker->findings->program;
	const struct tracerd_instruction *instruction = access->record->instruction;
	const struct heap_block *block =
		blocks_holding(&heap->layers[LAYER_STANDARD], access->address);

	if (!block)
		return;

	const struct device_block *device = devices_block(heap, block);
	const struct heap_block *nearest;

	if (device && device->host &&
	    module_is_program(program_module(program, instruction->mapping)) &&
	    instruction_role(checker->findings, instruction) == CODE_PROGRAM)
		add_candidate(checker, heap, access, block, "host-access");
	else if (block->life.family == TRACERD_FAMILY_NEW &&
		 instruction_role(checker->findings, instruction) == CODE_DEVICE &&
		 is_runtimes_block(program, heap, block) &&
		 (nearest = devices_nearest(heap, access->address)))
		add_candidate(checker, heap, access, nearest, "out-of-bounds");
}

static G_GNUC_NO_INLINE void check_access(struct checker *checker, const struct heap *heap,
					  const struct tracerd_batch *batch,
					  const struct checked_thread *thread,
					  const struct tracerd_record *record)
{
	const struct access access = {batch, record, record->address, record->size,
				      record->kind == TRACERD_WRITE};

	if (thread->routine_sp && !access.is_write)
		return;

	struct verdict verdict = bounds_judge(heap, access.address, access.size);

	if (verdict.block) {
		if (!is_excused(checker, thread, record, verdict.block))
			add_candidate(checker, heap, &access, verdict.block, NULL);
	} else if (heap->devices && !verdict.is_gap) {
		check_side(checker, heap, &access);
	} else {
		fine_bytes_add(checker->fine, batch->space, access.address, verdict.start,
			       verdict.end, verdict.is_gap);
	}
}

static void check_range(struct checker *checker, const struct heap *heap, struct access access)
{
	if (!access.size ||
	    fine_bytes_have(checker->fine, heap->space, access.address, access.size))
		return;

	struct verdict verdict = bounds_judge(heap, access.address, access.size);

	if (verdict.block)
		add_candidate(checker, heap, &access, verdict.block, NULL);
}

static void forget_block(struct checker *checker, const struct heap *heap, uint64_t start,
			 uint64_t family, uint64_t size)
{
	const struct heap_block *block = blocks_starting_at(&heap->layers[layer_of(family)], start);

	fine_bytes_forget(checker->fine, heap->space, start,
			  MAX(size, block ? block->life.size : 0));
}

static void take_event(struct checker *checker, const struct heap *heap,
		       const struct tracerd_batch *batch, struct checked_thread *thread,
		       const struct tracerd_record *record, bool is_checked)
{
	const uint64_t *fields = record->event->fields;

	if (checker->unwritten)
		unwritten_take_event(checker->unwritten, batch, record);
	switch (record->kind) {
	case TRACERD_ALLOCATOR_ENTER:
	case TRACERD_ALLOCATOR_LEAVE:
		thread->in_allocator = record->kind == TRACERD_ALLOCATOR_ENTER;
		return;
	case TRACERD_STRING_READ:
		thread->routine_sp = MAX(thread->routine_sp, fields[5]);
		for (unsigned i = 0; is_checked && i <= 2; i += 2)
			check_range(
				checker, heap,
				(struct access){batch, record, fields[i], fields[i + 1], false});
		return;
	case TRACERD_KERNEL_ACCESS:
		if (is_checked)
			check_range(checker, heap,
				    (struct access){batch, record, fields[0], fields[5],
						    fields[2] == TRACERD_WRITE});
		return;
	case TRACERD_ALLOCATE:
		withdraw(checker, heap, batch->thread, fields[0], fields[1]);
		forget_block(checker, heap, fields[0], fields[3], fields[1]);
		if (fields[3] <= TRACERD_FAMILY_ANY && !heap->devices)
			fine_bytes_add(checker->fine, heap->space, fields[0], fields[0],
				       fields[0] + fields[1], false);
		break;
	case TRACERD_FREE:
		forget_block(checker, heap, fields[0], fields[2], fields[3]);
		break;
	case TRACERD_HEAP_SCAN:
	case TRACERD_THREAD_END:
		if (checker->leaks)
			leaks_follow(checker->leaks, batch, record);
		break;
	case TRACERD_WINDOW_END:
		program_calls(checker->findings->program, batch->thread)->len = 0;
		thread->routine_sp = thread->has_returned = 0;
		break;
	default:
		break;
	}
	findings_follow(checker->findings, batch, record);
}

static void follow_call(struct checker *checker, const struct tracerd_batch *batch,
			struct checked_thread *thread, const struct tracerd_record *access)
{
	if (access->kind == TRACERD_READ) {
		thread->has_returned = true;
		thread->routine_sp = access->address < thread->routine_sp ? thread->routine_sp : 0;
	}
	calls_follow(checker->findings->program, batch->thread, access);
}

void checker_take(struct checker *checker, const struct tracerd_batch *batch, bool is_selected)
{
	struct checked_thread *thread =
		DENSE_AT(&checker->threads, struct checked_thread, batch->thread);
	const struct space *space = program_space(checker->findings->program, batch->space);
	const struct fine_bytes *fine = checker->fine;
	const uint32_t number = batch->space;
	bool is_checked = is_selected && !thread->in_allocator;

	if (batch->time > thread->time)
		confirm(checker, batch->thread);
	thread->time = batch->time;
	if (batch->events)
		heap_prefetch(space->heap, batch);
	if (checker->unwritten)
		unwritten_begin_batch(checker->unwritten, batch, is_selected);
	FOR_EACH_RECORD (record, batch) {
		if (G_LIKELY(record_is_read_or_write(record))) {
			if (is_checked &&
			    !fine_bytes_have(fine, number, record->address, record->size))
				check_access(checker, space->heap, batch, thread, record);
			if (access_changes_calls(record))
				follow_call(checker, batch, thread, record);
		} else if (record->kind == TRACERD_BLOCK) {
			unwritten_take_run(checker->unwritten, record, record_end);
		} else if (record_is_event(record)) {
			take_event(checker, space->heap, batch, thread, record, is_checked);
			is_checked = is_selected && !thread->in_allocator;
		}
	}
}

void checker_finish(struct checker *checker)
{
	confirm(checker, UINT32_MAX);
	if (checker->unwritten)
		unwritten_finish(checker->unwritten);
}
