#include "daemon/worker/engines/x86/translate/misses.h"

#include "daemon/worker/engines/x86/translate/blocks.h"

/* A miss that stops the thread costs as much as translating several blocks. */
#define EAGER_BLOCKS 2
#define LISTEN_US 400
/* Sooner after a question, a guess would more likely hold up the next than save one. */
#define LULL_US 30
/* How long the worker keeps to the slots before it looks for ptrace stops again. */
#define SERVE_US 20
/* In pause instructions of 10 to 50 ns: until the worker has seen the question, and then. */
#define PATIENCE 1024
#define MORE_PATIENCE 16384
/* Spinning is in vain when the worker and the target share a CPU. It is then seldom tried. */
#define FREE_TRIES 8
#define MISSES_PER_TRY 16

const struct entry *misses_resolve(struct guest *guest, uint64_t pc, bool with_landing,
				   bool eagerly)
{
	struct thread *thread = guest->thread;
	struct cache *cache = &host_of(thread)->cache;
	struct entry *entry = cache_entry(cache, guest->flavour, pc);

	if (!blocks_is_current(entry, thread->space))
		cache_forget_entry(cache, entry);
	if (entry->kind == ENTRY_MISSING ||
	    (with_landing && entry->kind == ENTRY_LINKED && !entry->landing)) {
		if (cache_is_full(cache))
			return NULL;
		blocks_translate(thread, entry, with_landing);
		for (unsigned i = 0; eagerly && i < EAGER_BLOCKS && blocks_translate_ahead(thread);)
			i++;
	}
	return entry;
}

void misses_listen(struct guest *guest)
{
	struct translator *translator = translator_of(guest->thread);

	/* Spinning would be taken for the program's time. */
	if (guest->flavour == FLAVOUR_COUNTING && guest->thread->space->driver->takes_rests)
		return;
	if (translator->rings.cpus < 2 ||
	    (++translator->unanswered > FREE_TRIES && translator->unanswered % MISSES_PER_TRY))
		return;
	translator->listen_until_us = g_get_monotonic_time() + LISTEN_US;
	guest->ring->slots->patience = PATIENCE;
	if (!guest->listened_to)
		g_queue_push_tail(&translator->listened_to, guest);
	guest->listened_to = true;
}

void misses_stop_listening(struct guest *guest)
{
	if (!guest->listened_to)
		return;
	guest->listened_to = false;
	guest->ring->slots->patience = 0;
	g_queue_remove(&translator_of(guest->thread)->listened_to, guest);
}

/* The thread may give up and stop meanwhile. That does no harm: its stop is handled after this. */
static bool answer(struct guest *guest)
{
	const struct cache *cache = &host_of(guest->thread)->cache;
	struct slots *slots = guest->ring->slots;
	uint64_t question = __atomic_load_n(&slots->question, __ATOMIC_ACQUIRE);

	if (!question || !guest->running)
		return false;
	slots->question = 0;
	__atomic_store_n(&slots->more_patience, MORE_PATIENCE, __ATOMIC_RELEASE);

	const struct entry *entry =
		misses_resolve(guest, __atomic_load_n(&slots->pc, __ATOMIC_RELAXED),
			       question == QUESTION_WITH_LANDING, false);
	bool linked = entry && entry->kind == ENTRY_LINKED;

	__atomic_store_n(&slots->answer,
			 cache->memory.address +
				 (linked ? entry->code : cache->routines.ring_anyway),
			 __ATOMIC_RELEASE);
	return linked;
}

bool misses_serve(struct tracer *tracer)
{
	struct translator *translator = tracer->engine;
	int64_t start, now;

	if (g_queue_is_empty(&translator->listened_to))
		return false;
	for (start = now = g_get_monotonic_time(); now < start + SERVE_US;) {
		bool answered = false;

		for (const GList *link = translator->listened_to.head; link; link = link->next)
			answered |= answer(link->data);
		if (!answered && now > translator->listen_until_us - LISTEN_US + LULL_US)
			blocks_translate_ahead(
				((struct guest *)translator->listened_to.tail->data)->thread);
		now = g_get_monotonic_time();
		if (answered) {
			translator->listen_until_us = now + LISTEN_US;
			translator->unanswered = 0;
		}
	}
	while (now > translator->listen_until_us && translator->listened_to.head)
		misses_stop_listening(translator->listened_to.head->data);
	return true;
}
