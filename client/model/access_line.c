#include "client/model/access_line.h"

#include "common/escape.h"

#include <inttypes.h>

#define TID_WIDTH 7
#define ADDRESS_WIDTH 14
#define BYTES_WIDTH 3

struct line_formatter {
	struct symbolizer *symbolizer;
	const struct tracerd_reader *reader;
	GPtrArray *tails; /* by instruction index: the line from the pc on */
};

/* Appends "function file.c:12", or as much of it as is known, down to "libc.so.6+0x1234". */
static void append_code_place(GString *out, struct module *module, uint64_t pc)
{
	const struct source_frame *frame = location_own_frame(module_locate(module, pc));

	append_escaped_text(out, frame->function ?: "?");
	if (frame->file) {
		const char *slash = strrchr(frame->file, '/');

		g_string_append_c(out, ' ');
		append_escaped_text(out, slash ? slash + 1 : frame->file);
		g_string_append_printf(out, ":%u", frame->line);
	} else if (module) {
		g_string_append_c(out, ' ');
		append_escaped_text(out, module_name(module));
		g_string_append_printf(out, "+0x%" PRIx64, pc - module_bias(module));
	}
}

struct line_formatter *line_formatter_new(struct symbolizer *symbolizer,
					  const struct tracerd_reader *reader)
{
	struct line_formatter *formatter = g_new(struct line_formatter, 1);

	*formatter =
		(struct line_formatter){symbolizer, reader, g_ptr_array_new_with_free_func(g_free)};
	return formatter;
}

void line_formatter_free(struct line_formatter *formatter)
{
	if (!formatter)
		return;
	g_ptr_array_unref(formatter->tails);
	g_free(formatter);
}

static char *format_tail(struct line_formatter *formatter,
			 const struct tracerd_instruction *instruction)
{
	const struct tracerd_mapping *mapping = instruction->mapping;
	size_t size = 0;
	const void *note = mapping ? tracerd_reader_note(formatter->reader, TRACERD_NOTE_MODULE,
							 mapping->id, &size)
				   : NULL;
	struct module *module = symbolizer_module(formatter->symbolizer, mapping, note, size);
	GString *tail = g_string_new(NULL);

	g_string_printf(tail, "  0x%" PRIx64 " ", instruction->pc);
	append_code_place(tail, module, instruction->pc);
	if (!module && mapping && *mapping->path) {
		g_string_append_c(tail, ' ');
		append_escaped_text(tail, mapping->path);
	}
	return g_string_free(tail, FALSE);
}

static const char *tail_of(struct line_formatter *formatter,
			   const struct tracerd_instruction *instruction)
{
	GPtrArray *tails = formatter->tails;

	if (instruction->index >= tails->len)
		g_ptr_array_set_size(tails, (int)instruction->index + 1);
	if (!tails->pdata[instruction->index])
		tails->pdata[instruction->index] = format_tail(formatter, instruction);
	return tails->pdata[instruction->index];
}

/* Writes backwards from end, aligned right, and returns the start. printf is many times slower. */
static inline char *put_number(char *end, uint64_t value, unsigned base, int width)
{
	char *at = end;

	do
		*--at = "0123456789abcdef"[value % base];
	while (value /= base);
	if (base == 16) {
		*--at = 'x';
		*--at = '0';
	}
	while (end - at < width)
		*--at = ' ';
	return at;
}

void line_formatter_append(struct line_formatter *formatter, GString *out, uint32_t tid,
			   const struct tracerd_record *record)
{
	static const char kinds[][11] = {" instr    ", " read     ", " write    ", " prefetch ",
					 " flush    "};
	char buffer[80];
	char *end = buffer + sizeof(buffer);
	char *at = put_number(end, record->size, 10, BYTES_WIDTH);

	*--at = ' ';
	at = put_number(at, record->address, 16, ADDRESS_WIDTH) - (sizeof(*kinds) - 1);
	memcpy(at, kinds[record->kind], sizeof(*kinds) - 1);
	at = put_number(at, tid, 10, TID_WIDTH);
	g_string_append_len(out, at, end - at);
	g_string_append(out, tail_of(formatter, record->instruction));
}
