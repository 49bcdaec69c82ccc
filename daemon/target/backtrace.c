#include "daemon/target/backtrace.h"

#define PIECE_BYTES 32768
#define MAX_STACK_BYTES (UINT64_C(1) << 20)

static json_t *encode(const void *bytes, size_t size)
{
	g_autofree char *text = g_base64_encode(bytes, size);

	return json_string(text);
}

/* After an overflow the pointer is below the stack, in a gap or a guard. */
static const struct region *find_stack(const struct maps *maps, uint64_t pointer)
{
	const struct region *region = maps_next(maps, pointer);

	if (region && !(region->mapping.flags & TRACERD_MAPPING_READ))
		region = maps_next(maps, region->mapping.end);
	return region && !region->ours ? region : NULL;
}

static void send_stack(struct thread *thread)
{
	const struct region *region = find_stack(&thread->space->maps, thread->regs.rsp);

	if (!region)
		return;

	uint64_t start =
		MAX(thread->regs.rsp - MIN(thread->regs.rsp, RED_ZONE), region->mapping.start);
	uint64_t end = MIN(region->mapping.end, start + MAX_STACK_BYTES);
	uint8_t bytes[PIECE_BYTES];

	for (uint64_t at = start, size; at < end; at += size) {
		size = space_read(thread->space, at, bytes, MIN(end - at, PIECE_BYTES));
		if (!size)
			return;
		link_tell(thread->tracer->job->link, "stack-piece",
			  json_pack("{sIso}", "address", (json_int_t)at, "bytes",
				    encode(bytes, size)));
	}
}

json_t *backtrace_ask(struct thread *thread, const char *topic, json_t *body)
{
	send_stack(thread);
	json_object_update_new(body, json_pack("{sisiso}", "pid", thread->process->pid, "tid",
					       thread->tid, "registers",
					       encode(&thread->regs, sizeof(thread->regs))));
	return link_ask(thread->tracer->job->link, topic, body);
}
