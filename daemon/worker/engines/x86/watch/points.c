#include "daemon/worker/engines/x86/watch/points.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <string.h>

#define LARGEST_RING (4 << 20)
#define SHALLOW_STACK 256
#define LONE_STACK 1024 /* without a twin */
#define DEEP_STACK 8192
/* A twin doubles the cost of a hit, so it rests once this many have come in this time. */
#define STORM_HITS 4096
#define STORM_NS 400000000
#define TWIN_REST_NS 2000000000
#define TWIN_RING_FRACTION 4
#define FEWEST_HITS_PER_RING 4096
#define FEWEST_STACKS_PER_RING 4

bool pieces_from_list(const struct watch_list *list, struct pieces *pieces, GError **error)
{
	*pieces = (struct pieces){0};
	for (unsigned i = 0; i < list->count; i++) {
		for (struct watch_range rest = list->ranges[i]; rest.length;) {
			if (pieces->count == DEBUG_REGISTERS)
				return fail(error, ERROR_UNSUPPORTED,
					    "the watched ranges need more than the CPU's %d debug "
					    "registers; --mode exact --watch takes any length",
					    DEBUG_REGISTERS);

			struct watch_range *piece = &pieces->at[pieces->count++];

			*piece = rest;
			piece->length = debug_piece_length(rest.start, rest.length);
			rest.start += piece->length;
			rest.length -= piece->length;
		}
	}
	return true;
}

struct points *points_new(struct thread *thread, GError **error)
{
	g_autofree struct points *points = g_new0(struct points, 1);
	struct ring_limits limits = {MIN(ring_share(thread->tracer), LARGEST_RING), 1};
	/* It wakes us early, as the rest of the ring has to last until we get a CPU. */
	struct perf_event_attr wanted = {.type = PERF_TYPE_SOFTWARE,
					 .config = PERF_COUNT_SW_DUMMY,
					 .watermark = true,
					 .wakeup_watermark = limits.size / 16};

	for (unsigned i = 0; i < DEBUG_REGISTERS; i++)
		points->at[i].event = points->at[i].twin = EVENT_CLOSED;
	if (!perf_buffer_open(&points->buffer, thread, wanted, limits, error))
		return NULL;
	event_enable(&points->buffer.owner);
	return g_steal_pointer(&points);
}

static void close_point(struct points *points, struct point *point)
{
	if (point->event.fd < 0)
		return;
	event_disable(&point->event);
	collector_drain(points->buffer.collector);
	perf_buffer_close_event(&points->buffer, &point->event);
	event_close(&point->twin, points->buffer.thread);
}

void points_free(struct points *points)
{
	for (unsigned i = 0; i < DEBUG_REGISTERS; i++)
		event_disable(&points->at[i].event);
	collector_drain(points->buffer.collector);
	for (unsigned i = 0; i < DEBUG_REGISTERS; i++)
		close_point(points, &points->at[i]);
	perf_buffer_close(&points->buffer);
	g_free(points);
}

static struct perf_event_attr watchpoint(const struct watch_range *piece, uint32_t stack_size)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_BREAKPOINT,
		/* The CPU cannot watch reads alone. */
		.bp_type = piece->reads ? HW_BREAKPOINT_RW : HW_BREAKPOINT_W,
		.bp_addr = piece->start,
		.bp_len = piece->length,
		.sample_period = 1,
		.sample_stack_user = stack_size,
	};
}

/* Opened after its point, it traps after it too. Without one, stacks are only shallower. */
static void open_twin(struct points *points, struct point *point)
{
	struct perf_buffer *buffer = &points->buffer;
	struct ring_limits limits = {buffer->owner.ring.size / TWIN_RING_FRACTION,
				     FEWEST_STACKS_PER_RING};

	if (limits.size / FEWEST_STACKS_PER_RING < LONE_STACK ||
	    !event_open_with_ring(&point->twin, buffer->thread,
				  watchpoint(&point->piece, DEEP_STACK), limits, NULL))
		return;
	collector_listen(buffer->collector, &point->twin);
	event_enable(&point->twin);
}

static bool open_point(struct points *points, struct point *point, uint32_t stack_size,
		       GError **error)
{
	struct perf_buffer *buffer = &points->buffer;
	uint32_t affordable = MIN(stack_size, buffer->owner.ring.size / 64);

	if (event_open_into(&point->event, buffer->thread, watchpoint(&point->piece, affordable),
			    &buffer->owner, NULL, error))
		return true;
	if (errno == ENOSPC)
		g_prefix_error(error, "another tool holds the debug registers that this needs, or "
				      "the machine has none; --mode exact --watch needs none: ");
	return false;
}

static bool is_same(const struct watch_range *a, const struct watch_range *b)
{
	return a->start == b->start && a->length == b->length && a->index == b->index;
}

static bool is_wanted(const struct pieces *pieces, const struct point *point)
{
	for (unsigned i = 0; i < pieces->count; i++)
		if (is_same(&pieces->at[i], &point->piece))
			return true;
	return false;
}

/* The open point of this piece, or else a closed one. */
static struct point *point_for(struct points *points, const struct watch_range *piece)
{
	struct point *found = NULL;

	for (struct point *point = points->at; point < points->at + DEBUG_REGISTERS; point++)
		if (point->event.fd < 0 ? !found : is_same(&point->piece, piece))
			found = point;
	return found;
}

bool points_set(struct points *points, const struct pieces *pieces, GError **error)
{
	bool has_twins = 2 * pieces->count <= DEBUG_REGISTERS;
	size_t roomy = points->buffer.owner.ring.size / FEWEST_HITS_PER_RING;
	uint32_t stack_size = has_twins ? CLAMP(roomy, SHALLOW_STACK, LONE_STACK) : LONE_STACK;
	struct point *const end = points->at + DEBUG_REGISTERS;

	for (struct point *point = points->at; point < end; point++) {
		if (!is_wanted(pieces, point))
			close_point(points, point);
		if (!has_twins)
			event_close(&point->twin, points->buffer.thread);
	}
	for (unsigned i = 0; i < pieces->count; i++) {
		struct point *point = point_for(points, &pieces->at[i]);

		if (point->event.fd >= 0)
			continue;
		point->piece = pieces->at[i];
		if (!open_point(points, point, stack_size, error))
			return false;
	}
	for (struct point *point = points->at; point < end; point++) {
		if (has_twins && point->event.fd >= 0 && point->twin.fd < 0)
			open_twin(points, point);
		event_enable(&point->event);
	}
	return true;
}

static bool is_twin(const struct perf_sample *deep, const struct perf_sample *shallow)
{
	return memcmp(&deep->regs, &shallow->regs, sizeof(deep->regs)) == 0 &&
	       deep->stack_size >= shallow->stack_size &&
	       memcmp(deep->stack, shallow->stack, shallow->stack_size) == 0;
}

/* Leaves the twin's record in its ring, where the sample then points, until the next hit. */
static void deepen(struct point *point, struct perf_sample *sample)
{
	static union record_buffer buffer;
	struct perf_ring *ring = &point->twin.ring;
	struct perf_sample deep;

	for (uint64_t head = perf_ring_head(ring); ring->tail != head; perf_ring_advance(ring)) {
		if (!record_parse_sample(perf_ring_record(ring, ring->tail, &buffer),
					 SAMPLE_BASIC_FIELDS, &deep) ||
		    deep.time_ns < sample->time_ns)
			continue;
		if (is_twin(&deep, sample)) {
			sample->stack = deep.stack;
			sample->stack_size = deep.stack_size;
		}
		return;
	}
}

static void pace_twin(struct point *point, uint64_t now_ns)
{
	if (point->twin_rests_until_ns && now_ns > point->twin_rests_until_ns) {
		point->twin_rests_until_ns = 0;
		event_enable(&point->twin);
	}
	if (now_ns - point->counted_since_ns > STORM_NS) {
		point->counted_since_ns = now_ns;
		point->hits = 0;
	}
	if (++point->hits != STORM_HITS)
		return;
	if (!point->twin_rests_until_ns)
		event_disable(&point->twin);
	point->twin_rests_until_ns = now_ns + TWIN_REST_NS;
}

const struct point *points_claim(struct points *points, struct perf_sample *sample)
{
	unsigned index = 0;

	while (index < DEBUG_REGISTERS && points->at[index].event.id != sample->id)
		index++;
	if (index == DEBUG_REGISTERS)
		return NULL;

	bool repeats = !(points->last_points >> index & 1) &&
		       memcmp(&points->last_regs, &sample->regs, sizeof(sample->regs)) == 0;

	points->last_regs = sample->regs;
	points->last_points = (repeats ? points->last_points : 0) | 1 << index;
	pace_twin(&points->at[index], sample->time_ns);
	deepen(&points->at[index], sample);
	return repeats ? NULL : &points->at[index];
}
