#include "client/common/heap/allocators.h"

enum {
	MALLOC = TRACERD_FAMILY_MALLOC,
	NEW = TRACERD_FAMILY_NEW,
	NEW_ARRAY = TRACERD_FAMILY_NEW_ARRAY,
	OMP = TRACERD_FAMILY_FIRST_POOL,
	OMP_TARGET,
	OMP_HOST,
	OMP_SHARED,
	OMP_DEVICE,
};

const char *const builtin_pools[] = {
	"omp_alloc",
	"omp_target_alloc",
	"llvm_omp_target_alloc_host",
	"llvm_omp_target_alloc_shared",
	"llvm_omp_target_alloc_device",
	NULL,
};

static const struct allocator_function functions[] = {
	{"malloc", MALLOC, .size = 1},
	{"calloc", MALLOC, .size = 2, .count = 1},
	{"realloc", MALLOC, .size = 2, .released = 1},
	{"reallocarray", MALLOC, .size = 3, .count = 2, .released = 1},
	{"memalign", MALLOC, .size = 2},
	{"aligned_alloc", MALLOC, .size = 2},
	{"posix_memalign", MALLOC, .size = 3, .out = 1},
	{"valloc", MALLOC, .size = 1},
	{"pvalloc", MALLOC, .size = 1},
	{"free", MALLOC, .released = 1},
	{"free_sized", MALLOC, .released = 1},
	{"free_aligned_sized", MALLOC, .released = 1},
	{"malloc_usable_size", .family = MALLOC},
	{"malloc_trim", .family = MALLOC},

	{"mallocx", MALLOC, .size = 1},
	{"rallocx", MALLOC, .size = 2, .released = 1},
	{"dallocx", TRACERD_FAMILY_ANY, .released = 1},
	{"sdallocx", TRACERD_FAMILY_ANY, .released = 1},

	{"omp_alloc", OMP, .size = 1},
	{"omp_aligned_alloc", OMP, .size = 2},
	{"omp_calloc", OMP, .size = 2, .count = 1},
	{"omp_aligned_calloc", OMP, .size = 3, .count = 2},
	{"omp_realloc", OMP, .size = 2, .released = 1},
	{"omp_free", OMP, .released = 1},
	{"GOMP_alloc", OMP, .size = 2},
	{"GOMP_free", OMP, .released = 1},
	{"omp_target_alloc", OMP_TARGET, .size = 1},
	{"omp_target_free", OMP_TARGET, .released = 1},
	{"llvm_omp_target_alloc_host", OMP_HOST, .size = 1},
	{"llvm_omp_target_free_host", OMP_HOST, .released = 1},
	{"llvm_omp_target_alloc_shared", OMP_SHARED, .size = 1},
	{"llvm_omp_target_free_shared", OMP_SHARED, .released = 1},
	{"llvm_omp_target_alloc_device", OMP_DEVICE, .size = 1},
	{"llvm_omp_target_free_device", OMP_DEVICE, .released = 1},
};

/* A mangled name is one of these, and then the types of any further arguments. */
static const struct allocator_function operators[] = {
	{"_Znwm", NEW, .size = 1},
	{"_Znam", NEW_ARRAY, .size = 1},
	{"_ZdlPv", NEW, .released = 1},
	{"_ZdaPv", NEW_ARRAY, .released = 1},
};

/* Other forms are placements, which allocate nothing or are the program's own business. */
static bool is_standard_form(const char *arguments, bool is_delete)
{
	static const char aligned[] = "St11align_val_t";

	arguments += is_delete && *arguments == 'm';
	arguments += g_str_has_prefix(arguments, aligned) ? strlen(aligned) : 0;
	return !*arguments || g_str_equal(arguments, "RKSt9nothrow_t");
}

static const struct allocator_function *function_named(const char *name)
{
	for (size_t i = 0; *name == '_' && i < G_N_ELEMENTS(operators); i++)
		if (g_str_has_prefix(name, operators[i].name) &&
		    is_standard_form(name + strlen(operators[i].name), operators[i].released))
			return &operators[i];
	/* jemalloc can be built with a prefix, and tcmalloc always has one as well. */
	if (g_str_has_prefix(name, "je_") || g_str_has_prefix(name, "tc_"))
		name += strlen("je_");
	for (size_t i = 0; *name != '_' && i < G_N_ELEMENTS(functions); i++)
		if (*name == *functions[i].name && g_str_equal(name, functions[i].name))
			return &functions[i];
	return NULL;
}

struct search {
	GArray *entries;
	unsigned first;
	bool is_glibc, has_llvm_frees;
};

static void consider(void *context, const char *name, uint64_t pc)
{
	struct search *search = context;
	const struct allocator_function *function = function_named(name);

	search->is_glibc |= g_str_equal(name, "__libc_mallopt");
	if (!function)
		return;
	search->has_llvm_frees |= function->family > OMP_TARGET && function->released;
	for (unsigned i = search->first; i < search->entries->len; i++) {
		struct allocator_entry *other =
			&g_array_index(search->entries, struct allocator_entry, i);

		if (other->pc != pc)
			continue;
		if (other->function.family != function->family)
			other->function.family = TRACERD_FAMILY_ANY;
		return;
	}
	g_array_append_val(search->entries, ((struct allocator_entry){pc, *function, 0}));
}

void allocators_find(struct module *module, GArray *entries)
{
	struct search search = {.entries = entries, .first = entries->len};

	module_each_function(module, consider, &search);
	for (unsigned i = search.first; i < entries->len; i++) {
		struct allocator_entry *entry = &g_array_index(entries, struct allocator_entry, i);

		/* A chunk's size lies before it, and the next one's after. */
		if (search.is_glibc && entry->function.family == MALLOC)
			entry->flags = TRACERD_ALLOCATION_GUARDED;
		/* Before LLVM 16, omp_target_free() served them all. */
		if (entry->function.family > OMP_TARGET && !search.has_llvm_frees)
			entry->function.family = OMP_TARGET;
	}
}

struct module_roles {
	bool is_libc, has_malloc;
	/* glibc's malloc.c, most of whose functions have no name in a stripped library. */
	uint64_t malloc_start, malloc_end;
	GArray *copiers; /* struct symbol */
};

struct code_roles {
	GHashTable *modules;
};

static void module_roles_free(void *pointer)
{
	g_array_unref(((struct module_roles *)pointer)->copiers);
	g_free(pointer);
}

struct code_roles *code_roles_new(void)
{
	struct code_roles *roles = g_new(struct code_roles, 1);

	roles->modules = g_hash_table_new_full(NULL, NULL, NULL, module_roles_free);
	return roles;
}

void code_roles_free(struct code_roles *roles)
{
	g_hash_table_unref(roles->modules);
	g_free(roles);
}

static bool has_any_prefix(const char *text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (g_str_has_prefix(text, *prefixes))
			return true;
	return false;
}

static void study_function(void *context, const char *name, uint64_t pc)
{
	static const char *const in_malloc_c[] = {
		"__libc_malloc",   "__libc_free",    "__libc_realloc", "__libc_calloc",
		"__libc_memalign", "__libc_mallopt", "malloc_info",    NULL,
	};
	struct module_roles *found = context;

	found->has_malloc |= g_str_equal(name, "malloc") || g_str_equal(name, "je_malloc");
	if (!g_strv_contains(in_malloc_c, name))
		return;
	found->malloc_start = MIN(found->malloc_start, pc);
	found->malloc_end = MAX(found->malloc_end, pc);
}

static const struct module_roles *study(struct code_roles *roles, struct module *module)
{
	static const char *const libcs[] = {"libc.so", "libc-", "ld-", NULL};
	static const char *const copiers[] = {"memcpy", "memmove", "mempcpy"};
	struct module_roles *found = g_hash_table_lookup(roles->modules, module);

	if (found)
		return found;
	found = g_new(struct module_roles, 1);
	*found = (struct module_roles){.is_libc = has_any_prefix(module_name(module), libcs),
				       .malloc_start = UINT64_MAX,
				       .copiers = g_array_new(false, false, sizeof(struct symbol))};
	module_each_function(module, study_function, found);
	for (size_t i = 0; found->is_libc && i < G_N_ELEMENTS(copiers); i++)
		module_lookup(module, SYMBOL_FUNCTION, copiers[i], found->copiers);
	g_hash_table_insert(roles->modules, module, found);
	return found;
}

static bool is_copier(const struct module_roles *found, uint64_t entry)
{
	for (unsigned i = 0; i < found->copiers->len; i++)
		if (g_array_index(found->copiers, struct symbol, i).address == entry)
			return true;
	return false;
}

/* In a static program, libraries can be told from the rest only by their functions' names. */
static enum code_role role_by_name(struct module *module, uint64_t pc)
{
	static const char *const allocators[] = {
		"je_",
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

	if (has_any_prefix(name, allocators))
		return CODE_ALLOCATOR;
	if (g_regex_match_simple("^mem(p?cpy|move)(_(sse|ssse|avx|evex|erms).*)?$", name, 0, 0))
		return CODE_COPIES;
	return g_regex_match_simple(scanner, name, 0, 0) ? CODE_READS_AHEAD : CODE_PROGRAM;
}

enum code_role code_role_at(struct code_roles *roles, struct module *module, uint64_t pc)
{
	if (!module)
		return CODE_PROGRAM;

	const struct module_roles *found = study(roles, module);

	if ((pc >= found->malloc_start && pc < found->malloc_end) ||
	    (found->has_malloc && !found->is_libc && !module_is_program(module)))
		return CODE_ALLOCATOR;
	if (!found->is_libc)
		return role_by_name(module, pc);
	return is_copier(found, module_locate(module, pc)->entry) ? CODE_COPIES : CODE_READS_AHEAD;
}
