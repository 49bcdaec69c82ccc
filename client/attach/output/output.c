#include "client/attach/output/output.h"

#include "client/attach/cli/message.h"
#include "client/attach/output/header.h"
#include "client/common/private_file.h"
#include "common/cleanup.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#define REMEDY "make room or write elsewhere"
/* For the preamble, the footer and the index of a trace with nothing in it. */
#define FRAME_BYTES 2048
/* The worker fits its chunks to a limit, at a cost in speed that only a small room is worth. */
#define SMALL_ROOM (UINT64_C(64) << 20)

/* Fills in %p, %h, %r and %%. Anything else after a % is ERROR_USAGE. */
static char *expand_output_pattern(const char *pattern, pid_t pid, GError **error)
{
	g_autoptr(GString) path = g_string_new(NULL);

	for (const char *at = pattern; *at; at++) {
		if (*at != '%' || *++at == '%') {
			g_string_append_c(path, *at);
		} else if (*at == 'p') {
			g_string_append_printf(path, "%d", pid);
		} else if (*at == 'h') {
			g_string_append(path, g_get_host_name());
		} else if (*at == 'r') {
			/* A program that is run without a launcher is rank 0 to MPI too. */
			int rank = process_rank(pid);

			g_string_append_printf(path, "%d", MAX(rank, 0));
		} else {
			fail(error, ERROR_USAGE,
			     "--output: in '%s', a %% must be followed by p (pid), h (host), r "
			     "(rank) or %%",
			     pattern);
			return NULL;
		}
	}
	return OWNED(g_strdup(path->str), g_free);
}

static bool is_same_file(const struct stat *status, const char *path)
{
	struct stat other;

	return path && stat(path, &other) == 0 && other.st_dev == status->st_dev &&
	       other.st_ino == status->st_ino;
}

static bool check_regular_file(struct output *output, const struct stat *status,
			       const char *program, GError **error)
{
	/* Some cluster file systems have no locks. */
	if (flock(output->fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
		output->is_new = false;
		return fail(
			error, ERROR_FAILED,
			"another trace is being written to %s; give each its own file, with %%r "
			"(rank) or %%p (pid) in the name",
			output->path);
	}
	if (is_same_file(status, program))
		return fail(error, ERROR_USAGE, "%s is the program itself; give -o another file",
			    output->path);
	return output->is_new || private_file_check_owner(output->fd, output->path, error);
}

static bool open_file(struct output *output, const char *program, GError **error)
{
	int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY;
	struct stat status;

	output->fd = open(output->path, flags | O_EXCL, PRIVATE_FILE_MODE);
	output->is_new = output->fd >= 0;
	if (output->fd < 0 && errno == EEXIST)
		output->fd = open(output->path, flags, PRIVATE_FILE_MODE);
	if (output->fd < 0 || fstat(output->fd, &status) < 0)
		return fail(error, ERROR_FAILED, "cannot write %s: %s; give -o another file",
			    output->path, g_strerror(errno));
	output->is_regular = S_ISREG(status.st_mode);
	return !output->is_regular || check_regular_file(output, &status, program, error);
}

static bool open_destination(struct output *output, const struct options *options,
			     const char *program, GError **error)
{
	if (options->output && strcmp(options->output, "-") != 0) {
		output->path = expand_output_pattern(options->output, options->request.pid, error);
		return output->path && open_file(output, program, error);
	}
	if ((fcntl(STDOUT_FILENO, F_GETFL) & O_ACCMODE) == O_RDONLY)
		return fail(error, ERROR_FAILED, "stdout is not open for writing; use -o FILE");
	if (!options->output)
		return text_printer_start(&output->printer, options->request.launched, &output->fd,
					  error);
	output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	return output->fd >= 0 || fail_errno(error, "cannot write to stdout");
}

static bool refuse_terminal(const struct output *output, GError **error)
{
	return !isatty(output->fd) || fail(error, ERROR_USAGE,
					   "a binary trace would garble the terminal; redirect it, "
					   "or leave out -o for text");
}

static const char *name_of(const struct output *output)
{
	return output->path ?: "stdout";
}

static bool find_room(struct output *output, struct options *options, GError **error)
{
	struct request *request = &options->request;

	output->room = room_new(output->fd, (struct room_terms){.max_size = request->max_size,
								.replaces = output->is_regular});

	uint64_t room = room_at_start(output->room);
	g_autofree char *bound = room_describe(output->room);

	if (room < options->keep_last)
		return fail(error, ERROR_FAILED,
			    "%s: there is no room for --keep-last, in order %s; " REMEDY,
			    name_of(output), bound);
	if (room < SMALL_ROOM && !options->keep_last &&
	    (!request->max_size || room < request->max_size))
		output->ceiling = request->max_size = room;
	return room > json_dumpb(request->header, NULL, 0, JSON_COMPACT) + FRAME_BYTES ||
	       fail(error, ERROR_FAILED, "%s: there is no room for a trace, in order %s; " REMEDY,
		    name_of(output), bound);
}

bool output_open(struct output *output, struct options *options, const char *program,
		 GError **error)
{
	uint64_t max_size = options->request.max_size;

	if (!open_destination(output, options, program, error) || !refuse_terminal(output, error) ||
	    (options->output && !find_room(output, options, error)))
		return false;
	output->file = OWNED(trace_file_new(output->fd, max_size), trace_file_free);
	if (options->keep_last &&
	    !flight_recorder_start(&output->recorder, options->keep_last, error))
		return false;
	return !options->request.allocations || heap_watcher_start(&output->watcher, error);
}

void output_close(struct output *output)
{
	heap_watcher_finish(&output->watcher);
	flight_recorder_finish(&output->recorder, output->file, NULL);
	if (output->is_new && !output->is_begun)
		unlink(output->path);
	close_fd(&output->fd);
	live_reader_wait(&output->printer.live, NULL);
}

/* Takes cause. */
static bool fail_to_write(struct output *output, GError *cause, GError **error)
{
	const char *remedy = "";

	if (g_error_matches(cause, G_FILE_ERROR, G_FILE_ERROR_PIPE))
		remedy = "; its reader has gone, so read to the end or use -o FILE";
	else if (cause->domain == G_FILE_ERROR && cause->code != G_FILE_ERROR_INVAL)
		remedy = "; the trace is cut short: make room, write elsewhere or use --max-size";
	close_fd(&output->fd);
	/* A printer closes its end when it fails, and knows why. */
	if (live_reader_wait(&output->printer.live, error))
		fail(error, ERROR_FAILED, "%s: %s%s", name_of(output), cause->message, remedy);
	g_error_free(cause);
	return false;
}

static bool begin(struct output *output, GError **error)
{
	g_autoptr(GError) warning = NULL;

	output->is_begun = true;
	if (!output->is_regular)
		return true;
	if (!private_file_set_mode(output->fd, output->path, &warning))
		say_warning("%s", warning->message);
	return output->is_new || ftruncate(output->fd, 0) == 0 ||
	       fail_errno(error, "cannot empty %s", output->path);
}

/* Returns the size so far, for account(). */
static uint64_t allow_for(struct output *output, size_t wanted)
{
	uint64_t size = output_size(output);

	if (output->room && output->is_begun && !output_is_out_of_room(output))
		trace_file_set_room(output->file,
				    MIN(room_left(output->room, wanted),
					output->ceiling - MIN(size, output->ceiling)));
	return size;
}

/* After a write that allow_for() preceded. Takes its failure, or NULL. */
static bool account(struct output *output, uint64_t size_before, GError *cause, GError **error)
{
	if (output->room)
		room_spend(output->room, MAX(output_size(output), size_before) - size_before);
	return !cause || fail_to_write(output, cause, error);
}

bool output_write(struct output *output, const void *bytes, size_t size, GError **error)
{
	GError *cause = NULL;

	if (!output->is_begun && !begin(output, error))
		return false;
	if (output->watcher.copy)
		trace_file_write(output->watcher.copy, bytes, size, NULL);

	uint64_t before = allow_for(output, size + output->recorder.size);

	if (output->recorder.limit)
		flight_recorder_write(&output->recorder, output->file, bytes, size, &cause);
	else
		trace_file_write(output->file, bytes, size, &cause);
	return account(output, before, cause, error);
}

bool output_note(struct output *output, uint32_t type, uint64_t id, const void *bytes, size_t size,
		 GError **error)
{
	GError *cause = NULL;

	if (output->watcher.copy)
		trace_file_note(output->watcher.copy, type, id, bytes, size, NULL);

	uint64_t before = allow_for(output, size);

	trace_file_note(output->file, type, id, bytes, size, &cause);
	return account(output, before, cause, error);
}

bool output_is_out_of_room(const struct output *output)
{
	return trace_file_is_out_of_room(output->file);
}

static bool fail_for_room(const struct output *output, GError **error)
{
	int overflow = trace_file_overflow(output->file);
	g_autofree char *bound = room_describe(output->room);

	if (overflow)
		return fail(
			error, ERROR_FAILED,
			"%s: %s, so the trace ended early and gave back its newest part, but is "
			"whole; " REMEDY,
			name_of(output), g_strerror(overflow));
	return fail(error, ERROR_FAILED,
		    "%s: the trace ended early in order %s, but is whole; " REMEDY, name_of(output),
		    bound);
}

bool output_finish(struct output *output, GError **error)
{
	GError *cause = NULL;

	heap_watcher_finish(&output->watcher);
	if (!output->is_begun || output->fd < 0)
		return true;
	if (!flight_recorder_finish(&output->recorder, output->file, &cause) ||
	    !trace_file_finish(output->file, &cause))
		return fail_to_write(output, cause, error);

	/* NFS reports a full disk or quota only now. */
	int result = close(output->fd);

	output->fd = -1;
	if (result < 0)
		return fail_errno(error, "cannot write %s", name_of(output));
	if (output_is_out_of_room(output))
		return fail_for_room(output, error);
	return live_reader_wait(&output->printer.live, error);
}

uint64_t output_size(const struct output *output)
{
	return output->file ? trace_file_size(output->file) : 0;
}
