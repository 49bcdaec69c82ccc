#include "daemon/target/marks.h"

bool marks_branch(enum tracerd_branch branch, enum mark *mark)
{
	switch (branch) {
	case TRACERD_BRANCH_CALL:
	case TRACERD_BRANCH_INDIRECT_CALL:
		*mark = MARK_CALL;
		return true;
	case TRACERD_BRANCH_RETURN:
		*mark = MARK_RETURN;
		return true;
	case TRACERD_BRANCH_INDIRECT_JUMP:
		*mark = MARK_JUMP;
		return true;
	default:
		return false;
	}
}

static uint64_t return_pc_at(const struct calls *calls, uint64_t sp)
{
	unsigned depth = calls_depth(calls);
	const struct frame *top =
		depth ? &g_array_index(calls->frames, struct frame, depth - 1) : NULL;

	return top && top->sp == sp ? top->return_pc : 0;
}

static void enter_allocator(struct recorder *recorder, const uint64_t fields[MARK_FIELDS])
{
	struct hook_entry entry;

	memcpy(&entry, fields, sizeof(entry));
	allocations_enter(recorder, &entry);
}

bool marks_apply(struct recorder *recorder, uint64_t mark, const uint64_t fields[MARK_FIELDS])
{
	struct calls *calls = &recorder->calls;

	switch (mark) {
	case MARK_RSEQ_ENTER:
		RECORD_EVENT(recorder, TRACERD_RSEQ_ENTER, fields[0], fields[1], fields[2]);
		return true;
	case MARK_RSEQ_ABORT:
		RECORD_EVENT(recorder, TRACERD_RSEQ_ABORT, fields[0], fields[1]);
		return true;
	case MARK_CALL:
		calls_push(calls, (struct frame){fields[0], fields[1] - sizeof(uint64_t)});
		return true;
	case MARK_RETURN:
		calls_return(calls, fields[0], fields[1] + sizeof(uint64_t));
		break;
	case MARK_TIMED_RETURN:
	case MARK_STORING_RETURN:
		allocations_time(recorder, fields[0]);
		calls_return(calls, return_pc_at(calls, fields[1]), fields[1] + sizeof(uint64_t));
		break;
	case MARK_ALLOCATOR:
		enter_allocator(recorder, fields);
		return true;
	case MARK_NOTHING:
		return true;
	case MARK_JUMP:
		calls_jump(calls, fields[0], fields[1]);
		break;
	case MARK_FUNCTION:
		calls_enter(calls, (struct frame){fields[0], fields[1]});
		if (!recorder->function_depth)
			recorder->function_depth = calls_depth(calls);
		return true;
	default:
		return false;
	}
	if (calls_depth(calls) < recorder->allocator.deepest)
		allocations_leave(recorder,
				  mark == MARK_JUMP
					  ? NULL
					  : &(struct hook_return){fields[1], fields[2],
								  mark == MARK_STORING_RETURN});
	if (calls_depth(calls) < recorder->function_depth)
		recorder_leave_function(recorder);
	return true;
}
