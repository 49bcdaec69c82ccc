/* What allocators, string routines and the kernel do to unwritten bytes. */
#include "client/model/findings/blame.h"
#include "client/report/analyses/heap/unwritten/state.h"
#include "common/kernel.h"
#include "common/syscall_buffers.h"

#include <sys/mman.h>
#include <sys/syscall.h>

/* How far a call that we have no account of may write, outside the heap. */
#define UNKNOWN_CALL_BYTES 65536

struct space_shadow {
	struct shadow shadow;
	bool is_shared;
};

static struct space_shadow *shadow_of(struct unwritten *unwritten, uint32_t space)
{
	struct space_shadow **shadow = DENSE_AT(&unwritten->shadows, struct space_shadow *, space);

	return *shadow ?: (*shadow = OWNED(SCOPE_NEW(struct space_shadow, 1), shadow_clear));
}

static struct tainted_thread *thread_of(struct unwritten *unwritten, uint32_t number)
{
	struct tainted_thread **slot =
		DENSE_AT(&unwritten->threads, struct tainted_thread *, number);

	if (!*slot) {
		*slot = SCOPE_NEW(struct tainted_thread, 1);
		(*slot)->writer = (struct writer){number + 1, 1};
		(*slot)->doubts = SCOPE_ARRAY(struct doubt);
		(*slot)->writes_since = SCOPE_ARRAY(struct unwritten_span);
		(*slot)->resized = SCOPE_ARRAY(struct unwritten_span);
	}
	return *slot;
}

void unwritten_begin_batch(struct unwritten *unwritten, const struct tracerd_batch *batch,
			   bool is_selected)
{
	struct space_shadow *space = shadow_of(unwritten, batch->space);

	unwritten->batch = batch;
	unwritten->thread = thread_of(unwritten, batch->thread);
	unwritten->shadow = &space->shadow;
	unwritten->is_selected = is_selected;
	unwritten->is_shared = space->is_shared;
	if (batch->time > unwritten->thread->time)
		end_stretch(unwritten);
	unwritten->thread->time = batch->time;
}

static const struct heap *heap_of(const struct unwritten *unwritten)
{
	return program_space(unwritten->findings->program, unwritten->batch->space)->heap;
}

/* A freed block counts as written, as its use is an error of another kind. */
static void on_free(struct unwritten *unwritten, const uint64_t *fields)
{
	const struct heap_block *block =
		blocks_starting_at(&heap_of(unwritten)->layers[layer_of(fields[2])], fields[0]);
	struct tainted_thread *thread = unwritten->thread;
	bool is_known = block && block_is_live(block);

	if (layer_of(fields[2]) != LAYER_STANDARD)
		return;
	thread->resized->len = 0;
	thread->resized_bytes = !fields[4] ? 0 : is_known ? block->life.size : UINT64_MAX;
	if (is_known && fields[4])
		shadow_list(unwritten->shadow, block->start, block->life.size, thread->resized,
			    SIZE_MAX);
	if (is_known)
		shadow_fill(unwritten->shadow, block->start, block->life.size, 0);
}

static void on_allocate(struct unwritten *unwritten, const uint64_t *fields)
{
	struct tainted_thread *thread = unwritten->thread;
	uint64_t start = fields[0], size = fields[1];
	uint64_t kept =
		fields[4] & TRACERD_ALLOCATION_UNWRITTEN ? MIN(thread->resized_bytes, size) : size;

	shadow_fill(unwritten->shadow, start, kept, 0);
	if (layer_of(fields[3]) != LAYER_STANDARD)
		return;
	if (kept < size)
		mark_unwritten(unwritten, start + kept, size - kept,
			       origin_of_block(unwritten, fields[2]));
	FOR_EACH (const struct unwritten_span, span, thread->resized)
		if (span->offset < size)
			mark_unwritten(unwritten, start + span->offset,
				       MIN(span->size, size - span->offset), span->origin);
	thread->resized_bytes = thread->resized->len = 0;
}

static json_t *check_range(struct unwritten *unwritten, const char *use,
			   const struct tracerd_record *event, uint64_t address, uint64_t size)
{
	if (!size || shadow_is_written(shadow_region(unwritten->shadow, address), address, size))
		return NULL;
	unwritten->spans->len = 0;
	shadow_list(unwritten->shadow, address, size, unwritten->spans, 1);
	if (!unwritten->spans->len)
		return NULL;

	const struct unwritten_span span =
		g_array_index(unwritten->spans, struct unwritten_span, 0);
	json_t *finding = report_use(unwritten, use, NULL, event, span.origin);

	note_doubt(unwritten, address + span.offset, span.origin);
	if (finding)
		json_object_set_new(finding, "address", json_address(address + span.offset));
	return finding;
}

static void on_kernel_access(struct unwritten *unwritten, const struct tracerd_record *event)
{
	const uint64_t *fields = event->event->fields;
	json_t *finding;

	if (fields[2] == TRACERD_WRITE)
		mark_written(unwritten, fields[0], fields[1]);
	else if (!fields[7] &&
		 (finding = check_range(unwritten, "syscall", event, fields[0], fields[1])))
		finding_set_syscall(finding, fields[3], fields[4]);
}

/* An int leaves the upper half of its register to chance. */
static void on_syscall(struct unwritten *unwritten, const uint64_t *fields)
{
	static const uint8_t registers[SYSCALL_ARGUMENTS] = {X86_RDI, X86_RSI, X86_RDX,
							     X86_R10, X86_R8,  X86_R9};
	struct tainted_thread *thread = unwritten->thread;
	uint64_t number = fields[0];

	memcpy(thread->arguments, fields + 1, sizeof(thread->arguments));
	for (unsigned i = 0;
	     fields[7] == TRACERD_ABI_X86_64 && i < syscall_buffers(number)->arguments; i++) {
		const struct taint *taint = &thread->registers[registers[i]];
		json_t *finding = NULL;

		if (thread->tainted & REGISTER_BIT(registers[i]) &&
		    (uint8_t)taint->mask == UINT8_MAX && thread->last_syscall)
			finding = report_use(unwritten, "syscall", thread->last_syscall, NULL,
					     taint->origin);
		if (finding)
			finding_set_syscall(finding, number, i + 1);
	}
	clear_registers(thread, REGISTER_BIT(X86_RAX));
	unwritten->is_blind |= number == SYS_io_uring_enter || number == SYS_io_submit;
	end_stretch(unwritten);
}

static void on_syscall_return(struct unwritten *unwritten, uint64_t number)
{
	const uint64_t *arguments = unwritten->thread->arguments;

	if (number == SYS_madvise && arguments[2] == MADV_DONTNEED)
		shadow_fill(unwritten->shadow, arguments[0], arguments[1], 0);
	if (syscall_buffers(number)->is_complete &&
	    (number != SYS_ioctl || ioctl_buffer(arguments[1]).form))
		return;
	FOR_EACH_ITEM (const uint64_t, address, arguments, SYSCALL_ARGUMENTS) {
		const struct heap_block *block =
			blocks_holding(&heap_of(unwritten)->layers[LAYER_STANDARD], *address);

		if (*address >= SHADOW_PAGE && *address < USER_SPACE_END)
			mark_written(unwritten, *address,
				     block ? block_end(block) - *address : UNKNOWN_CALL_BYTES);
	}
}

static void lose_track(struct tainted_thread *thread)
{
	clear_registers(thread, UINT64_MAX);
	thread->sp = thread->grown_from = 0;
	thread->is_entering = false;
}

/* Anything may have been written meanwhile. */
static void on_gap(struct unwritten *unwritten)
{
	shadow_clear(unwritten->shadow);
	lose_track(unwritten->thread);
	unwritten->thread->routine_sp = 0;
}

void unwritten_take_event(struct unwritten *unwritten, const struct tracerd_batch *batch,
			  const struct tracerd_record *event)
{
	struct tainted_thread *thread = unwritten->thread;
	const uint64_t *fields = event->event->fields;

	switch (event->kind) {
	case TRACERD_THREAD_START:
		unwritten->is_shared = shadow_of(unwritten, batch->space)->is_shared |=
			heap_of(unwritten)->threads > 0;
		break;
	case TRACERD_THREAD_END:
		end_stretch(unwritten);
		if (heap_of(unwritten)->threads == 1)
			shadow_clear(unwritten->shadow);
		break;
	case TRACERD_ALLOCATOR_ENTER:
	case TRACERD_ALLOCATOR_LEAVE:
		thread->in_allocator = event->kind == TRACERD_ALLOCATOR_ENTER;
		thread->resized_bytes = thread->resized->len = 0;
		clear_registers(thread, thread->in_allocator ? 0 : REGISTER_BIT(X86_RAX));
		break;
	case TRACERD_ALLOCATE:
		on_allocate(unwritten, fields);
		break;
	case TRACERD_FREE:
		on_free(unwritten, fields);
		break;
	case TRACERD_UNMAP:
		shadow_fill(unwritten->shadow, fields[0], fields[1], 0);
		break;
	case TRACERD_STRING_READ:
		thread->routine_sp = MAX(thread->routine_sp, fields[5]);
		check_range(unwritten, "string", event, fields[0], fields[1]);
		check_range(unwritten, "string", event, fields[2], fields[3]);
		break;
	case TRACERD_KERNEL_ACCESS:
		on_kernel_access(unwritten, event);
		break;
	case TRACERD_SYSCALL:
		on_syscall(unwritten, fields);
		break;
	case TRACERD_SYSCALL_RETURN:
		on_syscall_return(unwritten, fields[0]);
		break;
	case TRACERD_SIGNAL:
		if (!fields[4])
			break;
		thread->interrupted_sp = thread->sp ?: UINT64_MAX;
		lose_track(thread);
		break;
	case TRACERD_SIGNAL_RETURN:
		lose_track(thread);
		break;
	case TRACERD_LOSS:
	case TRACERD_WINDOW_START:
		on_gap(unwritten);
		break;
	default:
		break;
	}
}
