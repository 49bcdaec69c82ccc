#include "client/attach/output/hit_text.h"

#include <inttypes.h>

#define MAX_CALLERS 4

/* The line has named the innermost function at the access, so the callers begin after that. */
static void append_callers(GString *out, struct program *program, uint32_t space, uint64_t snapshot,
			   uint64_t access_pc)
{
	struct call_stack stack = program_snapshot_stack(program, snapshot);
	size_t shown = 0;

	for (size_t i = 0; i < stack.count && shown < MAX_CALLERS; i++) {
		uint64_t pc = i ? stack_pc(stack, i) : access_pc;
		const struct code_location *location =
			module_locate(program_module_at(program, space, pc), pc);

		for (size_t frame = !i; frame < location->count && shown < MAX_CALLERS;
		     frame++, shown++) {
			g_string_append(out, shown ? " < " : "  < ");
			append_escaped_text(out, location->frames[frame].function ?: "?");
		}
	}
}

void append_hit(GString *out, struct program *program, const struct tracerd_event *hit,
		const struct tracerd_batch *batch, const struct tracerd_record *access)
{
	if (access + 1 < batch->records + batch->count && access[1].kind <= TRACERD_FLUSH)
		return;
	if (hit->fields[3])
		g_string_append_printf(out, "  %c 0x%" PRIx64,
				       hit->fields[4] & TRACERD_HIT_VALUE_READ_LATER ? '~' : '=',
				       hit->fields[2]);
	if (hit->fields[4] & TRACERD_HIT_EXTENT_UNKNOWN)
		g_string_append(out, "  (extent unknown)");
	if (hit->fields[4] & TRACERD_HIT_CODE_READ_LATER)
		g_string_append(out, "  (generated code)");
	append_callers(out, program, batch->space, hit->fields[0], access->instruction->pc);
}
