/* The public entry points of OpenMP's offload runtimes, CUDA, HIP and HSA, but for allocators. */
#include "client/common/containers.h"
#include "client/symbols/hooks/hooks.h"

enum {
	MAP = TRACERD_OFFLOAD_MAP,
	UNMAP = TRACERD_OFFLOAD_UNMAP,
	LAUNCH = TRACERD_OFFLOAD_LAUNCH,
	COPY = TRACERD_OFFLOAD_COPY,
	LOOK_UP = TRACERD_OFFLOAD_LOOK_UP,
	WAIT = TRACERD_OFFLOAD_WAIT,
};

/* Arguments count from 1. */
static const struct call {
	const char *name;
	uint8_t action, form;
	uint8_t size, subject, source, out;
} calls[] = {
	{"__tgt_target_data_begin_mapper", MAP, OFFLOAD_MAP_LISTS, .size = 3},
	{"__tgt_target_data_begin_nowait_mapper", MAP, OFFLOAD_MAP_LISTS, .size = 3},
	{"__tgt_target_data_end_mapper", UNMAP, OFFLOAD_MAP_LISTS, .size = 3},
	{"__tgt_target_data_end_nowait_mapper", UNMAP, OFFLOAD_MAP_LISTS, .size = 3},
	{"__tgt_target_kernel", LAUNCH, OFFLOAD_KERNEL_BLOCK, .subject = 5, .source = 6},
	/* Up to LLVM 14. */
	{"__tgt_target_mapper", LAUNCH, OFFLOAD_MAP_LISTS, .size = 4, .subject = 3},
	{"__tgt_target_nowait_mapper", LAUNCH, OFFLOAD_MAP_LISTS, .size = 4, .subject = 3},
	{"__tgt_target_teams_mapper", LAUNCH, OFFLOAD_MAP_LISTS, .size = 4, .subject = 3},
	{"__tgt_target_teams_nowait_mapper", LAUNCH, OFFLOAD_MAP_LISTS, .size = 4, .subject = 3},
	{"GOMP_target_ext", LAUNCH, .subject = 2},

	{"cudaLaunchKernel", LAUNCH, .subject = 1},
	{"cudaLaunchKernelExC", LAUNCH, .subject = 2},
	{"cudaLaunchCooperativeKernel", LAUNCH, .subject = 1},
	{"__cudaLaunchKernel", LAUNCH, .subject = 1},
	{"__cudaGetKernel", LOOK_UP, .subject = 2, .out = 1},
	{"cudaMemcpy", COPY, .size = 3, .subject = 1, .source = 2},
	{"cudaMemcpyAsync", COPY, .size = 3, .subject = 1, .source = 2},
	{"cudaDeviceSynchronize", .action = WAIT},
	{"cudaStreamSynchronize", .action = WAIT},
	{"cudaEventSynchronize", .action = WAIT},
	{"cuLaunchKernel", LAUNCH, .subject = 1},
	{"cuLaunchKernelEx", LAUNCH, .subject = 2},
	{"cuLaunchCooperativeKernel", LAUNCH, .subject = 1},
	{"cuModuleGetFunction", LOOK_UP, OFFLOAD_NAME, .source = 3, .out = 1},
	{"cuLibraryGetKernel", LOOK_UP, OFFLOAD_NAME, .source = 3, .out = 1},
	{"cuMemcpyHtoD_v2", COPY, .size = 3, .subject = 1, .source = 2},
	{"cuMemcpyHtoDAsync_v2", COPY, .size = 3, .subject = 1, .source = 2},
	{"cuMemcpyDtoH_v2", COPY, .size = 3, .subject = 1, .source = 2},
	{"cuMemcpyDtoHAsync_v2", COPY, .size = 3, .subject = 1, .source = 2},
	{"cuCtxSynchronize", .action = WAIT},
	{"cuStreamSynchronize", .action = WAIT},

	{"hipLaunchKernel", LAUNCH, .subject = 1},
	{"hipModuleLaunchKernel", LAUNCH, .subject = 1},
	{"hipModuleGetFunction", LOOK_UP, OFFLOAD_NAME, .source = 3, .out = 1},
	{"hipMemcpy", COPY, .size = 3, .subject = 1, .source = 2},
	{"hipMemcpyAsync", COPY, .size = 3, .subject = 1, .source = 2},
	{"hipMemcpyHtoD", COPY, .size = 3, .subject = 1, .source = 2},
	{"hipMemcpyDtoH", COPY, .size = 3, .subject = 1, .source = 2},
	{"hipDeviceSynchronize", .action = WAIT},
	{"hipStreamSynchronize", .action = WAIT},
	{"hipEventSynchronize", .action = WAIT},

	{"hsa_memory_copy", COPY, .size = 3, .subject = 1, .source = 2},
	{"hsa_amd_memory_async_copy", COPY, .size = 5, .subject = 1, .source = 3},
};

struct search {
	GArray *sites;
	unsigned first;
};

/* With a default stream for each thread, CUDA's headers add one of these to a name. */
static bool is_named(const struct call *call, const char *name)
{
	return *name == *call->name && g_str_has_prefix(name, call->name) &&
	       g_strv_contains((const char *[]){"", "_ptsz", "_ptds", NULL},
			       name + strlen(call->name));
}

static void consider(void *context, const char *name, uint64_t pc)
{
	struct search *search = context;

	if (name[0] == '_' && name[1] != '_')
		return;
	FOR_EACH_ITEM (const struct call, call, calls, G_N_ELEMENTS(calls)) {
		if (!is_named(call, name) || hook_site_at(search->sites, search->first, pc))
			continue;

		const struct hook_site site = {
			pc,
			{.arguments = {call->size, call->subject, call->source, call->out},
			 .kind = HOOK_OFFLOAD,
			 .form = call->form,
			 .action = call->action}};

		g_array_append_val(search->sites, site);
	}
}

void offload_calls_find(struct module *module, GArray *sites)
{
	module_each_function(module, consider, &(struct search){sites, sites->len});
}
