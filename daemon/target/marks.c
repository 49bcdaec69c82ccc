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
	const struct frame *top = calls_top_at(calls, sp);

	return top ? top->return_pc : 0;
}

static void enter_allocator(struct recorder *recorder, const uint64_t fields[MARK_FIELDS])
{
	struct hook_entry entry;

	memcpy(&entry, fields, sizeof(entry));
	allocations_enter(recorder, &entry);
}

/* exit is NULL if they were left otherwise than by a return. */
static inline void leave_frames(struct recorder *recorder, const struct hook_return *exit)
{
	if (calls_depth(&recorder->calls) < recorder->allocator.deepest)
		allocations_leave(recorder, exit);
	if (calls_depth(&recorder->calls) < recorder->function_depth)
		recorder_leave_function(recorder);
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
		calls_overwrite(calls, fields[1] - sizeof(uint64_t));
		leave_frames(recorder, NULL);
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
	case MARK_JUMP:
		calls_jump(calls, fields[0], fields[1]);
		leave_frames(recorder, NULL);
		return true;
	case MARK_FUNCTION:
		calls_enter(calls, (struct frame){fields[0], fields[1]});
		if (!recorder->function_depth)
			recorder->function_depth = calls_depth(calls);
		return true;
	default:
		return false;
	}
	leave_frames(recorder,
		     &(struct hook_return){fields[1], fields[2], mark == MARK_STORING_RETURN});
	return true;
}
