#include "daemon/target/rseq.h"

#include "daemon/target/tracer.h"

void rseq_read_registration(struct thread *thread)
{
	struct __ptrace_rseq_configuration configuration = {0};

	ptrace_word(PTRACE_GET_RSEQ_CONFIGURATION, thread->tid, sizeof(configuration),
		    (uintptr_t)&configuration);
	thread->rseq =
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
	       signature == thread->rseq.signature;
}

bool rseq_current_section(const struct thread *thread, struct rseq_section *section)
{
	uint64_t descriptor = 0;

	if (thread->rseq.area)
		space_read(thread->space, thread->rseq.area + RSEQ_POINTER_OFFSET, &descriptor,
			   sizeof(descriptor));
	return descriptor && rseq_read_section(thread, descriptor, section);
}

void rseq_disarm(const struct thread *thread)
{
	static const uint64_t none = 0;

	if (thread->rseq.area)
		space_write(thread->space, thread->rseq.area + RSEQ_POINTER_OFFSET, &none,
			    sizeof(none));
}

void rseq_abort_if_inside(struct thread *thread)
{
	struct rseq_section section;

	if (!rseq_current_section(thread, &section) ||
	    !rseq_section_contains(&section, thread->regs.rip))
		return;
	RECORD_EVENT(&thread->recorder, TRACERD_RSEQ_ABORT, thread->regs.rip, section.abort);
	thread->regs.rip = section.abort;
	rseq_disarm(thread);
}
