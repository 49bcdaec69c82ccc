#include "daemon/common/pmu.h"

#include "common/cleanup.h"

#include <stdint.h>
#include <string.h>

/*
 * No skid: the kernel then gives the sampled instruction's own address. Level 3 only evens out the
 * intervals, and Golden Cove has it on a counter that cannot time loads.
 */
#define PRECISE_IP 2
/* MEM_INST_RETIRED.ALL_LOADS, which has an address and no latency. */
#define INTEL_ALL_LOADS "event=0xd0,umask=0x81"
/* The `swfilt` bit of config2, since Linux 6.14. Without it IBS cannot exclude the kernel. */
#define IBS_SOFTWARE_FILTER 1

static char *read_file(const char *devices, const char *device, const char *name)
{
	g_autofree char *path = g_build_filename(devices, device, name, NULL);
	g_autoptr(FILE) file = fopen(path, "re");
	char line[256];

	return file && fgets(line, sizeof(line), file) ? g_strdup(line) : NULL;
}

/* 0 if there is no such device. */
static uint32_t read_type(const char *devices, const char *device)
{
	g_autofree char *text = read_file(devices, device, "type");

	return text ? g_ascii_strtoull(text, NULL, 10) : 0;
}

/* One term of an event's description, which reads "event=0xcd,umask=0x1,ldlat=3". */
static uint64_t term(const char *description, const char *name)
{
	const char *at = strstr(description, name);

	return at ? g_ascii_strtoull(at + strlen(name), NULL, 0) : 0;
}

static void add_intel_event(struct pmu *pmu, uint32_t type, const char *description,
			    unsigned operations)
{
	pmu->events[pmu->event_count++] = (struct pmu_event){
		{.type = type,
		 .config = term(description, "event=") | term(description, "umask=") << 8,
		 .config1 = term(description, "ldlat="),
		 .precise_ip = operations ? PRECISE_IP : 0},
		operations};
}

/*
 * First the events of `perf mem`. Then plain loads in place of timed ones, whose threshold is a
 * register that a hypervisor may keep back. False if a kind of core would go unsampled.
 */
static bool find_pebs(const char *devices, struct pmu *timed, struct pmu *plain)
{
	static const char *const cores[][3] = {{"cpu"}, {"cpu_core", "cpu_atom", "cpu_lowpower"}};
	const char *const *kinds = cores[!read_type(devices, "cpu")];

	*timed = (struct pmu){.name = "Intel PEBS"};
	*plain = (struct pmu){.name = "Intel PEBS without latency"};
	for (size_t i = 0; i < G_N_ELEMENTS(*cores) && kinds[i]; i++) {
		uint32_t type = read_type(devices, kinds[i]);
		g_autofree char *leader = read_file(devices, kinds[i], "events/mem-loads-aux");
		g_autofree char *loads = read_file(devices, kinds[i], "events/mem-loads");
		g_autofree char *stores = read_file(devices, kinds[i], "events/mem-stores");

		if (!type)
			continue;
		if (!loads || !stores)
			return false;
		/* Without it, intel_pmu_hw_config() refuses mem-loads with ENODATA. */
		if (leader)
			add_intel_event(timed, type, leader, 0);
		add_intel_event(timed, type, loads, PERF_MEM_OP_LOAD);
		add_intel_event(timed, type, stores, PERF_MEM_OP_STORE);
		add_intel_event(plain, type, INTEL_ALL_LOADS, PERF_MEM_OP_LOAD);
		add_intel_event(plain, type, stores, PERF_MEM_OP_STORE);
	}
	return timed->event_count > 0;
}

struct pmu_choices pmu_find(const char *devices)
{
	struct pmu_choices found = {.count = 2};
	g_autofree char *filter = read_file(devices, "ibs_op", "format/swfilt");
	struct pmu_event ibs = {
		{.type = read_type(devices, "ibs_op"), .config2 = IBS_SOFTWARE_FILTER},
		PERF_MEM_OP_LOAD | PERF_MEM_OP_STORE};

	if (find_pebs(devices, &found.best_first[0], &found.best_first[1]))
		return found;
	if (ibs.attr.type && filter)
		return (struct pmu_choices){.count = 1, .best_first = {{"AMD IBS", 1, {ibs}}}};
	return (struct pmu_choices){
		.absence = ibs.attr.type
				   ? "this kernel's AMD IBS cannot leave out the kernel's own "
				     "accesses, which takes the swfilt of Linux 6.14"
				   : "the kernel lists neither Intel's mem-loads and "
				     "mem-stores nor AMD's ibs_op, as in most virtual machines"};
}

const struct pmu_choices *pmu_of_host(void)
{
	static struct pmu_choices choices;

	if (!choices.count && !choices.absence)
		choices = pmu_find("/sys/bus/event_source/devices");
	return &choices;
}

bool pmu_has_event(const struct pmu_choices *choices, const struct perf_event_attr *event)
{
	for (const struct pmu *pmu = choices->best_first;
	     pmu < choices->best_first + choices->count; pmu++) {
		for (unsigned i = 0; i < pmu->event_count; i++) {
			const struct perf_event_attr *own = &pmu->events[i].attr;

			if (own->type == event->type && own->config == event->config &&
			    own->config1 == event->config1 && own->config2 == event->config2)
				return true;
		}
	}
	return false;
}
