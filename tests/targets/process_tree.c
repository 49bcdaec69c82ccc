/*
 * A parent, two children and a grandchild, which all exist before "ready". On each line of input
 * every one writes its own word of one shared line. The first argument may change the second child:
 * "filtered" gives it a seccomp filter that kills for memfd_create, and "private" makes it not
 * dumpable.
 */
#include "target.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <semaphore.h>
#include <sys/prctl.h>

#define MEMBERS 4
#define WRITES 1000

static struct {
	_Alignas(64) volatile uint64_t words[MEMBERS];
	_Alignas(64) sem_t go[MEMBERS], done;
	pid_t pids[MEMBERS];
} * shared;
uint64_t *table;

static void install_filter(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_memfd_create, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT(code), code}) ==
	      0);
}

APART static void work(int member)
{
	for (int i = 0; i < WRITES; i++)
		shared->words[member] = table[i]++;
}

// NOLINTNEXTLINE(misc-no-recursion)
static void start_member(int member, const char *change)
{
	if (fork())
		return;
	if (member == 1)
		start_member(3, "");
	if (member == 2 && !strcmp(change, "filtered"))
		install_filter();
	if (member == 2 && !strcmp(change, "private"))
		CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	shared->pids[member] = getpid();
	for (;;) {
		CHECK(sem_post(&shared->done) == 0 && sem_wait(&shared->go[member]) == 0);
		work(member);
	}
}

static void await_members(void)
{
	for (int member = 1; member < MEMBERS; member++)
		CHECK(sem_wait(&shared->done) == 0);
}

int main(int argc, char **argv)
{
	shared = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	table = calloc(WRITES, sizeof(*table));
	CHECK(shared != MAP_FAILED && table);
	sem_init(&shared->done, true, 0);
	for (int member = 1; member < MEMBERS; member++)
		sem_init(&shared->go[member], true, 0);
	start_member(1, "");
	start_member(2, argc > 1 ? argv[1] : "");
	await_members();
	SAY("ready %p %d %d %d", (void *)shared, shared->pids[1], shared->pids[2], shared->pids[3]);
	while (await_line()) {
		for (int member = 1; member < MEMBERS; member++)
			CHECK(sem_post(&shared->go[member]) == 0);
		work(0);
		await_members();
		SAY("done");
	}
	return 0;
}
