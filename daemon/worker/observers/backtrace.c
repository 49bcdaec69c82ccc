#include "daemon/worker/observers/backtrace.h"

#define PIECE_BYTES 32768
#define MAX_STACK_BYTES (UINT64_C(1) << 20)

/* After an overflow the pointer is below the stack, in a gap or a guard. */
static const struct region *find_stack(const struct maps *maps, uint64_t pointer)
{
	const struct region *region = maps_next(maps, pointer);

	if (region && !(region->mapping.flags & TRACERD_MAPPING_READ))
		region = maps_next(maps, region->mapping.end);
	return region && !region->ours ? region : NULL;
}

static void send_stack(struct thread *thread, uint64_t sp)
{
	const struct region *region = find_stack(&thread->space->maps, sp);

	if (!region)
		return;

	uint64_t start = MAX(sp - MIN(sp, RED_ZONE), region->mapping.start);
	uint64_t end = MIN(region->mapping.end, start + MAX_STACK_BYTES);
	uint8_t bytes[PIECE_BYTES];

	for (uint64_t at = start, size; at < end; at += size) {
		size = space_read(thread->space, at, bytes, MIN(end - at, PIECE_BYTES));
		if (!size)
			return;
		link_tell(thread->tracer->job->link, MESSAGE(stack_piece, at, {bytes, size}));
	}
}

void *backtrace_ask(struct thread *thread, const struct user_regs_struct *regs,
		    const struct schema *schema, json_t *facts, const struct schema *answer_schema)
{
	const struct thread_question question = {
		facts, thread->process->pid, thread->tid, {regs, sizeof(*regs)}};

	send_stack(thread, SP_OF(*regs));
	return link_ask(thread->tracer->job->link, schema, &question, answer_schema);
}

struct frames_answer *backtrace_frames(struct thread *thread)
{
	return backtrace_ask(thread, &thread->regs, frames_question_schema(), NULL,
			     frames_answer_schema());
}
