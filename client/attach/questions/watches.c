/* --watch: tells the worker where each one lies. */
#include "client/attach/cli/message.h"
#include "client/attach/cli/watch_spec.h"
#include "client/attach/questions/questions.h"
#include "common/cleanup.h"
#include "common/debug_registers.h"
#include "common/escape.h"

#include <inttypes.h>
#include <signal.h>

struct watch {
	struct watch_spec spec;
	bool was_found, was_missed;
	GError *absence; /* why it was last not found */
};

/* *registers counts those of the watches so far. */
static bool check_fit(const struct questions *questions, const struct watch *watch,
		      struct watch_range place, uint64_t *registers, GError **error)
{
	uint64_t own = debug_piece_count(place.start, place.length);
	g_autofree char *word = quote_for_shell(watch->spec.text);

	*registers += own;
	if (questions->options->request.mode != MODE_WATCH || *registers <= DEBUG_REGISTERS)
		return true;
	return fail(error, ERROR_UNSUPPORTED,
		    "cannot watch %s in hardware: its %" PRIu64 " bytes%s need %" PRIu64
		    " debug registers, and the CPU has %d, each for 1, 2, 4 or 8 aligned bytes; "
		    "watch less, or use --mode exact --watch %s, which takes any length",
		    word, place.length, own < *registers ? " and the watches before it" : "",
		    *registers, DEBUG_REGISTERS, word);
}

bool watches_prepare(struct questions *questions)
{
	const GPtrArray *texts = questions->options->watches;
	g_autoptr(json_t) names = json_array();
	GError **error = questions->failure;
	uint64_t registers = 0;

	questions->watches.all = SCOPE_NEW(struct watch, texts->len);
	for (unsigned i = 0; i < texts->len; i++) {
		struct watch *watch = &questions->watches.all[i];
		const struct watch_spec *spec = &watch->spec;

		OWNED(&watch->absence, g_clear_error);
		/* A symbol's place is not known yet, so this takes it to be the best one. */
		if (!watch_spec_parse(texts->pdata[i], &watch->spec, error) ||
		    !check_fit(questions, watch,
			       (struct watch_range){.start = spec->symbol ? 0 : spec->offset,
						    .length = spec->length},
			       &registers, error))
			return false;
		json_array_append_new(names, json_text(spec->text));
	}
	if (texts->len)
		json_object_set(questions->options->request.header, "watches", names);
	return true;
}

static uint64_t known_start(const GArray *ranges, unsigned index)
{
	FOR_EACH (struct watch_range, range, ranges)
		if (range->index == index)
			return range->start;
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
		   struct watch_range *place, GError **error)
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
	place->start = symbol.address + spec->offset;
	place->length = spec->length ?: symbol.size - spec->offset;
	place->library = symbol.module && !module_is_program(symbol.module);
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
static bool tell_of_absence(const struct questions *questions, struct watch *watch,
			    const struct module_set *set, bool is_running, GError **error)
{
	bool is_attached = !questions->options->command;

	if (watch->was_found || watch->was_missed)
		return true;
	if (is_attached && !has_libraries(set) && !questions->options->request.follow)
		return fail(error, ERROR_FAILED, "--watch: %s", watch->absence->message);

	g_autofree char *similar = module_set_suggest(set, SYMBOL_VARIABLE, watch->spec.symbol);

	watch->was_missed = is_attached || (similar && (is_running || !has_libraries(set)));
	if (watch->was_missed)
		say_warning("%s; waiting for a library that has it", watch->absence->message);
	return true;
}

json_t *answer_watches(struct questions *questions, const void *body)
{
	const struct watches_question *question = body;
	unsigned count = questions->options->watches->len;
	g_autoptr(ModuleSet) set = symbolizer_scan(questions->symbolizer, question->tid);
	g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(struct watch_range));
	GError **error = questions->failure;
	uint64_t registers = 0;

	for (unsigned i = 0; i < count; i++) {
		struct watch *watch = &questions->watches.all[i];
		struct watch_range place = {.index = i, .reads = watch->spec.reads};

		if (!locate(watch, set, known_start(question->ranges, i), &place, error) ||
		    !check_fit(questions, watch, place, &registers, error) ||
		    !tell_of_absence(questions, watch, set, question->running, error))
			break;
		if (place.length)
			g_array_append_val(ranges, place);
	}
	/* It has not run an instruction yet, and nobody wants a run that is not watched. */
	if (*error && !questions->watches.has_answered && questions->options->command)
		kill(questions->options->request.pid, SIGKILL);
	questions->watches.has_answered = true;
	return PACK(watches_answer, count, ranges);
}

void watches_finish(const struct questions *questions)
{
	FOR_EACH_ITEM (struct watch, watch, questions->watches.all,
		       questions->options->watches->len)
		if (!*questions->failure && !watch->was_found && watch->absence)
			fail(questions->failure, ERROR_FAILED, "'%s' was never watched: %s",
			     watch->spec.text, watch->absence->message);
}
