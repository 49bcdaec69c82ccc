#include "client/symbols/hooks/hooks.h"

#include "client/common/containers.h"

/* Arguments count from 1, and 0 means that the function has none of that role. */
struct allocator_function {
	const char *name;
	uint8_t family;
	uint8_t size, count; /* multiplied */
	uint8_t released;
	uint8_t out;  /* points to where the new block's address goes; else that is the result */
	uint8_t kind; /* enum hook_kind, unless that is HOOK_ALLOCATOR */
	bool may_clear;
};

enum {
	MALLOC = TRACERD_FAMILY_MALLOC,
	NEW = TRACERD_FAMILY_NEW,
	NEW_ARRAY = TRACERD_FAMILY_NEW_ARRAY,
	ANY = TRACERD_FAMILY_ANY,
	OMP = TRACERD_FAMILY_FIRST_POOL,
	OMP_TARGET,
	OMP_HOST,
	OMP_SHARED,
	OMP_DEVICE,
	CUDA,
	CUDA_MANAGED,
	CUDA_HOST,
	HIP,
	HIP_MANAGED,
	HIP_HOST,
	HSA,
	/* For what only looks at the heap. As in a pool, the calls of malloc inside it count. */
	INSPECTION = OMP,
};

const char *const builtin_pools[] = {
	"omp_alloc",
	"omp_target_alloc",
	"llvm_omp_target_alloc_host",
	"llvm_omp_target_alloc_shared",
	"llvm_omp_target_alloc_device",
	"cudaMalloc",
	"cudaMallocManaged",
	"cudaMallocHost",
	"hipMalloc",
	"hipMallocManaged",
	"hipHostMalloc",
	"hsa_memory_allocate",
	NULL,
};

bool pool_is_on_device(const char *name)
{
	return g_strv_contains((const char *[]){"omp_target_alloc", "llvm_omp_target_alloc_device",
						"cudaMalloc", "hipMalloc", "hsa_memory_allocate",
						NULL},
			       name);
}

static const struct allocator_function functions[] = {
	{"malloc", MALLOC, .size = 1},
	{"calloc", MALLOC, .size = 2, .count = 1, .may_clear = true},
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
	{"malloc_usable_size", MALLOC, .size = 1, .kind = HOOK_MEASURER},
	{"malloc_size", MALLOC, .size = 1, .kind = HOOK_MEASURER},
	{"malloc_trim", .family = MALLOC},
	{"malloc_info", .family = INSPECTION},
	{"malloc_stats", .family = INSPECTION},
	{"mallinfo", .family = INSPECTION},
	{"mallinfo2", .family = INSPECTION},
	{"malloc_stats_print", .family = INSPECTION},
	{"mallctl", .family = INSPECTION},

	{"mallocx", MALLOC, .size = 1, .may_clear = true},
	{"rallocx", MALLOC, .size = 2, .released = 1, .may_clear = true},
	{"xallocx", MALLOC, .size = 1, .kind = HOOK_MEASURER},
	{"sallocx", MALLOC, .size = 1, .kind = HOOK_MEASURER},
	{"dallocx", ANY, .released = 1},
	{"sdallocx", ANY, .released = 1},

	{"scalable_malloc", ANY, .size = 1},
	{"scalable_calloc", ANY, .size = 2, .count = 1, .may_clear = true},
	{"scalable_realloc", ANY, .size = 2, .released = 1},
	{"scalable_posix_memalign", ANY, .size = 3, .out = 1},
	{"scalable_aligned_malloc", ANY, .size = 1},
	{"scalable_aligned_realloc", ANY, .size = 2, .released = 1},
	{"scalable_free", ANY, .released = 1},
	{"scalable_aligned_free", ANY, .released = 1},
	{"scalable_msize", ANY, .size = 1, .kind = HOOK_MEASURER},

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

	{"cudaMalloc", CUDA, .size = 2, .out = 1},
	{"cudaMallocAsync", CUDA, .size = 2, .out = 1},
	{"cudaMallocFromPoolAsync", CUDA, .size = 2, .out = 1},
	{"cudaMallocManaged", CUDA_MANAGED, .size = 2, .out = 1},
	{"cudaFree", CUDA, .released = 1},
	{"cudaFreeAsync", CUDA, .released = 1},
	{"cudaMallocHost", CUDA_HOST, .size = 2, .out = 1},
	{"cudaHostAlloc", CUDA_HOST, .size = 2, .out = 1},
	{"cudaFreeHost", CUDA_HOST, .released = 1},
	{"cuMemAlloc_v2", CUDA, .size = 2, .out = 1},
	{"cuMemAllocAsync", CUDA, .size = 2, .out = 1},
	{"cuMemAllocFromPoolAsync", CUDA, .size = 2, .out = 1},
	{"cuMemAllocManaged", CUDA_MANAGED, .size = 2, .out = 1},
	{"cuMemFree_v2", CUDA, .released = 1},
	{"cuMemFreeAsync", CUDA, .released = 1},
	{"cuMemAllocHost_v2", CUDA_HOST, .size = 2, .out = 1},
	{"cuMemHostAlloc", CUDA_HOST, .size = 2, .out = 1},
	{"cuMemFreeHost", CUDA_HOST, .released = 1},

	{"hipMalloc", HIP, .size = 2, .out = 1},
	{"hipMallocAsync", HIP, .size = 2, .out = 1},
	{"hipMallocFromPoolAsync", HIP, .size = 2, .out = 1},
	{"hipExtMallocWithFlags", HIP, .size = 2, .out = 1},
	{"hipMallocManaged", HIP_MANAGED, .size = 2, .out = 1},
	{"hipFree", HIP, .released = 1},
	{"hipFreeAsync", HIP, .released = 1},
	{"hipHostMalloc", HIP_HOST, .size = 2, .out = 1},
	{"hipHostAlloc", HIP_HOST, .size = 2, .out = 1},
	{"hipMallocHost", HIP_HOST, .size = 2, .out = 1},
	{"hipHostFree", HIP_HOST, .released = 1},
	{"hipFreeHost", HIP_HOST, .released = 1},

	{"hsa_memory_allocate", HSA, .size = 2, .out = 3},
	{"hsa_amd_memory_pool_allocate", HSA, .size = 2, .out = 4},
	{"hsa_memory_free", HSA, .released = 1},
	{"hsa_amd_memory_pool_free", HSA, .released = 1},
};

/* After mi_, or after mi_heap_ with a heap before their arguments; see mimalloc_function(). */
static const struct allocator_function of_mimalloc[] = {
	{"malloc", ANY, .size = 1},
	{"mallocn", ANY, .size = 2, .count = 1},
	{"zalloc", ANY, .size = 1, .may_clear = true},
	{"calloc", ANY, .size = 2, .count = 1, .may_clear = true},
	{"realloc", ANY, .size = 2, .released = 1},
	{"reallocf", ANY, .size = 2, .released = 1},
	{"reallocn", ANY, .size = 3, .count = 2, .released = 1},
	{"reallocarray", ANY, .size = 3, .count = 2, .released = 1},
	{"rezalloc", ANY, .size = 2, .released = 1, .may_clear = true},
	{"recalloc", ANY, .size = 3, .count = 2, .released = 1, .may_clear = true},
	{"aligned_recalloc", ANY, .size = 3, .count = 2, .released = 1, .may_clear = true},
	{"aligned_offset_recalloc", ANY, .size = 3, .count = 2, .released = 1, .may_clear = true},
	{"expand", ANY, .size = 2, .released = 1, .may_clear = true},
	{"memalign", ANY, .size = 2},
	{"aligned_alloc", ANY, .size = 2},
	{"posix_memalign", ANY, .size = 3, .out = 1},
	{"valloc", ANY, .size = 1},
	{"pvalloc", ANY, .size = 1},
	{"new", ANY, .size = 1},
	{"new_n", ANY, .size = 2, .count = 1},
	{"alloc_new", ANY, .size = 1},
	{"alloc_new_n", ANY, .size = 2, .count = 1},
	{"new_realloc", ANY, .size = 2, .released = 1},
	{"new_reallocn", ANY, .size = 3, .count = 2, .released = 1},
	{"strdup", ANY, .size = 1, .kind = HOOK_DUPLICATOR, .may_clear = true},
	{"strndup", ANY, .size = 1, .count = 2, .kind = HOOK_DUPLICATOR, .may_clear = true},
	{"free", ANY, .released = 1},
	{"free_size", ANY, .released = 1},
	{"usable_size", ANY, .size = 1, .kind = HOOK_MEASURER},
	{"malloc_size", ANY, .size = 1, .kind = HOOK_MEASURER},
	{"malloc_usable_size", ANY, .size = 1, .kind = HOOK_MEASURER},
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

/* For a function that has this many arguments before those of the table. */
static union hook hook_of(const struct allocator_function *function, unsigned before)
{
	union hook hook = {
		.arguments = {function->size, function->count, function->released, function->out},
		.kind = function->kind ?: HOOK_ALLOCATOR,
		.family = function->family};

	for (enum hook_role role = 0; role < HOOK_ROLES; role++)
		hook.arguments[role] += hook.arguments[role] ? before : 0;
	if (function->size && !function->may_clear && function->family <= ANY)
		hook.flags = TRACERD_ALLOCATION_UNWRITTEN;
	return hook;
}

static union hook mimalloc_function(const char *name)
{
	static const char *const variants[] = {
		"", "_small", "_aligned", "_aligned_at", "_nothrow", "_aligned_nothrow", NULL};
	bool takes_heap = g_str_has_prefix(name, "heap_");

	name += takes_heap ? strlen("heap_") : 0;
	FOR_EACH_ITEM (const struct allocator_function, function, of_mimalloc,
		       G_N_ELEMENTS(of_mimalloc))
		if (g_str_has_prefix(name, function->name) &&
		    g_strv_contains(variants, name + strlen(function->name)) &&
		    !(takes_heap && g_str_equal(name, "new")))
			return hook_of(function, takes_heap);
	return (union hook){0};
}

struct search {
	GArray *sites;
	unsigned first;
	char *prefix; /* of a jemalloc that was built with one, or NULL */
	bool is_glibc, is_cxx_runtime, has_malloc, has_operators, has_llvm_frees;
};

static union hook function_named(const struct search *search, const char *name)
{
	for (size_t i = 0; *name == '_' && i < G_N_ELEMENTS(operators); i++)
		if (g_str_has_prefix(name, operators[i].name) &&
		    is_standard_form(name + strlen(operators[i].name), operators[i].released))
			return hook_of(&operators[i], 0);
	if (g_str_has_prefix(name, "mi_"))
		return mimalloc_function(name + strlen("mi_"));
	if (search->prefix && g_str_has_prefix(name, search->prefix))
		name += strlen(search->prefix);
	else if (g_str_has_prefix(name, "je_") || g_str_has_prefix(name, "tc_"))
		name += strlen("je_");
	for (size_t i = 0; *name != '_' && i < G_N_ELEMENTS(functions); i++)
		if (*name == *functions[i].name && g_str_equal(name, functions[i].name))
			return hook_of(&functions[i], 0);
	return (union hook){0};
}

/* No other library has a function that ends so. */
static void find_prefix(void *context, const char *name, G_GNUC_UNUSED uint64_t pc)
{
	static const char *const endings[] = {"sdallocx", "dallocx", "mallocx"};
	struct search *search = context;
	size_t length = strlen(name);

	for (size_t i = 0; length && name[length - 1] == 'x' && i < G_N_ELEMENTS(endings); i++) {
		if (!g_str_has_suffix(name, endings[i]))
			continue;
		length -= strlen(endings[i]);
		if (length && (!search->prefix || length < strlen(search->prefix))) {
			g_free(search->prefix);
			search->prefix = g_strndup(name, length);
		}
		return;
	}
}

static bool is_operator(union hook hook)
{
	return hook.family == NEW || hook.family == NEW_ARRAY;
}

static bool is_llvm_pool(union hook hook)
{
	return hook.family > OMP_TARGET && hook.family <= OMP_DEVICE;
}

static void consider(void *context, const char *name, uint64_t pc)
{
	struct search *search = context;
	union hook hook = function_named(search, name);

	search->is_glibc |= g_str_equal(name, "__libc_mallopt");
	search->is_cxx_runtime |= g_str_equal(name, "_ZSt15get_new_handlerv");
	if (!hook.kind)
		return;
	search->has_malloc |= hook.family == MALLOC;
	search->has_operators |= is_operator(hook);
	search->has_llvm_frees |= is_llvm_pool(hook) && hook.arguments[HOOK_RELEASED];

	struct hook_site *other = hook_site_at(search->sites, search->first, pc);

	if (!other)
		g_array_append_val(search->sites, ((struct hook_site){pc, hook}));
	else if (other->hook.family != hook.family && hook.family <= ANY)
		other->hook.family = ANY;
}

void allocators_find(struct module *module, bool *is_new_replaced, GArray *sites)
{
	struct search search = {.sites = sites, .first = sites->len};

	module_each_function(module, find_prefix, &search);
	module_each_function(module, consider, &search);
	g_free(search.prefix);
	if (module_is_program(module))
		*is_new_replaced =
			search.has_operators && !search.is_cxx_runtime && !search.has_malloc;
	for (unsigned i = sites->len; i-- > search.first;) {
		union hook *hook = &g_array_index(sites, struct hook_site, i).hook;

		/* A chunk's size lies before it, and the next one's after. */
		if (search.is_glibc && hook->family == MALLOC)
			hook->flags |= TRACERD_ALLOCATION_GUARDED;
		/* Before LLVM 16, omp_target_free() served them all. */
		if (is_llvm_pool(*hook) && !search.has_llvm_frees)
			hook->family = OMP_TARGET;
		/* A program's own operators may be inlined at some calls, so only what they stand
		 * on counts. */
		if (*is_new_replaced && is_operator(*hook) && search.has_malloc)
			hook->family = ANY;
		else if (*is_new_replaced && is_operator(*hook))
			g_array_remove_index(sites, i);
	}
}
