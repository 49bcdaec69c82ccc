#include "common/x86/sum.h"

#include <string.h>

static void forget(struct x86_sums *sums, struct x86_sum *sum)
{
	*sum = (struct x86_sum){.terms = {{.unknown = ++sums->unknowns, .factor = 1}}};
}

static void forget_gprs(struct x86_sums *sums, unsigned gprs)
{
	for (; gprs; gprs &= gprs - 1)
		forget(sums, &sums->gprs[__builtin_ctz(gprs)]);
}

static void forget_all(struct x86_sums *sums)
{
	forget_gprs(sums, (1U << X86_GPR_COUNT) - 1);
	forget(sums, &sums->fs_base);
	forget(sums, &sums->gs_base);
}

void x86_sums_start(struct x86_sums *sums)
{
	sums->unknowns = 0;
	forget_all(sums);
}

static bool add_term(struct x86_sum *sum, uint16_t unknown, uint32_t factor)
{
	struct x86_term *term = sum->terms;
	struct x86_term *last = &sum->terms[SUM_MAX_TERMS - 1];

	while (term < last && term->unknown > unknown)
		term++;
	if (term->unknown == unknown)
		factor += term->factor;
	else if (last->unknown)
		return false;
	else
		for (; last > term; last--)
			last[0] = last[-1];
	*term = (struct x86_term){.unknown = unknown, .factor = factor};
	return factor <= UINT16_MAX;
}

static bool add_multiple(struct x86_sum *sum, const struct x86_sum *other, unsigned factor)
{
	sum->constant += other->constant * factor;
	for (unsigned i = 0; i < SUM_MAX_TERMS && other->terms[i].unknown; i++)
		if (!add_term(sum, other->terms[i].unknown, other->terms[i].factor * factor))
			return false;
	return true;
}

bool x86_sums_address(const struct x86_sums *sums, const struct x86_address *address,
		      struct x86_sum *out)
{
	*out = address->base == X86_NO_GPR ? (struct x86_sum){0} : sums->gprs[address->base];
	out->constant += address->displacement;
	if (address->index != X86_NO_GPR &&
	    !add_multiple(out, &sums->gprs[address->index], address->scale))
		return false;
	if (address->address32) {
		if (!x86_sum_is_constant(out))
			return false;
		out->constant = (uint32_t)out->constant;
	}
	if (address->segment == X86_SEGMENT_NONE)
		return true;
	return add_multiple(
		out, address->segment == X86_SEGMENT_FS ? &sums->fs_base : &sums->gs_base, 1);
}

static void simplify_gpr(struct x86_sums *sums, uint8_t gpr)
{
	if (gpr != X86_NO_GPR && !x86_sum_is_constant(&sums->gprs[gpr]))
		forget(sums, &sums->gprs[gpr]);
}

void x86_sums_simplify(struct x86_sums *sums, const struct x86_address *address)
{
	simplify_gpr(sums, address->base);
	simplify_gpr(sums, address->index);
}

void x86_sums_step(struct x86_sums *sums, const struct x86_instruction *instruction)
{
	struct x86_sum derived;

	/* A system call can change any register, and so can the handler of a trap. */
	if (instruction->special != X86_ORDINARY && instruction->special != X86_PUSHF &&
	    instruction->special != X86_POPF) {
		forget_all(sums);
		return;
	}
	if (instruction->derived_gpr == X86_NO_GPR ||
	    !x86_sums_address(sums, &instruction->derived_value, &derived)) {
		forget_gprs(sums, instruction->gprs_written);
		return;
	}
	forget_gprs(sums, instruction->gprs_written & ~(1U << instruction->derived_gpr));
	sums->gprs[instruction->derived_gpr] = derived;
}

bool x86_sum_same_terms(const struct x86_sum *a, const struct x86_sum *b)
{
	return memcmp(a->terms, b->terms, sizeof(a->terms)) == 0;
}

/* What has become of the register that an unknown stood for at the start; NULL for a later one. */
static const struct x86_sum *successor_of(const struct x86_sums *sums, uint16_t unknown)
{
	if (unknown <= X86_GPR_COUNT)
		return &sums->gprs[unknown - 1];
	return unknown == X86_GPR_COUNT + 1 ? &sums->fs_base : NULL;
}

static bool is_invariant(const struct x86_sums *sums, uint16_t unknown)
{
	const struct x86_sum *now = successor_of(sums, unknown);

	return now && !now->constant &&
	       x86_sum_same_terms(now, &(struct x86_sum){.terms = {{unknown, .factor = 1}}});
}

/* Whether it has only had a constant added, and registers that do not change. */
static bool is_induction(const struct x86_sums *sums, uint16_t unknown)
{
	const struct x86_sum *now = successor_of(sums, unknown);
	bool has_itself = false;

	for (unsigned i = 0; now && i < SUM_MAX_TERMS && now->terms[i].unknown; i++) {
		if (now->terms[i].unknown == unknown)
			has_itself = now->terms[i].factor == 1;
		else if (!is_invariant(sums, now->terms[i].unknown))
			return false;
	}
	return has_itself;
}

bool x86_sum_has_stride(const struct x86_sums *sums, const struct x86_sum *sum)
{
	for (unsigned i = 0; i < SUM_MAX_TERMS && sum->terms[i].unknown; i++)
		if (!is_induction(sums, sum->terms[i].unknown))
			return false;
	return true;
}
