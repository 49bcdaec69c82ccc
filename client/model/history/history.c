#include "client/model/history/history.h"

#include "client/model/findings/blame.h"
#include "client/model/objects.h"

void past_access_take(struct past_access *access, struct program *program,
		      const struct tracerd_batch *batch, const struct tracerd_record *record)
{
	bool is_kernels = record->kind == TRACERD_KERNEL_ACCESS;

	access->address = is_kernels ? record->event->fields[0] : record->address;
	access->size = is_kernels ? record->event->fields[1] : record->size;
	access->time = batch->time;
	access->thread = batch->thread;
	access->tid = MAX(batch->tid, 1);
	access->is_write = record_writes(record);
	access->syscall = is_kernels ? record->event->fields[3] : 0;
	access->argument = is_kernels ? record->event->fields[4] : 0;
	calls_trail_at(program, batch, record, &access->trail);
}

json_t *past_access_to_json(struct program *program, const struct past_access *access)
{
	if (!access->tid)
		return NULL;

	json_t *json = json_pack("{sssosIsIsIso}", "access", access->is_write ? "write" : "read",
				 "address", json_address(access->address), "size",
				 (json_int_t)access->size, "tid", (json_int_t)access->tid,
				 "time_ns", (json_int_t)access->time, "stack",
				 frames_of_trail(program, &access->trail));

	if (access->argument)
		finding_set_syscall(json, access->syscall, access->argument);
	return json;
}

uint64_t history_begins(const struct program *program)
{
	size_t size = 0;
	const uint64_t *time = tracerd_reader_note(program->reader, TRACERD_NOTE_DROPPED, 0, &size);

	return time && size >= sizeof(*time) ? *time : 0;
}

char *address_name(struct program *program, uint32_t space, uint64_t address)
{
	const struct extent *extent = objects_at(program->objects, space, address);

	return extent->object->kind == OBJECT_UNKNOWN
		       ? NULL
		       : object_spot(program->objects, extent->object, address, extent->base);
}
