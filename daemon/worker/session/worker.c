#include "daemon/worker/session/worker.h"

#include "common/cleanup.h"
#include "daemon/common/channel.h"
#include "daemon/worker/ptrace/control/release.h"
#include "daemon/worker/session/engines.h"
#include "daemon/worker/session/list.h"

#include <malloc.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define RELEASE_POLL_NS 200000
#define LINGER_POLL_NS 100000000

struct worker {
	const struct rights *rights;
	struct outbox outbox;
	struct wire_reader reader;
	struct request request;
	int64_t deadline;
	bool admitted; /* the server has logged the start of a trace */
	struct job job;
	struct tracer *lingerer;
	_Atomic bool lingers;	 /* for longer than the client should wait */
	struct progress summary; /* there can be one beside an error */
	GError *error;
};

/* Signals stay blocked for good: the monitor turns them into a stop. */
static void block_signals(void)
{
	sigset_t signals;

	sigfillset(&signals);
#ifdef __SANITIZE_ADDRESS__
	sigdelset(&signals, SIGSEGV);
#endif
	sigprocmask(SIG_SETMASK, &signals, NULL);
	/* An ignored SIGCHLD, inherited from the client, would not be sent for ptrace stops. */
	signal(SIGCHLD, SIG_DFL);
}

/* Each chunk takes megabytes and frees them. By default glibc would fault them in every time. */
static void keep_freed_memory(void)
{
	mallopt(M_MMAP_THRESHOLD, 8 << 20);
	mallopt(M_TRIM_THRESHOLD, 32 << 20);
}

/* A private daemon has its job's ulimit -v, and an arena takes 64 MiB of that for each thread. */
static void fit_address_space(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
		mallopt(M_ARENA_MAX, 1);
}

/* A private daemon holds up nobody but its own client. */
static const struct wire_message *receive(struct worker *worker, GError **error)
{
	int64_t left_ms = MAX(worker->deadline - g_get_monotonic_time(), 0) / 1000;
	g_autoptr(GError) cause = NULL;
	const struct wire_message *message =
		wire_receive(&worker->reader, worker->outbox.socket,
			     worker->rights->server ? left_ms : -1, &cause);

	if (g_error_matches(cause, WIRE_FAILURE, WIRE_FAILURE_IO))
		fail(error, ERROR_REFUSED, "no request arrived within 5 s");
	else if (cause)
		g_propagate_error(error, g_steal_pointer(&cause));
	return message;
}

static bool greet(struct worker *worker, GError **error)
{
	const struct rights *rights = worker->rights;
	const struct wire_message *hello = receive(worker, error);

	if (!hello)
		return false;
	if (hello->type != WIRE_HELLO)
		return fail(error, ERROR_USAGE, "the client's first message is not a greeting");

	g_autoptr(GArray) modes = g_array_new(false, false, sizeof(char *));

	for (enum trace_mode mode = 0; mode < MODE_COUNT; mode++) {
		if (rights->modes >> mode & 1)
			g_array_append_vals(modes, &(const char *){trace_mode_name(mode)}, 1);
	}
	return outbox_message(&worker->outbox, WIRE_HELLO,
			      PACK(worker_hello, .version = TRACERD_VERSION, .pid = getpid(),
				   .private = !rights->server, .modes = modes,
				   .yama_broker = rights->yama_broker,
				   .perf_broker = rights->perf_broker),
			      error);
}

static bool admit(struct worker *worker, GError **error)
{
	struct packet start = {
		.type = PACKET_START, .pid = worker->request.pid, .mode = worker->request.mode};

	worker->admitted = worker->rights->channel < 0 ||
			   channel_call(worker->rights->channel, &start, NULL, error);
	for (unsigned i = 1; worker->admitted && request_pid(&worker->request, i); i++)
		channel_tell(worker->rights->channel,
			     &(struct packet){.type = PACKET_ALSO,
					      .pid = request_pid(&worker->request, i)});
	return worker->admitted;
}

static bool open_job(struct worker *worker, GError **error)
{
	const struct rights *rights = worker->rights;
	struct job *job = &worker->job;

	*job = (struct job){.request = &worker->request, .lingerer = &worker->lingerer};
	job->gate = gate_open(rights, job->request, error);
	if (job->gate && admit(worker, error))
		job->link = link_new(&worker->outbox, rights, job->request, error);
	if (job->link)
		job->writer = link_writer(job->link);
	return job->link;
}

/* Returns whether there is a trace to run. */
static bool serve(struct worker *worker, GError **error)
{
	const struct wire_message *message = greet(worker, error) ? receive(worker, error) : NULL;

	if (!message)
		return false;
	if (message->type == WIRE_TRACE)
		return request_from_json(message->body, &worker->request, error) &&
		       open_job(worker, error);
	if (message->type == WIRE_LIST) {
		outbox_hurry(&worker->outbox);
		list_send(worker->rights, &worker->outbox, error);
	} else if (message->type != WIRE_STOP) {
		fail(error, ERROR_USAGE, "this tracerd (%s) knows no request of type %u",
		     TRACERD_VERSION, message->type);
	}
	return false;
}

static void report_to_server(const struct worker *worker, const GError *error)
{
	struct packet packet = {
		.type = worker->admitted ? PACKET_END : PACKET_REFUSED,
		.pid = worker->request.pid,
		.mode = worker->request.mode,
		.bytes = worker->outbox.data_bytes,
	};

	if (!worker->admitted &&
	    (!error || g_error_matches(error, WIRE_FAILURE, WIRE_FAILURE_CLOSED)))
		return;
	g_strlcpy(packet.text, error ? error->message : worker->summary.end, sizeof(packet.text));
	channel_tell(worker->rights->channel, &packet);
}

/* Returns the exit status. */
static int conclude(struct worker *worker)
{
	const GError *error = worker->error;
	json_t *body = NULL;

	worker->summary.lingers = worker->lingers;
	if (error)
		body = failure_pack(error, worker->summary.lingers);
	else if (worker->job.link)
		body = message_pack(progress_schema(), &worker->summary);
	report_to_server(worker, error);
	outbox_hurry(&worker->outbox);
	outbox_message(&worker->outbox, error ? WIRE_ERROR : WIRE_DONE, body, NULL);
	outbox_drain(&worker->outbox);
	return error ? EXIT_FAILURE : EXIT_SUCCESS;
}

static bool has_tracees(void)
{
	return waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

/* Whoever waits for our descriptors to close must not wait for the target's call too. */
static void outlast_tracees(const struct worker *worker)
{
	sigset_t signals;

	stop_signals(&signals);
	close(worker->outbox.socket);
	close(STDERR_FILENO);
	while (has_tracees() &&
	       sigtimedwait(&signals, NULL, &(struct timespec){.tv_nsec = LINGER_POLL_NS}) < 0)
		continue;
}

static void *finish_trace(void *context)
{
	struct worker *worker = context;

	worker->summary = link_finish(worker->job.link, &worker->error);
	/* The user may attach again, or start a debugger, as soon as the client has returned. */
	while (!worker->lingers && has_tracees())
		nanosleep(&(struct timespec){.tv_nsec = RELEASE_POLL_NS}, NULL);

	int status = conclude(worker);

	if (worker->lingers && !worker->outbox.impatient &&
	    g_strcmp0(worker->summary.end, "shutdown") != 0)
		outlast_tracees(worker);
	_exit(status);
}

/*
 * PTRACE_DETACH needs a stop, which would spoil some calls. The exit of the tracing thread releases
 * its tracees without one, so another thread finishes the trace, however long the client takes.
 */
static int trace(struct worker *worker)
{
	engine_run(&worker->job, &worker->error);
	if (!worker->lingerer || !g_thread_try_new("finisher", finish_trace, worker, NULL)) {
		worker->summary = link_finish(worker->job.link, &worker->error);
		return conclude(worker);
	}
	release_linger(worker->lingerer, &worker->lingers);
	/* pthread_exit() would load a library, which the sandbox forbids. */
	return (int)syscall(SYS_exit, EXIT_SUCCESS);
}

int worker_run(const struct rights *rights, int client, int64_t deadline)
{
	static struct worker worker;

	worker = (struct worker){.rights = rights, .deadline = deadline};
	block_signals();
	keep_freed_memory();
	fit_address_space();
	if (outbox_init(&worker.outbox, client, &worker.error) && serve(&worker, &worker.error))
		return trace(&worker);
	return conclude(&worker);
}
