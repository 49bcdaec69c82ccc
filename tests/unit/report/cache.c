/* The hierarchy against a model with time stamps, in which a write searches every cache. */
#include "client/report/analyses/cache/hierarchy.h"
#include "common/cleanup.h"
#include "proto/reader.h"
#include "tests/unit/random.h"

#define CORES 6
#define LINE 64
#define PAGE 1024
#define MOST_ENTRIES 256
#define MEMORY UINT64_C(0x7f1234560000)
#define BLOCKS 500
#define LONGEST_BATCH 1000

struct entry {
	bool valid;
	uint32_t space;
	uint64_t number, filled, used, uses, prediction;
};

struct geometry {
	unsigned sets, ways, sharers;
};

struct slow {
	enum policy policy;
	uint64_t clock, fetched[CORES];
	struct entry entries[LEVEL_COUNT][CORES][MOST_ENTRIES];
	struct level_counts counts[LEVEL_COUNT];
	bool reached[LEVEL_COUNT], missed[LEVEL_COUNT]; /* by the access in hand */
	struct misses by_instruction[BLOCKS], *blame;
};

static const struct geometry geometries[LEVEL_COUNT] = {
	[LEVEL_L1I] = {4, 2, 1},  [LEVEL_L1D] = {4, 4, 1},  [LEVEL_L2] = {12, 3, 2},
	[LEVEL_L3] = {16, 12, 4}, [LEVEL_ITLB] = {1, 2, 1}, [LEVEL_DTLB] = {1, 28, 1},
	[LEVEL_STLB] = {4, 3, 1},
};
static const char *const changes[] = {
	"L1I=512,2",   "l1d = 1K, 4",  "L2=2304,3,shared=2", "L3=12KiB,12,shared=4",
	"ITLB=2,full", "DTLB=28,full", "STLB=12,3,private",
};

static struct entry *set_of(struct slow *slow, enum level level, unsigned core, uint64_t number)
{
	const struct geometry *geometry = &geometries[level];

	return &slow->entries[level][core / geometry->sharers]
			     [number % geometry->sets * geometry->ways];
}

static struct entry *find(struct entry *set, enum level level, uint32_t space, uint64_t number)
{
	for (unsigned way = 0; way < geometries[level].ways; way++)
		if (set[way].valid && set[way].space == space && set[way].number == number)
			return &set[way];
	return NULL;
}

static uint64_t worth(enum policy policy, const struct entry *entry)
{
	return policy == POLICY_LRU    ? entry->used
	       : policy == POLICY_FIFO ? entry->filled
				       : entry->uses;
}

static struct entry *victim(enum policy policy, struct entry *set, unsigned ways)
{
	struct entry *least = set;

	for (unsigned way = 0; way < ways; way++) {
		if (!set[way].valid)
			return &set[way];
		if (worth(policy, &set[way]) < worth(policy, least))
			least = &set[way];
	}
	while (policy == POLICY_SRRIP) {
		for (unsigned way = 0; way < ways; way++)
			if (set[way].prediction == 3)
				return &set[way];
		for (unsigned way = 0; way < ways; way++)
			set[way].prediction++;
	}
	return least;
}

static bool slow_hit(struct slow *slow, enum level level, unsigned core, uint32_t space,
		     uint64_t number)
{
	struct entry *set = set_of(slow, level, core, number);
	struct entry *entry = find(set, level, space, number);

	slow->clock++;
	slow->reached[level] = true;
	if (entry) {
		entry->used = slow->clock;
		entry->uses++;
		entry->prediction = 0;
		return true;
	}
	slow->missed[level] = true;
	slow->counts[level].fills++;
	*victim(slow->policy, set, geometries[level].ways) =
		(struct entry){true, space, number, slow->clock, slow->clock, 1, 2};
	return false;
}

static void slow_invalidate(struct slow *slow, int writer, uint32_t space, uint64_t line)
{
	for (enum level level = LEVEL_L1D; level <= LEVEL_L3; level++) {
		for (int core = 0, sharers = geometries[level].sharers; core < CORES; core++) {
			struct entry *entry =
				find(set_of(slow, level, core, line), level, space, line);

			if (entry && (writer < 0 || core / sharers != writer / sharers)) {
				entry->valid = false;
				slow->counts[level].invalidations++;
			}
		}
	}
}

static void count_access(struct slow *slow)
{
	slow->blame->accesses += slow->reached[LEVEL_L1D];
	for (enum level level = 0; level < LEVEL_COUNT; level++) {
		slow->counts[level].accesses += slow->reached[level];
		slow->counts[level].misses += slow->missed[level];
		slow->blame->at[level] += slow->missed[level];
		slow->reached[level] = slow->missed[level] = false;
	}
}

/* It fills the data caches, and leaves no count behind. */
static void slow_prefetch(struct slow *slow, unsigned core, uint32_t space, uint64_t line)
{
	if (find(set_of(slow, LEVEL_L1D, core, line), LEVEL_L1D, space, line))
		return;
	for (enum level level = LEVEL_L1D; level <= LEVEL_L3; level++) {
		bool hit = slow_hit(slow, level, core, space, line);

		slow->counts[level].fills -= !hit;
		slow->reached[level] = slow->missed[level] = false;
		if (hit)
			break;
	}
}

static void slow_record(struct slow *slow, unsigned core, uint32_t space,
			const struct tracerd_record *record)
{
	bool code = record->kind == TRACERD_INSTR;

	if (record->kind == TRACERD_FLUSH) {
		slow_invalidate(slow, -1, space, record->address / LINE);
		return;
	}
	if (record->kind == TRACERD_PREFETCH) {
		slow_prefetch(slow, core, space, record->address / LINE);
		return;
	}
	for (uint64_t line = record->address / LINE; line * LINE < record->address + record->size;
	     line++) {
		if (code && slow->fetched[core] == (line << 1 | space))
			continue;
		if (code)
			slow->fetched[core] = line << 1 | space;
		if (!slow_hit(slow, code ? LEVEL_ITLB : LEVEL_DTLB, core, space,
			      line * LINE / PAGE))
			slow_hit(slow, LEVEL_STLB, core, space, line * LINE / PAGE);
		if (record->kind == TRACERD_WRITE)
			slow_invalidate(slow, core, space, line);
		if (!slow_hit(slow, code ? LEVEL_L1I : LEVEL_L1D, core, space, line) &&
		    !slow_hit(slow, LEVEL_L2, core, space, line))
			slow_hit(slow, LEVEL_L3, core, space, line);
		if (code || record->size > LINE)
			count_access(slow);
	}
	count_access(slow);
}

static uint32_t nowhere(G_GNUC_UNUSED void *context, G_GNUC_UNUSED uint32_t space,
			G_GNUC_UNUSED uint32_t instruction, G_GNUC_UNUSED uint64_t address)
{
	return 0;
}

static struct layout *small_layout(enum policy policy)
{
	struct layout *layout = layout_new(NULL, LINE, PAGE);

	layout_set_cores(layout, CORES);
	assert_true(layout_set_policy(layout, policy_names[policy], NULL));
	for (size_t i = 0; i < G_N_ELEMENTS(changes); i++)
		assert_true(layout_change(layout, changes[i], NULL));
	assert_true(layout_check(layout, NULL));
	return layout;
}

/* A block that describes itself. */
struct test_block {
	struct tracerd_block public;
	struct block_operand operand; /* of its first instruction, unless the size is 0 */
	bool writes_back;	      /* the same bytes */
};

static void describe(const struct tracerd_block *block, struct block *out)
{
	const struct test_block *own = (const struct test_block *)block;

	out->operands[0] = out->operands[1] = own->operand;
	out->operands[1].kind = TRACERD_WRITE;
	for (uint32_t i = 0; i < block->count; i++)
		out->instructions[i].operands_end = (own->operand.size > 0) + own->writes_back;
}

static struct hierarchy *hierarchy_of(const struct layout *layout, bool with_threads)
{
	struct hierarchy *hierarchy = hierarchy_new(layout, with_threads);

	hierarchy->locate = nowhere;
	hierarchy->describe = describe;
	return hierarchy;
}

static struct tracerd_record run_of(const struct test_block *block, uint32_t path, size_t length,
				    const uint64_t *value)
{
	return (struct tracerd_record){.kind = TRACERD_BLOCK,
				       .element_size = path,
				       .address = (uintptr_t)value,
				       .size = length,
				       .block = &block->public};
}

/* Each block is one instruction, with one access at its value or none. */
struct program {
	struct tracerd_instruction instructions[BLOCKS];
	const struct tracerd_instruction *pointers[BLOCKS];
	struct test_block blocks[BLOCKS];
};

static struct program *random_program(GRand *random)
{
	static const uint8_t kinds[] = {TRACERD_READ,  TRACERD_READ,  TRACERD_READ,
					TRACERD_READ,  TRACERD_WRITE, TRACERD_WRITE,
					TRACERD_INSTR, TRACERD_FLUSH, TRACERD_PREFETCH};
	struct program *program = g_new0(struct program, 1);

	for (uint32_t i = 0; i < BLOCKS; i++) {
		uint8_t kind = kinds[below(random, G_N_ELEMENTS(kinds))];

		program->instructions[i] = (struct tracerd_instruction){
			.pc = MEMORY + skewed(random, 10000),
			.index = i,
			.length = 1 + below(random, 15),
		};
		program->pointers[i] = &program->instructions[i];
		program->blocks[i] = (struct test_block){
			{i, 1, &program->pointers[i], NULL},
			{.kind = kind, .size = kind ? 1 + 2 * skewed(random, 100) : 0},
			.writes_back = kind == TRACERD_READ && !below(random, 4),
		};
	}
	return program;
}

static void feed_both(GRand *random, const struct program *program, struct hierarchy *hierarchy,
		      struct slow *slow, unsigned core)
{
	struct tracerd_record runs[LONGEST_BATCH];
	uint64_t values[LONGEST_BATCH];
	uint32_t space = !below(random, 10), count = 1 + skewed(random, LONGEST_BATCH);

	for (uint32_t i = 0; i < count; i++) {
		uint32_t number = below(random, BLOCKS);
		const struct test_block *block = &program->blocks[number];
		const struct tracerd_instruction *code = &program->instructions[number];

		values[i] = MEMORY + 2 * skewed(random, below(random, 2) ? 40000 : 1000);
		runs[i] = run_of(block, 1 + number, 1, &values[i]);
		slow->blame = &slow->by_instruction[number];
		slow_record(slow, core, space,
			    &(struct tracerd_record){.address = code->pc, .size = code->length});
		for (int n = 0; n < (block->operand.size > 0) + block->writes_back; n++)
			slow_record(slow, core, space,
				    &(struct tracerd_record){.kind = n ? TRACERD_WRITE
								       : block->operand.kind,
							     .address = values[i],
							     .size = block->operand.size});
	}
	hierarchy_consume(hierarchy, core,
			  &(struct tracerd_batch){runs, count, .thread = core, .space = space});
}

static void agrees_on_random_traces(G_GNUC_UNUSED void **state)
{
	SCOPE_UNTIL_RETURN;
	for (unsigned seed = 0; seed < 3 * POLICY_RANDOM; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autofree struct slow *slow = g_new0(struct slow, 1);
		struct layout *layout = small_layout(seed % POLICY_RANDOM);
		g_autofree struct program *program = random_program(random);
		struct hierarchy *hierarchy = hierarchy_of(layout, seed >= POLICY_RANDOM);

		slow->policy = seed % POLICY_RANDOM;
		for (unsigned i = 0; i < 600; i++)
			feed_both(random, program, hierarchy, slow,
				  (3 + below(random, MIN(1 + i / 30, CORES))) % CORES);
		hierarchy_finish(hierarchy);
		assert_memory_equal(hierarchy->counts.levels, slow->counts, sizeof(slow->counts));
		assert_true(slow->counts[LEVEL_L3].invalidations > 0);
		for (size_t i = 0; i < BLOCKS; i++)
			assert_memory_equal(
				DENSE_AT(&hierarchy->counts.by_instruction, struct misses, i),
				&slow->by_instruction[i], sizeof(struct misses));
	}
}

static uint64_t misses_of_sweeps(const struct layout *layout, unsigned lines, unsigned sweeps)
{
	static const struct tracerd_instruction load = {.pc = MEMORY, .length = 3};
	const struct tracerd_instruction *instructions[] = {&load};
	const struct test_block block = {{0, 1, instructions, NULL},
					 .operand = {.kind = TRACERD_READ, .size = 8}};
	struct hierarchy *hierarchy = hierarchy_of(layout, false);

	for (unsigned i = 0; i < lines * sweeps; i++) {
		uint64_t address = i % lines * LINE;
		struct tracerd_record run = run_of(&block, 1, 1, &address);

		hierarchy_consume(hierarchy, 0,
				  &(struct tracerd_batch){.records = &run, .count = 1});
	}
	hierarchy_finish(hierarchy);
	return hierarchy->counts.levels[LEVEL_L1D].misses;
}

/* One line too many in each set of four: LRU misses all, and a random victim two in five. */
static void policies_differ_on_a_loop(G_GNUC_UNUSED void **state)
{
	SCOPE_UNTIL_RETURN;
	struct layout *lru = small_layout(POLICY_LRU);
	struct layout *random = small_layout(POLICY_RANDOM);

	assert_int_equal(misses_of_sweeps(lru, 20, 1000), 20000);
	assert_int_equal(misses_of_sweeps(random, 16, 1000), 16);
	assert_in_range(misses_of_sweeps(random, 20, 1000), 7700, 8300);
	lru->prefetch = true;
	assert_int_equal(misses_of_sweeps(lru, 1000, 1), 500);
}

static void a_block_fetches_only_the_lines_of_its_instructions(G_GNUC_UNUSED void **state)
{
	SCOPE_UNTIL_RETURN;
	static const struct tracerd_instruction call = {.pc = 100 * LINE - 2, .length = 5},
						far = {.pc = 9002 * LINE, .length = 2},
						back = {.pc = 5 * LINE, .length = 1};
	const struct tracerd_instruction *instructions[] = {&call, &far, &back};
	const struct test_block block = {.public = {0, 3, instructions, NULL}};
	const uint64_t unused = 0;
	struct tracerd_record runs[] = {run_of(&block, 2, 2, &unused),
					run_of(&block, 3, 3, &unused)};
	struct layout *layout = small_layout(POLICY_LRU);
	struct hierarchy *hierarchy = hierarchy_of(layout, false);

	hierarchy_consume(hierarchy, 0, &(struct tracerd_batch){.records = runs, .count = 2});
	hierarchy_finish(hierarchy);
	assert_int_equal(hierarchy->counts.levels[LEVEL_L1I].accesses, 3 + 4);
	assert_int_equal(hierarchy->counts.levels[LEVEL_L1I].misses, 4);
}

static void takes_the_machines_caches(G_GNUC_UNUSED void **state)
{
	SCOPE_UNTIL_RETURN;
	g_autoptr(json_t) json = json_loads(
		"{\"nodes\": [{\"cpus\": \"0-1,4-5\"}], \"caches\": ["
		"{\"level\": 1, \"type\": \"data\", \"size\": 49152, \"ways\": 12,"
		" \"cpus\": [\"0-1\", \"4-5\"]},"
		"{\"level\": 2, \"type\": \"unified\", \"size\": 1048576, \"ways\": 16,"
		" \"cpus\": [\"0-1,4-5\"]}],"
		"\"tlbs\": [{\"level\": 1, \"type\": \"data\", \"entries\": 96, \"ways\": 96}]}",
		0, NULL);
	g_autoptr(Topology) topology = topology_from_json(json, NULL);
	struct layout *layout = layout_new(topology, 64, 4096);
	static const uint32_t order[] = {0, 4, 1, 5};

	for (size_t i = 0; i < G_N_ELEMENTS(order); i++)
		assert_int_equal(g_array_index(layout->cores, struct layout_core, i).cpu, order[i]);
	assert_int_equal(layout_unit(layout, 3, LEVEL_L1D)->size, 49152);
	assert_int_equal(layout_unit(layout, 0, LEVEL_DTLB)->size, 96);
	assert_null(layout_unit(layout, 0, LEVEL_L3));
	assert_true(layout_change(layout, "L1D=32K,8", NULL));
	assert_int_equal(layout_sharers(layout, LEVEL_L1D), 2);
	layout_set_cores(layout, 9);
	assert_int_equal(layout_sharers(layout, LEVEL_L1D), 1);
	assert_int_equal(layout_sharers(layout, LEVEL_L2), 9);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(agrees_on_random_traces),
		cmocka_unit_test(policies_differ_on_a_loop),
		cmocka_unit_test(a_block_fetches_only_the_lines_of_its_instructions),
		cmocka_unit_test(takes_the_machines_caches),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
