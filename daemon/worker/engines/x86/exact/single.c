#include "daemon/worker/engines/x86/exact/single.h"

#include "daemon/worker/engines/x86/exact/marks.h"
#include "daemon/worker/engines/x86/exact/step_data.h"
#include "daemon/worker/engines/x86/exact/unfinished.h"

#include <string.h>

static void single_free(struct single *single)
{
	g_clear_pointer(&single->lone, lone_unref);
	g_free(single);
}

DEFINE_PART(struct single, single_of, thread, g_new0(struct single, 1), single_free);

void single_begin(struct thread *thread)
{
	struct single *single = single_of(thread);

	g_clear_pointer(&single->lone, lone_unref);
	memset(single->run, 0, sizeof(single->run));
	single->start_pc = thread->regs.rip;
	single->start_sp = thread->regs.rsp;
	single->lone = lone_fetch(thread, thread->regs.rip);
	single->values_known =
		single->lone && lone_evaluate(single->lone, thread, false, single->run + 1);
	if (!single->lone)
		return;
	unfinished_take(thread, single->lone, single->run + 1);
	if (thread->tracer->job->request->values && single->values_known)
		step_data_begin(thread, single->lone, single->run + 1);
	if (single->lone->branch == TRACERD_BRANCH_SYSCALL && single->lone->length > SYSCALL_LENGTH)
		syscall_expect(thread, single->start_pc + single->lone->length, single->lone->path);
}

static bool first_access(const struct single *single, struct tracerd_record *access)
{
	const struct block_operand *operand = single->lone->operands;

	return operand->size && operand->shape == SHAPE_FIXED &&
	       block_operand_expand(operand, single->run + 1, access);
}

bool single_was_patched(struct thread *thread)
{
	const struct single *single = single_of(thread);
	const struct lone *lone = single->lone;
	struct tracerd_record access;

	return lone_is_overwritten(lone, thread) &&
	       !(first_access(single, &access) && access.address < lone->pc + lone->length &&
		 access.address + access.size > lone->pc);
}

void single_record_loss(struct thread *thread)
{
	RECORD_EVENT(recorder_of(thread), TRACERD_LOSS, TRACERD_LOSS_UNTRACED_CODE, 1,
		     single_of(thread)->start_pc);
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

/* A load of ss puts the trap off by one instruction, and so may an xbegin that aborts. */
static bool has_run_further(const struct lone *lone, uint64_t pc)
{
	uint64_t next = lone->pc + lone->length;
	int32_t distance;

	if (lone->special != X86_XBEGIN)
		return !lone->branch && lone->special != X86_FAR_BRANCH && pc != next;
	memcpy(&distance, lone->bytes + lone->length - sizeof(distance), sizeof(distance));
	return pc != next && pc != next + distance;
}

static void record(struct single *single, struct thread *thread)
{
	struct recorder *recorder = recorder_of(thread);
	const struct lone *lone = single->lone;
	bool known = lone && single->values_known &&
		     lone_evaluate(lone, thread, true, single->run + 1) &&
		     !single_was_patched(thread);

	recorder_stamp(recorder);
	if (known) {
		single->run[0] = step_data_add(thread, lone, single->run + 1)
					 ? run_word(lone->path, lone->value_count)
					 : lone->bare_word;
		if (request_logs_runs(thread->tracer->job->request))
			recorder_append(recorder, single->run, 1 + run_values(single->run[0]));
		mark_branch(single, thread);
	}
	if (!known || has_run_further(lone, thread->regs.rip))
		single_record_loss(thread);
}

bool single_conclude(struct thread *thread, bool has_trapped)
{
	struct single *single = single_of(thread);
	bool interruptible = single->lone && x86_is_interruptible(single->lone->flags);
	bool ran = thread->regs.rip != single->start_pc || (has_trapped && !interruptible);

	if (ran)
		record(single, thread);
	else if (interruptible && single->values_known)
		unfinished_save(thread, single->lone, single->run + 1);
	step_data_end(thread);
	return ran;
}

bool single_sets_section(const struct thread *thread)
{
	const struct single *single = single_of(thread);
	struct tracerd_record access;

	return rseq_of(thread)->area && single->values_known &&
	       single->lone->operands->kind == TRACERD_WRITE && first_access(single, &access) &&
	       access.address == rseq_of(thread)->area + RSEQ_POINTER_OFFSET;
}

const uint8_t *wide_mov(const uint8_t *bytes, enum mov_opcode opcode)
{
	const uint8_t *rex = bytes + (bytes[0] == 0x64 || bytes[0] == 0x65);

	return (rex[0] & 0xf8) == 0x48 && rex[1] == opcode ? rex : NULL;
}

uint64_t stored_constant(const uint8_t *bytes, unsigned length)
{
	int32_t immediate = 0;

	if (wide_mov(bytes, MOV_CONSTANT))
		memcpy(&immediate, bytes + length - sizeof(immediate), sizeof(immediate));
	return immediate;
}

/* The pointer that a mov of 8 bytes to memory stores, or 0. */
static uint64_t stored_pointer(const struct lone *lone, struct user_regs_struct *regs)
{
	const uint8_t *mov = wide_mov(lone->bytes, MOV_STORE);

	return mov ? *x86_gpr_in(regs, (mov[2] >> 3 & 7) | (mov[0] & 4) << 1)
		   : stored_constant(lone->bytes, lone->length);
}

bool single_arms_section(struct thread *thread, struct rseq_section *section)
{
	return single_sets_section(thread) &&
	       rseq_read_section(thread, stored_pointer(single_of(thread)->lone, &thread->regs),
				 section);
}
