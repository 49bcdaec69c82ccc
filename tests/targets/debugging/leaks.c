/* Loses blocks, and keeps others in every kind of place. Each has a size of its own. */
#include "../misuse.h"

#include <alloca.h>

// NOLINTBEGIN(clang-analyzer-*,bugprone-*,cert-*)

struct node {
	struct node *next;
};

static void *volatile global, *volatile inside;
static __thread void *volatile own;

APART static void *make(size_t size, void *next)
{
	struct node *node = calloc(size, 1);

	node->next = next;
	return node;
}

APART static void lose(void)
{
	make(1001, make(1002, make(1003, NULL))); /* @chain */

	struct node *cycle = make(1004, NULL); /* @cycle */

	cycle->next = make(1005, cycle);
	/* glibc's top chunk begins in this one's last word. */
	make(1016, NULL); /* @last */
}

static void *lose_in_thread(void *unused)
{
	void *volatile stale = make(1006, NULL); /* @in_thread */

	(void)stale;
	return unused;
}

static void *hold_in_thread(void *barrier)
{
	void *volatile held = make(2001, NULL);

	pthread_barrier_wait(barrier);
	while (held)
		pause();
	return NULL;
}

APART static void keep(void)
{
	static pthread_barrier_t barrier;

	global = make(2002, make(2003, make(1 << 20, make(2004, NULL))));
	own = make(2005, NULL);
	*(void **)map_pages(1, PROT_READ | PROT_WRITE) = make(2006, NULL);
	inside = (char *)make(3001, NULL) + 100;
	pthread_barrier_init(&barrier, NULL, 2);
	start_thread(hold_in_thread, &barrier);
	pthread_barrier_wait(&barrier);
}

static void at_exit(void)
{
	void *volatile local = make(2007, NULL);

	keep();
	join_thread(start_thread(lose_in_thread, NULL));
	lose();
	exit(!local);
}

static void none(void)
{
	keep();
}

static void *spin(void *unused)
{
	for (void *volatile block = make(2008, NULL); block;)
		global = global;
	return unused;
}

static void beside_busy_thread(void)
{
	start_thread(spin, NULL);
	lose();
}

/* So no stale pointer lies in the red zone of a later call, or in its frames. */
APART static void lose_far_down(void)
{
	char *room = hide(alloca(4 * PAGE));

	lose();
	hide(room);
}

/* A block from before the attach is all that points to one from after it. */
static void server(void)
{
	global = make(64, NULL);
	checkpoint("ready");
	((struct node *)global)->next = make(2009, NULL);
	lose_far_down();
	checkpoint("served");
}

// NOLINTEND(clang-analyzer-*,bugprone-*,cert-*)

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(at_exit),
		SCENARIO(none),
		SCENARIO(beside_busy_thread),
		SCENARIO(server),
	};

	(void)argc;
	return run_scenario(scenarios, COUNT(scenarios), argv);
}
