#include "client/report/analyses/numa/usage.h"

#include "client/report/analyses/numa/pages.h"

#define SMALL_PAGE (UINT64_C(1) << SMALL_PAGE_SHIFT)

struct first {
	const struct tracerd_instruction *instruction;
	const struct object *object;
	uint32_t thread;
};

void usage_init(struct page_usage *usage, struct trace *trace)
{
	usage->trace = trace;
	sparse_init(&usage->firsts, sizeof(struct first), "the table of pages");
	sparse_init(&usage->accesses, sizeof(uint64_t), "the accesses by page and thread");
}

/* The file has no column for a process, so equal addresses in several make one row. */
static void add_events(struct page_usage *usage, const struct tracerd_batch *batch,
		       const struct tracerd_record *access, uint64_t address, uint64_t events)
{
	uint64_t page = address >> SMALL_PAGE_SHIFT;
	struct first *first = SPARSE_AT(&usage->firsts, struct first, 0, page);

	if (!first->instruction)
		*first =
			(struct first){.instruction = access->instruction, .thread = batch->thread};
	/* A stack or a heap block is first touched before it is one, by the code that makes it. */
	if (!first->object || first->object->kind <= OBJECT_MAPPING)
		first->object = objects_at(usage->trace->objects, batch->space, address)->object;
	*SPARSE_AT(&usage->accesses, uint64_t, batch->thread, page) += events;
}

/* numalize sees each operand at its first byte, and each round of a rep as an operand. */
void usage_add(struct page_usage *usage, const struct tracerd_batch *batch,
	       const struct tracerd_record *access)
{
	uint64_t step = access->element_size;

	if (!step || !(access->instruction->flags & TRACERD_INSTRUCTION_REP)) {
		add_events(usage, batch, access, access->address, 1);
		return;
	}
	for (uint64_t done = 0; done < access->size;) {
		uint64_t address = access->address + done;
		uint64_t bytes = MIN(SMALL_PAGE - address % SMALL_PAGE, access->size - done);
		uint64_t rounds = (bytes + step - 1) / step;

		add_events(usage, batch, access, address, rounds);
		done += rounds * step;
	}
}

static void collect_page(void *numbers, G_GNUC_UNUSED uint32_t space, uint64_t number, void *first)
{
	if (((struct first *)first)->instruction)
		g_array_append_val(numbers, number);
}

/* numalize's readers know no quoting. */
static void append_field(GString *row, const char *text)
{
	g_autofree char *plain = g_strdelimit(g_strdup(text), ",\"", '_');

	g_string_append_c(row, ',');
	append_csv_field(row, plain);
}

static void append_place(GString *row, uint32_t thread, const struct place *place)
{
	g_autofree char *location = place && place->file
					    ? g_strdup_printf("%s:%u", place->file, place->line)
					    : g_strdup("unknown.loc");

	g_string_append_printf(row, ",%u", thread);
	append_field(row, location);
}

static void write_row(const struct page_usage *usage, uint64_t number, FILE *file)
{
	struct objects *objects = usage->trace->objects;
	const struct first *first = sparse_find(&usage->firsts, 0, number);
	const struct object *object = first->object;
	g_autoptr(GString) row = g_string_new("");

	g_string_printf(row, "%lu", number);
	append_place(row, object->thread, object_site(objects, object));
	append_place(row, first->thread, place_of(usage->trace->program, first->instruction));
	if (object->kind == OBJECT_STACK)
		g_string_append_printf(row, ",Stack.T%u", object->thread);
	else if (object->kind == OBJECT_GLOBAL && object->size >= SMALL_PAGE)
		append_field(row, object_name(objects, object));
	else
		append_field(row, "unknown.name");
	for (uint32_t thread = 0; thread < usage->threads; thread++) {
		const uint64_t *count = sparse_find(&usage->accesses, thread, number);

		g_string_append_printf(row, ",%lu", count ? *count : 0);
	}
	fprintf(file, "%s\n", row->str);
}

void usage_write_csv(void *context, FILE *file)
{
	const struct page_usage *usage = context;
	g_autoptr(GArray) numbers = g_array_new(false, false, sizeof(uint64_t));

	fputs("page.address,alloc.thread,alloc.location,firsttouch.thread,firsttouch.location,"
	      "structure.name",
	      file);
	for (uint32_t thread = 0; thread < usage->threads; thread++)
		fprintf(file, ",T%u", thread);
	fputc('\n', file);
	sparse_visit(&usage->firsts, collect_page, numbers);
	SORT_NUMBERS(numbers);
	for (size_t i = 0; i < numbers->len; i++)
		write_row(usage, g_array_index(numbers, uint64_t, i), file);
}
