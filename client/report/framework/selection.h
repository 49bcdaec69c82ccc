/* --function, --module and --object: the accesses that a report counts. */
#pragma once

#include "client/report/framework/trace.h"

bool selection_is_set(void);
/* The slow halves of the two below. */
bool selection_judges_code(struct trace *trace, const struct tracerd_instruction *instruction);
bool selection_judges_data(struct trace *trace, const struct object *object);

static inline bool selects_code(struct trace *trace, const struct tracerd_instruction *instruction)
{
	return G_LIKELY(!trace->narrowed) || selection_judges_code(trace, instruction);
}

/* `object` may be a field. */
static inline bool selects_access(struct trace *trace,
				  const struct tracerd_instruction *instruction,
				  const struct object *object)
{
	if (G_LIKELY(!trace->narrowed))
		return true;

	bool is_selected =
		selection_judges_code(trace, instruction) && selection_judges_data(trace, object);

	trace->has_match |= is_selected;
	return is_selected;
}
