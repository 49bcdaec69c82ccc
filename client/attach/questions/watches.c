/* --watch: tells the worker where each one lies. */
#include "client/attach/cli/message.h"
#include "client/attach/questions/questions.h"
#include "client/model/where.h"
#include "client/symbols/data/paths.h"
#include "common/cleanup.h"
#include "common/debug_registers.h"
#include "common/escape.h"

#include <inttypes.h>
#include <signal.h>

struct watch {
	struct where spec;
	bool was_found, was_missed;
	bool has_links, was_reached;
	GError *absence; /* why it was last not found */
};

/* *registers counts those of the watches so far. */
static bool check_fit(const struct questions *questions, const struct watch *watch,
		      struct watch_range place, uint64_t *registers, GError **error)
{
	uint64_t own = debug_piece_count(place.links ? 0 : place.start, place.length);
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

/* A command has yet to set its pointers, and only the translator sees that at once. */
static bool needs_translator(const struct options *options, const struct where *spec,
			     const char *program)
{
	if (!program || options->has_mode || !spec->symbol || !strpbrk(spec->symbol, "*[(.%>"))
		return false;

	g_autoptr(Symbolizer) symbolizer = symbolizer_new(NULL, NULL);
	g_autoptr(ModuleSet) set = module_set_new();
	struct module *module = symbolizer_load(symbolizer, program);
	g_auto(DataPath) path = {0};

	if (module)
		module_set_add(set, module);
	return data_path_find(set, spec->symbol, 0, &path, NULL)
		       ? path.offsets->len
		       : *spec->symbol == '*' || strstr(spec->symbol, "->");
}

bool watches_prepare(struct questions *questions, const char *program)
{
	const GPtrArray *texts = questions->options->watches;
	g_autoptr(json_t) names = json_array();
	GError **error = questions->failure;
	uint64_t registers = 0;

	questions->watches.all = SCOPE_NEW(struct watch, texts->len);
	for (unsigned i = 0; i < texts->len; i++) {
		struct watch *watch = &questions->watches.all[i];
		const struct where *spec = &watch->spec;

		OWNED(&watch->absence, g_clear_error);
		if (!where_parse(texts->pdata[i], WATCHED_BYTES, &watch->spec, error)) {
			g_prefix_error(error, "--watch '%s': ", spec->text);
			return false;
		}
		if (needs_translator(questions->options, spec, program))
			questions->options->request.mode = MODE_EXACT;
		/* A symbol's place is not known yet, so this takes it to be the best one. */
		if (!check_fit(questions, watch,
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

/*
 * A symbol that is not there is no failure: it leaves the place empty. A variable that is being
 * watched stays the one, even if a later library has another.
 */
static bool locate(struct watch *watch, const struct module_set *set, uint64_t known,
		   struct watch_range *place, GArray *offsets, GError **error)
{
	const struct where *spec = &watch->spec;
	g_auto(DataPath) path = {0};

	g_clear_error(&watch->absence);
	if (spec->symbol &&
	    !data_path_find(set, spec->symbol, known - spec->offset, &path, &watch->absence)) {
		if (watch->absence->code == ERROR_GONE)
			return true;
		return fail(error, ERROR_USAGE, "--watch: %s", watch->absence->message);
	}
	if (!spec->length && spec->offset >= path.size)
		return fail(error, ERROR_USAGE,
			    "--watch '%s': %s has %" PRIu64
			    " bytes, so give a length, as in '%s:8'",
			    spec->text, spec->symbol, path.size, spec->text);
	place->links = path.offsets ? path.offsets->len : 0;
	if (offsets->len + place->links > WATCH_MAX_LINKS)
		return fail(error, ERROR_USAGE,
			    "--watch: at most %d pointers can be followed in all", WATCH_MAX_LINKS);
	if (place->links) {
		g_array_index(path.offsets, uint64_t, place->links - 1) += spec->offset;
		g_array_append_vals(offsets, path.offsets->data, place->links);
	}
	place->start = path.start + (place->links ? 0 : spec->offset);
	place->length = spec->length ?: path.size - spec->offset;
	place->library = path.variable.module && !module_is_program(path.variable.module);
	place->thread_local = path.is_thread_local;
	watch->was_found = true;
	watch->has_links = place->links;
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
	g_autoptr(GArray) offsets = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	GError **error = questions->failure;
	uint64_t registers = 0;

	for (unsigned i = 0; i < count; i++) {
		struct watch *watch = &questions->watches.all[i];
		struct watch_range place = {.index = i, .reads = watch->spec.reads};

		if (!locate(watch, set, known_start(question->ranges, i), &place, offsets, error) ||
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
	return PACK(watches_answer, count, ranges, offsets);
}

json_t *take_watch_reached(struct questions *questions, const void *body)
{
	const struct watch_reached *reached = body;

	if (reached->index < questions->options->watches->len)
		questions->watches.all[reached->index].was_reached = true;
	return NULL;
}

void watches_finish(const struct questions *questions)
{
	FOR_EACH_ITEM (struct watch, watch, questions->watches.all,
		       questions->options->watches->len)
		if (!*questions->failure && !watch->was_found && watch->absence)
			fail(questions->failure, ERROR_FAILED, "'%s' was never watched: %s",
			     watch->spec.text, watch->absence->message);
		else if (!*questions->failure && watch->has_links && !watch->was_reached)
			fail(questions->failure, ERROR_FAILED,
			     "'%s' was never watched, as a pointer on its way stayed null",
			     watch->spec.text);
}
