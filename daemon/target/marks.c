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
	if (calls_depth(calls) < recorder->function_depth)
		recorder_leave_function(recorder);
	return true;
}
