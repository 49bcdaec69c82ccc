#include "daemon/worker/engines/x86/translate/log/rings.h"

#include "common/cleanup.h"
#include "daemon/worker/engines/x86/translate/log/segment.h"

#include <string.h>

/* An encoder with nothing to do sleeps twice as long each time. A full ring wakes it. */
#define SHORTEST_NAP_US 50
#define LONGEST_NAP_US 50000
#define LONGEST_DOZE_US (10 * G_USEC_PER_SEC)
#define BUSY_SEGMENTS 3
#define LINE_WORDS 8
#define WORDS_PER_SAMPLE (256 * 1024)
/* A gap between windows is worth a change to counting code if it is this long. */
#define LONG_GAP (UINT64_C(1) << 20)

static uint64_t produced(const struct ring *ring)
{
	return __atomic_load_n(&ring->slots->produced, __ATOMIC_ACQUIRE);
}

static uint64_t segment_start(const struct ring *ring, uint64_t segment)
{
	return ring->area_address + RING_OFFSET + segment % ring->segments * SEGMENT_BYTES +
	       SEGMENT_MARGIN;
}

static uint64_t *words_in(const struct ring *ring, uint64_t segment, uint64_t from, uint64_t to)
{
	uint64_t start = segment_start(ring, segment);

	if (from < start || from > to || to - start >= SEGMENT_BYTES ||
	    (from | to) % sizeof(uint64_t))
		return NULL;
	return (uint64_t *)(ring->area + (from - ring->area_address));
}

uint64_t *ring_words(struct ring *ring, uint64_t address, uint64_t cursor)
{
	return words_in(ring, produced(ring), address, cursor);
}

uint64_t ring_last_run(struct ring *ring, uint64_t cursor)
{
	uint64_t start = segment_start(ring, produced(ring)), last = 0;
	const volatile uint64_t *words = ring_words(ring, start, cursor);

	for (uint64_t at = start, word; words && at < cursor;
	     at += (1 + run_values(word)) * sizeof(word)) {
		word = words[(at - start) / sizeof(word)];
		if (!is_mark(word))
			last = at;
	}
	return last;
}

static void mark_damaged(struct ring *ring)
{
	ring->damaged = true;
	tracer_wake(ring->tracer);
}

static void take_sample(struct ring *ring, const uint64_t *words, size_t count)
{
	if (ring->has_sample || count < SAMPLE_WORDS)
		return;
	ring->unsampled += count;
	if (ring->unsampled < (size_t)WORDS_PER_SAMPLE * (1 + ring->backoff))
		return;
	if (!ring->sample)
		ring->sample = g_new(uint64_t, SAMPLE_WORDS);
	memcpy(ring->sample, words, SAMPLE_WORDS * sizeof(*words));
	ring->unsampled = 0;
	ring->has_sample = true;
	tracer_wake(ring->tracer);
}

/*
 * A line that was only read stays in both CPUs' caches, and the thread's stores then wait for each
 * copy to be invalidated: ten times as long, between an EPYC's dies. A written one just moves.
 */
static void take_lines(volatile uint64_t *words, size_t count)
{
	for (size_t i = 0; i < count; i += LINE_WORDS)
		words[i] = 0;
}

static void append_segment(struct ring *ring, uint64_t end)
{
	uint64_t start = segment_start(ring, ring->consumed);
	uint64_t *words = words_in(ring, ring->consumed, start, end);
	size_t count = (end - start) / sizeof(*words);

	if (ring->damaged)
		return;
	if (!words || !segment_append(&ring->to, words, count)) {
		mark_damaged(ring);
		return;
	}
	take_sample(ring, words, count);
	if (count >= STAMP_WORDS && words[0] == RUN_STAMP) {
		ring->drained_until = words[1];
		ring->to.recorder->cpu = stamp_cpu(words[2]);
	}
	take_lines(words, count);
}

static void publish_limit(struct ring *ring)
{
	uint64_t limit =
		ring->recalled ? 0 : MIN(ring->consumed + ring->segments, ring->last_segment);

	__atomic_store_n(&ring->slots->limit, limit, __ATOMIC_RELEASE);
}

static void follow_windows(struct ring *ring)
{
	struct stretch stretch = windows_stretch(ring->to.windows);

	if (stretch.window != NO_WINDOW || stretch.length < LONG_GAP || ring->recalled ||
	    request_follows_calls(ring->tracer->job->request))
		return;
	ring->recalled = true;
	tracer_wake(ring->tracer);
}

/* Returns whether there were any. To be fair to others, it takes none that come meanwhile. */
static bool drain_segments(struct ring *ring)
{
	uint64_t backlog = produced(ring) - ring->consumed;

	if (ring->damaged)
		return false;
	if (backlog > ring->segments) {
		mark_damaged(ring);
		return false;
	}
	for (uint64_t i = 0; i < backlog; i++) {
		append_segment(ring,
			       ring->slots->segment_ends[ring->consumed % SEGMENT_TABLE_ENTRIES]);
		ring->consumed++;
		follow_windows(ring);
		publish_limit(ring);
		if (ring->awaited && ring_free_segments(ring) >= ring->segments * 3 / 4 &&
		    atomic_exchange(&ring->awaited, false))
			tracer_wake(ring->tracer);
	}
	return backlog;
}

bool ring_is_used_up(const struct ring *ring)
{
	return MAX(produced(ring), ring->consumed) >= ring->last_segment;
}

unsigned ring_free_segments(const struct ring *ring)
{
	return ring->segments - MIN(produced(ring) - ring->consumed, ring->segments);
}

uint64_t ring_activate(struct ring *ring)
{
	LOCK_UNTIL_RETURN(&ring->lock);
	uint64_t cursor = segment_start(ring, ring->consumed);

	ring->slots->produced = ring->consumed;
	/* The first word, and the one before it, which a return could take for a call's key. */
	memset(words_in(ring, ring->consumed, cursor, cursor) - 1, 0, 2 * sizeof(uint64_t));
	ring->drained_until = ticks_now();
	ring->recalled = false;
	ring->activated_at = ring->consumed;
	publish_limit(ring);
	ring->active = true;
	return cursor;
}

bool ring_is_untouched(const struct ring *ring)
{
	uint64_t start = segment_start(ring, ring->consumed);

	return produced(ring) == ring->activated_at &&
	       !*words_in(ring, ring->consumed, start, start);
}

void ring_drain(struct ring *ring, uint64_t cursor)
{
	LOCK_UNTIL_RETURN(&ring->lock);
	ring->active = ring->awaited = false;
	drain_segments(ring);
	ring->was_busy = ring->consumed - ring->activated_at >= BUSY_SEGMENTS;
	if (cursor)
		append_segment(ring, cursor);
}

static bool encode_what_there_is(struct rings *rings)
{
	bool found = false;

	for (struct ring *ring = rings->first; ring; ring = ring->next) {
		if (!ring->active || !g_mutex_trylock(&ring->lock))
			continue;
		found |= ring->active && drain_segments(ring);
		g_mutex_unlock(&ring->lock);
	}
	return found;
}

static void *encode(void *argument)
{
	struct rings *rings = argument;
	int64_t nap_us = SHORTEST_NAP_US;

	while (!rings->stopping) {
		unsigned calls = rings->calls;

		if (encode_what_there_is(rings)) {
			nap_us = SHORTEST_NAP_US;
			continue;
		}
		g_mutex_lock(&rings->lock);
		if (calls == rings->calls && !rings->stopping)
			g_cond_wait_until(&rings->work, &rings->lock,
					  g_get_monotonic_time() + nap_us);
		g_mutex_unlock(&rings->lock);
		if (!rings->may_doze)
			nap_us = MIN(nap_us * 2, LONGEST_NAP_US);
		else if (calls != rings->calls)
			nap_us = SHORTEST_NAP_US;
		else
			nap_us = rings->in_use ? MIN(nap_us * 2, LONGEST_NAP_US) : LONGEST_DOZE_US;
	}
	return NULL;
}

void rings_wake_encoders(struct rings *rings)
{
	LOCK_UNTIL_RETURN(&rings->lock);
	rings->calls++;
	g_cond_broadcast(&rings->work);
}

void rings_init(struct rings *rings)
{
	*rings = (struct rings){.encoders = g_ptr_array_new(), .cpus = g_get_num_processors()};
	g_mutex_init(&rings->lock);
	g_cond_init(&rings->work);
}

void rings_clear(struct rings *rings)
{
	rings->stopping = true;
	rings_wake_encoders(rings);
	for (unsigned i = 0; i < rings->encoders->len; i++)
		g_thread_join(rings->encoders->pdata[i]);
	g_ptr_array_unref(rings->encoders);
	for (struct ring *ring = rings->first, *next; ring; ring = next) {
		next = ring->next;
		g_mutex_clear(&ring->lock);
		g_free(ring->sample);
		g_free(ring);
	}
	g_mutex_clear(&rings->lock);
	g_cond_clear(&rings->work);
}

static struct ring *unused_ring(struct rings *rings)
{
	struct ring *ring = rings->first;

	while (ring && ring->in_use)
		ring = ring->next;
	if (!ring) {
		ring = g_new0(struct ring, 1);
		g_mutex_init(&ring->lock);
		ring->next = rings->first;
		rings->first = ring;
	}
	return ring;
}

struct ring *rings_take(struct rings *rings, struct thread *thread, uint8_t *area,
			uint64_t area_address, unsigned segments)
{
	struct ring *ring = unused_ring(rings);

	g_mutex_lock(&ring->lock);
	ring->in_use = true;
	ring->damaged = ring->has_sample = false;
	ring->tracer = thread->tracer;
	ring->to = listeners_of(thread);
	ring->area = area;
	ring->area_address = area_address;
	ring->slots = (struct slots *)(area + SLOTS_OFFSET);
	ring->segments = segments;
	ring->slots->awaited_sp = ring->slots->awaited_out = ring->slots->outer_out = 0;
	ring->slots->needs_help = 0;
	for (unsigned i = 0; i <= UINT8_MAX; i++)
		ring->slots->lower_case[i] = g_ascii_tolower((char)i);
	ring->slots->loop_count = -LOOP_BUDGET;
	ring->slots->produced = ring->backoff = 0;
	ring->consumed = 0;
	ring->last_segment = UINT64_MAX;
	for (unsigned i = 0; i < SEGMENT_TABLE_ENTRIES; i++)
		ring->slots->next_segments[i] = segment_start(ring, i + 1);
	g_mutex_unlock(&ring->lock);

	if (++rings->in_use > rings->encoders->len && rings->encoders->len < rings->cpus) {
		/* If there is none, the main thread drains a ring when it is full. */
		GThread *encoder = g_thread_try_new("encoder", encode, rings, NULL);

		if (encoder)
			g_ptr_array_add(rings->encoders, encoder);
	}
	return ring;
}

void rings_give_back(struct rings *rings, struct ring *ring)
{
	ring->in_use = false;
	rings->in_use--;
	rings->segments_logged += ring->consumed;
}

void rings_watermark(struct rings *rings, struct writer *writer)
{
	uint64_t until = ticks_now();

	for (struct ring *ring = rings->first; ring; ring = ring->next) {
		g_mutex_lock(&ring->lock);
		if (ring->active)
			until = MIN(until, ring->drained_until);
	}
	writer_watermark(writer, until);
	for (struct ring *ring = rings->first; ring; ring = ring->next)
		g_mutex_unlock(&ring->lock);
}
