#include "daemon/worker/engines/x86/watch/hit.h"

#include "daemon/worker/engines/x86/sites/sites.h"
#include "daemon/worker/engines/x86/watch/candidate.h"

#include <string.h>

/* From a store to its trap's record in the ring takes a few microseconds. */
#define SETTLING_US 200

/* What can have trapped with the pc here, if it did not branch. */
struct lineup {
	GPtrArray *before; /* the instruction that ends here; rarely there are several readings */
	struct candidate *at; /* a rep or a gather, which traps half done */
};

struct culprit {
	struct candidate *candidate;
	enum verdict verdict;
	struct observed observed;
	bool has_rival; /* another instruction is just as possible */
};

struct trap {
	struct tap *tap;
	struct perf_sample sample;
	const struct watch_range *piece;
};

static void *study(struct writer *writer, const struct code *code, uint64_t pc)
{
	struct lineup *lineup = g_new(struct lineup, 1);
	uint16_t lengths = code_lengths_before(code, pc);

	(void)writer;
	*lineup = (struct lineup){g_ptr_array_new_with_free_func(g_free), candidate_new(code, pc)};
	if (lineup->at && !x86_is_interruptible(lineup->at->instruction.flags))
		g_clear_pointer(&lineup->at, g_free);
	for (unsigned length = X86_MAX_LENGTH; length; length--) {
		struct candidate *candidate =
			lengths >> length & 1 ? candidate_new(code, pc - length) : NULL;

		if (candidate)
			g_ptr_array_add(lineup->before, candidate);
	}
	return lineup;
}

static void lineup_free(void *pointer)
{
	struct lineup *lineup = pointer;

	g_ptr_array_unref(lineup->before);
	g_free(lineup->at);
	g_free(lineup);
}

static const struct lineup *lineup_at(const struct trap *trap, uint64_t pc)
{
	static const struct site_type type = {study, lineup_free};

	return sites_find(&type, trap->tap, pc);
}

static void consider(const struct trap *trap, struct candidate *candidate, struct culprit *best)
{
	struct culprit next = {.candidate = candidate};

	next.verdict = candidate_judge(candidate, &trap->sample.regs, trap->piece,
				       watches_of(trap->tap->thread->space)->list, &next.observed);
	if (next.verdict > best->verdict)
		*best = next;
	else if (next.verdict == VERDICT_POSSIBLE && best->verdict == VERDICT_POSSIBLE)
		best->has_rival = true;
}

static bool is_call(const struct x86_instruction *instruction)
{
	return instruction->branch == TRACERD_BRANCH_CALL ||
	       instruction->branch == TRACERD_BRANCH_INDIRECT_CALL;
}

/* A call traps in the function that it calls, but has left its own end on the stack. */
static void consider_call(struct trap *trap, struct culprit *best)
{
	struct perf_sample *sample = &trap->sample;
	uint64_t return_pc = 0;

	memcpy(&return_pc, sample->stack, MIN(sizeof(return_pc), sample->stack_size));

	const struct region *region = maps_find(&trap->tap->thread->space->maps, return_pc);
	const struct lineup *lineup = region && region->mapping.flags & TRACERD_MAPPING_EXECUTE &&
						      return_pc != sample->regs.rip
					      ? lineup_at(trap, return_pc)
					      : NULL;
	struct culprit call = {0};

	for (unsigned i = 0; lineup && i < lineup->before->len; i++) {
		struct candidate *candidate = lineup->before->pdata[i];
		uint64_t target = candidate->instruction.target;

		if (is_call(&candidate->instruction) && (!target || target == sample->regs.rip))
			consider(trap, candidate, &call);
	}
	if (call.verdict != VERDICT_CERTAIN)
		return;
	*best = call;
	sample->regs.rip = call.candidate->instruction.pc;
	sample->regs.rsp += sizeof(return_pc);
	sample->stack += sizeof(return_pc);
	sample->stack_size -= MIN(sizeof(return_pc), sample->stack_size);
}

static struct culprit find_culprit(struct trap *trap)
{
	const struct lineup *lineup = lineup_at(trap, trap->sample.regs.rip);
	struct culprit best = {0};

	for (unsigned i = 0; lineup && i < lineup->before->len; i++) {
		struct candidate *candidate = lineup->before->pdata[i];

		if (!candidate->instruction.branch)
			consider(trap, candidate, &best);
	}
	if (lineup && lineup->at)
		consider(trap, lineup->at, &best);
	if (best.verdict == VERDICT_INNOCENT)
		consider_call(trap, &best);
	return best;
}

static bool value_in_stack(const struct perf_sample *sample, const struct tracerd_record *access,
			   uint64_t *value)
{
	uint64_t offset = access->address - sample->regs.rsp;

	if (offset >= sample->stack_size || access->size > sample->stack_size - offset)
		return false;
	memcpy(value, sample->stack + offset, access->size);
	return true;
}

/* The thread has run on, so memory shows the hit's value only if no write has followed it. */
static bool value_in_memory(struct tap *tap, const struct tracerd_record *access, uint64_t *value)
{
	const struct thread *thread = tap->thread;

	if (tap->was_full || collector_has_newer(tap) ||
	    space_read(thread->space, access->address, value, access->size) != access->size)
		return false;
	if (thread->stop == STOP_NONE || thread->space->threads.length > 1)
		g_usleep(SETTLING_US);
	return !collector_has_newer(tap);
}

struct value {
	uint64_t bytes, size, flags;
};

static struct value find_value(const struct trap *trap, const struct culprit *culprit)
{
	const struct observed *observed = &culprit->observed;
	const struct tracerd_record *access = &observed->accesses[observed->count - 1];
	struct value value = {.size = access->size};

	if (access->size > sizeof(value.bytes))
		return (struct value){0};
	/* What a register holds is not the piece's value, unless the access was to just that. */
	if (culprit->verdict == VERDICT_CERTAIN &&
	    candidate_value(culprit->candidate, &trap->sample.regs, access, &value.bytes))
		return value;
	if (value_in_stack(&trap->sample, access, &value.bytes))
		return value;
	value.flags = TRACERD_HIT_VALUE_READ_LATER;
	return value_in_memory(trap->tap, access, &value.bytes) ? value : (struct value){0};
}

void hit_record(struct tap *tap, const struct perf_sample *sample, const struct watch_range *piece)
{
	struct recorder *recorder = recorder_of(tap->thread);
	struct trap trap = {tap, *sample, piece};
	struct culprit culprit = find_culprit(&trap);
	uint64_t snapshot = tap_snapshot(tap, &trap.sample);

	tap_stamp(tap, sample);
	/* A jump or a return leaves no sign of where it came from. */
	if (culprit.verdict == VERDICT_INNOCENT || culprit.has_rival) {
		RECORD_EVENT(recorder, TRACERD_WATCH_HIT, snapshot, piece->index, 0, 0,
			     TRACERD_HIT_NO_INSTRUCTION);
		RECORD_EVENT(recorder, TRACERD_LOSS, TRACERD_LOSS_ACCESSES, 1, sample->regs.rip);
		return;
	}

	struct value value = find_value(&trap, &culprit);
	struct candidate *candidate = culprit.candidate;
	uint64_t flags = value.flags |
			 (culprit.verdict == VERDICT_POSSIBLE ? TRACERD_HIT_EXTENT_UNKNOWN : 0) |
			 (candidate->is_constant ? 0 : TRACERD_HIT_CODE_READ_LATER);

	RECORD_EVENT(recorder, TRACERD_WATCH_HIT, snapshot, piece->index, value.bytes, value.size,
		     flags);
	observed_record(recorder, &candidate->instruction, candidate->mapping, &culprit.observed,
			&candidate->block);
}
