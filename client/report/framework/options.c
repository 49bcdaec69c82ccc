#include "client/report/framework/options.h"

#include "client/report/framework/machine/machine.h"
#include "common/quantity.h"

#define LARGEST_SIZE (UINT64_C(1) << 40)

struct settings settings = {.top = 20};

/* GLib takes "-j 4" but not "-j4". */
static char **separate_numbers(char **words, int count)
{
	g_autoptr(GStrvBuilder) apart = g_strv_builder_new();
	bool in_options = true;

	for (int i = 0; i < count; i++) {
		const char *word = words[i];
		bool joined = in_options && word[0] == '-' && g_ascii_isalpha(word[1]) &&
			      g_ascii_isdigit(word[2]);

		if (joined)
			g_strv_builder_add(apart, (char[]){'-', word[1], '\0'});
		g_strv_builder_add(apart, joined ? word + 2 : word);
		in_options &= !g_str_equal(word, "--");
	}
	return g_strv_builder_end(apart);
}

bool options_parse(GOptionContext *context, int argc, char **argv, char ***operands, GError **error)
{
	const GOptionEntry rest[] = {
		{G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, operands, NULL, NULL},
		{0},
	};
	g_autoptr(GError) cause = NULL;
	g_autofree char *name = g_strconcat("trace-report ", argv[0], NULL);
	g_auto(GStrv) words = separate_numbers(argv, argc);

	g_set_prgname(name);
	g_option_context_add_main_entries(context, rest, NULL);
	if (!g_option_context_parse_strv(context, &words, &cause))
		return fail(error, ERROR_USAGE, "%s; see '%s --help'", cause->message, name);
	if (!*operands)
		return fail(error, ERROR_USAGE, "name a file, or - for stdin; see '%s --help'",
			    name);
	return true;
}

bool settings_parse(GError **error)
{
	return option_number("--interval", settings.interval_text, parse_duration,
			     &settings.interval, error) &&
	       (!settings.topology_text ||
		(settings.topology = machine_load(settings.topology_text, error)));
}

bool option_number(const char *option, const char *text,
		   bool (*parse)(const char *, uint64_t *, GError **), uint64_t *value,
		   GError **error)
{
	if (!text || parse(text, value, error))
		return true;
	g_prefix_error(error, "%s: ", option);
	return false;
}

bool option_power_of_two(const char *option, const char *text, uint64_t least, uint64_t *value,
			 GError **error)
{
	if (!option_number(option, text, parse_size, value, error))
		return false;
	if (text && (*value < least || *value > LARGEST_SIZE || *value & (*value - 1)))
		return fail(error, ERROR_USAGE, "%s must be a power of two from %lu to 1T, not %s",
			    option, least, text);
	return true;
}

char **option_words(char **lists)
{
	g_autofree char *all = lists ? g_strjoinv(",", lists) : NULL;

	/* An empty option is one empty word, and so an error. */
	return g_strsplit(!all ? "" : *all ? all : " ", ",", -1);
}
