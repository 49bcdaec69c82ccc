#include "client/report/analyses/cache/setup.h"

#define MAX_CORES (1 << 20)
#define NO_CORES_OPTION INT_MIN

struct setup_options setup_options = {.cores = NO_CORES_OPTION};

static uint64_t line_size, page_size;

static bool apply_options(struct layout *layout, GError **error)
{
	layout->invalidate = !setup_options.no_invalidation;
	layout->prefetch = setup_options.prefetch;
	if (setup_options.cores != NO_CORES_OPTION)
		layout_set_cores(layout, setup_options.cores);
	if (setup_options.policy && !layout_set_policy(layout, setup_options.policy, error)) {
		g_prefix_error(error, "--policy: ");
		return false;
	}
	for (char **change = setup_options.changes; change && *change; change++) {
		if (!layout_change(layout, *change, error)) {
			g_prefix_error(error, "--level %s: ", *change);
			return false;
		}
	}
	return true;
}

bool setup_configure(GError **error)
{
	struct layout *trial = layout_new(NULL, 64, 4096);

	if (setup_options.cores != NO_CORES_OPTION &&
	    (setup_options.cores < 1 || setup_options.cores > MAX_CORES))
		return fail(error, ERROR_USAGE, "--cores must be from 1 to %d", MAX_CORES);
	if (setup_options.recorded_cpus &&
	    (setup_options.cores != NO_CORES_OPTION || settings.topology_text))
		return fail(
			error, ERROR_USAGE,
			"--recorded-cpus needs the traced machine: drop --cores and --topology");
	return option_power_of_two("--line-size", setup_options.line_size, 4, &line_size, error) &&
	       option_power_of_two("--page-size", setup_options.page_size, 4, &page_size, error) &&
	       apply_options(trial, error);
}

bool setup_is_given(void)
{
	return setup_options.changes || setup_options.policy || line_size ||
	       settings.topology_text || setup_options.cores != NO_CORES_OPTION ||
	       setup_options.recorded_cpus;
}

static bool has_assumed_cache(const struct topology *topology)
{
	FOR_EACH_JSON (cache, json_at(topology->json, "caches"))
		if (json_is_true(json_at(cache, "assumed")))
			return true;
	return false;
}

struct layout *setup_layout(struct trace *trace, GError **error)
{
	/* A machine that is only a shape gets the traced one's caches. */
	bool shape =
		settings.topology && !json_array_size(json_at(settings.topology->json, "caches"));
	const struct topology *topology =
		shape ? OWNED(topology_from_json(json_at(trace->header, "topology"), NULL),
			      topology_free)
		      : trace_topology(trace);
	struct layout *layout = layout_new(topology, line_size ? line_size : trace->line_size,
					   page_size ? page_size : trace->page_size);

	if (shape)
		layout_set_cores(layout, settings.topology->cpus->len);
	if (layout->page_size < layout->line_size) {
		fail(error, ERROR_USAGE, "a page cannot be smaller than a line");
		return NULL;
	}
	if (!apply_options(layout, error) || !layout_check(layout, error))
		return NULL;
	if (layout->assumed && !setup_options.changes)
		trace_warn(trace, "the machine's caches are not described, so common ones are "
				  "simulated; see --level");
	if (topology && has_assumed_cache(topology) && !setup_options.changes)
		trace_warn(trace,
			   "the machine's description gives only the sizes of its caches, so "
			   "their ways and sharing are assumed; see --level");
	return layout;
}

bool setup_addressing(struct addressing **addressing, struct trace *trace,
		      const struct layout *layout, enum addresses without_frames, GError **error)
{
	return addressing_start(addressing, trace, ADDRESSES_PHYSICAL, without_frames, error) &&
	       (!*addressing || layout->line_size <= PHYSICAL_PAGE ||
		fail(error, ERROR_USAGE, "a line of over 4K needs --addresses virtual"));
}

void seats_init(struct seats *seats, const struct layout *layout)
{
	*seats = (struct seats){layout, .load = SCOPE_NEW(uint32_t, layout->cores->len)};
	for (uint32_t i = 0; setup_options.recorded_cpus && i < layout->cores->len; i++)
		*DENSE_AT(&seats->of_cpu, uint32_t,
			  g_array_index(layout->cores, struct layout_core, i).cpu) = i + 1;
}

uint32_t seats_choose(struct seats *seats, const struct tracerd_batch *batch)
{
	uint32_t *core = DENSE_AT(&seats->of_thread, uint32_t, batch->thread);

	if (batch->cpu < seats->of_cpu.count && *DENSE_AT(&seats->of_cpu, uint32_t, batch->cpu))
		*core = *DENSE_AT(&seats->of_cpu, uint32_t, batch->cpu);
	if (!*core) {
		uint32_t best = 0;

		for (uint32_t i = 1; i < seats->layout->cores->len; i++)
			if (seats->load[i] < seats->load[best])
				best = i;
		seats->load[best]++;
		*core = best + 1;
	}
	return *core - 1;
}

void seats_leave(struct seats *seats, uint32_t core)
{
	seats->load[core] -= seats->load[core] > 0;
}
