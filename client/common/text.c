#include "client/common/text.h"

#include "common/escape.h"

void print_line(FILE *out, const char *format, ...)
{
	g_autofree char *line = FORMAT_ARGUMENTS(format);
	g_autofree char *escaped = escape_text(line);

	fprintf(out, "%s\n", escaped);
}

unsigned find_word(const char *word, const char *const *words, unsigned count)
{
	g_autofree char *bare = g_strstrip(g_strdup(word));
	unsigned i = 0;

	while (i < count && g_ascii_strcasecmp(words[i], bare))
		i++;
	return i;
}

bool has_any_prefix(const char *text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (g_str_has_prefix(text, *prefixes))
			return true;
	return false;
}
