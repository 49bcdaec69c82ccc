/* Sorts costs by the fault that they show, and says for each object what a change would save. */
#include "client/report/analyses/locality/locality.h"
#include "client/report/framework/prices.h"
#include "client/report/framework/x86/names.h"

/* A fault is named from this share of the program's cycles on, and from this many. */
#define NOTABLE_SHARE 0.04
#define NOTABLE_CYCLES 200000
/* No change can be simulated for scattered accesses, so they must matter more. */
#define NOTABLE_SCATTER 0.25
#define HUGE_PAGE_SIZE (2 << 20)

enum fault {
	FAULT_STRIDE,
	FAULT_SPARSE,
	FAULT_SCATTER,
	FAULT_CONFLICT,
	FAULT_TLB,
	FAULT_GATHER,
	FAULT_CHURN,
	FAULTS,
};

static const char *const fault_names[FAULTS] = {
	"stride_against_layout", "partly_used_lines", "scattered_accesses",
	"conflict_misses",	 "tlb_misses",	      "contiguous_gather",
	"memory_churn",
};

/* The costs of one fault in one object. */
struct charge {
	uint64_t fault;
	const struct object *object;

	uint64_t cycles, saving;
	uint64_t at[TALLIES];
	const struct cost *worst;
	uint64_t worst_cycles;
};

static double used_share(const uint64_t *at)
{
	return at[TALLY_LINES] ? share_of(at[TALLY_USED], 64 * at[TALLY_LINES]) : 1;
}

static void charge(struct table *charges, enum fault fault, const struct cost *cost,
		   uint64_t cycles, uint64_t saving)
{
	/* The allocator does it to many blocks at once, and one change cures all. */
	const struct object *object = fault == FAULT_CHURN ? NULL : cost->object->whole;
	struct charge *charge =
		TABLE_ROW(charges, (&(struct charge){fault, .object = object}), cycles);

	charge->cycles += cycles;
	charge->saving += saving;
	add_counts(charge->at, cost->at, sizeof(charge->at));
	if (!charge->worst || cycles > charge->worst_cycles) {
		charge->worst = cost;
		charge->worst_cycles = cycles;
	}
}

static uint64_t less(uint64_t from, uint64_t part)
{
	return from - MIN(from, part);
}

static void judge(const struct trace *trace, struct table *charges, const struct cost *cost)
{
	const uint64_t *at = cost->at;
	uint64_t caches = at[TALLY_CACHE_CYCLES], walks = at[TALLY_PAGE_WALKS] * PRICE_PAGE_WALK;
	uint64_t conflicts = less(caches, at[TALLY_PADDED_CYCLES]);
	double used = used_share(at);
	bool is_strided = 2 * at[TALLY_STRIDED] > at[TALLY_ACCESSES];
	/* Each sweep comes back to the lines of the last, for the element beside. */
	bool is_by_columns = is_strided && (uint64_t)llabs(cost->stride) >= trace->line_size &&
			     2 * at[TALLY_SHIFTED_SWEEPS] > at[TALLY_SWEEPS];
	bool is_conflict = 2 * conflicts > caches;

	if (2 * at[TALLY_ADJOINING_LANES] > at[TALLY_LANES])
		charge(charges, FAULT_GATHER, cost, at[TALLY_LANES] * PRICE_LANE,
		       at[TALLY_ADJOINING_LANES] * PRICE_LANE);
	if (at[TALLY_REFAULTS])
		charge(charges, FAULT_CHURN, cost, at[TALLY_REFAULTS] * PRICE_REFAULT,
		       at[TALLY_REFAULTS] * PRICE_REFAULT);
	if (is_conflict)
		charge(charges, FAULT_CONFLICT, cost, caches, conflicts);
	if (used <= 0.5 && is_by_columns) {
		charge(charges, FAULT_STRIDE, cost, caches + walks,
		       less(caches + walks, (uint64_t)(used * (double)at[TALLY_STREAMED_CYCLES])));
		return;
	}
	if (used <= 0.5 && !is_conflict && is_strided)
		charge(charges, FAULT_SPARSE, cost, caches + walks,
		       (uint64_t)((1 - used) * (double)(caches + walks)));
	else if (!is_conflict && !is_strided && caches > 2 * at[TALLY_STREAMED_CYCLES] &&
		 4 * at[TALLY_L2_MISSES] > at[TALLY_L1_MISSES])
		charge(charges, FAULT_SCATTER, cost, caches, 0);
	/* A stream's walks go on ahead of it. */
	if (at[TALLY_PAGE_WALKS] * 16 > at[TALLY_L1_MISSES])
		charge(charges, FAULT_TLB, cost, walks,
		       less(walks, at[TALLY_HUGE_PAGE_WALKS] * PRICE_PAGE_WALK));
}

static bool is_notable(const struct charge *charge, uint64_t all)
{
	uint64_t gain = charge->fault == FAULT_SCATTER ? charge->cycles : charge->saving;

	return gain >= NOTABLE_CYCLES &&
	       share_of(gain, all) >=
		       (charge->fault == FAULT_SCATTER ? NOTABLE_SCATTER : NOTABLE_SHARE);
}

static void advise_on_lines(struct trace *trace, const struct charge *charge, struct advice *advice)
{
	struct program *program = trace->program;
	const struct cost *worst = charge->worst;
	const char *misses = count_text(charge->at[TALLY_L1_MISSES]);
	const char *stride = size_text(llabs(worst->stride)), *line = size_text(trace->line_size);
	double used = used_share(charge->at) * (double)trace->line_size;

	if (charge->fault == FAULT_STRIDE) {
		advice->evidence =
			program_string(program,
				       "The inner loop steps by %s, against the layout: %s L1 "
				       "misses, and %.0f bytes used of each line of %s.",
				       stride, misses, used, line);
		advice->change = "Interchange the loops, so that the inner one goes through "
				 "adjacent elements, or transpose the array.";
	} else if (charge->fault == FAULT_SPARSE) {
		advice->evidence = program_string(program,
						  "A loop with a stride of %s uses %.0f bytes of "
						  "each line of %s: %s L1 misses.",
						  stride, used, line, misses);
		advice->change = program_string(program,
						"Keep %s in an array of its own, apart from the "
						"members that this loop does not use.",
						worst->object != charge->object
							? object_name(trace->objects, worst->object)
							: "what it uses");
	} else {
		advice->evidence = program_string(
			program,
			"Accesses follow no order that a prefetcher can see: %s L1 misses, %s of "
			"them to memory, and %.0f bytes used of each line of %s.",
			misses, count_text(charge->at[TALLY_LAST_MISSES]), used, line);
		advice->change = "Sort or block the work so that neighbours are visited together, "
				 "make the elements smaller, or prefetch.";
	}
}

static void advise(struct trace *trace, const struct charge *charge, struct advice *advice)
{
	struct program *program = trace->program;
	const uint64_t *at = charge->at;
	uint64_t stride = llabs(charge->worst->stride);

	if (charge->fault == FAULT_CONFLICT) {
		bool is_wide = stride >= 4 * trace->line_size;

		advice->evidence = program_string(
			program,
			"%s%s%s fall into few cache sets. %s L1 misses would be "
			"%s if they were spread.",
			is_wide ? "Accesses " : "Rows or arrays that are used together",
			is_wide ? size_text(stride) : "", is_wide ? " apart" : "",
			count_text(at[TALLY_L1_MISSES]), count_text(at[TALLY_PADDED_L1_MISSES]));
		advice->change = program_string(program,
						"Pad each row or array by %s, so that their "
						"distance is no multiple of a large power of two.",
						size_text(trace->line_size));
	} else if (charge->fault == FAULT_TLB) {
		advice->evidence = program_string(
			program, "%s TLB misses would be %s with pages of %s.",
			count_text(at[TALLY_PAGE_WALKS]), count_text(at[TALLY_HUGE_PAGE_WALKS]),
			size_text(HUGE_PAGE_SIZE));
		advice->change =
			"Use huge pages: align it to 2 MiB and call madvise(MADV_HUGEPAGE) before "
			"its first use, or for malloc() set GLIBC_TUNABLES=glibc.malloc.hugetlb=1.";
	} else if (charge->fault == FAULT_CHURN) {
		advice->evidence =
			program_string(program,
				       "Memory goes back to the kernel and is used again: %s page "
				       "faults in all, over this object and others.",
				       count_text(at[TALLY_REFAULTS]));
		advice->change =
			"Keep such buffers from one use to the next, or have malloc() keep them "
			"with MALLOC_TRIM_THRESHOLD_=4000000000 MALLOC_MMAP_MAX_=0.";
	} else if (charge->fault == FAULT_GATHER) {
		advice->evidence = program_string(
			program,
			"%.0f%% of the %s lanes of a gather or scatter (%s) are in fact "
			"contiguous.",
			100 * share_of(at[TALLY_ADJOINING_LANES], at[TALLY_LANES]),
			count_text(at[TALLY_LANES]), mnemonic_of(charge->worst->instruction));
		advice->change = "Drop the index array where it is the identity, so that plain "
				 "vector loads and stores do.";
	} else {
		advise_on_lines(trace, charge, advice);
	}
}

void advice_report(struct locality *locality, json_t *result)
{
	struct trace *trace = locality->trace;
	struct table *charges = SCOPE_NEW(struct table, 1);

	FOR_EACH_ROW (const struct cost, cost, &locality->costs)
		if (cost->at[TALLY_CYCLES])
			judge(trace, charges, cost);
	FOR_EACH_ROW (const struct charge, charge, charges) {
		if (!is_notable(charge, json_count_at(result, "cycles")))
			continue;

		g_autoptr(json_t) place =
			place_to_json(place_of(trace->program, charge->worst->instruction));
		struct advice advice = {object_name(trace->objects, charge->worst->object->whole),
					.cycles = charge->cycles, .saving = charge->saving};

		advise(trace, charge, &advice);
		add_finding(result, fault_names[charge->fault], true, place, "%s at %s: %s %s",
			    advice.object, json_text_at(place, "location"), advice.evidence,
			    advice.change);
		add_advice(result, &advice);
	}
}
