#include "client/attach/cli/pools.h"

#define REGISTER_ARGUMENTS 6

static bool parse_argument(char *text, uint8_t *argument, GError **error)
{
	guint64 number;

	if (!g_ascii_string_to_unsigned(g_strstrip(text), 10, 1, REGISTER_ARGUMENTS, &number, NULL))
		return fail(error, ERROR_USAGE, "'%s' is not an argument's number, from 1 to %d",
			    text, REGISTER_ARGUMENTS);
	*argument = number;
	return true;
}

static bool parse_setting(struct pool *pool, char *name, char *value, GError **error)
{
	char *factor = strchr(value, '*');

	if (!g_ascii_strcasecmp(g_strstrip(name), "out"))
		return parse_argument(value, &pool->allocate.out, error);
	if (!g_ascii_strcasecmp(name, "pointer"))
		return parse_argument(value, &pool->release.released, error);
	if (g_ascii_strcasecmp(name, "size") != 0)
		return fail(error, ERROR_USAGE, "'%s' is not size, out or pointer", name);
	if (factor)
		*factor++ = '\0';
	return parse_argument(value, &pool->allocate.size, error) &&
	       (!factor || parse_argument(factor, &pool->allocate.count, error));
}

bool pool_parse(struct pool *pool, const char *text, uint8_t family, GError **error)
{
	unsigned names = 0;

	*pool = (struct pool){.words = g_strsplit(text, ",", -1),
			      .allocate = {.family = family, .size = 1},
			      .release = {.family = family, .released = 1}};
	for (char **word = pool->words; *word; word++) {
		char *equals = strchr(g_strstrip(*word), '=');

		if (equals) {
			*equals = '\0';
			if (!parse_setting(pool, *word, equals + 1, error))
				return false;
		} else if (**word) {
			(names++ ? &pool->release : &pool->allocate)->name = *word;
		}
	}
	return names == 2 ||
	       fail(error, ERROR_USAGE, "'%s' must name two functions, as " POOL_SYNTAX, text);
}

void pool_clear(struct pool *pool)
{
	g_strfreev(pool->words);
}
