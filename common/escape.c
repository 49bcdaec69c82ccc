#include "common/escape.h"

#include <stdbool.h>
#include <string.h>

static bool is_harmless(gunichar character)
{
	GUnicodeType type = g_unichar_type(character);

	return type != G_UNICODE_CONTROL && type != G_UNICODE_FORMAT &&
	       type != G_UNICODE_LINE_SEPARATOR && type != G_UNICODE_PARAGRAPH_SEPARATOR;
}

static void append_valid(GString *out, const char *text, bool only_harmless)
{
	while (*text) {
		size_t length = 0;

		while (g_ascii_isprint(text[length]))
			length++;
		if (length == 0) {
			gunichar character = g_utf8_get_char_validated(text, -1);

			if (g_unichar_validate(character) &&
			    (!only_harmless || is_harmless(character)))
				length = g_utf8_next_char(text) - text;
		}
		g_string_append_len(out, text, length);
		text += length;
		if (length == 0)
			g_string_append_printf(out, "\\x%02x", (unsigned char)*text++);
	}
}

void append_escaped_text(GString *out, const char *text)
{
	append_valid(out, text, true);
}

char *escape_text(const char *text)
{
	GString *out = g_string_new(NULL);

	append_escaped_text(out, text);
	return g_string_free(out, FALSE);
}

void append_csv_field(GString *out, const char *text)
{
	/* Some spreadsheets split at semicolons, and some drop spaces before they look for "=". */
	bool quoted = strpbrk(text, ",;\"") != NULL;
	char first = text[strspn(text, " ")];
	g_autofree char *escaped = escape_text(text);

	if (quoted)
		g_string_append_c(out, '"');
	if (first && strchr("=+-@", first))
		g_string_append_c(out, '\'');
	for (const char *at = escaped; *at; at++) {
		if (*at == '"')
			g_string_append_c(out, '"');
		g_string_append_c(out, *at);
	}
	if (quoted)
		g_string_append_c(out, '"');
}

json_t *json_text(const char *text)
{
	if (!text)
		return json_null();

	g_autoptr(GString) valid = g_string_new(NULL);

	append_valid(valid, text, false);
	return json_string(valid->str);
}

char *quote_for_shell(const char *text)
{
	static const char plain[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "%+,-./:=@_";

	return *text && !text[strspn(text, plain)] ? g_strdup(text) : g_shell_quote(text);
}
