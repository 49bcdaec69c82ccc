/* The requests that reach memory, for Ramulator 2's LoadStoreTrace and for DRAMsim3. */
#include "client/report/analyses/cache/setup.h"
#include "client/report/analyses/cache/traffic.h"
#include "client/report/exports/format.h"

#define LONGEST_LINE 48

uint64_t instructions_per_cycle = 4;

struct memory {
	struct traffic *traffic;
	struct seats seats;
	struct thread_output *present;
	uint64_t fetched; /* the line that it has last fetched */
	uint32_t core;
};

static struct sink *count_request(const struct memory *memory, bool is_write)
{
	struct thread_output *output = memory->present;

	output->totals->accesses += output->sink != NULL;
	output->totals->write_backs += output->sink && is_write;
	return output->sink;
}

static void ramulator_request(void *context, uint64_t address, bool is_write)
{
	struct sink *sink = count_request(context, is_write);

	if (sink)
		sink->at = put_text(put_hex(put_text(sink_room(sink, LONGEST_LINE),
						     is_write ? "ST 0x" : "LD 0x"),
					    address, 1),
				    "\n");
}

static void dramsim3_request(void *context, uint64_t address, bool is_write)
{
	const struct memory *memory = context;
	struct sink *sink = count_request(memory, is_write);

	if (!sink)
		return;

	char *at = put_hex(put_text(sink_room(sink, LONGEST_LINE), "0x"), address, 1);

	at = put_text(at, is_write ? " WRITE " : " READ ");
	sink->at = put_text(
		put_decimal(at, memory->present->totals->instructions / instructions_per_cycle),
		"\n");
}

static void *start(struct trace *trace, struct addressing **addressing, request_handler *handle,
		   GError **error)
{
	struct layout *layout = setup_layout(trace, error);

	if (!layout || !setup_addressing(addressing, trace, layout, ADDRESSES_ALLOCATED, error))
		return NULL;

	struct memory *memory = SCOPE_NEW(struct memory, 1);

	memory->traffic = traffic_new(layout);
	memory->traffic->handle = handle;
	memory->traffic->context = memory;
	seats_init(&memory->seats, layout);
	return memory;
}

static void *ramulator_start(struct trace *trace, struct addressing **addressing, GError **error)
{
	return start(trace, addressing, ramulator_request, error);
}

static void *dramsim3_start(struct trace *trace, struct addressing **addressing, GError **error)
{
	return start(trace, addressing, dramsim3_request, error);
}

static void touch(struct memory *memory, uint64_t address, uint64_t size, enum touch how)
{
	uint64_t line_size = memory->traffic->layout->line_size;

	for (uint64_t line = address & -line_size; line < address + size; line += line_size) {
		if (how == TOUCH_FETCH && line == memory->fetched)
			continue;
		if (how == TOUCH_FETCH)
			memory->fetched = line;
		traffic_touch(memory->traffic, memory->core, output_address(memory->present, line),
			      how);
	}
}

/* A rep's source and destination go side by side, a line at a time. */
static void take_step(struct thread_output *output, const struct export_step *step)
{
	static const enum touch touches[] = {[TRACERD_READ] = TOUCH_READ,
					     [TRACERD_WRITE] = TOUCH_WRITE,
					     [TRACERD_PREFETCH] = TOUCH_READ,
					     [TRACERD_FLUSH] = TOUCH_FLUSH};
	struct memory *memory = output->shared;
	uint64_t piece = step_repeats(step) ? memory->traffic->layout->line_size : UINT32_MAX;

	if (memory->present != output)
		memory->fetched = UINT64_MAX;
	memory->present = output;
	memory->core = seats_choose(&memory->seats, output->batch);
	output->own = KEY(memory->core);
	touch(memory, step->instruction->pc, step->instruction->length, TOUCH_FETCH);
	for (uint64_t done = 0; step->count && done < step->accesses->size; done += piece) {
		FOR_EACH_ITEM (const struct tracerd_record, access, step->accesses, step->count) {
			uint64_t size = MIN(access->size - MIN(access->size, done), piece);

			touch(memory,
			      access->flags & TRACERD_RECORD_BACKWARD
				      ? access->address + access->size - done - size
				      : access->address + done,
			      size, touches[access->kind]);
		}
	}
}

static void end(struct thread_output *output)
{
	seats_leave(&((struct memory *)output->shared)->seats, GPOINTER_TO_UINT(output->own));
}

const struct format ramulator_format = {.name = "ramulator",
					.mixes_threads = true,
					.is_for_memory = true,
					.start = ramulator_start,
					.step = take_step,
					.end = end};
const struct format dramsim3_format = {.name = "dramsim3",
				       .mixes_threads = true,
				       .is_for_memory = true,
				       .start = dramsim3_start,
				       .step = take_step,
				       .end = end};
