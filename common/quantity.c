#include "common/quantity.h"

#include <inttypes.h>
#include <string.h>

/* Enough for any 64-bit value, and few enough that digits * unit fits in 128 bits. */
#define MAX_FRACTION_DIGITS 18
#define SECOND UINT64_C(1000000000)

/* whole + fraction / scale */
struct decimal {
	unsigned __int128 whole;
	uint64_t fraction, scale;
};

static const char *skip_spaces(const char *text)
{
	while (g_ascii_isspace(*text))
		text++;
	return text;
}

/* A comma must start a group of three digits: "1,5G" is somebody's 1.5G, and never 15G. */
static bool is_group_separator(const char *text)
{
	size_t digits = *text ? strspn(text + 1, "0123456789") : 0;

	return (*text == '_' && digits > 0) || (*text == ',' && digits == 3);
}

/* Saturates just above 64 bits, so that overflow shows in the result. */
static void append_digit(struct decimal *number, unsigned digit)
{
	number->whole = MIN(number->whole * 10 + digit, (unsigned __int128)UINT64_MAX + 1);
}

static void multiply_by_ten(struct decimal *number)
{
	number->scale = MAX(number->scale / 10, 1);
	append_digit(number, number->fraction / number->scale);
	number->fraction %= number->scale;
}

static bool read_decimal(const char **cursor, struct decimal *number)
{
	const char *text = *cursor;

	*number = (struct decimal){.scale = 1};
	if (!g_ascii_isdigit(text[*text == '.']))
		return false;
	for (; g_ascii_isdigit(*text) || is_group_separator(text); text++)
		if (g_ascii_isdigit(*text))
			append_digit(number, *text - '0');
	if (*text == '.') {
		text++;
		for (int digits = 0; g_ascii_isdigit(*text); text++, digits++) {
			if (digits >= MAX_FRACTION_DIGITS)
				continue;
			number->fraction = number->fraction * 10 + (*text - '0');
			number->scale *= 10;
		}
	}
	if (g_ascii_tolower(*text) == 'e' && g_ascii_isdigit(text[1 + (text[1] == '+')])) {
		char *end;
		uint64_t exponent = g_ascii_strtoull(text + 1, &end, 10);

		for (uint64_t i = 0; i < MIN(exponent, 64); i++)
			multiply_by_ten(number);
		text = end;
	}
	*cursor = skip_spaces(text);
	return true;
}

/* Adds number * unit, rounded down, to *total. False on overflow. */
static bool add_product(const struct decimal *number, uint64_t unit, uint64_t *total)
{
	unsigned __int128 product =
		number->whole * unit + (unsigned __int128)number->fraction * unit / number->scale;

	return !__builtin_add_overflow(product, *total, total);
}

static bool reject(const char *text, const char *reason, GError **error)
{
	return fail(error, ERROR_USAGE, "'%s' %s", text, reason);
}

static bool parse_scaled(const char *text, bool is_size, uint64_t *result, GError **error)
{
	static const char prefixes[] = "kmgtpe";
	const char *malformed = is_size ? "is not a size such as 4096, 64K or 1.5G"
					: "is not a count such as 1000, 10M or 1.5G";
	const char *cursor = skip_spaces(text);
	struct decimal number;
	uint64_t unit = 1, total = 0;

	if (g_ascii_strncasecmp(cursor, "0x", 2) == 0)
		return parse_address(text, result, error);
	if (!read_decimal(&cursor, &number))
		return reject(text, malformed, error);

	const char *prefix = *cursor ? strchr(prefixes, g_ascii_tolower(*cursor)) : NULL;

	if (prefix) {
		unit <<= 10 * (prefix - prefixes + 1);
		cursor += 1 + (g_ascii_tolower(cursor[1]) == 'i');
	}
	if (is_size && g_ascii_tolower(*cursor) == 'b')
		cursor++;
	if (*skip_spaces(cursor))
		return reject(text, malformed, error);
	if (!add_product(&number, unit, &total))
		return reject(text, "is too large for 64 bits", error);
	if (number.fraction && (unit == 1 || total == 0))
		return reject(text, "is not a whole number", error);
	*result = total;
	return true;
}

bool parse_count(const char *text, uint64_t *count, GError **error)
{
	return parse_scaled(text, false, count, error);
}

bool parse_size(const char *text, uint64_t *bytes, GError **error)
{
	return parse_scaled(text, true, bytes, error);
}

/* Nanoseconds in the unit at *cursor, or 0. */
static uint64_t read_time_unit(const char **cursor)
{
	static const struct {
		uint64_t nanoseconds;
		const char *names[6];
	} units[] = {
		{1, {"ns", "nsec"}},
		{1000, {"us", "usec"}},
		{1000000, {"ms", "msec"}},
		{SECOND, {"s", "sec", "secs", "second", "seconds"}},
		{60 * SECOND, {"m", "min", "mins", "minute", "minutes"}},
		{3600 * SECOND, {"h", "hr", "hour", "hours"}},
		{86400 * SECOND, {"d", "day", "days"}},
	};
	size_t length = 0;

	while (g_ascii_isalpha((*cursor)[length]))
		length++;

	g_autofree char *name = g_ascii_strdown(*cursor, length);

	*cursor = skip_spaces(*cursor + length);
	for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
		if (g_strv_contains(units[i].names, name))
			return units[i].nanoseconds;
	return 0;
}

bool parse_duration(const char *text, uint64_t *nanoseconds, GError **error)
{
	const char *cursor = skip_spaces(text);
	uint64_t total = 0;
	bool first = true;

	do {
		struct decimal number;
		uint64_t unit = 0;

		if (read_decimal(&cursor, &number))
			unit = first && !*cursor ? SECOND : read_time_unit(&cursor);
		if (!unit)
			return reject(text, "is not a time such as 500ms, 10s or 5m", error);
		if (!add_product(&number, unit, &total))
			return reject(text, "is too long a time", error);
		first = false;
	} while (*cursor);
	*nanoseconds = total;
	return true;
}

bool parse_address(const char *text, uint64_t *address, GError **error)
{
	g_autofree char *digits = g_strstrip(g_ascii_strdown(text, -1));
	bool hexadecimal = g_str_has_prefix(digits, "0x");
	g_autoptr(GError) cause = NULL;

	if (g_ascii_string_to_unsigned(digits + (hexadecimal ? 2 : 0), hexadecimal ? 16 : 10, 0,
				       UINT64_MAX, address, &cause))
		return true;
	if (cause->code == G_NUMBER_PARSER_ERROR_OUT_OF_BOUNDS)
		return reject(text, "is too large for 64 bits", error);
	return reject(text, "is not a number such as 0x7f00 or 4096", error);
}

char *format_count(uint64_t count)
{
	GString *text = g_string_new(NULL);

	g_string_printf(text, "%" PRIu64, count);
	for (gssize at = (gssize)text->len - 3; at > 0; at -= 3)
		g_string_insert_c(text, at, ',');
	return g_string_free(text, FALSE);
}

char *format_size(uint64_t bytes)
{
	double value = (double)bytes / 1024;
	const char *prefix = "KMGTPE";

	if (bytes < 1024)
		return g_strdup_printf("%" PRIu64 " B", bytes);
	for (; value >= 1023.95; prefix++)
		value /= 1024;
	return g_strdup_printf("%.1f %ciB", value, *prefix);
}

char *format_duration(uint64_t nanoseconds)
{
	uint64_t seconds = nanoseconds / SECOND;

	if (nanoseconds < 1000000)
		return g_strdup_printf("%" PRIu64 " us", nanoseconds / 1000);
	if (seconds == 0)
		return g_strdup_printf("%" PRIu64 " ms", nanoseconds / 1000000);
	if (seconds < 60)
		return g_strdup_printf("%.2f s", (double)nanoseconds / SECOND);
	if (seconds < 3600)
		return g_strdup_printf("%" PRIu64 " min %" PRIu64 " s", seconds / 60, seconds % 60);
	return g_strdup_printf("%" PRIu64 " h %" PRIu64 " min", seconds / 3600, seconds / 60 % 60);
}
