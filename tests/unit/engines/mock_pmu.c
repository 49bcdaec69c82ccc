/*
 * Linked into a tracerd, this stands in for a PMU. Page faults play the samples, since the kernel
 * gives each its exact instruction and address. The rules for opening an event, and the sources in
 * samples, are those of arch/x86/events as of Linux 5.14, and of 6.14 for IBS.
 *
 * An address with bit 7 set counts as stored to, and any other as loaded. MOCK_PMU_DEVICES is the
 * sysfs tree, and MOCK_PMU_FLAW one way to go wrong.
 */
#include "common/proc/status.h"
#include "daemon/common/perf_event.h"
#include "daemon/common/pmu.h"
#include "daemon/worker/engines/perf/record.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAGE 4096UL
#define PROOF_BYTES (4 * (PAGE + 64))
#define TYPE_ATOM 10
#define TYPE_IBS 11
#define TIMED_LOADS 0x1cd
#define TIMED_STORES 0x2cd
#define LOADS_AUX 0x8203
#define LOWERED_RATE 250
#define LATENCY 77

#define WRAP(type, name, ...)            \
	type __real_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__)

static struct opened {
	struct perf_event_attr attr;
	uint64_t id;
	bool is_own;
} by_descriptor[1024];

static bool has_flaw(const char *name)
{
	return g_strcmp0(g_getenv("MOCK_PMU_FLAW"), name) == 0;
}

static bool lists(const char *name)
{
	g_autofree char *path = g_build_filename(g_getenv("MOCK_PMU_DEVICES"), name, NULL);
	g_autoptr(GString) text = proc_read(-1, path, 1);

	return text != NULL;
}

WRAP(const struct pmu_choices *, pmu_of_host, void)
{
	static struct pmu_choices choices;

	choices = pmu_find(g_getenv("MOCK_PMU_DEVICES"));
	return &choices;
}

WRAP(GString *, proc_read, int directory, const char *name, size_t limit)
{
	if (has_flaw("lowered rate") && g_str_has_suffix(name, "perf_event_max_sample_rate"))
		return g_string_new(G_STRINGIFY(LOWERED_RATE) "\n");
	return __real_proc_read(directory, name, limit);
}

static int refusal(const struct perf_event_attr *event, int group, bool is_own)
{
	if (has_flaw("paranoid"))
		return EACCES;
	if (has_flaw("busy") && !is_own)
		return EBUSY;
	if (has_flaw("no threshold register") && event->config1)
		return ENXIO;
	if ((has_flaw("lowered rate") && event->sample_freq > LOWERED_RATE) ||
	    (event->precise_ip && !event->sample_period) ||
	    (event->type == TYPE_IBS && event->exclude_kernel && !(event->config2 & 1)))
		return EINVAL;
	if (event->config == TIMED_LOADS &&
	    (lists("cpu/events/mem-loads-aux") || lists("cpu_core/events/mem-loads-aux")) &&
	    (group < 0 || by_descriptor[group].attr.config != LOADS_AUX))
		return ENODATA;
	return 0;
}

WRAP(int, perf_event_open_thread, const struct rights *rights, const struct perf_event_attr *event,
     pid_t tid, int group)
{
	struct opened opened = {*event, .is_own = tid == syscall(SYS_gettid)};
	struct perf_event_attr faults = *event;

	if (event->type == PERF_TYPE_SOFTWARE || event->type == PERF_TYPE_BREAKPOINT)
		return __real_perf_event_open_thread(rights, event, tid, group);
	errno = refusal(event, group, opened.is_own);
	if (errno)
		return -1;
	faults.type = PERF_TYPE_SOFTWARE;
	faults.config = PERF_COUNT_SW_PAGE_FAULTS;
	faults.config1 = faults.config2 = faults.precise_ip = faults.freq = 0;
	faults.sample_period = event->sample_period != 0;

	int fd = __real_perf_event_open_thread(rights, &faults, tid, group);

	g_assert_true(fd < (int)G_N_ELEMENTS(by_descriptor));
	if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_ID, &opened.id) == 0)
		by_descriptor[fd] = opened;
	return fd;
}

static bool takes(const struct perf_event_attr *event, const struct perf_sample *sample,
		  bool is_store)
{
	bool is_for_stores =
		event->config == TIMED_STORES || event->config == 0x82d0 || event->config == 0x6d0;

	if (is_store && has_flaw("no stores"))
		return false;
	/* Odd CPUs are the small cores. */
	if (lists("cpu_atom/type") && (event->type == TYPE_ATOM) != sample->cpu % 2)
		return false;
	return event->type == TYPE_IBS || is_for_stores == is_store;
}

static uint64_t source_of(const struct perf_event_attr *event, bool is_store)
{
	if (event->type == TYPE_IBS)
		return is_store ? PERF_MEM_S(OP, STORE) : PERF_MEM_S(OP, LOAD);
	return event->config == TIMED_LOADS || event->config == TIMED_STORES ? PERF_MEM_S(OP, LOAD)
									     : PERF_MEM_S(OP, NA);
}

/* The proof's data is the worker's only mapping of this size. */
static void *proof_data;

WRAP(void *, mmap64, void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	void *start = __real_mmap64(address, size, protection, flags, fd, offset);

	proof_data = size == PROOF_BYTES ? start : proof_data;
	return start;
}

WRAP(bool, record_parse_sample, const struct perf_event_header *record, uint64_t fields,
     struct perf_sample *sample)
{
	const struct opened *opened = by_descriptor;

	if (!__real_record_parse_sample(record, fields, sample))
		return false;
	while (opened->id != sample->id)
		if (++opened == by_descriptor + G_N_ELEMENTS(by_descriptor))
			return true;

	bool is_store = sample->address & 0x80;

	if (opened->is_own)
		madvise(proof_data, PROOF_BYTES, MADV_DONTNEED); /* so that it faults again */
	if (!takes(&opened->attr, sample, is_store))
		return false;
	sample->is_exact = !has_flaw("inexact") &&
			   (opened->attr.precise_ip > 1 || opened->attr.type == TYPE_IBS);
	sample->source = source_of(&opened->attr, is_store);
	sample->latency = opened->attr.config1 ? LATENCY : 0;
	/* The proof's first access is 3 bytes long, and its second a vector. */
	if (has_flaw("skid") && sample->address % PAGE == 0)
		sample->pc += 3;
	if (has_flaw("second half") && sample->address % PAGE == 64)
		sample->address += 16;
	return true;
}
