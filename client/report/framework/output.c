#include "client/report/framework/output.h"

#include "client/common/private_file.h"
#include "client/report/framework/intervals.h"
#include "common/quantity.h"
#include "proto/tracerd.h"

#include <fcntl.h>
#include <sys/stat.h>

static bool is_trace(const char *path)
{
	struct stat status;

	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return false;

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct tracerd_reader *reader = NULL;

	if (fd < 0)
		return false;

	enum tracerd_status opened = tracerd_reader_open(fd, NULL, &reader);

	tracerd_reader_close(reader);
	return opened == TRACERD_OK || opened == TRACERD_ERROR_NEWER_VERSION;
}

/* Addresses and names from a trace are as private as the trace. */
static int open_output(const char *path, GError **error)
{
	if (is_trace(path)) {
		fail(error, ERROR_USAGE,
		     "%s is a trace, and would be overwritten; name another file", path);
		return -1;
	}

	bool is_old = access(path, F_OK) == 0;
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, PRIVATE_FILE_MODE);
	g_autoptr(GError) warning = NULL;

	if (fd < 0) {
		fail_errno(error, "cannot write %s", path);
		return -1;
	}
	if (is_old && !private_file_check_owner(fd, path, error))
		return -1;
	if (!private_file_set_mode(fd, path, &warning))
		print_line(stderr, "trace-report: warning: %s", warning->message);
	return g_steal_fd(&fd);
}

/* Pipes and devices cannot be cut, and need not be. */
static bool empty_output(int fd, const char *path, GError **error)
{
	return !ftruncate(fd, 0) || errno == EINVAL || fail_errno(error, "cannot write %s", path);
}

int output_open(const char *path, GError **error)
{
	AUTO_CLOSE int fd = open_output(path, error);

	return fd >= 0 && empty_output(fd, path, error) ? g_steal_fd(&fd) : -1;
}

bool output_redirect(const char *path, GError **error)
{
	if (!path || g_str_equal(path, "-"))
		return true;

	AUTO_CLOSE int fd = open_output(path, error);

	return fd >= 0 &&
	       (dup2(fd, STDOUT_FILENO) >= 0 || fail_errno(error, "cannot write %s", path));
}

bool output_begin(const char *path, GError **error)
{
	return !path || g_str_equal(path, "-") || empty_output(STDOUT_FILENO, path, error);
}

FILE *output_fopen(const char *path, GError **error)
{
	AUTO_CLOSE int fd = output_open(path, error);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w");

	if (file)
		g_steal_fd(&fd);
	else if (fd >= 0)
		fail_errno(error, "cannot write %s", path);
	return file;
}

bool output_fclose(FILE *file, const char *path, GError **error)
{
	bool failed = ferror(file);

	return (!fclose(file) && !failed) || fail_errno(error, "cannot write %s", path);
}

static char *format_value(const json_t *value, enum column_format format)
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

/* An estimate comes with its interval: in per cent of itself, or for a share in points. */
static char *format_cell(const json_t *row, const struct column *column)
{
	const json_t *value = json_at(row, column->path),
		     *interval = interval_at(row, column->path);

	if (!interval || json_is_string(value))
		return format_value(value, column->format);

	g_autofree char *text = format_value(value, column->format);
	double middle = json_number_value(value),
	       high = json_number_value(json_array_get(interval, 1));
	double width = MAX(middle - json_number_value(json_array_get(interval, 0)), high - middle);

	if (!json_is_number(value)) {
		g_autofree char *from = format_value(json_array_get(interval, 0), column->format);
		g_autofree char *to = format_value(json_array_get(interval, 1), column->format);

		return column->format == COLUMN_PERCENT
			       ? g_strdup_printf("unknown: %s-%s", from, to)
			       : g_strdup("unknown");
	}
	if (column->format == COLUMN_PERCENT)
		return g_strdup_printf("%s ±%.1f", text, 100 * width);
	return middle ? g_strdup_printf("%s ±%2.0f%%", text, 100 * width / middle)
		      : g_steal_pointer(&text);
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
	FOR_EACH_JSON (row, rows)
		for (size_t c = 0; c < count; c++)
			g_ptr_array_add(cells, format_cell(row, &columns[c]));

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

	fputc('\n', out);
	for (const struct column *column = columns; column->title; column++)
		width = MAX(width, (int)strlen(column->title));
	for (const struct column *column = columns; column->title; column++) {
		const json_t *value = json_at(object, column->path);

		if (!value || (json_is_null(value) && !interval_at(object, column->path)))
			continue;

		g_autofree char *cell = format_cell(object, column);

		fprintf(out, "  %-*s  %*s\n", width, column->title, strstr(cell, "±") ? 21 : 15,
			cell);
	}
}

void print_joined(FILE *out, const char *title, const json_t *rows, const struct column *first,
		  const struct column *rest)
{
	g_autoptr(GArray) columns = g_array_new(true, true, sizeof(struct column));

	for (; first->title; first++)
		g_array_append_val(columns, *first);
	for (; rest->title; rest++)
		g_array_append_val(columns, *rest);
	print_table(out, title, rows, (const struct column *)columns->data);
}

void print_matrix(FILE *out, const char *title, const json_t *matrix, char *const *names)
{
	size_t count = json_array_size(matrix);
	g_autofree struct column *columns =
		memory_zeroed(count + 2, sizeof(*columns), "the matrix");
	g_autoptr(json_t) rows = json_array();

	columns[0] = (struct column){"", "name", COLUMN_TEXT};
	for (size_t i = 0; i < count && names[i]; i++) {
		json_t *row = json_pack("{s:s}", "name", names[i]);

		for (size_t j = 0; j < count && names[j]; j++)
			json_object_set(row, names[j],
					json_array_get(json_array_get(matrix, i), j));
		json_array_append_new(rows, row);
		columns[i + 1] = (struct column){names[i], names[i], COLUMN_COUNT};
	}
	print_table(out, title, rows, columns);
}

void print_json(FILE *out, const json_t *json, size_t flags)
{
	json_dumpf(json, out, flags);
	fputc('\n', out);
}

const char *count_text(uint64_t count)
{
	return OWNED(format_count(count), g_free);
}

const char *size_text(uint64_t bytes)
{
	return OWNED(format_size(bytes), g_free);
}
