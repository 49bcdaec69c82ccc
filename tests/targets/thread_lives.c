/* Threads that start, end and exec at awkward moments. Their work is to write to `marks`. */
#include "target.h"

#include <stdatomic.h>

volatile uint64_t marks[5000];
static char **arguments;
static size_t amount;

static void *mark(void *index)
{
	marks[(size_t)index] = 1;
	return NULL;
}

static void one_by_one(void)
{
	for (size_t i = 0; i < amount; i++)
		join_thread(start_thread(mark, (void *)i));
}

static pthread_barrier_t barrier;

static void *meet_then_mark(void *index)
{
	pthread_barrier_wait(&barrier);
	return mark(index);
}

static void all_at_once(void)
{
	static pthread_t threads[COUNT(marks)];
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 64 * 1024);
	pthread_barrier_init(&barrier, NULL, amount + 1);
	for (size_t i = 0; i < amount; i++)
		CHECK(pthread_create(&threads[i], &small, meet_then_mark, (void *)i) == 0);
	checkpoint("ready");
	pthread_barrier_wait(&barrier);
	for (size_t i = 0; i < amount; i++)
		join_thread(threads[i]);
}

static atomic_bool asked[4];

static void *relay(void *chain)
{
	if (asked[(size_t)chain]) {
		mark(chain);
		asked[(size_t)chain] = false;
	}
	CHECK(pthread_detach(pthread_self()) == 0);
	start_thread(relay, chain);
	return NULL;
}

/* Each thread starts its successor and exits. At each line, every chain makes its mark once. */
static void relays(void)
{
	for (size_t chain = 0; chain < COUNT(asked); chain++)
		start_thread(relay, (void *)chain);
	for (SAY("ready"); await_line(); SAY("marked")) {
		for (size_t chain = 0; chain < COUNT(asked); chain++) {
			asked[chain] = true;
			while (asked[chain])
				CHECK(usleep(1000) == 0);
		}
	}
}

static pthread_t leader;

__attribute__((noinline)) static void *outlive_leader(void *unused)
{
	join_thread(leader);
	checkpoint("alone");
	fill(marks, 8);
	SAY("ok");
	return unused;
}

static void leader_exits(void)
{
	checkpoint("ready");
	leader = pthread_self();
	start_thread(outlive_leader, NULL);
	/* pthread_exit() would unwind the stack, which takes long to step through. */
	syscall(SYS_exit, 0);
}

static void *spin(void *unused)
{
	for (;;)
		__builtin_ia32_pause();
	return unused;
}

static void *exec_again(void *unused)
{
	CHECK(execl("/nonexistent", "none", NULL) == -1 && errno == ENOENT);
	SAY("execing %d %d", getpid(), gettid());
	execl(arguments[0], arguments[0], "after-exec", NULL);
	CHECK(!"exec failed");
	return unused;
}

static void exec_from_thread(void)
{
	checkpoint("ready");
	start_thread(spin, NULL);
	join_thread(start_thread(exec_again, NULL));
}

static void after_exec(void)
{
	fill(marks, 8);
}

static void *exit_process(void *unused)
{
	fill(marks, 8);
	_exit(7);
	return unused;
}

static void exit_from_thread(void)
{
	start_thread(spin, NULL);
	start_thread(exit_process, NULL);
	spin(NULL);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"one-by-one", one_by_one},
		{"all-at-once", all_at_once},
		{"relays", relays},
		{"leader-exits", leader_exits},
		{"exec-from-thread", exec_from_thread},
		{"after-exec", after_exec},
		{"exit-from-thread", exit_from_thread},
	};

	arguments = argv;
	amount = argc > 2 ? atoi(argv[2]) : 0;
	CHECK(amount <= COUNT(marks));
	return run_scenario(scenarios, COUNT(scenarios), argv);
}
