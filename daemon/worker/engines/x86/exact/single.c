#include "daemon/worker/engines/x86/exact/single.h"

#include "daemon/worker/engines/x86/exact/marks.h"

#include <string.h>

void single_clear(struct single *single)
{
	g_clear_pointer(&single->lone, lone_unref);
	unfinished_clear(&single->unfinished);
}

void single_begin(struct single *single, struct thread *thread)
{
	g_clear_pointer(&single->lone, lone_unref);
	memset(single->run, 0, sizeof(single->run));
	single->start_pc = thread->regs.rip;
	single->start_sp = thread->regs.rsp;
	single->lone = lone_fetch(thread, thread->regs.rip);
	single->values_known =
		single->lone && lone_evaluate(single->lone, thread, false, single->run + 1);
	if (single->lone)
		unfinished_take(&single->unfinished, single->lone, single->run + 1);
}

static bool first_access(const struct single *single, struct tracerd_record *access)
{
	const struct block_operand *operand = &single->lone->first_operand;

	return operand->size && operand->shape == SHAPE_FIXED &&
	       block_operand_expand(operand, single->run + 1, access);
}

bool single_was_patched(const struct single *single, struct thread *thread)
{
	const struct lone *lone = single->lone;
	struct tracerd_record access;

	return lone_is_overwritten(lone, thread) &&
	       !(first_access(single, &access) && access.address < lone->pc + lone->length &&
		 access.address + access.size > lone->pc);
}

void single_record_loss(const struct single *single, struct thread *thread)
{
	RECORD_EVENT(recorder_of(thread), TRACERD_LOSS, TRACERD_LOSS_UNTRACED_CODE, 1,
		     single->start_pc);
}

static void mark_branch(const struct single *single, struct thread *thread)
{
	const struct lone *lone = single->lone;
	enum mark mark;

	if (!request_follows_calls(thread->tracer->job->request) ||
	    !marks_branch(lone->branch, &mark))
		return;

	const struct listeners to = listeners_of(thread);
	const uint64_t fields[MARK_FIELDS] = {mark == MARK_CALL ? lone->pc + lone->length
								: thread->regs.rip,
					      single->start_sp, thread->regs.rax};

	marks_apply(&to, mark, fields);
}

static void record(struct single *single, struct thread *thread)
{
	struct recorder *recorder = recorder_of(thread);
	const struct lone *lone = single->lone;
	bool known = lone && single->values_known &&
		     lone_evaluate(lone, thread, true, single->run + 1) &&
		     !single_was_patched(single, thread);

	recorder_stamp(recorder);
	if (known) {
		single->run[0] = run_word(lone->path, lone->value_count);
		if (request_is_exact(thread->tracer->job->request))
			recorder_append(recorder, single->run, 1 + lone->value_count);
		mark_branch(single, thread);
	}
	/* A load of ss puts the trap off by one instruction. */
	if (!known || (!lone->branch && lone->special != X86_FAR_BRANCH &&
		       lone->special != X86_XBEGIN && thread->regs.rip != lone->pc + lone->length))
		single_record_loss(single, thread);
}

bool single_conclude(struct single *single, struct thread *thread, bool has_trapped)
{
	bool interruptible = single->lone && x86_is_interruptible(single->lone->flags);
	bool ran = thread->regs.rip != single->start_pc || (has_trapped && !interruptible);

	if (ran)
		record(single, thread);
	else if (interruptible && single->values_known)
		unfinished_save(&single->unfinished, single->lone, thread, single->run + 1);
	return ran;
}

bool single_sets_section(const struct single *single, const struct thread *thread)
{
	struct tracerd_record access;

	return rseq_of(thread)->area && single->values_known &&
	       single->lone->first_operand.kind == TRACERD_WRITE && first_access(single, &access) &&
	       access.address == rseq_of(thread)->area + RSEQ_POINTER_OFFSET;
}

/* The pointer that a mov of 8 bytes to memory stores, or 0. */
static uint64_t stored_pointer(const struct lone *lone, struct user_regs_struct *regs)
{
	static const uint8_t rex_w = 0x48, mov_register = 0x89, mov_immediate = 0xc7;
	const uint8_t *at = lone->bytes + (lone->bytes[0] == 0x64 || lone->bytes[0] == 0x65);
	int32_t immediate;

	if ((at[0] & 0xf8) != rex_w)
		return 0;
	if (at[1] == mov_register)
		return *x86_gpr_in(regs, (at[2] >> 3 & 7) | (at[0] & 4) << 1);
	if (at[1] != mov_immediate)
		return 0;
	memcpy(&immediate, lone->bytes + lone->length - sizeof(immediate), sizeof(immediate));
	return immediate;
}

bool single_arms_section(const struct single *single, struct thread *thread,
			 struct rseq_section *section)
{
	return single_sets_section(single, thread) &&
	       rseq_read_section(thread, stored_pointer(single->lone, &thread->regs), section);
}
