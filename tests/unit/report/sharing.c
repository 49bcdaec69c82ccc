/* The table of lines against a model that keeps every thread's copy of every line and byte. */
#include "client/report/analyses/sharing/coherence.h"
#include "tests/unit/random.h"

#define THREADS 7
#define BYTES 32768
#define SPACES 2
#define BASE UINT64_C(0x7f0000000000)

/* A line, or a byte taken as one. */
struct copies {
	unsigned holders;
	bool modified;
};

struct slow_line {
	struct copies copies;
	int history[2];
	unsigned touchers;
	uint64_t transfers, true_transfers;
	bool open_is_true;
};

struct slow {
	unsigned shift;
	bool many_threads;
	struct slow_line lines[SPACES][BYTES];
	struct copies bytes[SPACES][BYTES];
	uint64_t matrix[THREADS][THREADS];
};

static const struct tracerd_instruction plain = {.index = 0};
static const struct tracerd_instruction rep = {.index = 1, .flags = TRACERD_INSTRUCTION_REP};

static bool moves(struct copies *copies, unsigned thread, bool write)
{
	bool others = copies->holders & ~(1U << thread);
	bool moved = others && (write || copies->modified);

	copies->modified = write || (copies->modified && !others);
	copies->holders = (write ? 0 : copies->holders) | 1U << thread;
	return moved;
}

static void slow_event(struct slow *slow, struct slow_line *line, int thread)
{
	for (int i = 0; i < 2; i++)
		if (line->history[i] && line->history[i] != thread + 1)
			slow->matrix[thread][line->history[i] - 1]++;
	line->history[1] = line->history[0];
	line->history[0] = thread + 1;
}

static void slow_access(struct slow *slow, const struct tracerd_batch *batch)
{
	const struct tracerd_record *access = batch->records;
	uint64_t start = access->address - BASE, end = start + access->size;
	bool write = access->kind == TRACERD_WRITE;

	slow->many_threads |= batch->thread > 0;
	for (uint64_t at = start; slow->many_threads && at < end;
	     at += access->instruction == &rep ? access->element_size : access->size)
		slow_event(slow, &slow->lines[batch->space][at >> slow->shift], batch->thread);
	for (uint64_t at = start; at < end; at++) {
		struct slow_line *line = &slow->lines[batch->space][at >> slow->shift];

		line->touchers |= 1U << batch->thread;
		if (moves(&line->copies, batch->thread, write)) {
			line->transfers++;
			line->open_is_true = false;
		}
		if (moves(&slow->bytes[batch->space][at], batch->thread, write)) {
			line->true_transfers += !line->open_is_true;
			line->open_is_true = true;
		}
	}
}

static struct object_ref nowhere(G_GNUC_UNUSED void *context,
				 G_GNUC_UNUSED const struct tracerd_batch *batch,
				 G_GNUC_UNUSED const struct tracerd_record *access,
				 G_GNUC_UNUSED uint64_t address)
{
	return (struct object_ref){0};
}

static void feed(struct coherence *lines, struct slow *slow, uint32_t space, uint32_t thread,
		 struct tracerd_record access)
{
	struct tracerd_batch batch = {&access, 1, .thread = thread, .space = space};

	lines->locate = nowhere;
	coherence_consume(lines, &batch);
	if (slow)
		slow_access(slow, &batch);
}

static void feed_random(struct coherence *lines, struct slow *slow, GRand *random)
{
	for (unsigned i = 0; i < 40000; i++) {
		uint32_t thread = i < 500 ? 0 : below(random, THREADS);
		uint32_t line = skewed(random, BYTES / 64 - 8);
		struct tracerd_record access = {
			.kind = below(random, 3) ? TRACERD_READ : TRACERD_WRITE,
			.address = BASE + line * 64 + thread * 8,
			.size = 1 << below(random, 4),
			.instruction = &plain,
		};

		/* Even lines are shared falsely, but for what spills into them. */
		if (line % 2)
			access.address = BASE + line * 64 + below(random, 64);
		if (line % 2 && !below(random, 50)) {
			access.instruction = &rep;
			access.element_size = access.size;
			access.size *= 1 + below(random, 40);
		}
		feed(lines, slow, below(random, SPACES), thread, access);
	}
	coherence_finish(lines);
}

static void compare_totals(const struct coherence *lines, const struct slow *slow)
{
	uint64_t transfers = 0, touched = 0, shared = 0;

	for (unsigned a = 0; a < THREADS; a++)
		for (unsigned b = 0; b < THREADS; b++)
			assert_int_equal(*(uint64_t *)sparse_find(&lines->matrix, a, b),
					 slow->matrix[a][b]);
	for (unsigned space = 0; space < SPACES; space++) {
		for (const struct slow_line *line = slow->lines[space];
		     line < slow->lines[space] + BYTES; line++) {
			transfers += line->transfers;
			touched += line->touchers != 0;
			shared += __builtin_popcount(line->touchers) > 1;
		}
	}
	assert_int_equal(lines->transfers.all, transfers);
	assert_int_equal(lines->count, touched);
	assert_int_equal(lines->shared_count, shared);
}

static void compare_lines(const struct coherence *lines, const struct slow *slow)
{
	size_t busy = 0;

	for (size_t i = 0; i < lines->followed->len; i++) {
		const struct contention *line = lines->followed->pdata[i];
		const struct slow_line *expected =
			&slow->lines[line->space][line->line - (BASE >> slow->shift)];
		uint64_t called = line->verdicts[VERDICT_TRUE] + line->verdicts[VERDICT_FALSE];

		assert_int_equal(line->transfers, expected->transfers);
		if (slow->shift > 6)
			continue;
		/* No verdict is wrong, and only a line's first touch of a byte may lack one. */
		assert_true(line->verdicts[VERDICT_TRUE] <= expected->true_transfers);
		assert_true(line->verdicts[VERDICT_FALSE] <=
			    expected->transfers - expected->true_transfers);
		assert_true(line->transfers - called <= lines->threshold + 3 * 64);
	}
	for (unsigned space = 0; space < SPACES; space++)
		for (size_t i = 0; i < BYTES; i++)
			busy += slow->lines[space][i].transfers >= lines->threshold;
	assert_int_equal(lines->followed->len, busy);
}

static void agrees_on_random_traces(G_GNUC_UNUSED void **state)
{
	static const unsigned shifts[] = {6, 6, 6, 0, 3, 5, 7, 12};

	for (unsigned seed = 0; seed < 2 * G_N_ELEMENTS(shifts); seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autofree struct slow *slow = g_new0(struct slow, 1);
		struct coherence lines;
		SCOPE_UNTIL_RETURN;

		slow->shift = shifts[seed / 2];
		coherence_init(&lines, slow->shift);
		if (seed % 2)
			lines.budget = 200000;
		feed_random(&lines, slow, random);
		assert_true(slow->shift != 6 || (lines.threshold > 1) == seed % 2);
		compare_totals(&lines, slow);
		compare_lines(&lines, slow);
	}
}

/* Each step is a thread's digit, r or w, and the digit of an 8-byte word. */
static void play(struct coherence *lines, const char *steps, unsigned rounds)
{
	coherence_init(lines, 6);
	lines->many_threads = true;
	while (rounds--)
		for (size_t i = 0; i < strlen(steps); i += 4)
			feed(lines, NULL, 0, steps[i] - '0',
			     (struct tracerd_record){.kind = steps[i + 1] == 'w' ? TRACERD_WRITE
										 : TRACERD_READ,
						     .address = BASE + 8 * (steps[i + 2] - '0'),
						     .size = 8,
						     .instruction = &plain});
	coherence_finish(lines);
}

static void scores_as_numalize_does(G_GNUC_UNUSED void **state)
{
	static const struct {
		const char *steps;
		uint64_t score;
	} cases[] = {{"0r0 1r0 1r0 1r0", 2}, {"0r0 0r0 1r0", 2}, {"0r0 1r0 0r0 1r0 0r0", 4}};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct coherence lines;
		SCOPE_UNTIL_RETURN;

		play(&lines, cases[i].steps, 1);
		assert_int_equal(*SPARSE_AT(&lines.matrix, uint64_t, 0, 1) +
					 *SPARSE_AT(&lines.matrix, uint64_t, 1, 0),
				 cases[i].score);
		assert_int_equal(lines.transfers.all, 0);
	}
}

static void calls_the_classic_patterns(G_GNUC_UNUSED void **state)
{
	static const struct {
		const char *steps;
		unsigned rounds;
		enum verdict verdict;
	} cases[] = {
		{"0r0 0w0 1r1 1w1", 10, VERDICT_FALSE}, /* two counters */
		{"0w0 1r1", 10, VERDICT_FALSE},		/* a counter beside a constant */
		{"0r0 0w0 1r0 1w0", 10, VERDICT_TRUE},	/* one counter */
		{"0w0 1r1 1r0", 10, VERDICT_TRUE},	/* the second read is the reason */
		{"0w0 0w1 1r0 1r1", 1, VERDICT_TRUE},	/* handed over once */
		{"0r0 1w0", 1, VERDICT_UNKNOWN},	/* reads of a private line are not kept */
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct coherence lines;
		SCOPE_UNTIL_RETURN;

		play(&lines, cases[i].steps, cases[i].rounds);
		assert_int_equal(contention_verdict(lines.followed->pdata[0]), cases[i].verdict);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(agrees_on_random_traces),
		cmocka_unit_test(scores_as_numalize_does),
		cmocka_unit_test(calls_the_classic_patterns),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
