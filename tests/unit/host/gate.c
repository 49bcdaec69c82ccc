/* Linked with --wrap, to act at moments inside the gate that no outside test can hit at will. */
#include "tests/unit/support.h"

#include "common/cleanup.h"
#include "common/proc/status.h"
#include "daemon/root/privilege.h"
#include "daemon/worker/host/gate.h"
#include "proto/request.h"
#include "tests/unit/puppet.h"

#include <linux/perf_event.h>
#include <sys/ptrace.h>

long __real_ptrace(enum __ptrace_request request, pid_t tid, void *address, void *data);
long __wrap_ptrace(enum __ptrace_request request, pid_t tid, void *address, void *data);
int __real_pidfd_open(pid_t pid, unsigned flags);
int __wrap_pidfd_open(pid_t pid, unsigned flags);
int __real_perf_event_open_thread(const struct rights *ours, const void *event, pid_t tid,
				  int group);
int __wrap_perf_event_open_thread(const struct rights *ours, const void *event, pid_t tid,
				  int group);
bool __real_read_ptrace_scope(int *scope, GError **error);
bool __wrap_read_ptrace_scope(int *scope, GError **error);

static struct rights rights = {.channel = -1};
static struct gate *gate;
static pid_t child;
static bool hide_meanwhile, old_kernel;
static int pretended_scope;

long __wrap_ptrace(enum __ptrace_request request, pid_t tid, void *address, void *data)
{
	long result = __real_ptrace(request, tid, address, data);

	if (request == PTRACE_SEIZE && hide_meanwhile)
		puppet_ask(HIDE);
	return result;
}

int __wrap_pidfd_open(pid_t pid, unsigned flags)
{
	errno = EINVAL;
	return old_kernel && flags ? -1 : __real_pidfd_open(pid, flags);
}

int __wrap_perf_event_open_thread(const struct rights *ours, const void *event, pid_t tid,
				  int group)
{
	int fd = __real_perf_event_open_thread(ours, event, tid, group);

	if (hide_meanwhile)
		puppet_ask(HIDE);
	return fd;
}

bool __wrap_read_ptrace_scope(int *scope, GError **error)
{
	*scope = pretended_scope;
	return pretended_scope || __real_read_ptrace_scope(scope, error);
}

static int set_up(void **state G_GNUC_UNUSED)
{
	hide_meanwhile = old_kernel = false;
	pretended_scope = 0;
	child = puppet_start(getuid());
	gate = gate_open(&rights, &(struct request){.pid = child}, NULL);
	return !gate;
}

static int tear_down(void **state G_GNUC_UNUSED)
{
	gate_free(gate);
	puppet_end();
	return 0;
}

TEST(yama_refuses_users_at_level_2_and_everybody_at_3)
{
	const struct request request = {.pid = child};
	struct rights root = rights;
	GError *error = NULL;

	root.peer.administrator = true;
	pretended_scope = 2;
	assert_null(gate_open(&rights, &request, &error));
	assert_error(&error, "ptrace_scope is 2");
	gate_free(gate_open(&root, &request, &error));
	assert_null(error);
	pretended_scope = 3;
	assert_null(gate_open(&root, &request, &error));
	assert_error(&error, "ptrace_scope is 3");
}

TEST(a_thread_is_seized_once)
{
	int directory = gate_process_directory(gate, 0);
	bool seized;

	assert_true(gate_seize(gate, directory, child, 0, &seized, NULL) && seized);
	assert_true(gate_seize(gate, directory, child, 0, &seized, NULL) && !seized);
}

TEST(a_change_during_the_seize_is_caught)
{
	GError *error = NULL;
	bool seized;

	hide_meanwhile = true;
	assert_false(gate_seize(gate, gate_process_directory(gate, 0), child, 0, &seized, &error));
	assert_true(seized);
	assert_error(&error, "not dumpable");
}

TEST(a_change_during_the_opening_of_an_event_is_caught)
{
	struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY};
	int directory = gate_process_directory(gate, 0);
	AUTO_CLOSE int before = gate_open_perf_event(gate, directory, child, &event, -1, NULL);
	GError *error = NULL;

	if (before < 0 && errno == EACCES)
		skip(); /* kernel.perf_event_paranoid is 3 */
	hide_meanwhile = true;
	assert_int_equal(gate_open_perf_event(gate, directory, child, &event, -1, &error), -1);
	assert_error(&error, "not dumpable");
}

TEST(a_seccomp_filter_is_never_suspended)
{
	GError *error = NULL;
	bool seized;

	assert_false(gate_seize(gate, gate_process_directory(gate, 0), child,
				PTRACE_O_SUSPEND_SECCOMP, &seized, &error));
	assert_error(&error, "never suspends");
}

static pid_t end_leader(void)
{
	pid_t tid;

	puppet_ask(END_LEADER);
	while ((tid = find_live_thread(gate_process_directory(gate, 0))) == child)
		g_thread_yield();
	return tid;
}

TEST(a_memfd_is_taken_after_the_leader_has_exited)
{
	pid_t tid = end_leader();
	int theirs = puppet_ask(OPEN_MEMFD);

	for (int round = 0; round < 2; round++, old_kernel = true) {
		AUTO_CLOSE int ours = gate_take_descriptor(gate, child, tid, theirs, NULL);
		char text[5] = "";

		assert_int_equal(pread(ours, text, 4, 0), 4);
		assert_string_equal(text, "mark");
	}
}

TEST(nothing_but_a_memfd_is_reopened)
{
	pid_t tid = end_leader();

	old_kernel = true;
	assert_int_equal(gate_take_descriptor(gate, child, tid, puppet_ask(OPEN_PIPE), NULL), -1);
}

#define WITH_CHILD(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_CHILD(yama_refuses_users_at_level_2_and_everybody_at_3),
		WITH_CHILD(a_thread_is_seized_once),
		WITH_CHILD(a_change_during_the_seize_is_caught),
		WITH_CHILD(a_change_during_the_opening_of_an_event_is_caught),
		WITH_CHILD(a_seccomp_filter_is_never_suspended),
		WITH_CHILD(a_memfd_is_taken_after_the_leader_has_exited),
		WITH_CHILD(nothing_but_a_memfd_is_reopened),
	};

	rights.service_uid = rights.peer.uid = getuid();
	rights.peer.gid = getgid();
	return capabilities_keep(0, NULL) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
