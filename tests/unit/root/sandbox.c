#include "tests/unit/support.h"

#include "daemon/root/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define ALL (ROLE_SERVER | ROLE_WORKER | ROLE_BROKER)
#define NO_TASK INT32_MAX

/* The arguments are such that a call which gets through fails in another way, and does nothing. */
static const struct call {
	unsigned allowed;
	long number, arguments[4];
} calls[] = {
	{0, SYS_execve, {0}},
	{0, SYS_execveat, {-1}},
	{0, SYS_setns, {-1}},
	{0, SYS_unshare, {-1}},
	{0, SYS_mount, {0}},
	{0, SYS_bind, {-1}},
	{0, SYS_clone3, {0}},
	{0, SYS_openat, {-1, 0, O_CREAT}},
	{0, SYS_move_pages, {NO_TASK, 0, 0, 1}},
	{ROLE_SERVER, SYS_socket, {-1}},
	{ROLE_SERVER, SYS_kill, {NO_TASK}},
	{ROLE_SERVER, SYS_tgkill, {NO_TASK, NO_TASK}},
	{ROLE_SERVER, SYS_pidfd_send_signal, {-1}},
	{ROLE_SERVER, SYS_fcntl, {-1, F_SETOWN}},
	{ROLE_SERVER, SYS_ioctl, {-1, TIOCSTI}},
	{ROLE_SERVER, SYS_prctl, {-1}},
	{ROLE_SERVER, SYS_prlimit64, {NO_TASK}},
	{ROLE_SERVER, SYS_clone, {CLONE_SIGHAND}},
	{ROLE_SERVER, SYS_mmap, {0, 0, PROT_EXEC}},
	{ROLE_SERVER | ROLE_BROKER, SYS_capset, {0}},
	{ROLE_SERVER | ROLE_WORKER, SYS_pidfd_getfd, {-1}},
	{ALL, SYS_ptrace, {-1, NO_TASK}},
	{ALL, SYS_openat, {-1, 0, O_RDWR}},
};

static void *do_nothing(void *argument)
{
	return argument;
}

/* The number, from 1, of the first call that is treated wrongly. */
static int first_mistake(enum role role)
{
	pthread_t thread;

	if (!sandbox_enter(ROLE_SERVER, NULL) || !sandbox_enter(role, NULL))
		return 255;
	for (size_t i = 0; i < G_N_ELEMENTS(calls); i++) {
		const long *arguments = calls[i].arguments;
		bool denied = syscall(calls[i].number, arguments[0], arguments[1], arguments[2],
				      arguments[3], 0, 0) < 0 &&
			      errno == ENOSYS;

		if (denied == !!(calls[i].allowed & role))
			return i + 1;
	}
	if (role == ROLE_WORKER &&
	    (pthread_create(&thread, NULL, do_nothing, NULL) || pthread_join(thread, NULL)))
		return 254;
	return 0;
}

TEST(each_role_has_only_its_calls)
{
	for (enum role role = ROLE_SERVER; role <= ROLE_BROKER; role *= 2) {
		pid_t child = fork();
		int status;

		if (child == 0)
			_exit(first_mistake(role));
		assert_int_equal(waitpid(child, &status, 0), child);
		assert_int_equal(status, 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(each_role_has_only_its_calls)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
