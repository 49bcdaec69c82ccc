#include "daemon/worker/ptrace/state/rseq.h"

#include "common/kernel.h"

DEFINE_PLAIN_PART(struct rseq_registration, rseq_of, thread);

void rseq_read_registration(struct thread *thread)
{
	struct __ptrace_rseq_configuration configuration = {0};

	ptrace_word(PTRACE_GET_RSEQ_CONFIGURATION, thread->tid, sizeof(configuration),
		    (uintptr_t)&configuration);
	*rseq_of(thread) =
		(struct rseq_registration){configuration.rseq_abi_pointer, configuration.signature};
}

bool rseq_read_section(const struct thread *thread, uint64_t address, struct rseq_section *section)
{
	uint32_t signature;

	return space_read(thread->space, address, section, sizeof(*section)) == sizeof(*section) &&
	       section->version == 0 && section->start && section->start < USER_ADDRESS_END &&
	       section->length < USER_ADDRESS_END - section->start &&
	       !rseq_section_contains(section, section->abort) &&
	       space_read(thread->space, section->abort - sizeof(signature), &signature,
			  sizeof(signature)) == sizeof(signature) &&
	       signature == rseq_of(thread)->signature;
}

bool rseq_current_section(const struct thread *thread, struct rseq_section *section)
{
	uint64_t descriptor = 0;

	if (rseq_of(thread)->area)
		space_read(thread->space, rseq_of(thread)->area + RSEQ_POINTER_OFFSET, &descriptor,
			   sizeof(descriptor));
	return descriptor && rseq_read_section(thread, descriptor, section);
}

void rseq_disarm(const struct thread *thread)
{
	static const uint64_t none = 0;

	if (rseq_of(thread)->area)
		space_write(thread->space, rseq_of(thread)->area + RSEQ_POINTER_OFFSET, &none,
			    sizeof(none));
}

void rseq_abort_if_inside(struct thread *thread)
{
	struct rseq_section section;

	if (!rseq_current_section(thread, &section) ||
	    !rseq_section_contains(&section, PC_OF(thread->regs)))
		return;
	NOTIFY(thread, ON_ABORT, .pc = section.abort);
	PC_OF(thread->regs) = section.abort;
	rseq_disarm(thread);
}
