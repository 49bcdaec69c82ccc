#include "daemon/worker/observers/offload_details.h"

#include "common/cleanup.h"
#include "common/escape.h"

#define MOST_MAPS 4096
#define LONGEST_NAME 1024

/* The start of KernelArgsTy in LLVM's offload/include/Shared/APITypes.h, since LLVM 15. */
struct map_lists {
	uint32_t version, count;
	uint64_t bases, starts, sizes, types, names;
};

static json_t *read_name(const struct space *space, uint64_t address)
{
	char name[LONGEST_NAME];

	name[space_read(space, address, name, sizeof(name) - 1)] = '\0';
	return json_text(name);
}

/* LLVM names a map as ";expression;file;line;column;;". */
static json_t *read_expression(const struct space *space, uint64_t address)
{
	g_autoptr(json_t) whole = read_name(space, address);
	g_auto(GStrv) parts = g_strsplit(json_string_value(whole), ";", 3);

	return json_string(parts[0] && parts[1] && !g_str_equal(parts[1], "unknown") ? parts[1]
										     : "");
}

static json_t *read_maps(const struct space *space, struct map_lists lists)
{
	json_t *maps = json_array();

	for (uint64_t at = 0; at < MIN(lists.count, MOST_MAPS) * sizeof(at); at += sizeof(at))
		json_array_append_new(
			maps,
			json_pack("[IIIo]", (json_int_t)space_word(space, lists.starts + at),
				  (json_int_t)space_word(space, lists.sizes + at),
				  (json_int_t)space_word(space, lists.types + at),
				  read_expression(space,
						  lists.names ? space_word(space, lists.names + at)
							      : 0)));
	return maps;
}

/* From the seventh on they lie on the stack, above the return address. */
static uint64_t argument(const struct space *space, const uint64_t *arguments, uint64_t sp,
			 unsigned number)
{
	return number <= HOOK_ARGUMENTS
		       ? arguments[number]
		       : space_word(space, sp + (number - HOOK_ARGUMENTS) * sizeof(uint64_t));
}

char *offload_details(const struct space *space, union hook hook, const uint64_t *arguments,
		      uint64_t sp)
{
	uint64_t source = argument(space, arguments, sp, hook.arguments[HOOK_SOURCE]);
	unsigned count_at = hook.arguments[HOOK_SIZE];
	struct map_lists lists = {0};

	if (hook.form == OFFLOAD_KERNEL_BLOCK)
		space_read(space, source, &lists, sizeof(lists));
	else if (hook.form == OFFLOAD_MAP_LISTS)
		lists = (struct map_lists){.count = argument(space, arguments, sp, count_at),
					   .starts = argument(space, arguments, sp, count_at + 2),
					   .sizes = argument(space, arguments, sp, count_at + 3),
					   .types = argument(space, arguments, sp, count_at + 4),
					   .names = argument(space, arguments, sp, count_at + 5)};

	g_autoptr(json_t) details = hook.form == OFFLOAD_NAME
					    ? json_pack("{so}", "name", read_name(space, source))
					    : json_pack("{so}", "maps", read_maps(space, lists));

	return json_dumps(details, JSON_COMPACT);
}
