#include "client/report/analyses/dump/lines.h"
#include "client/report/framework/x86/names.h"

#define KINDS 64
#define ACCESS_KINDS \
	(1 << TRACERD_READ | 1 << TRACERD_WRITE | 1 << TRACERD_PREFETCH | 1 << TRACERD_FLUSH)
#define EVENT_KINDS (UINT64_MAX << TRACERD_THREAD_START)

static char *format_option, *limit_option;
static char **kind_options, **address_options;

static struct line_style style;
static uint64_t kinds, limit = UINT64_MAX;
static GArray *ranges;

struct address_range {
	uint64_t first, last;
};

static const GOptionEntry options[] = {
	{"format", 'f', 0, G_OPTION_ARG_STRING, &format_option, "text (default), csv or jsonl",
	 "FORMAT"},
	{"kind", 'k', 0, G_OPTION_ARG_STRING_ARRAY, &kind_options,
	 "Only these kinds, such as read,write; also access and event", "LIST"},
	{"address", 'a', 0, G_OPTION_ARG_STRING_ARRAY, &address_options,
	 "Only what touches ADDRESS, START-END or START+LENGTH", "RANGE"},
	{"limit", 'n', 0, G_OPTION_ARG_STRING, &limit_option, "Stop after this many records", "N"},
	{"disassemble", 'd', 0, G_OPTION_ARG_NONE, &style.disassembly, "Show instructions", NULL},
	{"symbols", 's', 0, G_OPTION_ARG_NONE, &style.symbols,
	 "Add function and source line to CSV and JSON", NULL},
	{"time", 0, 0, G_OPTION_ARG_NONE, &style.times, "Show time and CPU", NULL},
	{0},
};

static bool parse_format(GError **error)
{
	const char *name = format_option   ? g_strstrip(format_option)
			   : settings.json ? "jsonl"
					   : "text";
	/* In the order of enum line_format; the last is another name for jsonl. */
	unsigned format = find_word(name, (const char *[]){"text", "csv", "jsonl", "json"}, 4);

	style.format = MIN(format, FORMAT_JSONL);
	if (format == 4)
		return fail(error, ERROR_USAGE, "--format: '%s' is not text, csv or jsonl", name);
	if (settings.json && style.format != FORMAT_JSONL)
		return fail(error, ERROR_USAGE, "--json and --format %s disagree", name);
	return true;
}

static bool add_kind(char *word, GError **error)
{
	g_autoptr(GString) known = g_string_new("access, event");
	uint64_t named = 0;

	g_strdelimit(g_strstrip(word), "-", '_');
	if (!g_ascii_strcasecmp(word, "access"))
		named = ACCESS_KINDS;
	if (!g_ascii_strcasecmp(word, "event"))
		named = EVENT_KINDS;
	for (unsigned kind = 0; kind < KINDS; kind++) {
		if (!kind_name(kind))
			continue;
		if (!g_ascii_strcasecmp(word, kind_name(kind)))
			named = UINT64_C(1) << kind;
		g_string_append_printf(known, ", %s", kind_name(kind));
	}
	kinds |= named;
	return named || fail(error, ERROR_USAGE, "--kind: '%s' is none of %s", word, known->str);
}

static bool add_range(char *text, GError **error)
{
	char *mark = strpbrk(text, "-+:");
	bool has_end = mark && *mark == '-';
	uint64_t start = 0, second = 1;

	if (mark)
		*mark++ = '\0';
	if (!parse_address(text, &start, error) ||
	    (mark && !parse_address(mark, &second, has_end ? error : NULL) &&
	     (has_end || !parse_size(mark, &second, error)))) {
		g_prefix_error(error, "--address: ");
		return false;
	}

	struct address_range range = {start, (has_end ? second : start + second) - 1};

	if (!second || range.last < range.first)
		return fail(error, ERROR_USAGE, "--address: the range from %s is empty", text);
	g_array_append_val(ranges, range);
	return true;
}

static bool configure(struct analysis *self, GError **error)
{
	g_auto(GStrv) kind_words = option_words(kind_options);
	g_auto(GStrv) range_words = option_words(address_options);

	ranges = SCOPE_ARRAY(struct address_range);
	if (!parse_format(error))
		return false;
	for (char **word = kind_words; *word; word++)
		if (!add_kind(*word, error))
			return false;
	for (char **word = range_words; *word; word++)
		if (!add_range(*word, error))
			return false;
	if (!option_number("--limit", limit_option, parse_count, &limit, error))
		return false;
	/* Events have no function or address to filter by, so with those they must be asked for. */
	if (!kinds)
		kinds = settings.objects		    ? ACCESS_KINDS
			: ranges->len || selection_is_set() ? ~EVENT_KINDS
							    : UINT64_MAX;
	self->want = (kinds & 1 << TRACERD_INSTR ? TRACERD_WANT_INSTRUCTIONS : 0) |
		     (kinds & ACCESS_KINDS ? TRACERD_WANT_ACCESSES | TRACERD_WANT_VALUES : 0) |
		     (kinds & EVENT_KINDS ? TRACERD_WANT_EVENTS : TRACERD_WANT_LAYOUT);
	if (settings.objects)
		self->flags |= ANALYSIS_OBJECTS;
	return true;
}

struct dump {
	struct lines lines;
	GString *out;
};

static bool flush(struct dump *dump, GError **error)
{
	bool written = fwrite(dump->out->str, 1, dump->out->len, stdout) == dump->out->len;

	g_string_truncate(dump->out, 0);
	return written || fail_errno(error, "cannot write the records");
}

static void free_string(GString *string)
{
	g_string_free(string, true);
}

static void *start(struct trace *trace, G_GNUC_UNUSED GError **error)
{
	static bool has_header;
	struct dump *dump = SCOPE_NEW(struct dump, 1);

	/* The first file decides on the columns. */
	if (!has_header) {
		style.values = json_is_true(json_at(trace->header, "values"));
		style.physical = json_is_true(json_at(trace->header, "physical"));
	}
	dump->lines = (struct lines){.style = style, .trace = trace};
	dump->out = OWNED(g_string_new(NULL), free_string);
	if (!has_header)
		lines_append_header(&style, dump->out);
	has_header = true;
	return dump;
}

static bool in_range(const struct tracerd_record *record)
{
	FOR_EACH (const struct address_range, range, ranges)
		if (record->address <= range->last &&
		    record->address + record->size - 1 >= range->first)
			return true;
	return false;
}

static bool selects(struct dump *dump, const struct tracerd_batch *batch,
		    const struct tracerd_record *record)
{
	struct trace *trace = dump->lines.trace;
	/* First, as the model must see every call. */
	const struct object *object = settings.objects && record_is_access(record)
					      ? field_of(trace->objects, batch, record)
					      : NULL;

	if (record->kind >= KINDS || !(kinds >> record->kind & 1) || !kind_name(record->kind))
		return false;
	if (record_is_event(record))
		return true;
	return (!ranges->len || in_range(record)) && (object || !settings.objects) &&
	       selects_access(trace, record->instruction, object);
}

static bool consume(void *state, const struct tracerd_batch *batch, GError **error)
{
	struct dump *dump = state;

	for (size_t i = 0; i < batch->count && limit; i++) {
		frames_follow(&dump->lines.trace->program->frames, batch, &batch->records[i]);
		if (!selects(dump, batch, &batch->records[i]))
			continue;
		lines_append(&dump->lines, batch, &batch->records[i], dump->out);
		limit--;
	}
	dump->lines.trace->done = !limit;
	return flush(dump, error);
}

static json_t *finish(void *state, GError **error)
{
	return flush(state, error) ? json_object() : NULL;
}

struct analysis dump_analysis = {
	.name = "dump",
	.summary = "Every record, as text, CSV or JSON lines",
	.flags = ANALYSIS_STREAMS | ANALYSIS_ESTIMATES | ANALYSIS_NARROWS,
	.options = options,
	.configure = configure,
	.order = TRACERD_ORDER_MERGED,
	.start = start,
	.consume = consume,
	.finish = finish,
};
