#include "client/report/framework/selection.h"

#include "client/report/framework/options.h"

enum judgement {
	UNDECIDED,
	TAKEN,
	LEFT,
};

bool selection_is_set(void)
{
	return settings.functions || settings.modules || settings.objects;
}

/* "f" is also "ns::f(int)", "f<int>" and the compiler's "f.part.0"; "libc" is "libc.so.6". */
static bool is_named(const char *name, char **wanted)
{
	for (; name && *wanted; wanted++) {
		const char *at = strstr(name, *wanted);

		if (at && (at == name || at[-1] == ':' || at[-1] == ' ' || at[-1] == '*') &&
		    strchr("(<[., ", at[strlen(*wanted)]) && !memchr(name, '(', at - name))
			return true;
	}
	return false;
}

/* Code that was inlined into the function is the function's too. */
static bool is_in_function(struct program *program, const struct tracerd_instruction *instruction)
{
	const struct code_location *location =
		module_locate(program_module(program, instruction->mapping), instruction->pc);

	for (size_t i = 0; i < location->count; i++)
		if (is_named(location->frames[i].function, settings.functions))
			return true;
	return is_named(place_of(program, instruction)->function, settings.functions);
}

bool selection_judges_code(struct trace *trace, const struct tracerd_instruction *instruction)
{
	uint8_t *judgement = DENSE_AT(&trace->selected_code, uint8_t, instruction->index);

	if (*judgement == UNDECIDED)
		*judgement =
			(!settings.functions || is_in_function(trace->program, instruction)) &&
					(!settings.modules ||
					 is_named(place_of(trace->program, instruction)->module,
						  settings.modules))
				? TAKEN
				: LEFT;
	return *judgement == TAKEN;
}

bool selection_judges_data(struct trace *trace, const struct object *object)
{
	if (!settings.objects)
		return true;

	uint8_t *judgement = DENSE_AT(&trace->selected_data, uint8_t, object->index);

	if (*judgement == UNDECIDED)
		*judgement = is_named(object_name(trace->objects, object), settings.objects) ||
					     is_named(object_name(trace->objects, object->whole),
						      settings.objects)
				     ? TAKEN
				     : LEFT;
	return *judgement == TAKEN;
}
