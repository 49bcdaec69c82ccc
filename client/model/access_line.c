#include "client/model/access_line.h"

#include "client/model/places.h"
#include "client/model/x86/syscall_names.h"

#include <inttypes.h>

#define TID_WIDTH 7
#define ADDRESS_WIDTH 14
#define BYTES_WIDTH 3

/* The pc, then "function file.c:12", or as much of that as is known, down to "libc.so.6+0x1234". */
static char *format_tail(struct program *program, const struct tracerd_mapping *mapping,
			 uint64_t pc)
{
	struct module *module = program_module(program, mapping);
	const struct source_frame *frame = location_own_frame(module_locate(module, pc));
	g_autofree char *generated = module ? NULL : generated_code_name(program, mapping, pc);
	g_autoptr(GString) tail = g_string_new(NULL);

	g_string_printf(tail, "  0x%" PRIx64 " %s", pc, frame->function ?: generated ?: "?");
	if (frame->file)
		g_string_append_printf(tail, " %s:%u", base_name(frame->file), frame->line);
	else if (module)
		g_string_append_printf(tail, " %s+0x%" PRIx64, module_name(module),
				       pc - module_bias(module));
	else if (mapping && *mapping->path)
		g_string_append_printf(tail, " %s", mapping->path);
	return escape_text(tail->str);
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

static void append_head(GString *out, uint32_t tid, const struct tracerd_record *record)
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
}

void append_access_line(GString *out, struct program *program, struct dense *tails, uint32_t tid,
			const struct tracerd_record *record)
{
	const struct tracerd_instruction *instruction = record->instruction;
	char **tail = DENSE_AT(tails, char *, instruction->index);

	append_head(out, tid, record);
	if (!*tail)
		*tail = OWNED(format_tail(program, instruction->mapping, instruction->pc), g_free);
	g_string_append(out, *tail);
}

void append_kernel_line(GString *out, struct program *program, const struct tracerd_batch *batch,
			const uint64_t *fields)
{
	g_autofree char *tail =
		format_tail(program, program_code_at(program, batch->space, fields[6]), fields[6]);
	g_autofree char *call = syscall_name(fields[3], TRACERD_ABI_X86_64);

	append_head(
		out, batch->tid,
		&(struct tracerd_record){fields[2] == TRACERD_WRITE ? TRACERD_WRITE : TRACERD_READ,
					 .address = fields[0], fields[1]});
	g_string_append_printf(out, "%s  (by the kernel, in %s)", tail, call);
}

char *put_value(char *at, const struct tracerd_batch *batch, const struct tracerd_record *access)
{
	const struct tracerd_record *last = access;

	while (last + 1 < batch->records + batch->count && last[1].kind == TRACERD_VALUE)
		last++;
	if (last > access)
		at = put_text(at, "0x");
	for (; last > access; last--)
		at = put_hex(at, last->value, 2 * (int)last->size);
	return at;
}

void append_value(GString *out, const struct tracerd_batch *batch,
		  const struct tracerd_record *access)
{
	char text[VALUE_ROOM], *end = put_value(text, batch, access);

	if (end > text)
		g_string_append_len(g_string_append(out, "  = "), text, end - text);
}
