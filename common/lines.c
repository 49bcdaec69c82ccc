#include "common/lines.h"

char **lines_from_bytes(const char *bytes, size_t size, GError **error)
{
	if (memchr(bytes, '\0', size)) {
		fail(error, ERROR_USAGE, "not plain text: save it as UTF-8");
		return NULL;
	}

	g_autofree char *valid = g_utf8_make_valid(bytes, (gssize)size);
	g_autoptr(GString) text = g_string_new(valid);

	g_string_replace(text, "\xef\xbb\xbf", "", 0);
	g_string_replace(text, "\xc2\xa0", " ", 0);
	g_string_replace(text, "\r\n", "\n", 0);
	return g_strsplit_set(text->str, "\r\n", -1);
}
