#include "client/model/history/provenance.h"

#include "client/model/events.h"
#include "client/model/history/history.h"
#include "client/model/history/slice.h"
#include "client/model/objects.h"

#include <fcntl.h>

#define KEPT_RECORDS ((size_t)1 << 18)
#define MOST_CRASHES 4

struct inquiry {
	json_t *crash;
	uint32_t thread, space;
	struct slice slice;
	struct past_access writes[SLICE_LOADS];
	uint64_t write_numbers[SLICE_LOADS]; /* 0 unless it is the crashing thread's */
	json_t *steps[SLICE_LOADS];
	bool is_on_stack[SLICE_LOADS];
};

typedef void pass(struct inquiry *inquiry, struct tracerd_reader *reader, struct program *program);

static void run_pass(int fd, uint32_t want, pass *take, struct inquiry *inquiry)
{
	const struct tracerd_options options = {sizeof(options), .want = want};
	struct tracerd_reader *reader;

	if (tracerd_reader_open(fd, &options, &reader) == TRACERD_OK) {
		SCOPE_UNTIL_RETURN;

		take(inquiry, reader, program_new(reader, NULL, NULL));
	}
	tracerd_reader_close(reader);
}

/* A fault that went to a handler lies further back than its report. */
static bool is_the_fault(const json_t *crash, const struct tracerd_record *record)
{
	if (!json_at(crash, "handled"))
		return record->kind == TRACERD_CRASH;
	return record->kind == TRACERD_SIGNAL &&
	       record->event->fields[0] == json_count_at(crash, "signal") &&
	       record->event->fields[2] == json_count_at(crash, "pc") && record->event->fields[4];
}

static void cut_slice(struct inquiry *inquiry, struct program *program, struct last_records last)
{
	uint64_t pc = json_count_at(inquiry->crash, "pc");
	bool has_jumped = !json_at(inquiry->crash, "instruction");
	size_t size = 0;
	const uint8_t *bytes =
		module_bytes(program_module_at(program, inquiry->space, pc), pc, &size);
	bool is_return =
		!has_jumped && g_str_has_prefix(json_text_at(inquiry->crash, "instruction"), "ret");
	struct effect fault;

	inquiry->slice.count = 0;
	if (has_jumped || (bytes && effect_decode(bytes, size, &fault)))
		slice_find(&inquiry->slice, last, has_jumped ? NULL : &fault, is_return,
			   json_count_at(inquiry->crash, "stack_pointer"));
}

static void find_loads(struct inquiry *inquiry, struct tracerd_reader *reader,
		       struct program *program)
{
	struct tracerd_record *kept = SCOPE_NEW(struct tracerd_record, 2 * KEPT_RECORDS);
	struct last_records last = {.records = kept};
	uint64_t tid = json_count_at(inquiry->crash, "tid");
	const struct tracerd_batch *batch;

	while (tracerd_reader_next(reader, &batch) == TRACERD_OK) {
		for (size_t i = 0; (batch->events || batch->tid == tid) && i < batch->count; i++) {
			const struct tracerd_record *record = &batch->records[i];

			if (record_is_event(record) && record->kind <= TRACERD_MAP)
				program_follow(program, batch, record);
			if (batch->tid != tid)
				continue;
			if (record->kind == TRACERD_THREAD_START)
				last.count = last.accesses = 0;
			if (record_is_event(record) && is_the_fault(inquiry->crash, record)) {
				inquiry->thread = batch->thread;
				inquiry->space = batch->space;
				cut_slice(inquiry, program, last);
			}
			if (record_is_event(record))
				continue;
			if (last.count == 2 * KEPT_RECORDS)
				memmove(kept, kept + KEPT_RECORDS,
					(last.count = KEPT_RECORDS) * sizeof(*kept));
			kept[last.count++] = *record;
			last.accesses += record_is_read_or_write(record);
		}
	}
}

static json_t *describe_step(struct inquiry *inquiry, struct program *program, unsigned number)
{
	uint64_t address = inquiry->slice.loads[number].address;
	const struct past_access *write = &inquiry->writes[number];
	g_autofree char *name = address_name(program, inquiry->space, address);

	inquiry->is_on_stack[number] =
		objects_at(program->objects, inquiry->space, address)->object->kind == OBJECT_STACK;
	return json_pack("{soso*so*}", "address", json_address(address), "object",
			 name ? json_text(name) : NULL, "written",
			 write->time >= history_begins(program)
				 ? past_access_to_json(program, write)
				 : NULL);
}

/* `done` is how many accesses the crashing thread has made before this record. Returns how many
 * loads are still to come. */
static unsigned take_record(struct inquiry *inquiry, struct program *program,
			    const struct tracerd_batch *batch, const struct tracerd_record *record,
			    uint64_t done)
{
	bool is_own = batch->thread == inquiry->thread;
	unsigned left = 0;

	for (unsigned i = 0; i < inquiry->slice.count; i++) {
		const struct slice_load *load = &inquiry->slice.loads[i];

		if (!inquiry->steps[i] && is_own && done + 1 >= load->number &&
		    (record->kind == TRACERD_READ || is_the_fault(inquiry->crash, record)))
			inquiry->steps[i] = describe_step(inquiry, program, i);
		if (inquiry->steps[i])
			continue;
		left++;
		if (record_touches(record, load->address, sizeof(uint64_t)) &&
		    record_writes(record)) {
			past_access_take(&inquiry->writes[i], program, batch, record);
			inquiry->write_numbers[i] =
				is_own && !record_is_event(record) ? done + 1 : 0;
		}
	}
	return left;
}

static void find_writes(struct inquiry *inquiry, struct tracerd_reader *reader,
			struct program *program)
{
	const struct tracerd_batch *batch;
	uint64_t done = 0, first_load = UINT64_MAX;

	objects_new(program);
	FOR_EACH_ITEM (const struct slice_load, load, inquiry->slice.loads, inquiry->slice.count)
		first_load = MIN(first_load, load->number);
	while (tracerd_reader_next(reader, &batch) == TRACERD_OK) {
		FOR_EACH_RECORD (record, batch) {
			if (batch->space == inquiry->space &&
			    (record->kind != TRACERD_READ || done + 1 >= first_load) &&
			    !take_record(inquiry, program, batch, record, done))
				return;
			if (event_changes_program(record))
				program_follow(program, batch, record);
			if (!record_is_read_or_write(record))
				continue;
			done += batch->thread == inquiry->thread;
			if (access_changes_calls(record))
				calls_follow(program, batch->thread, record);
		}
	}
}

/* Where another thread or the kernel has written in between, the way further back is not the
 * value's. */
static void add_steps(struct inquiry *inquiry, json_t *steps, int parent, unsigned depth)
{
	for (int i = parent + 1; i < (int)inquiry->slice.count; i++) {
		const struct slice_load *load = &inquiry->slice.loads[i];
		bool is_own = load->store && load->store == inquiry->write_numbers[i];
		bool is_shown = !(is_own && load->is_spill);

		if (load->parent != parent || !inquiry->steps[i])
			continue;
		json_set_count(inquiry->steps[i], "depth", depth);
		if (is_shown)
			json_array_append(steps, inquiry->steps[i]);

		size_t before = json_array_size(steps);

		if (is_own)
			add_steps(inquiry, steps, i,
				  depth + (is_shown && !inquiry->is_on_stack[i]));
		if (inquiry->is_on_stack[i] && json_array_size(steps) > before)
			json_object_set_new(inquiry->steps[i], "passed_on", json_true());
	}
}

static void inquire(int fd, json_t *crash)
{
	g_autofree struct inquiry *inquiry = g_new0(struct inquiry, 1);
	g_autoptr(json_t) steps = json_array();

	inquiry->crash = crash;
	run_pass(fd, TRACERD_WANT_INSTRUCTIONS | TRACERD_WANT_ACCESSES | TRACERD_WANT_EVENTS,
		 find_loads, inquiry);
	if (inquiry->slice.count)
		run_pass(fd, TRACERD_WANT_ACCESSES | TRACERD_WANT_EVENTS, find_writes, inquiry);
	add_steps(inquiry, steps, -1, 0);
	if (json_array_size(steps))
		json_object_set(crash, "provenance", steps);
	for (unsigned i = 0; i < SLICE_LOADS; i++)
		json_decref(inquiry->steps[i]);
}

void provenance_add(const char *path, json_t *findings)
{
	AUTO_CLOSE int fd =
		g_file_test(path, G_FILE_TEST_IS_REGULAR) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	unsigned left = MOST_CRASHES;

	FOR_EACH_JSON (finding, findings) {
		if (fd < 0 || !left || !g_str_equal(json_text_at(finding, "kind"), "crash") ||
		    !json_at(finding, "address") ||
		    g_str_equal(json_text_at(finding, "cause"), "stack-overflow"))
			continue;
		inquire(fd, finding);
		left--;
	}
}
