#include "daemon/worker/engines/x86/translate/emit/trail.h"

/* About as many instructions as retire together. */
#define LONGEST_TRAIL 32

static uint16_t bit_of(uint8_t gpr)
{
	return gpr < X86_GPR_COUNT ? 1 << gpr : 0;
}

/* Returns what the points after the access are to say, less its length. */
static uint8_t begin_trail(struct emitter *e, const struct scanned *scanned)
{
	const uint8_t parts[] = {scanned->pointer.base, scanned->pointer.index};

	e->trail_gprs = bit_of(parts[0]) | bit_of(parts[1]);
	if (!(e->trail_gprs & scanned->gprs_written))
		return 0;
	e->a->state.behind = e->trail_gprs = 0;
	for (int i = 0; i < 2; i++)
		if (bit_of(parts[i]))
			asm_store(e->a, at_slot(SLOT(sampled) + parts[i] * (int)sizeof(uint64_t)),
				  parts[i]);
	return BEHIND_SAVED;
}

void emit_with_trail(struct emitter *e)
{
	const struct step *step = next_step(e);
	const struct scanned *scanned = step->scanned;
	struct point *state = &e->a->state;
	uint8_t behind = point_behind(state);
	bool has_trail = behind && (behind & ~BEHIND_SAVED) < LONGEST_TRAIL &&
			 !scanned->touches_memory && !(scanned->gprs_written & e->trail_gprs);

	/* Pushes and pops are too many to slow down. */
	if (scanned->has_one_address && !(scanned->gprs_written & 1 << X86_RSP)) {
		behind = begin_trail(e, scanned);
		has_trail = true;
	}
	emit_plain(e);
	has_trail &= state->pc == step->instruction->pc + step->instruction->length;
	state->behind = has_trail ? behind + step->instruction->length : 0;
	state->behind_of = state->pc;
}
