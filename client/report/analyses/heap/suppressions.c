#include "client/report/analyses/heap/suppressions.h"

#include "common/lines.h"

#define ANY_FRAMES "..."

struct suppression {
	const char *kind;
	const char *detail; /* a Param's "write(buf)", or a Leak's kinds; or NULL */
	GPtrArray *frames;  /* patterns, with their fun:, obj: or src: */
};

struct parser {
	const char *path;
	char **lines;
	unsigned number; /* of the line that was last taken */
	GError **error;
};

/* NULL at the end. */
static char *next_line(struct parser *parser)
{
	while (parser->lines[parser->number]) {
		char *line = g_strstrip(parser->lines[parser->number++]);

		if (*line && *line != '#')
			return line;
	}
	return NULL;
}

static bool refuse(const struct parser *parser, const char *expected)
{
	return fail(parser->error, ERROR_USAGE, "--suppressions: %s:%u: %s was expected",
		    parser->path, parser->number, expected);
}

static bool is_frame(const char *line)
{
	return g_str_equal(line, ANY_FRAMES) || !g_ascii_strncasecmp(line, "fun:", 4) ||
	       !g_ascii_strncasecmp(line, "obj:", 4) || !g_ascii_strncasecmp(line, "src:", 4);
}

static char *without_version(char *line)
{
	if (g_ascii_tolower(*line) == 'f')
		line[strcspn(line, "@")] = '\0';
	return line;
}

static bool is_for_memcheck(const char *tools)
{
	g_auto(GStrv) names = g_strsplit(tools, ",", -1);

	for (char **name = names; *name; name++)
		if (!g_ascii_strcasecmp(g_strstrip(*name), "Memcheck"))
			return true;
	return false;
}

static bool parse_one(struct parser *parser, GPtrArray *suppressions)
{
	struct suppression *suppression = SCOPE_NEW(struct suppression, 1);
	char *line = next_line(parser), *tools = line && *line != '}' ? next_line(parser) : NULL;
	char *colon = tools ? strchr(tools, ':') : NULL;

	if (!colon)
		return refuse(parser, "a name, and then a line such as Memcheck:Leak,");
	*colon = '\0';
	suppression->kind = g_strstrip(colon + 1);
	suppression->frames = SCOPE_POINTERS();
	if (is_for_memcheck(tools) &&
	    !g_regex_match_simple(
		    "^((addr|value)[0-9]+|cond|jump|param|free|overlap|leak|mempool|user|coremem|"
		    "fishyvalue|realloczero|badalign|badsize|sizemismatch|alignmismatch)$",
		    suppression->kind, G_REGEX_CASELESS, 0))
		return refuse(parser,
			      "one of memcheck's kinds, such as Addr4, Cond, Free, Leak or Param,");
	while ((line = next_line(parser)) && *line != '}') {
		if (is_frame(line))
			g_ptr_array_add(suppression->frames, without_version(line));
		else if (!suppression->frames->len && !suppression->detail && *line != '{')
			suppression->detail = line;
		else
			return refuse(parser, "fun:, obj:, src:, ... or }");
	}
	if (!line || !suppression->frames->len)
		return refuse(parser, line ? "a frame" : "}");
	if (is_for_memcheck(tools))
		g_ptr_array_add(suppressions, suppression);
	return true;
}

bool suppressions_read(GPtrArray *suppressions, const char *path, GError **error)
{
	g_autoptr(GError) cause = NULL;
	g_autofree char *bytes = NULL;
	size_t size;
	struct parser parser = {path, .error = error};

	if (!g_file_get_contents(path, &bytes, &size, &cause) ||
	    !(parser.lines = lines_from_bytes(bytes, size, &cause)))
		return fail(error, ERROR_USAGE, "--suppressions %s: %s", path, cause->message);
	OWNED(parser.lines, g_strfreev);
	for (const char *line; (line = next_line(&parser));)
		if (!(g_str_equal(line, "{") ? parse_one(&parser, suppressions)
					     : refuse(&parser, "{")))
			return false;
	return true;
}

struct subject {
	struct program *program;
	uint32_t space;
	const json_t *frames;
};

static struct module *module_of(const struct subject *subject, size_t frame)
{
	return program_module_at(subject->program, subject->space,
				 json_count_at(json_array_get(subject->frames, frame), "pc"));
}

static bool is_named(const struct suppression *suppression, const char *kind)
{
	return !g_ascii_strncasecmp(suppression->kind, kind, strlen(kind));
}

/* Valgrind has routines of its own for the C library's, whose accesses are of other sizes. */
static bool has_size(const struct suppression *suppression, const struct subject *subject,
		     const json_t *finding)
{
	return module_is_c_library(module_of(subject, 0)) ||
	       g_ascii_strtoull(suppression->kind + strlen("Addr"), NULL, 10) ==
		       json_count_at(finding, "size");
}

static bool is_of_kind(const struct suppression *suppression, const struct subject *subject,
		       const json_t *finding)
{
	const char *kind = json_text_at(finding, "kind"), *call = json_text_at(finding, "syscall");
	g_autofree char *detail = g_ascii_strdown(suppression->detail ?: "", -1);

	if (*call)
		return is_named(suppression, "Param") && strcspn(detail, "(") == strlen(call) &&
		       g_str_has_prefix(detail, call);
	if (g_str_has_suffix(kind, "-leak"))
		return is_named(suppression, "Leak") &&
		       (!*detail || strstr(detail, "all") ||
			strstr(detail, *kind == 'd' ? "definite" : "indirect"));
	if (json_at(finding, "use"))
		return is_named(suppression, g_str_equal(json_text_at(finding, "use"), "address")
						     ? "Value"
						     : "Cond");
	if (json_at(finding, "access"))
		return !g_str_equal(kind, "crash") && is_named(suppression, "Addr") &&
		       has_size(suppression, subject, finding);
	return g_str_has_suffix(kind, "-free") && is_named(suppression, "Free");
}

/* Patterns have the names of the symbol table. An inlined function has none. */
static bool function_matches(const struct subject *subject, size_t number, const char *pattern)
{
	const json_t *frame = json_array_get(subject->frames, number);
	const char *function = json_text_at(frame, "function");
	struct module *module = module_of(subject, number);
	struct symbol symbol;

	if (g_pattern_match_simple(pattern, *function ? function : "???"))
		return true;
	/* Valgrind has the C library do without clone3. */
	if ((g_str_equal(pattern, "clone") && g_str_has_suffix(function, "clone3")) ||
	    (g_str_equal(pattern, "(below main)") && g_str_has_prefix(function, "__libc_start")))
		return true;
	if (!module_function_at(module, json_count_at(frame, "pc"), &symbol))
		symbol.address = module_locate(module, json_count_at(frame, "pc"))->entry;
	for (const GSList *name = module_function_names(module, symbol.address); name;
	     name = name->next)
		if (g_pattern_match_simple(pattern, name->data))
			return true;
	return false;
}

static bool source_matches(const json_t *frame, const char *pattern)
{
	const char *file = base_name(json_text_at(frame, "file"));
	g_autofree char *place =
		g_strdup_printf("%s:%" G_GUINT64_FORMAT, file, json_count_at(frame, "line"));

	return *file && g_pattern_match_simple(pattern, strchr(pattern, ':') ? place : file);
}

static bool frame_matches(const struct subject *subject, size_t number, const char *line)
{
	const char *pattern = line + strlen("fun:") + strspn(line + strlen("fun:"), " \t");

	if (g_ascii_tolower(*line) == 'f')
		return function_matches(subject, number, pattern);
	if (g_ascii_tolower(*line) == 's')
		return source_matches(json_array_get(subject->frames, number), pattern);
	return g_pattern_match_simple(pattern, module_path(module_of(subject, number))) ||
	       (!number && strstr(pattern, "vgpreload_memcheck") &&
		module_is_of_system(module_of(subject, 0)));
}

/* As a glob: only the latest "..." is ever given more frames. What follows the last line is free.
 */
static bool stack_matches(const GPtrArray *patterns, const struct subject *subject)
{
	size_t line = 0, frame = 0, retry_line = 0, retry_frame = 0;

	while (line < patterns->len) {
		bool has_frame = frame < json_array_size(subject->frames);

		if (g_str_equal(patterns->pdata[line], ANY_FRAMES)) {
			retry_line = ++line;
			retry_frame = frame;
		} else if (has_frame && frame_matches(subject, frame, patterns->pdata[line])) {
			line++;
			frame++;
		} else if (has_frame && retry_line) {
			line = retry_line;
			frame = ++retry_frame;
		} else {
			return false;
		}
	}
	return true;
}

bool suppressions_match(const GPtrArray *suppressions, struct findings *findings,
			const json_t *finding)
{
	const struct subject subject = {
		findings->program,
		GPOINTER_TO_SIZE(g_hash_table_lookup(findings->spaces, finding)) - 1,
		json_at(finding, "stack")};

	FOR_EACH_POINTER (const struct suppression, suppression, suppressions)
		if (is_of_kind(suppression, &subject, finding) &&
		    stack_matches(suppression->frames, &subject))
			return true;
	return false;
}
