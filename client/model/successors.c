#include "client/model/successors.h"

/* ERESTARTSYS to ERESTART_RESTARTBLOCK, which only a tracer sees. */
static bool is_restart(int64_t result)
{
	return result <= -512 && result >= -516;
}

static void go_to(struct successors *expected, uint64_t pc)
{
	expected->next[0] = pc;
	expected->count = pc != 0;
}

static void allow(struct successors *expected, uint64_t pc)
{
	if (!successors_allow(expected, pc) && expected->count < G_N_ELEMENTS(expected->next))
		expected->next[expected->count++] = pc;
}

static bool on_signal(struct successors *expected, uint64_t interrupted, uint64_t handler)
{
	const struct tracerd_instruction *last = expected->last;

	/* These can be left half done, or be set back by the kernel, and then run again. */
	if (last && (last->branch == TRACERD_BRANCH_SYSCALL ||
		     last->flags & (TRACERD_INSTRUCTION_REP | TRACERD_INSTRUCTION_GATHER)))
		allow(expected, last->pc);

	bool possible = !interrupted || successors_allow(expected, interrupted);

	if (handler) {
		go_to(expected, handler);
		expected->last = NULL;
	}
	return possible;
}

bool successors_event(struct successors *expected, const struct tracerd_record *record)
{
	const uint64_t *fields = record->event->fields;

	switch (record->kind) {
	case TRACERD_SIGNAL:
		return on_signal(expected, fields[2], fields[4]);
	case TRACERD_SIGNAL_RETURN:
		go_to(expected, fields[0]);
		break;
	case TRACERD_SYSCALL_RETURN:
		if (expected->last && is_restart(fields[1]))
			allow(expected, expected->last->pc);
		break;
	case TRACERD_RSEQ_ABORT:
		go_to(expected, fields[1]);
		break;
	case TRACERD_LOSS:
		if (fields[0] != TRACERD_LOSS_ACCESSES)
			*expected = (struct successors){0};
		break;
	case TRACERD_THREAD_START:
	case TRACERD_EXEC:
	case TRACERD_WINDOW_START:
	case TRACERD_WINDOW_END:
		*expected = (struct successors){0};
		break;
	default:
		break;
	}
	return true;
}
