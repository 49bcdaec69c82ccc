#include "client/attach/launch/signals.h"

#include "common/cleanup.h"
#include "common/streams.h"

#include <glib-unix.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* One request can come twice, as from timeout(1): to us, and to our group. */
#define INSIST_AFTER_US G_USEC_PER_SEC
#define ECHO_US 50000

/* Slurm and systemd signal a job's processes one by one, and timeout(1) its child, then all. */
#define PATIENCE_NS 50000000
#define ANSWER_MS 2000

/*
 * A launched command is in our process group. A signal to the group reaches it by itself, one to us
 * alone must be passed on, and their siginfo is the same. The witness, an idle process in the same
 * group, tells them apart.
 */
struct witness {
	pid_t pid; /* 0 if there is none */
	int fd;
};

struct signal_thread {
	const struct launch *launch;
	struct signal_actions actions;
	struct witness witness;
	GThread *thread;
	int signal_fd;
	atomic_bool should_quit;
	int64_t stop_time; /* of the first request, or 0 */
	int64_t shared_times[NSIG];
	int pending_pause; /* the signal that should stop us once it has stopped the command */
};

static G_NORETURN void bear_witness(int fd)
{
	int number;

	/* Whoever signals every trace-attach by name does not mean the group. */
	prctl(PR_SET_NAME, "signal-witness");
	dup2(fd, 0);
	close(fd);
	close_descriptors_from(1, -1, -1);
	while (TEMP_FAILURE_RETRY(recv(0, &number, sizeof(number), 0)) == sizeof(number)) {
		struct timespec patience = {.tv_nsec = PATIENCE_NS};
		sigset_t set;

		sigemptyset(&set);
		sigaddset(&set, number);

		bool saw = TEMP_FAILURE_RETRY(sigtimedwait(&set, NULL, &patience)) == number;

		send(0, &saw, sizeof(saw), MSG_NOSIGNAL);
	}
	_exit(0);
}

/* Forks, so it comes before the thread. The witness inherits the blocked signals. */
static bool witness_start(struct witness *witness, GError **error)
{
	pid_t pid = fork_with_socket(&witness->fd);

	if (pid == 0)
		bear_witness(witness->fd);
	witness->pid = MAX(pid, 0);
	return pid > 0 || fail_errno(error, "cannot fork");
}

/* Whether it got this signal too. Ask once for each signal that we get. */
static bool witness_saw(const struct witness *witness, int number)
{
	struct pollfd answer = {.fd = witness->fd, .events = POLLIN};
	bool saw = false;

	/* Drop an answer that came too late for its question. */
	recv(witness->fd, &saw, sizeof(saw), MSG_DONTWAIT);
	return send(witness->fd, &number, sizeof(number), MSG_NOSIGNAL) == sizeof(number) &&
	       TEMP_FAILURE_RETRY(poll(&answer, 1, ANSWER_MS)) == 1 &&
	       recv(witness->fd, &saw, sizeof(saw), 0) == sizeof(saw) && saw;
}

static void witness_stop(struct witness *witness)
{
	if (!witness->pid)
		return;
	close_fd(&witness->fd);
	kill(witness->pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(witness->pid, NULL, 0));
}

static bool ends_trace(int number)
{
	return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
}

static bool pauses(int number)
{
	return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

static sigset_t handled_signals(bool launched)
{
	static const int relayed[] = {SIGUSR1, SIGUSR2, SIGALRM, SIGURG,  SIGWINCH, SIGPWR,
				      SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGCHLD};
	struct sigaction hangup;
	sigset_t set;

	sigemptyset(&set);
	for (int number = 1; number < NSIG; number++)
		if (ends_trace(number) || (launched && number >= SIGRTMIN))
			sigaddset(&set, number);
	for (size_t i = 0; launched && i < G_N_ELEMENTS(relayed); i++)
		sigaddset(&set, relayed[i]);
	/* A blocked signal is queued even if it is ignored, which would undo nohup. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN)
		sigdelset(&set, SIGHUP);
	return set;
}

static void relay(struct signal_thread *thread, const struct signalfd_siginfo *info, bool is_repeat)
{
	int number = (int)info->ssi_signo;
	pid_t command = thread->launch->pid;
	/* Sent twice in a row, it is pending once at the witness, and may reach us twice. */
	bool is_echo = number < SIGRTMIN &&
		       g_get_monotonic_time() - thread->shared_times[number] < ECHO_US;

	if (witness_saw(&thread->witness, number)) {
		thread->shared_times[number] = g_get_monotonic_time();
		return;
	}
	/* The first SIGINT to us alone is how a script detaches. The command may signal its parent.
	 */
	if (is_echo || (number == SIGINT && !is_repeat) || (pid_t)info->ssi_pid == command)
		return;
	if (info->ssi_code == SI_QUEUE)
		sigqueue(command, number, (union sigval){.sival_ptr = (void *)info->ssi_ptr});
	else
		kill(command, number);
}

/* The shell waits for us, so it sees the job stop only when we do. */
static void pause_with_command(struct signal_thread *thread)
{
	siginfo_t info = {0};
	sigset_t set;

	if (!thread->pending_pause ||
	    waitid(P_PID, thread->launch->pid, &info, WSTOPPED | WNOWAIT | WNOHANG) < 0 ||
	    !info.si_pid)
		return;
	/* A stop signal would discard a SIGCONT that has already come. */
	if (sigpending(&set) == 0 && sigismember(&set, SIGCONT))
		return;
	sigemptyset(&set);
	sigaddset(&set, thread->pending_pause);
	raise(thread->pending_pause);
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
	pthread_sigmask(SIG_BLOCK, &set, NULL);
	thread->pending_pause = 0;
}

static void handle(struct signal_thread *thread, const struct signalfd_siginfo *info)
{
	int number = (int)info->ssi_signo;
	bool is_repeat = thread->stop_time != 0;

	if (ends_trace(number) && !is_repeat) {
		thread->stop_time = g_get_monotonic_time();
		thread->actions.stop(thread->actions.context);
	}
	if (thread->launch->pid && number != SIGCHLD)
		relay(thread, info, is_repeat);
	if (ends_trace(number) && is_repeat &&
	    g_get_monotonic_time() - thread->stop_time > INSIST_AFTER_US)
		thread->actions.insist(thread->actions.context);
	if (pauses(number) || number == SIGCONT)
		thread->pending_pause = pauses(number) ? number : 0;
	pause_with_command(thread);
}

static gboolean take_signal(int fd, G_GNUC_UNUSED GIOCondition condition, void *thread)
{
	struct signalfd_siginfo info;

	if (read(fd, &info, sizeof(info)) == sizeof(info))
		handle(thread, &info);
	return G_SOURCE_CONTINUE;
}

static void *run_loop(void *argument)
{
	struct signal_thread *thread = argument;

	g_unix_fd_add(thread->signal_fd, G_IO_IN, take_signal, thread);
	while (!thread->should_quit)
		g_main_context_iteration(NULL, true);
	return NULL;
}

struct signal_thread *signal_thread_start(const struct launch *launch,
					  const struct signal_actions *actions, GError **error)
{
	struct signal_thread *thread = g_new(struct signal_thread, 1);
	sigset_t set = handled_signals(launch->pid != 0);

	pthread_sigmask(SIG_BLOCK, &set, NULL);
	*thread = (struct signal_thread){
		.launch = launch,
		.actions = *actions,
		.signal_fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK),
	};
	if (thread->signal_fd < 0)
		fail_errno(error, "cannot wait for signals");
	else if (!launch->pid || witness_start(&thread->witness, error))
		thread->thread = g_thread_try_new("signals", run_loop, thread, error);
	if (!thread->thread)
		g_clear_pointer(&thread, signal_thread_stop);
	return thread;
}

void signal_thread_stop(struct signal_thread *thread)
{
	thread->should_quit = true;
	g_main_context_wakeup(NULL);
	g_clear_pointer(&thread->thread, g_thread_join);
	witness_stop(&thread->witness);
	close_fd(&thread->signal_fd);
	g_free(thread);
}
