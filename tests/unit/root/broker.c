/*
 * A real broker for a real unprivileged uid. Linked with --wrap, to see what it does to its target
 * and to change the target between any two of its steps.
 */
#include "tests/unit/support.h"

#include "common/cleanup.h"
#include "common/proc/status.h"
#include "daemon/root/broker.h"
#include "tests/unit/puppet.h"

#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#define ALICE 61001
#define BOB 61002
#define SERVICE 61003
#define SKIPPED 77

long __real_ptrace(enum __ptrace_request request, pid_t tid, void *address, void *data);
long __wrap_ptrace(enum __ptrace_request request, pid_t tid, void *address, void *data);
int __real_perf_event_open_thread(const struct rights *rights, const void *event, pid_t tid,
				  int group);
int __wrap_perf_event_open_thread(const struct rights *rights, const void *event, pid_t tid,
				  int group);
bool __wrap_read_ptrace_scope(int *scope, GError **error);

static struct script {
	int scope;
	enum command before_seize, before_stop, after_open;
	bool unvouched, swap_call;
} script;

/* Shared with the broker. */
static struct sightings {
	bool seized, stopped, written, opened;
	uint64_t named, capabilities_at_seize, capabilities_later;
} * seen;

static pid_t target;
static struct packet reply;
static int event_fd;

static uint64_t own_capabilities(void)
{
	AUTO_CLOSE int directory = proc_open(getpid(), NULL);
	struct task_status status;

	return task_status_read(directory, 0, &status, NULL) ? status.permitted_capabilities
							     : UINT64_MAX;
}

static void watch_registers(struct user_regs_struct *registers)
{
	seen->written = true;
	if (registers->rax != SYS_prctl)
		return;
	seen->named = registers->rsi;
	if (script.swap_call)
		registers->rax = SYS_getppid;
}

static void act_before_stop(void)
{
	siginfo_t info;

	seen->stopped = true;
	puppet_ask(script.before_stop);
	if (script.before_stop == RUN_ANOTHER_PROGRAM)
		waitid(P_ALL, 0, &info, WSTOPPED | WNOWAIT | __WALL);
}

long __wrap_ptrace(enum __ptrace_request request, pid_t tid, void *address, void *data)
{
	if (request == PTRACE_SEIZE) {
		seen->seized = true;
		seen->capabilities_at_seize = own_capabilities();
		puppet_ask(script.before_seize);
	} else {
		seen->capabilities_later |= own_capabilities();
	}
	if (request == PTRACE_INTERRUPT && !seen->stopped)
		act_before_stop();
	if (request == PTRACE_SETREGS)
		watch_registers(data);
	return __real_ptrace(request, tid, address, data);
}

int __wrap_perf_event_open_thread(const struct rights *rights, const void *event, pid_t tid,
				  int group)
{
	int fd = __real_perf_event_open_thread(rights, event, tid, group);

	seen->opened = true;
	puppet_ask(script.after_open);
	return fd;
}

bool __wrap_read_ptrace_scope(int *scope, GError **error G_GNUC_UNUSED)
{
	*scope = script.scope;
	return true;
}

static void run_broker(enum packet_type type, uid_t uid)
{
	const struct packet request = {
		.type = type,
		.pid = target,
		.amount = !script.unvouched,
		.event = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_TASK_CLOCK},
	};
	int ends[2], status;

	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);

	/* Any server but the target's parent, whose children count as part of tracerd. */
	const struct rights rights = {.peer = {.uid = uid, .gid = uid},
				      .service_uid = SERVICE,
				      .server = INT32_MAX,
				      .channel = ends[1]};
	pid_t worker = getpid(), broker = fork();

	if (broker == 0) {
		broker_run(&rights, worker, &request);
		_exit(0);
	}
	assert_true(waitpid(broker, &status, 0) == broker && status == 0);
	assert_int_equal(channel_receive(ends[0], &reply, &event_fd), 1);
	close(ends[0]);
	close(ends[1]);
}

static void assert_refused(enum packet_type type, uid_t uid, const char *reason)
{
	run_broker(type, uid);
	assert_int_equal(reply.type, PACKET_DENIED);
	assert_contains(reply.text, reason);
	assert_int_equal(event_fd, -1);
}

static int set_up(void **state G_GNUC_UNUSED)
{
	script = (struct script){.scope = 1};
	*seen = (struct sightings){0};
	event_fd = -1;
	target = puppet_start(ALICE);
	return 0;
}

static int tear_down(void **state G_GNUC_UNUSED)
{
	close_fd(&event_fd);
	puppet_end();
	return 0;
}

/* The reply is left out: a kernel without Yama rejects the call. */
TEST(the_target_names_the_worker_and_runs_on)
{
	run_broker(PACKET_YAMA, ALICE);
	assert_int_equal(seen->named, getpid());
	assert_int_equal(puppet_ask(NOTHING), 0);
}

TEST(one_capability_serves_for_the_seize_alone)
{
	run_broker(PACKET_YAMA, ALICE);
	assert_true(seen->written);
	assert_int_equal(seen->capabilities_at_seize & ~CAPABILITY(CAP_SYS_PTRACE), 0);
	assert_int_equal(seen->capabilities_later, 0);
}

TEST(another_users_thread_is_not_touched)
{
	assert_refused(PACKET_YAMA, BOB, "another user");
	assert_refused(PACKET_PERF, BOB, "another user");
	assert_false(seen->seized || seen->opened);
}

TEST(no_level_but_1_is_waived)
{
	script.scope = 2;
	assert_refused(PACKET_YAMA, ALICE, "only at ptrace_scope 1");
	assert_false(seen->seized);
}

TEST(a_thread_that_hides_before_the_seize_is_not_stopped)
{
	if (!(own_capabilities() & CAPABILITY(CAP_SYS_PTRACE)))
		skip(); /* the kernel would deny the seize */
	script.before_seize = HIDE;
	assert_refused(PACKET_YAMA, ALICE, "not dumpable");
	assert_false(seen->stopped);
}

TEST(a_thread_that_hides_before_the_stop_is_not_written)
{
	script.before_stop = HIDE;
	assert_refused(PACKET_YAMA, ALICE, "not dumpable");
	assert_false(seen->written);
}

TEST(another_program_is_not_written)
{
	script.before_stop = RUN_ANOTHER_PROGRAM;
	assert_refused(PACKET_YAMA, ALICE, "ran another program");
	assert_false(seen->written);
}

TEST(nothing_is_injected_under_an_unknown_filter)
{
	assert_int_equal(puppet_ask(LOAD_FILTER), 0);
	script.unvouched = true;
	assert_refused(PACKET_YAMA, ALICE, "seccomp filter");
	assert_false(seen->written);
}

TEST(a_swapped_call_is_noticed)
{
	script.swap_call = true;
	assert_refused(PACKET_YAMA, ALICE, "another call");
}

TEST(an_event_arrives_disabled)
{
	uint64_t nanoseconds = 1;

	run_broker(PACKET_PERF, ALICE);
	assert_int_equal(puppet_ask(NOTHING), 0);
	assert_int_equal(read(event_fd, &nanoseconds, sizeof(nanoseconds)), sizeof(nanoseconds));
	assert_int_equal(nanoseconds, 0);
}

TEST(the_event_of_a_thread_that_hides_is_withheld)
{
	script.after_open = HIDE;
	assert_refused(PACKET_PERF, ALICE, "not dumpable");
}

#define WITH_TARGET(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_TARGET(the_target_names_the_worker_and_runs_on),
		WITH_TARGET(one_capability_serves_for_the_seize_alone),
		WITH_TARGET(another_users_thread_is_not_touched),
		WITH_TARGET(no_level_but_1_is_waived),
		WITH_TARGET(a_thread_that_hides_before_the_seize_is_not_stopped),
		WITH_TARGET(a_thread_that_hides_before_the_stop_is_not_written),
		WITH_TARGET(another_program_is_not_written),
		WITH_TARGET(nothing_is_injected_under_an_unknown_filter),
		WITH_TARGET(a_swapped_call_is_noticed),
		WITH_TARGET(an_event_arrives_disabled),
		WITH_TARGET(the_event_of_a_thread_that_hides_is_withheld),
	};

	if (geteuid() != 0) {
		print_message("skipped: only root can start a broker for another user\n");
		return SKIPPED;
	}
	seen = mmap(NULL, sizeof(*seen), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
