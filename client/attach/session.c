#include "client/attach/session.h"

#include "client/attach/cli/message.h"
#include "client/attach/launch/signals.h"
#include "client/attach/output/header.h"
#include "client/attach/seccomp.h"
#include "client/attach/summary.h"
#include "common/cleanup.h"
#include "common/proc/status.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

#define COMMAND_STATUS (-1)

static void stop_on_signal(void *context)
{
	struct session *session = context;

	session->is_interrupted = true;
	session->output.printer.is_muted = true;
	connection_send(session->connection, WIRE_STOP, NULL, NULL);
}

/* The output or the daemon is stuck. A hang-up makes the worker detach. */
static void give_up(void *context)
{
	struct session *session = context;

	if (session->is_over)
		return;
	shutdown(session->connection->fd, SHUT_RDWR);
	if (session->launch.pid && !launch_has_exited(&session->launch))
		return;
	say("interrupted again, so the trace is cut short");
	_exit(EXIT_TRACING_FAILED);
}

static void take_message(struct session *session, const struct wire_message *message)
{
	GError **error = &session->failure;
	AUTO_MESSAGE void *body = NULL;
	g_autoptr(json_t) answer = NULL;

	/* An answer may take further messages, which replace this one. */
	enum wire_type type = message->type;

	switch (type) {
	case WIRE_DATA:
		if (output_write(&session->output, message->data, message->size, error))
			reporter_show_live(&session->reporter, session->options,
					   session->output.path);
		break;
	case WIRE_QUESTION:
	case WIRE_NOTICE:
		answer = questions_answer(&session->questions, message->body);
		if (type == WIRE_QUESTION && !*error && !session->questions.is_cut_off)
			connection_send(session->connection, WIRE_ANSWER, json_incref(answer),
					error);
		break;
	case WIRE_ATTACHED:
		if (!session->is_interrupted)
			launch_release(&session->launch);
		break;
	case WIRE_WARNING:
		if ((body = UNPACK(warning, message->body, error)))
			say_warning("%s", ((struct warning *)body)->message);
		break;
	case WIRE_PROGRESS:
		if ((body = UNPACK(progress, message->body, error)))
			show_progress(session, body);
		break;
	case WIRE_HEARTBEAT:
		if (!session->heartbeat && (body = UNPACK(heartbeat_request, message->body, error)))
			session->heartbeat = g_timeout_add(
				MAX(((struct heartbeat_request *)body)->interval_ms, 1),
				G_SOURCE_FUNC(connection_beat), session->connection);
		break;
	default:
		break;
	}
}

static struct message_bytes exchange_for_memory(void *context, json_t *answer)
{
	struct session *session = context;
	const struct wire_message *message = NULL;

	if (connection_send(session->connection, WIRE_ANSWER, answer, &session->failure)) {
		while ((message = connection_receive(session->connection, -1, &session->failure)) &&
		       (message->type == WIRE_DATA || message->type == WIRE_WARNING ||
			message->type == WIRE_PROGRESS)) {
			take_message(session, message);
			if (session->failure)
				return (struct message_bytes){0};
		}
	}
	if (message && message->type == WIRE_MEMORY)
		return (struct message_bytes){message->data, message->size};
	session->unexpected = message;
	session->is_disconnected = !message;
	return (struct message_bytes){0};
}

static const struct wire_message *next_message(struct session *session, GError **error)
{
	session->questions.is_cut_off = false;
	if (session->unexpected || session->is_disconnected)
		return g_steal_pointer(&session->unexpected);
	return connection_receive(session->connection, -1, error);
}

/* The other processes would soon push its last moments out of a flight recorder. */
static bool has_recorded_crash(const struct session *session)
{
	return session->options->keep_last && session->options->request.follow &&
	       json_array_size(session->questions.crashes);
}

/* After a failure of ours it reads on, so that the target is free by the time that we say so. */
static void receive_trace(struct session *session)
{
	for (bool is_writing = true, is_stopping = false;;) {
		GError **error = session->failure ? NULL : &session->failure;
		const struct wire_message *message = next_message(session, error);

		if (!message)
			return;

		bool is_data = message->type == WIRE_DATA;

		if (message->type == WIRE_DONE) {
			session->result =
				OWNED(UNPACK(progress, message->body, error), message_free);
			session->connection->lingers = session->result && session->result->lingers;
			return;
		}
		if (error)
			take_message(session, message);
		else if (is_data && is_writing)
			is_writing =
				output_write(&session->output, message->data, message->size, NULL);
		/* A trace that the user's input has ended can still be whole. */
		if (error && *error)
			is_writing = !is_data && output_size(&session->output) > 0;
		if (!is_stopping && (session->failure || output_is_out_of_room(&session->output) ||
				     has_recorded_crash(session))) {
			is_stopping = true;
			connection_send(session->connection, WIRE_STOP, NULL, NULL);
		}
	}
}

static bool send_request(struct session *session, GError **error)
{
	const struct request *request = &session->options->request;

	return (!request->launched ||
		launch_name_tracer(&session->launch, session->connection->hello->pid, error)) &&
	       connection_send(session->connection, WIRE_TRACE, request_to_json(request), error);
}

static bool all_share_own_filter(const struct request *request)
{
	for (unsigned i = 0; request_pid(request, i); i++)
		if (!shares_own_filter(request_pid(request, i)))
			return false;
	return true;
}

/* All that can fail before the target is touched. program is the command's file, or NULL. */
static bool prepare(struct session *session, const char *program, GError **error)
{
	struct options *options = session->options;
	struct request *request = &options->request;

	if (request->physical && !may_read_frames())
		return fail(
			error, ERROR_REFUSED,
			"--physical: the kernel shows physical addresses only to root with "
			"CAP_SYS_ADMIN; trace-report's --addresses allocated gives made-up ones");
	/* The system daemon has no such right to lend. */
	if (request->physical) {
		options->socket = NULL;
		options->private_daemon = true;
	}
	if (program) {
		if (!launch_start(&session->launch, program, options->command,
				  g_strcmp0(options->output, "-") == 0, error))
			return false;
		request->pid = session->launch.pid;
	}
	/* Only now, as the command keeps the actions that we were given. */
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	if (!request->seccomp_vouched && has_seccomp_filter())
		request->seccomp_vouched =
			(program || all_share_own_filter(request)) && own_filter_allows_injection();
	request->header = OWNED(describe_trace(options), json_decref);
	/* The output comes first: opening a FIFO waits, and a daemon does not. */
	if (!reporter_prepare(&session->reporter, options, error) ||
	    !questions_prepare(&session->questions, options, &session->output, program, error) ||
	    !output_open(&session->output, options, program, error))
		return false;
	session->questions.exchange = exchange_for_memory;
	session->questions.exchange_context = session;
	if (program)
		drop_inherited_descriptors(options->output == NULL);
	session->connection = connection_open(options, error);
	return session->connection != NULL;
}

/* As after "| head": all that was wanted has been read. */
static bool has_lost_reader(const struct options *options)
{
	struct pollfd out = {.fd = STDOUT_FILENO};

	return (!options->output || g_str_equal(options->output, "-")) && poll(&out, 1, 0) > 0 &&
	       out.revents & POLLERR;
}

/* Whether --exit-after-tracing applies: tracing ended as asked, and before the command did. */
static bool should_end_command(const struct session *session)
{
	if (!session->launch.released || !session->options->exit_after_tracing ||
	    session->is_interrupted)
		return false;
	if (session->failure)
		return has_lost_reader(session->options);
	return session->result && !output_is_out_of_room(&session->output) &&
	       g_strv_contains((const char *[]){"windows", "duration", "size", NULL},
			       session->result->end);
}

/* Returns whether it ended the command. */
static bool run_trace(struct session *session)
{
	GError **failure = &session->failure;

	if (send_request(session, failure))
		receive_trace(session);
	/* Whatever went wrong, the worker must let go of a command that we are to wait for. */
	shutdown(session->connection->fd, SHUT_RDWR);
	g_clear_handle_id(&session->heartbeat, g_source_remove);

	bool ends_command = should_end_command(session);

	if (ends_command)
		kill(session->launch.pid, SIGKILL);
	reporter_hide_live(&session->reporter);
	show_status(NULL);
	if (!*failure)
		questions_finish(&session->questions);
	output_finish(&session->output, *failure ? NULL : failure);
	session->is_over = true;
	if (output_size(&session->output))
		questions_keep_files(&session->questions);
	questions_trace_crashes(&session->questions);
	return ends_command;
}

/* Says how it went. Returns the exit status, or COMMAND_STATUS if that is the command's to give. */
static int conclude(struct session *session, bool was_ended)
{
	g_autoptr(GError) error = NULL;

	if (!launch_check_exec(&session->launch, &error)) {
		say_error(error);
		return COMMAND_STATUS;
	}
	if (session->failure)
		return say_error(session->failure);
	say_summary(session, was_ended);
	if (!session->launch.pid || was_ended)
		return 0;
	return session->launch.released ? COMMAND_STATUS : EXIT_SIGNAL_BASE + SIGINT;
}

int session_run(struct options *options)
{
	struct session session = {.options = options, .output = NO_OUTPUT};
	struct signal_actions actions = {stop_on_signal, give_up, &session};
	struct signal_thread *signals = NULL;
	g_autofree char *program = NULL;
	bool was_ended = false;
	int status = 0;

	/* Now, as GLib aborts if no descriptor is left for it. */
	g_main_context_default();
	if (options->command &&
	    !(program = find_command(options->command[0], &status, &session.failure))) {
		say_error(session.failure);
		g_error_free(session.failure);
		return status;
	}
	if (prepare(&session, program, &session.failure) &&
	    (signals = signal_thread_start(&session.launch, &actions, &session.failure)))
		was_ended = run_trace(&session);
	launch_cancel(&session.launch);
	status = conclude(&session, was_ended);
	g_clear_error(&session.failure);
	if (!reporter_finish(&session.reporter, options,
			     output_size(&session.output) ? session.output.path : NULL,
			     &session.failure))
		status = say_error(session.failure);
	g_clear_error(&session.failure);
	/* Signals are relayed for as long as the command lives, and its pid is its own. */
	if (session.launch.pid)
		launch_wait(&session.launch);
	g_clear_pointer(&signals, signal_thread_stop);

	output_close(&session.output);
	int command_status = session.launch.pid ? launch_finish(&session.launch) : 0;

	return status == COMMAND_STATUS ? command_status : status;
}
