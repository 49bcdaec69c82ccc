#include "client/symbols/code_roles.h"
#include "client/common/text.h"

struct module_roles {
	const struct module *module;
	bool is_libc, has_malloc, has_kernels;
	/* glibc's malloc.c, most of whose functions have no name in a stripped library. */
	uint64_t malloc_start, malloc_end;
	GArray *copiers; /* struct symbol */
};

static void note_function(void *context, const char *name, uint64_t pc)
{
	static const char *const in_malloc_c[] = {
		"__libc_malloc",   "__libc_free",    "__libc_realloc", "__libc_calloc",
		"__libc_memalign", "__libc_mallopt", "malloc_info",    NULL,
	};
	struct module_roles *found = context;

	found->has_malloc |= g_str_equal(name, "malloc") || g_str_equal(name, "je_malloc") ||
			     g_str_equal(name, "scalable_malloc");
	found->has_kernels |= g_str_has_prefix(name, "__omp_offloading_");
	if (!g_strv_contains(in_malloc_c, name))
		return;
	found->malloc_start = MIN(found->malloc_start, pc);
	found->malloc_end = MAX(found->malloc_end, pc);
}

bool module_is_c_library(const struct module *module)
{
	return module && has_any_prefix(module_name(module),
					(const char *[]){"libc.so", "libc-", "ld-", NULL});
}

static const struct module_roles *roles_of(struct table *known, struct module *module)
{
	static const char *const device_runtimes[] = {"libcuda.", "libamdhip", "libhsa-runtime",
						      NULL};
	struct symbol last;
	static const char *const copiers[] = {"memcpy", "memmove", "mempcpy"};
	struct module_roles like = {module, .malloc_start = UINT64_MAX};
	struct module_roles *found = TABLE_ROW(known, &like, is_libc);

	if (found->copiers)
		return found;
	found->is_libc = module_is_c_library(module);
	found->has_malloc = has_any_prefix(module_name(module), device_runtimes);
	found->copiers = SCOPE_ARRAY(struct symbol);
	module_each_function(module, note_function, found);
	if (found->malloc_end && module_function_at(module, found->malloc_end, &last))
		found->malloc_end += last.size;
	/* The host's code has the same functions, for when there is no device. */
	found->has_kernels =
		found->has_kernels && !module_lists_symbol(module, "__tgt_register_lib", false);
	for (size_t i = 0; found->is_libc && i < G_N_ELEMENTS(copiers); i++)
		module_lookup(module, SYMBOL_FUNCTION, copiers[i], found->copiers);
	return found;
}

static bool is_copier(const struct module_roles *found, uint64_t entry)
{
	FOR_EACH (const struct symbol, copier, found->copiers)
		if (copier->address == entry)
			return true;
	return false;
}

/* In a static program, libraries can be told from the rest only by their functions' names. */
static enum code_role role_by_name(struct module *module, uint64_t pc)
{
	static const char *const allocators[] = {
		"je_",
		"rjem_",
		"mi_",
		"rml::",
		"scalable_",
		"tcmalloc::",
		"tcache_thread_shutdown",
		"malloc_arena_thread_freeres",
		"tcache_bin",
		"tsd_cleanup",
		NULL,
	};
	static const char scanner[] =
		"^(str(n?(len|cmp|casecmp|cpy|cat)|r?chr|chrnul|c?spn|pbrk|str|lcpy)|stpn?cpy|"
		"(raw)?memr?chr|memcmp(eq)?|wcs(n?(len|cmp|cpy|cat)|r?chr)|wmem(chr|cmp))"
		"(_(l|sse|ssse|avx|evex|generic).*)?$";
	struct symbol function;

	if (!module_function_at(module, pc, &function))
		return CODE_PROGRAM;

	const char *name = function.name + strspn(function.name, "_");

	if (has_any_prefix(name, allocators) || g_str_has_suffix(name, "je_tsd_cleanup"))
		return CODE_ALLOCATOR;
	if (g_regex_match_simple("^mem(p?cpy|move)(_(sse|ssse|avx|evex|erms).*)?$", name, 0, 0))
		return CODE_COPIES;
	return g_regex_match_simple(scanner, name, 0, 0) ? CODE_OVERREADS : CODE_PROGRAM;
}

enum code_role code_role_at(struct table *known, struct module *module, uint64_t pc)
{
	if (!module)
		return CODE_PROGRAM;

	const struct module_roles *found = roles_of(known, module);

	if ((pc >= found->malloc_start && pc < found->malloc_end) ||
	    (found->has_malloc && !found->is_libc && !module_is_program(module)))
		return CODE_ALLOCATOR;
	if (found->has_kernels && !module_is_program(module))
		return CODE_DEVICE;
	if (!found->is_libc)
		return role_by_name(module, pc);
	return is_copier(found, module_locate(module, pc)->entry) ? CODE_COPIES : CODE_OVERREADS;
}
