#include "daemon/worker/engines/x86/sample/pending.h"

#include "daemon/worker/record/recorder.h"

#include <asm/processor-flags.h>

struct pending {
	struct perf_sample *sample;
	uint64_t run[1 + BLOCK_MAX_VALUES];
};

/* cmps and scas end where the data says, so only their first element is certain. */
static bool may_end_early(const struct lone *lone)
{
	uint8_t opcode = lone->bytes[lone->length - 1] & ~1;

	return opcode == 0xa6 || opcode == 0xae;
}

/* Sets the values that say where a rep will leave its pointers. */
static void foresee_rep(const struct lone *lone, struct user_regs_struct regs, uint64_t *values)
{
	bool address32 = lone->value_count && lone->values[0].address.address32;
	uint64_t count = address32 ? (uint32_t)regs.rcx : regs.rcx;
	uint64_t bytes = (may_end_early(lone) ? MIN(count, 1) : count) * lone->first_operand.size;
	struct x86_state state = {0};

	regs.rsi += regs.eflags & X86_EFLAGS_DF ? -bytes : bytes;
	regs.rdi += regs.eflags & X86_EFLAGS_DF ? -bytes : bytes;
	x86_state_load(&state, &regs);
	x86_plan_evaluate(lone->values, lone->value_count, true, &state, values);
}

static struct pending *complete(struct pending *pending, const struct lone *lone,
				const struct perf_sample *sample)
{
	foresee_rep(lone, sample->regs, pending->run + 1);
	pending->run[0] = run_word(lone->path, lone->value_count);
	pending->sample = sample_copy(sample);
	return g_memdup2(pending, sizeof(*pending));
}

struct pending *pending_from_sample(const struct lone *lone, const struct perf_sample *sample)
{
	struct x86_state state = {0};
	struct pending pending = {0};

	x86_state_load(&state, &sample->regs);
	return x86_plan_evaluate(lone->values, lone->value_count, false, &state, pending.run + 1)
		       ? complete(&pending, lone, sample)
		       : NULL;
}

struct pending *pending_from_stop(const struct lone *lone, struct tap *tap)
{
	struct thread *thread = tap->thread;
	uint8_t stack[SNAPSHOT_MAX_BYTES];
	struct perf_sample sample = {
		.time_ns = clock_read().raw_ns,
		.cpu = recorder_of(thread)->cpu,
		.regs = thread->regs,
		.stack = stack,
		.stack_size = space_read(thread->space, thread->regs.rsp, stack,
					 MIN(sizeof(stack), tap->owner.attr.sample_stack_user)),
	};
	struct pending pending = {0};

	return lone_evaluate(lone, thread, false, pending.run + 1)
		       ? complete(&pending, lone, &sample)
		       : NULL;
}

void pending_free(struct pending *pending)
{
	g_free(pending->sample);
	g_free(pending);
}

uint64_t pending_pc(const struct pending *pending)
{
	return pending->sample->regs.rip;
}

void pending_record(const struct pending *pending, struct tap *tap)
{
	struct recorder *recorder = recorder_of(tap->thread);

	tap_stamp(tap, pending->sample);
	RECORD_EVENT(recorder, TRACERD_SAMPLE, tap_snapshot(tap, pending->sample));
	recorder_append(recorder, pending->run, 1 + run_values(pending->run[0]));
}
