/* Allocates in many ways, says "ready", and then writes to each block and gives its account. */
#include "account.h"

#define LARGE 40000
#define SMALL 500
#define ROWS 300
#define NODES 200

struct cell {
	long id;
	double flux;
	struct {
		float x, y;
	} centre;
};

struct grid {
	long count;
	struct cell *cells;
	double *weights;
};

struct node {
	struct node *next;
	long visits;
};

double *pressure, *aligned, *mapped, *in_arena, **matrix;
struct grid grid, *coarse;
struct node *list;
struct cell fixed_cells[SMALL];
__thread double *scratch;

/* One block for two arrays. */
char *pool;
double *first_half, *second_half;

UNSEEN static double *table(void)
{
	static double *cached;

	return cached ?: (cached = malloc(SMALL * sizeof(double)));
}

static void *allocate_in_arena(void *unused)
{
	in_arena = malloc(SMALL * sizeof(double));
	return unused;
}

UNSEEN static void allocate(void)
{
	pressure = malloc(LARGE * sizeof(double));
	CHECK(posix_memalign((void **)&aligned, 256, LARGE * sizeof(double)) == 0);
	scratch = malloc(SMALL * sizeof(double));
	grid.cells = calloc(SMALL, sizeof(struct cell));
	coarse = malloc(sizeof(*coarse));
	*coarse = (struct grid){SMALL, .weights = malloc(SMALL * sizeof(double))};
	matrix = malloc(ROWS * sizeof(*matrix));
	for (int i = 0; i < ROWS; i++)
		matrix[i] = malloc(SMALL * sizeof(double));
	for (int i = 0; i < NODES; i++) {
		struct node *node = calloc(1, sizeof(*node));

		node->next = list;
		list = node;
	}
	pool = malloc((size_t)2 * LARGE * 8);
	first_half = (double *)pool;
	second_half = first_half + LARGE;
	mapped = mmap(NULL, LARGE * sizeof(double), PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	join_thread(start_thread(allocate_in_arena, NULL));
	table();
}

/* Its pointer has no type, so only the address can tell the field. */
UNSEEN static void stamp(void *field, size_t stride, long count)
{
	for (long i = 0; i < count; i++)
		*(volatile int *)((char *)field + i * stride) = 1;
}

UNSEEN static void visit(volatile struct node *node)
{
	for (; node; node = node->next)
		node->visits = 1;
}

UNSEEN static long on_stack(long count)
{
	volatile long tally[64];

	for (long i = 0; i < count; i++)
		tally[i % 64] = i;
	return tally[count % 64]; /* NOLINT(clang-analyzer-core.*): count is above 64. */
}

UNSEEN static void work(void)
{
	sweep("pressure[]", pressure, LARGE);
	sweep("aligned[]", aligned, LARGE - 1);
	sweep("scratch[]", scratch, SMALL);
	sweep("in_arena[]", in_arena, SMALL - 1);
	sweep("cached[]", table(), SMALL - 2);
	sweep("coarse->weights[]", coarse->weights, SMALL - 3);
	sweep("first_half[] (bounds inferred)", first_half, LARGE - 2);
	sweep("second_half[] (bounds inferred)", second_half, LARGE - 3);
	sweep("mapped[] (bounds inferred)", mapped, LARGE - 4);
	for (int i = 0; i < ROWS; i++)
		store_all(matrix[i], SMALL);
	SAY("object %d matrix[][]", ROWS * SMALL);
	stamp(&grid.cells->flux, sizeof(struct cell), SMALL);
	stamp(&grid.cells->centre.y, sizeof(struct cell), SMALL - 1);
	stamp(&fixed_cells->flux, sizeof(struct cell), SMALL - 2);
	SAY("object %d grid.cells[]", 2 * SMALL - 1);
	SAY("field %d grid.cells[].flux", SMALL);
	SAY("field %d grid.cells[].centre.y", SMALL - 1);
	SAY("field %d fixed_cells[].flux", SMALL - 2);
	visit(list);
	SAY("field 1 list->visits");
	SAY("field %d struct node.visits", NODES - 1);
	on_stack(grid.count + LARGE);
	SAY("field %d tally[] in on_stack", LARGE);
}

int main(void)
{
	double *residual = malloc(LARGE * sizeof(double));

	allocate();
	checkpoint("ready");
	work();
	sweep("residual[] in main", residual, LARGE);
	checkpoint("done");
	free(residual);
	return 0;
}
