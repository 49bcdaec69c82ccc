#include "client/symbols/allocators.h"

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
	{"malloc_usable_size", MALLOC, .size = 1, .measures = true},
	{"malloc_size", MALLOC, .size = 1, .measures = true},
	{"malloc_trim", .family = MALLOC},

	{"mallocx", MALLOC, .size = 1},
	{"rallocx", MALLOC, .size = 2, .released = 1},
	{"xallocx", MALLOC, .size = 1, .measures = true},
	{"sallocx", MALLOC, .size = 1, .measures = true},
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
	bool is_glibc, is_cxx_runtime, has_malloc, has_operators, has_llvm_frees;
};

static bool is_operator(const struct allocator_function *function)
{
	return function->family == NEW || function->family == NEW_ARRAY;
}

static void consider(void *context, const char *name, uint64_t pc)
{
	struct search *search = context;
	const struct allocator_function *function = function_named(name);

	search->is_glibc |= g_str_equal(name, "__libc_mallopt");
	search->is_cxx_runtime |= g_str_equal(name, "_ZSt15get_new_handlerv");
	if (!function)
		return;
	search->has_malloc |= function->family == MALLOC;
	search->has_operators |= is_operator(function);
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

void allocators_find(struct module *module, bool *is_new_replaced, GArray *entries)
{
	struct search search = {.entries = entries, .first = entries->len};

	module_each_function(module, consider, &search);
	if (module_is_program(module))
		*is_new_replaced =
			search.has_operators && !search.is_cxx_runtime && !search.has_malloc;
	for (unsigned i = entries->len; i-- > search.first;) {
		struct allocator_entry *entry = &g_array_index(entries, struct allocator_entry, i);

		/* A chunk's size lies before it, and the next one's after. */
		if (search.is_glibc && entry->function.family == MALLOC)
			entry->flags = TRACERD_ALLOCATION_GUARDED;
		/* Before LLVM 16, omp_target_free() served them all. */
		if (entry->function.family > OMP_TARGET && !search.has_llvm_frees)
			entry->function.family = OMP_TARGET;
		/* A program's own operators may be inlined at some calls, so only what they stand
		 * on counts. */
		if (*is_new_replaced && is_operator(&entry->function) && search.has_malloc)
			entry->function.family = TRACERD_FAMILY_ANY;
		else if (*is_new_replaced && is_operator(&entry->function))
			g_array_remove_index(entries, i);
	}
}
