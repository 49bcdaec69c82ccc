#include "client/report/analyses/numa/numa.h"

#include "client/report/framework/machine/machine.h"
#include "client/report/framework/numalize.h"

#include <sys/mman.h>
#include <sys/syscall.h>

/* The kernel returns errors as the last 4095 numbers. */
#define FIRST_ERROR ((uint64_t)-4095)
/* The most that one call reads: the kernel's MAX_RW_COUNT. */
#define LONGEST_READ 0x7ffff000

static char *bind_text, *page_size_text;
static bool bind_close;
static uint64_t page_size = 1 << SMALL_PAGE_SHIFT;

static const GOptionEntry options[] = {
	OPTION_TOPOLOGY,
	{"bind", 0, 0, G_OPTION_ARG_STRING, &bind_text,
	 "In a replay, deal threads to the nodes (spread, the default) or fill each (close)",
	 "HOW"},
	{"page-size", 0, 0, G_OPTION_ARG_STRING, &page_size_text,
	 "In a replay, place pages of this size, such as 2M", "SIZE"},
	OPTION_NUMALIZE,
	OPTION_INTERVAL("With --numalize, write a file for each interval"),
	OPTION_TOP,
	{0},
};

struct span {
	uint64_t start, length;
};

struct call {
	uint64_t number, arguments[6];
	bool open;
	/* A call is blamed on the thread's latest access, which lies in the same wrapper. */
	const struct tracerd_instruction *near;
};

static bool configure(G_GNUC_UNUSED struct analysis *self, GError **error)
{
	bind_close = bind_text && !g_ascii_strcasecmp(bind_text, "close");
	if (bind_text && !bind_close && g_ascii_strcasecmp(bind_text, "spread"))
		return fail(error, ERROR_USAGE, "--bind takes spread or close, not '%s'",
			    bind_text);
	if ((bind_text || page_size_text) && !settings.topology_text)
		return fail(error, ERROR_USAGE, "--bind and --page-size need --topology");
	return option_power_of_two("--page-size", page_size_text, 1 << SMALL_PAGE_SHIFT, &page_size,
				   error);
}

static void note_unseen_run(struct numa *numa)
{
	numa->is_behind = numa->replay_nodes;
	if (settings.topology)
		trace_warn(numa->trace,
			   "the trace covers only a part of the run, so a replay cannot "
			   "place memory that was mapped before: it is unknown");
}

/* Any page of what is mapped now may have had its first touch. */
static void catch_up(struct numa *numa, uint32_t space)
{
	GTree **unseen = DENSE_AT(&numa->unseen, GTree *, space);
	GTree *mapped = program_space(numa->trace->program, space)->mapped;

	*unseen = *unseen ?: address_tree_new(g_free);
	for (GTreeNode *node = g_tree_node_first(mapped); node; node = g_tree_node_next(node))
		ranges_set(*unseen, *(const struct range *)value_of(node));
	numa->is_behind = false;
}

static GTree *unseen_in(struct numa *numa, uint32_t space)
{
	return space < numa->unseen.count ? *DENSE_AT(&numa->unseen, GTree *, space) : NULL;
}

static void *start(struct trace *trace, GError **error)
{
	struct topology *topology = trace_topology(trace);

	if (!topology) {
		fail(error, ERROR_UNSUPPORTED,
		     "the trace does not describe its machine; give one with --topology");
		return NULL;
	}
	if (settings.topology && (!trace->exact || trace->bursts)) {
		fail(error, ERROR_UNSUPPORTED,
		     "a replay needs every first touch, which only an exact trace has");
		return NULL;
	}
	if (!numalize_prepare(trace, error))
		return NULL;

	struct numa *numa = SCOPE_NEW(struct numa, 1);
	bool forecast = settings.forecast_numa && !settings.topology && topology->node_count == 1 &&
			trace->exact && !trace->bursts;
	bool replay = settings.topology || forecast;

	if (forecast && !(topology = OWNED(machine_load("2x1", error), topology_free)))
		return NULL;
	numa->trace = trace;
	numa->topology = topology;
	numa->replay_nodes = replay ? SCOPE_ARRAY(uint32_t) : NULL;
	for (uint32_t node = 0; replay && node < topology->node_count; node++)
		for (uint32_t i = 0;
		     i < MIN(topology->nodes[node].cpus->len, bind_close ? UINT_MAX : 1); i++)
			g_array_append_val(numa->replay_nodes, node);
	numa_counts_init(&numa->counts, numa->topology);
	pages_init(&numa->pages, &numa->counts, replay, __builtin_ctzll(page_size));
	bindings_init(&numa->bindings, numa->topology);
	usage_init(&numa->usage, trace);
	node_caches_init(&numa->caches, trace, topology);
	if (!json_is_true(json_object_get(trace->header, "launched"))) {
		note_unseen_run(numa);
		if (!replay && numa->topology->node_count > 1)
			DENSE_AT(&numa->not_asked, struct span, 0)->length = UINT64_MAX;
	}
	return numa;
}

uint32_t numa_pinned_node(struct numa *numa, uint32_t thread)
{
	if (numa->replay_nodes)
		return g_array_index(numa->replay_nodes, uint32_t,
				     thread % numa->replay_nodes->len);
	return DENSE_AT(&numa->bindings.by_thread, struct binding, thread)->pinned_node;
}

static struct reference reference_by(struct numa *numa, const struct tracerd_batch *batch)
{
	struct reference reference = {
		.thread = batch->thread,
		.cpu_node = numa->replay_nodes ? TOPOLOGY_NO_NODE
					       : topology_node_of_cpu(numa->topology, batch->cpu),
		.pinned_node = numa_pinned_node(numa, batch->thread),
	};

	if (reference.pinned_node != TOPOLOGY_NO_NODE)
		reference.cpu_node = reference.pinned_node;
	return reference;
}

static bool is_not_asked(struct numa *numa, uint32_t space, uint64_t address)
{
	const struct span *span = DENSE_AT(&numa->not_asked, struct span, space);

	return address - span->start < span->length;
}

static void touch(struct numa *numa, const struct tracerd_batch *batch, struct reference *reference,
		  const struct object *object, uint64_t address, uint64_t size, bool write,
		  uint64_t accesses)
{
	GTree *unseen = unseen_in(numa, batch->space);
	/* A sample is hardly ever a page's first touch, nor is a write to what may be present. */
	struct placing placing = {
		.write = write && numa->trace->exact && !numa->trace->bursts &&
			 !is_not_asked(numa, batch->space, address),
	};

	if (placing.write && pages_is_fresh(&numa->pages, batch->space, address)) {
		uint32_t policy = bindings_policy(&numa->bindings, batch, address);

		placing.pinned = reference->pinned_node != TOPOLOGY_NO_NODE || policy_pins(policy);
		placing.interleaved = policy_interleaves(policy);
	}
	/* Findings go by the address alone: two functions have two names for one array. */
	reference->object = object->index;
	reference->flags = (object->kind == OBJECT_STACK ? REFERENCE_STACK : 0) |
			   (object->kind == OBJECT_HEAP ? REFERENCE_HEAP : 0);
	if (reaches_memory(&numa->caches, reference->cpu_node, batch->space, object, address, size))
		reference->flags |= REFERENCE_MEMORY;
	if (unseen && pages_is_fresh(&numa->pages, batch->space, address) &&
	    ranges_at(unseen, address))
		numa_counts_add(&numa->counts, reference, TOPOLOGY_NO_NODE, accesses, 0);
	else
		pages_touch(&numa->pages, batch->space, address, reference, placing, accesses);
}

/* If counted, it is one access for each cache line. */
static void touch_range(struct numa *numa, const struct tracerd_batch *batch,
			struct reference *reference, const struct tracerd_record *range,
			bool counted)
{
	const uint64_t page = 1 << SMALL_PAGE_SHIFT, line = numa->trace->line_size;
	/* The field that an instruction has told of holds up to the end of its object. */
	const struct extent *first =
		counted ? objects_at(numa->trace->objects, batch->space, range->address) : NULL;

	for (uint64_t done = 0, bytes; done < range->size; done += bytes) {
		uint64_t address = range->address + done;

		bytes = MIN(page - address % page, range->size - done);
		const struct extent *extent =
			objects_at(numa->trace->objects, batch->space, address);

		if (!first || extent != first)
			reference->field = extent->object->index;
		touch(numa, batch, reference, extent->object, address, bytes,
		      range->kind == TRACERD_WRITE,
		      counted ? (address + bytes - 1) / line - address / line + 1 : 0);
	}
}

static void follow_access(struct numa *numa, const struct tracerd_batch *batch,
			  struct reference *reference, const struct tracerd_record *access,
			  bool counted)
{
	const struct object *field = field_of(numa->trace->objects, batch, access);

	if (G_UNLIKELY(numa->is_behind))
		catch_up(numa, batch->space);
	counted = counted && selects_access(numa->trace, access->instruction, field);
	reference->instruction = access->instruction->index;
	*DENSE_AT(&numa->instructions, const void *, reference->instruction) = access->instruction;
	reference->field = field->index;
	if (access->size > numa->trace->line_size)
		touch_range(numa, batch, reference, access, counted);
	else
		touch(numa, batch, reference,
		      objects_of(numa->trace->objects, batch, access)->object, access->address, 1,
		      access->kind == TRACERD_WRITE, counted);
	if (settings.numalize && counted)
		usage_add(&numa->usage, batch, access);
}

static void unmap(struct numa *numa, uint32_t space, uint64_t start, uint64_t length)
{
	GTree *unseen = unseen_in(numa, space);

	if (unseen)
		ranges_set(unseen, (struct range){start, end_of(start, length), NULL});
	pages_drop(&numa->pages, space, start, length);
	bindings_unmap(&numa->bindings, space, start, length);
}

/* The calls that place, move or discard pages. */
static void follow_return(struct numa *numa, const struct tracerd_batch *batch,
			  const struct call *call, uint64_t result)
{
	const uint64_t *argument = call->arguments;
	struct reference reference = reference_by(numa, batch);
	struct tracerd_record filled = {.kind = TRACERD_WRITE, .address = argument[1]};

	switch (call->number) {
	case SYS_read:
	case SYS_pread64:
	case SYS_recvfrom:
		filled.size = call->near && result <= LONGEST_READ ? MIN(result, argument[2]) : 0;
		reference.instruction = call->near ? call->near->index : 0;
		touch_range(numa, batch, &reference, &filled, false);
		break;
	case SYS_mmap:
		unmap(numa, batch->space, result, argument[1]);
		break;
	case SYS_mremap:
		if (argument[2] < argument[1])
			unmap(numa, batch->space, argument[0] + argument[2],
			      argument[1] - argument[2]);
		if (result != argument[0])
			pages_move(&numa->pages, batch->space, argument[0], argument[1], result);
		break;
	case SYS_madvise:
		if (argument[2] == MADV_DONTNEED)
			pages_drop(&numa->pages, batch->space, argument[0], argument[1]);
		break;
	default:
		break;
	}
}

/* The first write to such a page makes a copy on the writer's node. */
static bool is_copied_on_write(struct program *program, uint32_t space, uint64_t address)
{
	const struct range *range = ranges_at(program_space(program, space)->mapped, address);
	const struct tracerd_mapping *mapping = range ? range->value : NULL;

	return mapping && mapping->inode && !(mapping->flags & TRACERD_MAPPING_SHARED);
}

static void follow_placement(struct numa *numa, uint32_t space, const uint64_t *field)
{
	uint32_t node = topology_find_node(numa->topology, field[2]);

	if (numa->replay_nodes)
		return;
	if (field[2] == TRACERD_NODE_NOT_ASKED)
		*DENSE_AT(&numa->not_asked, struct span, space) = (struct span){field[0], field[1]};
	if (node == TOPOLOGY_NO_NODE)
		return;

	uint64_t moved = pages_place(&numa->pages, space, field[0], field[1], node, field[3],
				     numa->windows || is_not_asked(numa, space, field[0]));

	if (moved && !is_copied_on_write(numa->trace->program, space, field[0]))
		numa->migrated += moved;
}

static void follow_event(struct numa *numa, const struct tracerd_batch *batch, struct call *call,
			 const struct tracerd_record *record)
{
	const uint64_t *field = record->event->fields;

	bindings_follow(&numa->bindings, batch, record);
	switch (record->kind) {
	case TRACERD_SYSCALL:
		call->open = field[7] == TRACERD_ABI_X86_64;
		call->number = field[0];
		memcpy(call->arguments, field + 1, sizeof(call->arguments));
		break;
	case TRACERD_SYSCALL_RETURN:
		if (call->open && call->number == field[0] && field[1] < FIRST_ERROR)
			follow_return(numa, batch, call, field[1]);
		call->open = false;
		break;
	case TRACERD_UNMAP:
		if (!call->open || call->number != SYS_mremap)
			unmap(numa, batch->space, field[0], field[1]);
		break;
	case TRACERD_MEMORY_POLICY:
		if (policy_pins(field[0]))
			pages_pin(&numa->pages, batch->space, field[1], field[2]);
		break;
	case TRACERD_PLACEMENT:
		follow_placement(numa, batch->space, field);
		break;
	case TRACERD_WINDOW_START:
		numa->windows = true;
		note_unseen_run(numa);
		break;
	case TRACERD_ALLOCATE:
		numa->allocations = true;
		break;
	default:
		break;
	}
}

/* What a filter leaves out still places pages. */
static void follow(struct numa *numa, const struct tracerd_batch *batch, bool counted)
{
	struct call *call = DENSE_AT(&numa->calls, struct call, batch->thread);

	bindings_of(&numa->bindings, batch);

	struct reference reference = reference_by(numa, batch);

	FOR_EACH_RECORD (record, batch) {

		if (record_is_read_or_write(record)) {
			follow_access(numa, batch, &reference, record, counted);
			call->near = record->instruction;
		} else if (record_is_event(record)) {
			follow_event(numa, batch, call, record);
			reference = reference_by(numa, batch);
		}
	}
}

static bool write_pages(struct numa *numa, GError **error)
{
	numa->usage.threads = numa->trace->program->thread_count;
	return numalize_write(numa->trace, settings.interval ? numa->interval++ : NUMALIZE_WHOLE,
			      "page.csv", usage_write_csv, &numa->usage, error);
}

static bool consume(void *state, const struct tracerd_batch *batch, GError **error)
{
	struct numa *numa = state;

	while (settings.numalize && settings.interval &&
	       batch->time / settings.interval > numa->interval)
		if (!numalize_check_interval(batch->time, error) || !write_pages(numa, error))
			return false;
	follow(numa, batch, true);
	return true;
}

static void skip(void *state, const struct tracerd_batch *batch)
{
	follow(state, batch, false);
}

static void settle(struct numa *numa)
{
	pages_finish(&numa->pages);
	node_caches_find_movable(&numa->caches, &numa->movable);
}

static void scale(void *state, struct scaler *scaler)
{
	struct numa *numa = state;
	struct numa_counts *counts = &numa->counts;
	size_t side = numa->topology->node_count + 1;

	if (scaler->is_last && scaler->action == SCALER_ADDS)
		settle(numa);
	SCALE_DENSE(scaler, &counts->by_thread, struct numa_row);
	SCALE_DENSE(scaler, &counts->by_instruction, struct numa_row);
	SCALE_DENSE(scaler, &counts->by_object, struct numa_row);
	SCALE_DENSE(scaler, &counts->by_field, struct numa_row);
	SCALE_DENSE(scaler, &counts->object_nodes, struct object_node);
	scale_counters(scaler, counts->matrix, side * side * sizeof(uint64_t));
}

static json_t *finish(void *state, GError **error)
{
	struct numa *numa = state;

	if (settings.numalize && !write_pages(numa, error))
		return NULL;
	if (!numa->trace->bursts)
		settle(numa);
	return numa_result(numa);
}

struct analysis numa_analysis = {
	.name = "numa",
	.summary = "Local and remote accesses, first touch and page placement",
	.flags = ANALYSIS_OBJECTS | ANALYSIS_ESTIMATES | ANALYSIS_WORK | ANALYSIS_NARROWS,
	.sort_keys = (const char *const[]){"memory.remote", "memory.local", "accesses", "local",
					   "remote", "unknown", "firstTouch", "unpinnedFirstTouch",
					   NULL},
	.options = options,
	.configure = configure,
	.want = TRACERD_WANT_ACCESSES | TRACERD_WANT_EVENTS,
	.start = start,
	.consume = consume,
	.skip = skip,
	.scale = scale,
	.finish = finish,
	.print = numa_print,
	.totals = (const char *const[]){"accesses", "local", "remote", "unknown", NULL},
};
