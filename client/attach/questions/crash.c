/* A signal is about to end the target: adds names, a stack and a cause to the worker's facts. */
#include "client/attach/cli/message.h"
#include "client/attach/questions/questions.h"
#include "client/model/findings/findings.h"
#include "client/model/history/provenance.h"
#include "common/cleanup.h"
#include "common/escape.h"

#include <signal.h>

/* The kernel's usual mmap_min_addr. */
#define NULL_BYTES 65536
/* How far below the stack pointer a push, a red zone or a probe can reach. */
#define STACK_REACH 65536
/* The answer must fit in a message. */
#define MAX_STACK_BYTES 40000

static bool is_stack_overflow(const json_t *crash)
{
	uint64_t address = json_count_at(crash, "address");
	uint64_t pointer = json_count_at(crash, "stack_pointer");
	bool has_room = json_count_at(crash, "stack_room") > 0;

	/* With no room for a handler's frame, the kernel sends a second signal with no address. */
	if (!json_object_get(crash, "address"))
		return !has_room && json_count_at(crash, "code") == SI_KERNEL;
	return address < pointer ? pointer - address <= STACK_REACH : !has_room;
}

static const char *cause_of(const json_t *crash)
{
	const json_t *mapping = json_object_get(crash, "mapping");
	const char *protection = json_text_at(mapping, "protection");
	const char *access = json_text_at(crash, "access");
	bool is_readable = *protection == 'r', has_address = json_object_get(crash, "address");

	if (json_count_at(crash, "signal") == SIGBUS)
		return has_address && *json_text_at(mapping, "path") &&
				       json_count_at(crash, "code") == BUS_ADRERR
			       ? "past-end-of-file"
			       : NULL;
	if (json_count_at(crash, "signal") != SIGSEGV)
		return NULL;
	if (has_address && !mapping && json_count_at(crash, "address") < NULL_BYTES)
		return "null";
	if (!is_readable && is_stack_overflow(crash))
		return "stack-overflow";
	if (!has_address)
		return NULL;
	if (!mapping)
		return "unmapped";
	if (is_readable && g_str_equal(access, "execute"))
		return "not-executable";
	return is_readable && g_str_equal(access, "write") && !strchr(protection, 'w')
		       ? "read-only"
		       : "no-access";
}

static json_t *describe_stack(const struct backtrace *backtrace)
{
	json_t *stack = json_array();

	for (size_t i = 0; i < backtrace->count; i++) {
		uint64_t pc = backtrace->pcs[i] - (i > 0);

		frames_append(stack, module_set_find(backtrace->modules, pc), pc);
	}
	while (json_dumpb(stack, NULL, 0, JSON_COMPACT) > MAX_STACK_BYTES)
		json_array_remove(stack, json_array_size(stack) - 1);
	return stack;
}

static void add_hint(json_t *crash, const struct request *request)
{
	static const char *const plain[] = {"null", "stack-overflow", "past-end-of-file", NULL};
	uint64_t number = json_count_at(crash, "signal");
	const char *hint = "to learn which heap block this may concern, trace with --allocations";

	if ((number != SIGSEGV && number != SIGBUS && number != SIGABRT) ||
	    g_strv_contains(plain, json_text_at(crash, "cause")) ||
	    json_object_get(crash, "variable"))
		return;
	if (request->allocations && !request_is_exact(request))
		hint = "to find earlier misuse that did not crash, trace with --mode exact and -o "
		       "FILE, then run trace-report heap FILE";
	else if (request->allocations)
		return;
	json_object_set_new(crash, "hint", json_string(hint));
}

json_t *answer_crash(struct questions *questions, const void *question)
{
	const json_t *body = ((const struct thread_question *)question)->facts;
	g_autoptr(json_t) crash = json_object();
	const struct request *request = &questions->options->request;
	uint64_t address = json_count_at(body, "address");
	struct backtrace backtrace;

	backtrace_take(questions, question, !g_str_equal(json_text_at(body, "access"), "execute"),
		       &backtrace);

	g_autofree char *variable =
		module_field_at(module_set_find(backtrace.modules, address), address);
	const char *cause = json_object_get(body, "cause") ? NULL : cause_of(body);

	json_object_set_new(crash, "kind", json_string("crash"));
	json_object_update(crash, (json_t *)body);
	json_object_del(crash, "registers");
	if (cause)
		json_object_set_new(crash, "cause", json_string(cause));
	if (variable)
		json_object_set_new(crash, "variable", json_text(variable));
	json_object_set_new(crash, "stack", describe_stack(&backtrace));
	add_hint(crash, request);
	json_array_append(questions->crashes, crash);
	/* With them, it is told once the trace has brought all that came before. */
	if (request->allocations)
		questions->output->watcher.expected++;
	else
		say_finding(crash);
	return PACK(crash_answer, crash);
}

/* The target is held until we have told of its crash. */
json_t *answer_crash_told(struct questions *questions, G_GNUC_UNUSED const void *question)
{
	heap_watcher_await_crashes(&questions->output->watcher);
	return NULL;
}

void questions_trace_crashes(struct questions *questions)
{
	const struct options *options = questions->options;

	if (!options->keep_last || !questions->output->path ||
	    !request_is_exact(&options->request) || options->request.watch)
		return;
	provenance_add(questions->output->path, questions->crashes);
	FOR_EACH_JSON (crash, questions->crashes) {
		if (!json_at(crash, "provenance"))
			continue;
		say("the way of the bad pointer in thread %" G_GUINT64_FORMAT ":",
		    json_count_at(crash, "tid"));
		provenance_print(stderr, crash);
	}
}
