#include "daemon/worker/engines/x86/sample/precise.h"

static bool is_of_kind(uint64_t source, enum tracerd_kind kind)
{
	union perf_mem_data_src decoded = {.val = source};

	switch (kind) {
	case TRACERD_READ:
		return decoded.mem_op & PERF_MEM_OP_LOAD;
	case TRACERD_WRITE:
		return decoded.mem_op & PERF_MEM_OP_STORE;
	case TRACERD_PREFETCH:
		return decoded.mem_op & (PERF_MEM_OP_PFETCH | PERF_MEM_OP_LOAD);
	default:
		return false;
	}
}

/* Of a masked move the PMU gives the start, which may be an element that was not touched. */
static bool starts_at_sampled_address(const struct x86_operand *operand)
{
	return operand->form == X86_FORM_PLAIN || operand->form == X86_FORM_STRING ||
	       operand->form == X86_FORM_GATHER || operand->form == X86_FORM_BIT ||
	       operand->form == X86_FORM_XLAT;
}

bool precise_access(const struct perf_sample *sample, const struct x86_instruction *instruction,
		    struct observed *observed)
{
	/* IBS samples all operations, and gives those that touch no memory the address 0. */
	if (!sample->is_exact || !sample->address)
		return false;
	for (unsigned i = 0; i < instruction->operand_count; i++) {
		const struct x86_operand *operand = &instruction->operands[i];

		if (is_of_kind(sample->source, operand->kind) &&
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
