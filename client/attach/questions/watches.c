/* --watch: tells the worker where each one lies. daemon/target/watches.h has the messages. */
#include "client/attach/cli/message.h"
#include "client/attach/cli/watch_spec.h"
#include "client/attach/questions/questions.h"
#include "common/cleanup.h"
#include "common/debug_registers.h"
#include "common/escape.h"

#include <inttypes.h>
#include <signal.h>

#define STATE "watches"

struct watch {
	struct watch_spec spec;
	bool was_found, was_missed;
	GError *absence; /* why it was last not found */
};

struct place {
	uint64_t start, length; /* the length is 0 if it is nowhere */
	bool library;
};

struct watch_state {
	GArray *watches;
	bool has_answered;
};

static void watch_clear(void *pointer)
{
	struct watch *watch = pointer;

	watch_spec_clear(&watch->spec);
	g_clear_error(&watch->absence);
}

static void state_free(void *pointer)
{
	struct watch_state *state = pointer;

	g_array_unref(state->watches);
	g_free(state);
}

/* *registers counts those of the watches so far. */
static bool check_fit(const struct session *session, const struct watch *watch, struct place place,
		      uint64_t *registers, GError **error)
{
	uint64_t own = debug_piece_count(place.start, place.length);
	g_autofree char *word = quote_for_shell(watch->spec.text);

	*registers += own;
	if (session->options->request.mode != MODE_WATCH || *registers <= DEBUG_REGISTERS)
		return true;
	return fail(error, ERROR_UNSUPPORTED,
		    "cannot watch %s in hardware: its %" PRIu64 " bytes%s need %" PRIu64
		    " debug registers, and the CPU has %d, each for 1, 2, 4 or 8 aligned bytes; "
		    "watch less, or use --mode exact --watch %s, which takes any length",
		    word, place.length, own < *registers ? " and the watches before it" : "",
		    *registers, DEBUG_REGISTERS, word);
}

static bool prepare(struct session *session, GError **error)
{
	const GPtrArray *texts = session->options->watches;
	struct watch_state *state = g_new0(struct watch_state, 1);
	g_autoptr(json_t) names = json_array();
	uint64_t registers = 0;

	state->watches = g_array_new(FALSE, TRUE, sizeof(struct watch));
	g_array_set_clear_func(state->watches, watch_clear);
	g_array_set_size(state->watches, texts->len);
	g_datalist_set_data_full(&session->topic_data, STATE, state, state_free);
	for (unsigned i = 0; i < texts->len; i++) {
		struct watch *watch = &g_array_index(state->watches, struct watch, i);
		const struct watch_spec *spec = &watch->spec;

		/* A symbol's place is not known yet, so this takes it to be the best one. */
		if (!watch_spec_parse(texts->pdata[i], &watch->spec, error) ||
		    !check_fit(session, watch,
			       (struct place){.start = spec->symbol ? 0 : spec->offset,
					      .length = spec->length},
			       &registers, error))
			return false;
		json_array_append_new(names, json_text(spec->text));
	}
	if (texts->len)
		json_object_set(session->options->request.header, "watches", names);
	return true;
}

static uint64_t known_start(const json_t *body, unsigned index)
{
	const json_t *range;
	size_t position;

	json_array_foreach (json_object_get(body, "ranges"), position, range)
		if (number_member(range, "index") == index)
			return number_member(range, "start");
	return 0;
}

/* A variable that is being watched stays the one, even if a later library has another. */
static bool find_symbol(const struct module_set *set, const struct watch_spec *spec, uint64_t known,
			struct symbol *symbol, GError **error)
{
	g_autoptr(GArray) symbols = g_array_new(FALSE, FALSE, sizeof(struct symbol));

	module_set_lookup(set, SYMBOL_VARIABLE, spec->symbol, symbols);
	for (unsigned i = 0; i < symbols->len; i++) {
		*symbol = g_array_index(symbols, struct symbol, i);
		if (symbol->address + spec->offset == known)
			return true;
	}
	return module_set_resolve(set, SYMBOL_VARIABLE, spec->symbol, symbol, error);
}

/* A symbol that is not there is no failure: it leaves the place empty. */
static bool locate(struct watch *watch, const struct module_set *set, uint64_t known,
		   struct place *place, GError **error)
{
	const struct watch_spec *spec = &watch->spec;
	struct symbol symbol = {0};

	g_clear_error(&watch->absence);
	if (spec->symbol && !find_symbol(set, spec, known, &symbol, &watch->absence)) {
		if (watch->absence->code == ERROR_GONE)
			return true;
		return fail(error, ERROR_USAGE, "--watch: %s", watch->absence->message);
	}
	if (!spec->length && spec->offset >= symbol.size)
		return fail(error, ERROR_USAGE,
			    "--watch '%s': %s has %" PRIu64
			    " bytes, so give a length, as in '%s:8'",
			    spec->text, symbol.name, symbol.size, spec->text);
	*place = (struct place){
		.start = symbol.address + spec->offset,
		.length = spec->length ?: symbol.size - spec->offset,
		.library = symbol.module && !module_is_program(symbol.module),
	};
	watch->was_found = true;
	return true;
}

static bool has_libraries(const struct module_set *set)
{
	for (size_t i = 0; i < module_set_count(set); i++)
		if (!module_is_program(module_set_at(set, i)) &&
		    *module_path(module_set_at(set, i)) == '/')
			return true;
	return false;
}

/* A launched command may be only a wrapper, which is not worth a warning. */
static bool tell_of_absence(const struct session *session, struct watch *watch,
			    const struct module_set *set, bool is_running, GError **error)
{
	bool is_attached = !session->options->command;

	if (watch->was_found || watch->was_missed)
		return true;
	if (is_attached && !has_libraries(set) && !session->options->request.follow)
		return fail(error, ERROR_FAILED, "--watch: %s", watch->absence->message);

	g_autofree char *similar = module_set_suggest(set, SYMBOL_VARIABLE, watch->spec.symbol);

	watch->was_missed = is_attached || (similar && (is_running || !has_libraries(set)));
	if (watch->was_missed)
		say_warning("%s; waiting for a library that has it", watch->absence->message);
	return true;
}

static bool list_ranges(struct session *session, GArray *watches, const json_t *body,
			json_t *ranges, GError **error)
{
	g_autoptr(ModuleSet) set =
		symbolizer_scan(session->symbolizer, (pid_t)number_member(body, "tid"));
	uint64_t registers = 0;

	for (unsigned i = 0; i < watches->len; i++) {
		struct watch *watch = &g_array_index(watches, struct watch, i);
		struct place place = {0};

		if (!locate(watch, set, known_start(body, i), &place, error) ||
		    !check_fit(session, watch, place, &registers, error) ||
		    !tell_of_absence(session, watch, set,
				     json_is_true(json_object_get(body, "running")), error))
			return false;
		if (place.length)
			json_array_append_new(ranges, json_pack("{sisIsIsbsb}", "index", i, "start",
								(json_int_t)place.start, "length",
								(json_int_t)place.length, "reads",
								watch->spec.reads, "library",
								place.library));
	}
	return true;
}

static bool handle(struct session *session, const json_t *body, json_t *answer, GError **error)
{
	struct watch_state *state = g_datalist_get_data(&session->topic_data, STATE);
	g_autoptr(json_t) ranges = json_array();
	bool is_first = !state->has_answered;

	state->has_answered = true;
	if (!list_ranges(session, state->watches, body, ranges, error)) {
		/* It has not run an instruction yet, and nobody wants a run that is not watched. */
		if (is_first && session->launch.pid)
			kill(session->launch.pid, SIGKILL);
		return false;
	}
	json_object_set_new(answer, "count", json_integer(state->watches->len));
	json_object_set(answer, "ranges", ranges);
	return true;
}

static bool finish(struct session *session, GError **error)
{
	const struct watch_state *state = g_datalist_get_data(&session->topic_data, STATE);

	for (unsigned i = 0; i < state->watches->len; i++) {
		const struct watch *watch = &g_array_index(state->watches, struct watch, i);

		if (!watch->was_found && watch->absence)
			return fail(error, ERROR_FAILED, "'%s' was never watched: %s",
				    watch->spec.text, watch->absence->message);
	}
	return true;
}

const struct topic watches_topic = {"watches", prepare, handle, finish};
