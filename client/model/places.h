/*
 * Where code is in the source. A first look-up reads debug information, so count by
 * instruction->index and ask at the end. All results live as long as the trace.
 */
#pragma once

#include "client/model/program.h"

/* Strings are valid UTF-8, but come from the target: escape them for a terminal or a page. */
struct place {
	const char *function; /* demangled; else made from the module's name. Never NULL */
	const char *frames;   /* "outer;inner": `function` last, after those it was inlined into */
	const char *module;   /* base name; "" if anonymous */
	const char *file;     /* NULL if unknown */
	uint32_t line;
	const char *location; /* "file:line" with the file's base name; else "module+0xoffset" */
	/* Dense, from 0: equal for places of one function, and of one source line. */
	uint32_t function_index, line_index;
	const struct place *inlined_at; /* the call of `function`, if that was inlined; else NULL */
};

/* Code that was inlined from a system header, such as an intrinsic, counts as its caller's. */
const struct place *place_of(struct program *program,
			     const struct tracerd_instruction *instruction);

const struct place *place_in_stack(struct program *program, uint32_t space, struct call_stack stack,
				   size_t frame);

/* What a perf-PID.map calls the code at this pc, or NULL. The caller frees it. */
char *generated_code_name(struct program *program, const struct tracerd_mapping *mapping,
			  uint64_t pc);

/* {"function", "module", "location"}, with "file" and "line" where known. */
json_t *place_to_json(const struct place *place);
