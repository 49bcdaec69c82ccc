#include "client/model/findings/blame.h"

#include "client/model/x86/syscall_names.h"

enum code_role instruction_role(struct findings *findings,
				const struct tracerd_instruction *instruction)
{
	uint8_t *role = DENSE_AT(&findings->instruction_roles, uint8_t, instruction->index);

	if (!*role)
		*role = 1 + code_role_at(&findings->code_roles,
					 program_module(findings->program, instruction->mapping),
					 instruction->pc);
	return *role - 1;
}

bool trail_is_allocators(struct findings *findings, const struct call_trail *trail)
{
	FOR_EACH_IN_LIST(const struct tracerd_instruction, call, trail->calls, trail->count)
	if (instruction_role(findings, call) == CODE_ALLOCATOR)
		return true;
	return false;
}

uint64_t trail_site(struct program *program, const struct call_trail *trail)
{
	struct module *module = program_module(program, trail->mapping);

	if (module_is_c_library(module))
		FOR_EACH_IN_LIST(const struct tracerd_instruction, call, trail->calls, trail->count)
	if (program_module(program, call->mapping) != module)
		return call->pc;
	return trail->pc;
}

void finding_set_syscall(json_t *finding, uint64_t number, uint64_t argument)
{
	g_autofree char *name = syscall_name(number, TRACERD_ABI_X86_64);

	json_object_set_new(finding, "syscall", json_string(name));
	json_set_count(finding, "argument", argument);
}
