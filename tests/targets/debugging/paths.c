/* Writes to members and elements, and says where those are. */
#include "../misuse.h"

// NOLINTBEGIN(clang-analyzer-*,bugprone-*,cert-*)

struct cell {
	int id;
	union {
		double flux;
		long bits;
	};
};

struct grid {
	long count;
	struct cell *cells;
};

struct grid *grid, *never;
struct cell plain[4][6], *row;
__thread struct cell own;

#define WRITE(name, place)                                     \
	(SAY(name " %p %zu", (void *)&(place), sizeof(place)), \
	 *(volatile typeof(place) *)&(place) = 1)

/* The pointer and the member are written with no call between them. */
APART static void renew(void)
{
	struct cell *cells = calloc(20, sizeof(*cells));

	*(struct cell *volatile *)&grid->cells = cells;
	*(volatile double *)&cells[10].flux = 2;
	SAY("flux %p %zu", (void *)&cells[10].flux, sizeof(double));
}

static void through_pointers(void)
{
	grid = calloc(1, sizeof(*grid));
	renew();

	struct cell *old = grid->cells;

	WRITE("flux", grid->cells[10].flux);
	WRITE("other", grid->cells[11].flux);
	renew();
	WRITE("other", old[10].flux);
	row = old;
	WRITE("row", row[3].id);
	free(grid->cells);
	free(grid);
	grid = NULL;
}

static void attached(void)
{
	grid = calloc(1, sizeof(*grid));
	grid->cells = calloc(20, sizeof(struct cell));
	checkpoint("ready");
	WRITE("flux", grid->cells[10].flux);
	WRITE("other", grid->cells[10].id);
}

static void *write_own(void *unused)
{
	WRITE("own", own.flux);
	WRITE("other", own.id);
	return unused;
}

static void in_place(void)
{
	WRITE("plain", plain[2][5].id);
	WRITE("other", plain[3][0].id);
	write_own(NULL);
	join_thread(start_thread(write_own, NULL));
}

// NOLINTEND(clang-analyzer-*,bugprone-*,cert-*)

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(through_pointers),
		SCENARIO(attached),
		SCENARIO(in_place),
	};

	(void)argc;
	return run_scenario(scenarios, COUNT(scenarios), argv);
}
