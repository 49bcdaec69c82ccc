#include "client/attach/children.h"

#include "client/attach/cli/message.h"
#include "client/common/text.h"
#include "common/escape.h"
#include "common/quantity.h"

static void append_word(GString *line, const char *word)
{
	g_autofree char *quoted = quote_for_shell(word);

	g_string_append_printf(line, "%s%s", line->len ? " " : "", quoted);
}

static void append_words(GString *line, char *const *words, size_t limit)
{
	for (size_t i = 0; i < limit && words[i]; i++)
		append_word(line, words[i]);
}

static void append_tracer(GString *line, const struct options *options, const char *output)
{
	append_word(line, "trace-attach");
	append_words(line, (char **)options->given->pdata, options->given->len);
	if (output) {
		append_word(line, "-o");
		append_word(line, output);
	}
}

/* Distributions add suffixes, as in mpirun.openmpi and mpiexec.hydra. */
static bool is_named(const char *command, const char *name)
{
	const char *base = base_name(command);

	return g_str_has_prefix(base, name) && strchr(".", base[strlen(name)]);
}

/* --follow reaches the ranks that mpirun starts on this node, but srun starts none itself. */
static bool has_missed_ranks(const struct options *options)
{
	const char *command = options->command ? options->command[0] : "";

	return is_named(command, "srun") ||
	       (!options->request.follow &&
		(is_named(command, "mpirun") || is_named(command, "mpiexec")));
}

static bool may_take_value(const char *word)
{
	return *word == '-' && !strpbrk(word, "=0123456789") && strcmp(word, "--") != 0;
}

/* Where a launcher's own arguments end; 0 if that is unsure, as in "srun -p test ./app". */
static size_t find_program(char *const *command)
{
	size_t first = 0;

	if (g_strv_contains((const char *const *)command, ":"))
		return 0;
	for (size_t i = 1; command[i]; i++) {
		g_autofree char *path = g_find_program_in_path(command[i]);

		if (!path)
			continue;
		if (first)
			return 0;
		if (!may_take_value(command[i - 1]))
			return i;
		first = i;
	}
	return first;
}

static char *output_for_each_rank(const char *output)
{
	if (!output || strcmp(output, "-") == 0)
		return g_strdup("run.%r.trace");
	if (strstr(output, "%r"))
		return g_strdup(output);

	const char *suffix = strrchr(base_name(output), '.') ?: output + strlen(output);

	return g_strdup_printf("%.*s.%%r%s", (int)(suffix - output), output, suffix);
}

static void say_how_to_trace_ranks(const struct options *options)
{
	g_autofree char *output = output_for_each_rank(options->output);
	g_autoptr(GString) line = g_string_new(NULL);
	size_t program = find_program(options->command);

	append_words(line, options->command, MAX(program, 1));
	if (!program)
		append_word(line, "OPTIONS");
	append_tracer(line, options, output);
	append_word(line, "--");
	if (program)
		append_words(line, options->command + program, SIZE_MAX);
	else
		append_word(line, "PROGRAM");
	say_warning("only %s was traced, not its ranks; to trace them: %s",
		    base_name(options->command[0]), line->str);
}

static void say_how_to_follow(const struct options *options, uint64_t count)
{
	g_autofree char *number = format_count(count);
	g_autoptr(GString) line = g_string_new(NULL);

	append_tracer(line, options, options->output);
	append_word(line, "--follow");
	if (options->command) {
		append_word(line, "--");
		append_words(line, options->command, SIZE_MAX);
	} else {
		for (unsigned i = 0; request_pid(&options->request, i); i++)
			g_string_append_printf(line, " %d", request_pid(&options->request, i));
	}
	say("%s child %s not traced; to include children: %s", number,
	    count == 1 ? "process was" : "processes were", line->str);
}

void say_untraced_children(const struct options *options, uint64_t count)
{
	if (has_missed_ranks(options))
		say_how_to_trace_ranks(options);
	else if (count && !options->quiet)
		say_how_to_follow(options, count);
}
