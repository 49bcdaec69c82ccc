#include "daemon/common/pmu.h"

#include "common/cleanup.h"

#include <stdint.h>
#include <string.h>

/* No skid: the kernel then gives the sampled instruction's own address. */
#define PRECISE_IP 2
/* MEM_INST_RETIRED.ALL_LOADS, which has an address and no latency. */
#define INTEL_ALL_LOADS 0x81d0
/* The `swfilt` bit of config2, since Linux 6.14. Without it IBS cannot exclude the kernel. */
#define IBS_SOFTWARE_FILTER 1

static char *read_file(const char *devices, const char *name)
{
	g_autofree char *path = g_build_filename(devices, name, NULL);
	g_autoptr(FILE) file = fopen(path, "re");
	char line[256];

	return file && fgets(line, sizeof(line), file) ? g_strdup(line) : NULL;
}

static bool exists(const char *devices, const char *name)
{
	g_autofree char *text = read_file(devices, name);

	return text != NULL;
}

static bool read_type(const char *devices, const char *name, struct perf_event_attr *event)
{
	g_autofree char *text = read_file(devices, name);

	event->type = text ? g_ascii_strtoull(text, NULL, 10) : 0;
	return event->type != 0;
}

/* One term of an event's description, which reads "event=0xcd,umask=0x1,ldlat=3". */
static uint64_t term(const char *description, const char *name)
{
	const char *at = strstr(description, name);

	return at ? g_ascii_strtoull(at + strlen(name), NULL, 0) : 0;
}

static bool read_intel_event(const char *devices, const char *name, struct perf_event_attr *event)
{
	g_autofree char *description = read_file(devices, name);

	if (!description || !read_type(devices, "cpu/type", event))
		return false;
	event->config = term(description, "event=") | term(description, "umask=") << 8;
	event->config1 = term(description, "ldlat=");
	event->precise_ip = PRECISE_IP;
	return true;
}

/* A hybrid CPU has no `cpu`, but a PMU for each kind of core, and a thread moves between them. */
static bool find_pebs(const char *devices, struct pmu *pmu)
{
	*pmu = (struct pmu){.name = "Intel PEBS", .event_count = 2};
	if (!read_intel_event(devices, "cpu/events/mem-loads", &pmu->events[0]) ||
	    !read_intel_event(devices, "cpu/events/mem-stores", &pmu->events[1]))
		return false;
	/* Here mem-loads works only in a group, and the daemon opens none. */
	if (exists(devices, "cpu/events/mem-loads-aux")) {
		pmu->events[0].config = INTEL_ALL_LOADS;
		pmu->events[0].config1 = 0;
	}
	return true;
}

static bool find_ibs(const char *devices, struct pmu *pmu)
{
	*pmu = (struct pmu){.name = "AMD IBS", .event_count = 1};
	pmu->events[0].config2 = IBS_SOFTWARE_FILTER;
	return exists(devices, "ibs_op/format/swfilt") &&
	       read_type(devices, "ibs_op/type", &pmu->events[0]);
}

bool pmu_find(const char *devices, struct pmu *pmu)
{
	return find_pebs(devices, pmu) || find_ibs(devices, pmu);
}

const struct pmu *pmu_of_host(void)
{
	static bool has_looked, is_found;
	static struct pmu pmu;

	if (!has_looked)
		is_found = pmu_find("/sys/bus/event_source/devices", &pmu);
	has_looked = true;
	return is_found ? &pmu : NULL;
}

bool pmu_has_event(const struct pmu *pmu, const struct perf_event_attr *event)
{
	for (unsigned i = 0; pmu && i < pmu->event_count; i++) {
		const struct perf_event_attr *own = &pmu->events[i];

		if (own->type == event->type && own->config == event->config &&
		    own->config1 == event->config1 && own->config2 == event->config2)
			return true;
	}
	return false;
}
