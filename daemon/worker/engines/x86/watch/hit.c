#include "daemon/worker/engines/x86/watch/hit.h"

#include "daemon/worker/engines/x86/sites/sites.h"
#include "daemon/worker/engines/x86/watch/candidate.h"

#include <string.h>

/* From a store to its trap's record in the ring takes a few microseconds. */
#define SETTLING_US 200

/* What can have trapped with the pc here, if it did not branch. */
struct candidates {
	GPtrArray *before; /* the instruction that ends here; rarely there are several readings */
	struct candidate *at; /* a rep or a gather, which traps half done */
};

struct attribution {
	struct candidate *candidate;
	enum match match;
	struct observed observed;
	bool is_ambiguous; /* another instruction is just as possible */
};

struct trap {
	struct perf_buffer *buffer;
	struct perf_sample sample;
	const struct watch_range *piece;
};

static void *analyse(G_GNUC_UNUSED struct writer *writer, const struct code *code, uint64_t pc)
{
	struct candidates *candidates = g_new(struct candidates, 1);
	uint16_t lengths = code_lengths_before(code, pc);

	*candidates = (struct candidates){g_ptr_array_new_with_free_func(g_free),
					  candidate_new(code, pc)};
	if (candidates->at && !x86_is_interruptible(candidates->at->instruction.flags))
		g_clear_pointer(&candidates->at, g_free);
	for (unsigned length = X86_MAX_LENGTH; length; length--) {
		struct candidate *candidate =
			lengths >> length & 1 ? candidate_new(code, pc - length) : NULL;

		if (candidate)
			g_ptr_array_add(candidates->before, candidate);
	}
	return candidates;
}

static void candidates_free(void *pointer)
{
	struct candidates *candidates = pointer;

	g_ptr_array_unref(candidates->before);
	g_free(candidates->at);
	g_free(candidates);
}

static const struct candidates *candidates_at(const struct trap *trap, uint64_t pc)
{
	static const struct site_type type = {analyse, candidates_free};

	return sites_find(&type, trap->buffer, pc);
}

static void consider(const struct trap *trap, struct candidate *candidate, struct attribution *best)
{
	struct attribution next = {.candidate = candidate};

	next.match = candidate_match(candidate, &trap->sample.regs, trap->piece,
				     thread_watch_list(thread_watches_of(trap->buffer->thread)),
				     &next.observed);
	if (next.match > best->match)
		*best = next;
	else if (next.match == MATCH_POSSIBLE && best->match == MATCH_POSSIBLE)
		best->is_ambiguous = true;
}

/* A call traps in the function that it calls, but has left its own end on the stack. */
static void consider_call(struct trap *trap, struct attribution *best)
{
	struct perf_sample *sample = &trap->sample;
	uint64_t return_pc = 0;

	memcpy(&return_pc, sample->stack, MIN(sizeof(return_pc), sample->stack_size));

	bool is_code = maps_find_executable(&trap->buffer->thread->space->maps, return_pc);
	const struct candidates *candidates =
		is_code && return_pc != sample->regs.rip ? candidates_at(trap, return_pc) : NULL;
	struct attribution call = {0};

	for (unsigned i = 0; candidates && i < candidates->before->len; i++) {
		struct candidate *candidate = candidates->before->pdata[i];
		uint64_t target = candidate->instruction.target;

		if (x86_is_call(candidate->instruction.branch) &&
		    (!target || target == sample->regs.rip))
			consider(trap, candidate, &call);
	}
	if (call.match != MATCH_CERTAIN)
		return;
	*best = call;
	sample->regs.rip = call.candidate->instruction.pc;
	sample->regs.rsp += sizeof(return_pc);
	sample->stack += sizeof(return_pc);
	sample->stack_size -= MIN(sizeof(return_pc), sample->stack_size);
}

static struct attribution attribute(struct trap *trap)
{
	const struct candidates *candidates = candidates_at(trap, trap->sample.regs.rip);
	struct attribution best = {0};

	for (unsigned i = 0; candidates && i < candidates->before->len; i++) {
		struct candidate *candidate = candidates->before->pdata[i];

		if (!candidate->instruction.branch)
			consider(trap, candidate, &best);
	}
	if (candidates && candidates->at)
		consider(trap, candidates->at, &best);
	if (best.match == MATCH_NONE)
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
static bool value_in_memory(struct perf_buffer *buffer, const struct tracerd_record *access,
			    uint64_t *value)
{
	const struct thread *thread = buffer->thread;

	if (buffer->was_full || collector_has_newer(buffer) ||
	    space_read(thread->space, access->address, value, access->size) != access->size)
		return false;
	if (thread->stop == STOP_NONE || thread->space->threads.length > 1)
		g_usleep(SETTLING_US);
	return !collector_has_newer(buffer);
}

struct value {
	uint64_t bytes, size, flags;
};

static struct value find_value(const struct trap *trap, const struct attribution *attribution)
{
	const struct observed *observed = &attribution->observed;
	const struct tracerd_record *access = &observed->accesses[observed->count - 1];
	struct value value = {.size = access->size};

	if (access->size > sizeof(value.bytes))
		return (struct value){0};
	/* What a register holds is not the piece's value, unless the access was to just that. */
	if (attribution->match == MATCH_CERTAIN &&
	    candidate_value(attribution->candidate, &trap->sample.regs, access, &value.bytes))
		return value;
	if (value_in_stack(&trap->sample, access, &value.bytes))
		return value;
	value.flags = TRACERD_HIT_VALUE_READ_LATER;
	return value_in_memory(trap->buffer, access, &value.bytes) ? value : (struct value){0};
}

void hit_record(struct perf_buffer *buffer, const struct perf_sample *sample,
		const struct watch_range *piece)
{
	struct recorder *recorder = recorder_of(buffer->thread);
	struct trap trap = {buffer, *sample, piece};
	struct attribution attribution = attribute(&trap);
	uint64_t snapshot = stacks_snapshot(buffer->thread, &trap.sample);

	perf_buffer_stamp(buffer, sample);
	/* A jump or a return leaves no sign of where it came from. */
	if (attribution.match == MATCH_NONE || attribution.is_ambiguous) {
		RECORD_EVENT(recorder, TRACERD_WATCH_HIT, snapshot, piece->index, 0, 0,
			     TRACERD_HIT_NO_INSTRUCTION);
		RECORD_EVENT(recorder, TRACERD_LOSS, TRACERD_LOSS_ACCESSES, 1, sample->regs.rip);
		return;
	}

	struct value value = find_value(&trap, &attribution);
	struct candidate *candidate = attribution.candidate;
	uint64_t flags = value.flags |
			 (attribution.match == MATCH_POSSIBLE ? TRACERD_HIT_EXTENT_UNKNOWN : 0) |
			 (candidate->is_constant ? 0 : TRACERD_HIT_CODE_READ_LATER);

	RECORD_EVENT(recorder, TRACERD_WATCH_HIT, snapshot, piece->index, value.bytes, value.size,
		     flags);
	observed_record(recorder, &candidate->instruction, candidate->mapping,
			&attribution.observed, &candidate->block);
}
