#include "client/report/framework/output.h"

#include "common/quantity.h"

#include <inttypes.h>
#include <string.h>

json_t *json_address(uint64_t address)
{
	return json_sprintf("0x%" PRIx64, address);
}

void json_set_count(json_t *object, const char *key, uint64_t count)
{
	json_object_set_new(object, key, json_integer((json_int_t)MIN(count, INT64_MAX)));
}

json_t *json_at(const json_t *object, const char *path)
{
	const char *dot = NULL;

	for (; (dot = strchr(path, '.')); path = dot + 1)
		object = json_object_getn(object, path, dot - path);
	return json_object_get(object, path);
}

uint64_t json_count_at(const json_t *object, const char *path)
{
	return json_integer_value(json_at(object, path));
}

const char *json_text_at(const json_t *object, const char *path)
{
	const char *text = json_string_value(json_at(object, path));

	return text ? text : "";
}

struct ranked {
	double key;
	json_t *row;
};

static int by_falling_key(const void *a, const void *b)
{
	const struct ranked *first = a, *second = b;

	return (first->key < second->key) - (first->key > second->key);
}

void json_rank(json_t *rows, const char *path, size_t limit)
{
	g_autoptr(GArray) order = g_array_new(false, false, sizeof(struct ranked));
	size_t i = 0;
	json_t *row = NULL;

	json_array_foreach (rows, i, row) {
		struct ranked ranked = {json_number_value(json_at(row, path)), json_incref(row)};

		g_array_append_val(order, ranked);
	}
	g_array_sort(order, by_falling_key);
	json_array_clear(rows);
	for (i = 0; i < order->len; i++) {
		row = g_array_index(order, struct ranked, i).row;
		if (!limit || i < limit)
			json_array_append(rows, row);
		json_decref(row);
	}
}

static char *format_cell(const json_t *value, enum column_format format)
{
	if (json_is_string(value))
		return escape_text(json_string_value(value));
	if (json_is_boolean(value))
		return g_strdup(json_is_true(value) ? "yes" : "no");
	if (!json_is_number(value))
		return g_strdup("-");

	json_int_t whole = json_is_integer(value) ? json_integer_value(value)
						  : (json_int_t)json_number_value(value);

	switch (format) {
	case COLUMN_COUNT:
		return format_count(whole);
	case COLUMN_BYTES:
		return format_size(whole);
	case COLUMN_PERCENT:
		return g_strdup_printf("%.1f%%", 100 * json_number_value(value));
	case COLUMN_REAL:
		return g_strdup_printf("%.2f", json_number_value(value));
	default:
		return g_strdup_printf("%" JSON_INTEGER_FORMAT, whole);
	}
}

/* One long C++ name must not push every row's later columns off the screen. */
#define WIDEST_PADDING 48

static void print_row(FILE *out, char **cells, const struct column *columns, const int *widths)
{
	g_autoptr(GString) line = g_string_new(NULL);

	for (size_t c = 0; columns[c].title; c++) {
		int padding = MAX(0, widths[c] - (int)g_utf8_strlen(cells[c], -1));
		bool left = columns[c].format == COLUMN_TEXT;

		g_string_append_printf(line, "  %*s%s%*s", left ? 0 : padding, "", cells[c],
				       left ? padding : 0, "");
	}
	fprintf(out, "%s\n", g_strchomp(line->str));
}

void print_table(FILE *out, const char *title, const json_t *rows, const struct column *columns)
{
	g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
	size_t count = 0;

	while (columns[count].title)
		g_ptr_array_add(cells, g_strdup(columns[count++].title));
	if (!json_array_size(rows) || !count)
		return;
	for (size_t r = 0; r < json_array_size(rows); r++)
		for (size_t c = 0; c < count; c++)
			g_ptr_array_add(cells, format_cell(json_at(json_array_get(rows, r),
								   columns[c].path),
							   columns[c].format));

	int *widths = g_newa0(int, count);

	for (size_t i = 0; i < cells->len; i++) {
		int width = MIN(g_utf8_strlen(cells->pdata[i], -1), WIDEST_PADDING);

		widths[i % count] = MAX(widths[i % count], width);
	}
	fputc('\n', out);
	if (title)
		print_line(out, "%s", title);
	for (size_t i = 0; i < cells->len; i += count)
		print_row(out, (char **)cells->pdata + i, columns, widths);
}

void print_fields(FILE *out, const json_t *object, const struct column *columns)
{
	int width = 0;

	for (const struct column *column = columns; column->title; column++)
		width = MAX(width, (int)strlen(column->title));
	for (const struct column *column = columns; column->title; column++) {
		const json_t *value = json_at(object, column->path);

		if (!value || json_is_null(value))
			continue;

		g_autofree char *cell = format_cell(value, column->format);

		fprintf(out, "  %-*s  %15s\n", width, column->title, cell);
	}
}

void print_line(FILE *out, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *line = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	g_autofree char *escaped = escape_text(line);

	fprintf(out, "%s\n", escaped);
}
