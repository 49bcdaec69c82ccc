#include "client/model/where.h"

#include "client/common/scope.h"
#include "common/quantity.h"
#include "proto/block.h"

#include <string.h>

/* What follows the last colon, unless that is half of a C++ "::"; else NULL. */
static char *last_field(char *text)
{
	char *colon = strrchr(text, ':');

	return colon && colon > text && colon[-1] != ':' ? g_strstrip(colon + 1) : NULL;
}

static bool take_direction(char *text, struct where *spec, GError **error)
{
	char *field = last_field(text);

	if (!field)
		return true;
	if (g_ascii_strcasecmp(field, "r") == 0)
		return fail(error, ERROR_USAGE, "reads cannot be watched without writes; use :rw");
	spec->reads = g_ascii_strcasecmp(field, "rw") == 0 || g_ascii_strcasecmp(field, "wr") == 0;
	if (spec->reads || g_ascii_strcasecmp(field, "w") == 0)
		field[-1] = '\0';
	return true;
}

static bool parse_bytes(const char *text, uint64_t *bytes, GError **error)
{
	return g_ascii_strncasecmp(text, "0x", 2) == 0 ? parse_address(text, bytes, error)
						       : parse_size(text, bytes, error);
}

/* A name never begins with a digit, so "file.c:name" is left whole. */
static bool take_length(char *text, struct where *spec, GError **error)
{
	char *field = last_field(text);

	if (!field || g_ascii_isalpha(*field) || *field == '_' || *field == '(')
		return true;
	field[-1] = '\0';
	return parse_bytes(field, &spec->length, error) &&
	       (spec->length || fail(error, ERROR_USAGE, "the length must be at least 1"));
}

static bool take_place(char *text, struct where *spec, GError **error)
{
	char *plus = strrchr(text, '+');
	uint64_t address;

	/* The plus in "libstdc++.so.6:name" is the file's. */
	if (plus && !strchr(plus, ':')) {
		*plus = '\0';
		if (!parse_bytes(g_strstrip(plus + 1), &spec->offset, error))
			return false;
	}
	if (!*g_strstrip(text))
		return fail(error, ERROR_USAGE, "it names no symbol or address");
	if (!g_ascii_isdigit(*text) || strchr(text, '.')) {
		spec->symbol = text;
		return true;
	}
	if (g_ascii_strncasecmp(text, "0x", 2) != 0)
		return fail(error, ERROR_USAGE, "an address begins with 0x");
	if (!parse_address(text, &address, error))
		return false;
	spec->offset = spec->offset > UINT64_MAX - address ? UINT64_MAX : spec->offset + address;
	return true;
}

static bool check_reach(const struct where *spec, GError **error)
{
	return (spec->offset < USER_SPACE_END && spec->length <= USER_SPACE_END - spec->offset) ||
	       fail(error, ERROR_USAGE,
		    "it reaches into the kernel's addresses; only the process's own can be "
		    "watched");
}

bool where_parse(const char *text, uint64_t address_length, struct where *spec, GError **error)
{
	char *rest = OWNED(g_strdup(text), g_free);

	*spec = (struct where){.text = text};
	if (!take_direction(rest, spec, error) || !take_length(rest, spec, error) ||
	    !take_place(rest, spec, error))
		return false;
	spec->length = spec->length ?: spec->symbol ? 0 : address_length;
	return check_reach(spec, error);
}
