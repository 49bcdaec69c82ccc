#include "client/attach/launch/signals.h"

#include "client/attach/launch/witness.h"
#include "common/cleanup.h"

#include <glib-unix.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

/* One request can come twice, as from timeout(1): to us, and to our group. */
#define INSIST_AFTER_US G_USEC_PER_SEC
#define ECHO_US 50000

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
