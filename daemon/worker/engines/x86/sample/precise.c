#include "daemon/worker/engines/x86/sample/precise.h"

#include "common/proc/status.h"
#include "proto/request.h"

#include <fcntl.h>

#define WIDEST_OPERATION 64

uint64_t precise_frequency_limit(void)
{
	g_autoptr(GString) text =
		proc_read(AT_FDCWD, "/proc/sys/kernel/perf_event_max_sample_rate", 16);

	return text ? g_ascii_strtoull(text->str, NULL, 10) : MAX_SAMPLE_FREQUENCY;
}

struct perf_event_attr precise_event(const struct pmu *pmu, unsigned index, uint64_t frequency)
{
	const struct pmu_event *event = &pmu->events[index];
	struct perf_event_attr wanted = event->attr;
	bool takes_both = event->operations == (PERF_MEM_OP_LOAD | PERF_MEM_OP_STORE);

	wanted.sample_type = SAMPLE_PRECISE_FIELDS;
	/*
	 * Before Linux 6.2 an event reports mappings only while it could count, and a software
	 * event cannot share a ring with these. So each kind of core has one that reports them.
	 */
	if (index == 0 || event[-1].attr.type != wanted.type)
		wanted.mmap = wanted.mmap2 = wanted.mmap_data = true;
	if (event->operations) {
		uint64_t limit = precise_frequency_limit();

		wanted.freq = true;
		wanted.sample_freq = CLAMP(takes_both ? frequency : frequency / 2, 1, limit);
	}
	return wanted;
}

static bool is_of_kind(unsigned operation, enum tracerd_kind kind)
{
	switch (kind) {
	case TRACERD_READ:
		return operation & PERF_MEM_OP_LOAD;
	case TRACERD_WRITE:
		return operation & PERF_MEM_OP_STORE;
	case TRACERD_PREFETCH:
		return operation & (PERF_MEM_OP_PFETCH | PERF_MEM_OP_LOAD);
	default:
		return false;
	}
}

/*
 * Of a masked move the PMU gives the start, which may be an element that was not touched. Of an
 * operand that takes several operations, as those of fldt and fxsave do, it gives any part.
 */
static bool starts_at_sampled_address(const struct x86_operand *operand)
{
	if (operand->size > WIDEST_OPERATION || operand->size & (operand->size - 1))
		return false;
	return operand->form == X86_FORM_PLAIN || operand->form == X86_FORM_STRING ||
	       operand->form == X86_FORM_GATHER || operand->form == X86_FORM_BIT ||
	       operand->form == X86_FORM_XLAT;
}

bool precise_access(const struct pmu_event *event, struct perf_sample *sample,
		    const struct x86_instruction *instruction, struct observed *observed)
{
	union perf_mem_data_src source = {.val = sample->source};

	/* IBS samples all operations, and gives those that touch no memory the address 0. */
	if (!sample->is_exact || !sample->address)
		return false;
	/*
	 * Intel's driver as of Linux 5.14 gives Ice Lake's stores no operation, and calls those of
	 * Sapphire Rapids loads (the PEBS constraints and store_latency_data() in its ds.c).
	 */
	if (event->operations != (PERF_MEM_OP_LOAD | PERF_MEM_OP_STORE))
		source.mem_op = event->operations;
	sample->source = source.val;
	for (unsigned i = 0; i < instruction->operand_count; i++) {
		const struct x86_operand *operand = &instruction->operands[i];

		if (is_of_kind(source.mem_op, operand->kind) &&
		    starts_at_sampled_address(operand)) {
			observed->count = 1;
			observed->accesses[0] = (struct tracerd_record){.kind = operand->kind,
									.address = sample->address,
									.size = operand->size};
			return true;
		}
	}
	return false;
}
