#include "client/model/successors.h"

/* ERESTARTSYS to ERESTART_RESTARTBLOCK, which only a tracer sees. */
static bool is_restart(int64_t result)
{
	return result <= -512 && result >= -516;
}

static void go_to(struct flow *flow, uint64_t pc)
{
	flow->next[0] = pc;
	flow->count = pc != 0;
}

static void allow(struct flow *flow, uint64_t pc)
{
	if (!flow_allows(flow, pc) && flow->count < G_N_ELEMENTS(flow->next))
		flow->next[flow->count++] = pc;
}

static bool on_signal(struct flow *flow, uint64_t interrupted, uint64_t handler)
{
	const struct tracerd_instruction *last = flow->last;

	/* These can be left half done, or be set back by the kernel, and then run again. */
	if (last && (last->branch == TRACERD_BRANCH_SYSCALL ||
		     last->flags & (TRACERD_INSTRUCTION_REP | TRACERD_INSTRUCTION_GATHER)))
		allow(flow, last->pc);

	bool possible = !interrupted || flow_allows(flow, interrupted);

	if (handler) {
		go_to(flow, handler);
		flow->last = NULL;
	}
	return possible;
}

bool flow_event(struct flow *flow, const struct tracerd_record *record)
{
	const uint64_t *fields = record->event->fields;

	switch (record->kind) {
	case TRACERD_SIGNAL:
		return on_signal(flow, fields[2], fields[4]);
	case TRACERD_SIGNAL_RETURN:
		go_to(flow, fields[0]);
		break;
	case TRACERD_SYSCALL_RETURN:
		if (flow->last && is_restart(fields[1]))
			allow(flow, flow->last->pc);
		break;
	case TRACERD_RSEQ_ABORT:
		go_to(flow, fields[1]);
		break;
	case TRACERD_LOSS:
		if (fields[0] != TRACERD_LOSS_ACCESSES)
			*flow = (struct flow){0};
		break;
	case TRACERD_THREAD_START:
	case TRACERD_EXEC:
	case TRACERD_WINDOW_START:
	case TRACERD_WINDOW_END:
		*flow = (struct flow){0};
		break;
	default:
		break;
	}
	return true;
}
