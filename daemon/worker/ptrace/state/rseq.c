#include "daemon/worker/ptrace/state/rseq.h"

#include "common/kernel.h"
#include "daemon/common/sequence.h"

#include <linux/rseq.h>

DEFINE_PLAIN_PART(struct rseq_registration, rseq_of, thread);

static void abort_to(struct thread *thread, uint64_t handler)
{
	NOTIFY(thread, ON_ABORT, .pc = handler);
	PC_OF(thread->regs) = handler;
	rseq_disarm(thread);
}

void rseq_meet(struct thread *thread)
{
	struct __ptrace_rseq_configuration told;
	uint64_t handler;

	if (ptrace_word(PTRACE_GET_RSEQ_CONFIGURATION, thread->tid, sizeof(told),
			(uintptr_t)&told) > 0)
		*rseq_of(thread) = (struct rseq_registration){.area = told.rseq_abi_pointer,
							      .signature = told.signature,
							      .is_known = true};
	if (rseq_of(thread)->is_known)
		rseq_abort_if_inside(thread);
	else if (!registers_are_in_call(&thread->regs) &&
		 (handler = sequence_seek_abort(thread->space->memory, thread->regs.fs_base,
						PC_OF(thread->regs))))
		abort_to(thread, handler);
}

void rseq_note_call(struct thread *thread)
{
	const uint64_t *a = thread->call.arguments;

	*rseq_of(thread) =
		(struct rseq_registration){.area = a[2] & RSEQ_FLAG_UNREGISTER ? 0 : a[0],
					   .signature = a[3],
					   .is_known = true};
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

	if (rseq_current_section(thread, &section) &&
	    rseq_section_contains(&section, PC_OF(thread->regs)))
		abort_to(thread, section.abort);
}
