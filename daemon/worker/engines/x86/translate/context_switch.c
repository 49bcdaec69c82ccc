#include "daemon/worker/engines/x86/translate/context_switch.h"

#include "daemon/worker/engines/x86/exact/unfinished.h"
#include "daemon/worker/engines/x86/translate/bursts.h"
#include "daemon/worker/engines/x86/translate/direct.h"
#include "daemon/worker/engines/x86/translate/misses.h"
#include "daemon/worker/engines/x86/translate/obstacles.h"
#include "daemon/worker/engines/x86/translate/rare.h"
#include "daemon/worker/engines/x86/translate/recovery.h"
#include "daemon/worker/engines/x86/translate/rests.h"
#include "daemon/worker/engines/x86/translate/sequences.h"
#include "daemon/worker/ptrace/control/resume.h"
#include "daemon/worker/ptrace/state/mappings.h"

#include <string.h>
#include <sys/syscall.h>

/* Counting code reports after at most this many instructions, or leaves if nobody listens. */
#define MAX_GRANT (UINT64_C(32) << 20)
#define MIN_GRANT (UINT64_C(64) << 10)

static bool is_in_burst(const struct guest *guest)
{
	return guest->thread->space->driver->takes_rests;
}

void context_settle(struct guest *guest)
{
	struct thread *thread = guest->thread;

	if (!guest->running)
		return;
	guest->running = false;
	if (guest->flavour == FLAVOUR_LOGGING) {
		ring_drain(guest->ring, guest->cursor);
		return;
	}
	translator_of(thread)->granted -= guest->grant;
	if (is_in_burst(guest))
		bursts_end_count(guest, guest->cursor + guest->grant);
	else
		windows_skip(windows_of(thread), guest->cursor + guest->grant);
}

static void recall_counting_threads(struct tracer *tracer)
{
	FOR_EACH_TRACEE (thread, tracer) {
		const struct guest *guest = thread->engine;

		if (guest && guest->running && guest->flavour == FLAVOUR_COUNTING &&
		    !thread->interrupted)
			thread_interrupt(thread);
	}
}

/* Counting stops short of a window. The rest of the gap is logged and dropped, exactly. */
static void choose_flavour(struct guest *guest)
{
	struct tracer *tracer = guest->thread->tracer;
	struct translator *translator = tracer->engine;

	if (is_in_burst(guest)) {
		guest->grant = MAX_GRANT;
		guest->flavour = bursts_flavour(tracer);
		return;
	}

	struct stretch stretch = windows_stretch(windows_of(guest->thread));
	/* Counting code does not report calls. */
	bool may_count =
		stretch.window == NO_WINDOW && !request_follows_calls(tracer->job->request);
	uint64_t spare = may_count ? stretch.length - MIN(stretch.length, translator->granted) : 0;

	guest->grant = MIN(spare / 2, MAX_GRANT);
	guest->flavour = guest->grant >= MIN_GRANT ? FLAVOUR_COUNTING : FLAVOUR_LOGGING;
	if (guest->flavour == FLAVOUR_LOGGING && translator->granted)
		recall_counting_threads(tracer);
}

static void start_running(struct guest *guest)
{
	if (guest->running)
		return;
	guest->running = true;
	if (guest->flavour == FLAVOUR_LOGGING) {
		guest->cursor = ring_activate(guest->ring);
		/* Or they sleep on, and leave all to be encoded while the thread is next stopped.
		 */
		if (guest->ring->was_busy)
			rings_wake_encoders(&translator_of(guest->thread)->rings);
		return;
	}
	guest->cursor = -guest->grant;
	translator_of(guest->thread)->granted += guest->grant;
	if (is_in_burst(guest))
		bursts_begin_count(guest);
}

static void turn_back(struct guest *guest)
{
	context_settle(guest);
	guest->thread->in_engine = false;
	rest_note_stop(guest->thread);
	thread_resume(guest->thread);
}

static void give_up(struct guest *guest, const char *obstacle)
{
	thread_give_up(guest->thread, obstacle);
	turn_back(guest);
}

static void enter_rare(struct guest *guest)
{
	context_settle(guest);
	guest->is_at_rare = false;
	rare_enter(guest);
}

/* Returns NULL if the cache must be flushed first. */
static const struct entry *find_entry(struct guest *guest)
{
	struct thread *thread = guest->thread;
	uint64_t pc = thread->regs.rip;
	const struct entry *entry = misses_resolve(guest, pc, guest->lookup_missed, true);

	/* A mapping that we have missed is recorded in the thread's stream, which must be ours. */
	if (entry && entry->kind == ENTRY_MISSING) {
		context_settle(guest);
		choose_flavour(guest);
		maps_refresh(thread, pc, pc + X86_MAX_LENGTH);
		entry = misses_resolve(guest, pc, guest->lookup_missed, true);
	}
	guest->lookup_missed = false;
	return entry;
}

/* Logs the first instruction's values from here, and skips the code that would. */
static void enter_assisted(struct guest *guest, const struct entry *entry)
{
	struct thread *thread = guest->thread;
	g_autoptr(lone_t) lone = lone_fetch(thread, entry->pc);
	uint64_t values[BLOCK_MAX_VALUES] = {0};

	context_settle(guest);
	if (!lone || !lone_evaluate(lone, thread, false, values)) {
		enter_rare(guest);
		return;
	}
	unfinished_take(thread, lone, values);
	marks_enter_function(thread);
	start_running(guest);

	/* NULL if the target has overwritten its slots, which the next drain reports. */
	uint64_t *words = ring_words(guest->ring, guest->cursor, guest->cursor);
	unsigned stamp = lone->flags & TRACERD_INSTRUCTION_LOCKED ? STAMP_WORDS : 0;

	if (words) {
		memcpy(words, (uint64_t[STAMP_WORDS]){RUN_STAMP}, stamp * sizeof(*words));
		memcpy(words + stamp + 1, values, sizeof(values));
	}
	guest->cursor += stamp * sizeof(*words);
	run_in_cache(guest, entry->body);
}

static void enter_linked(struct guest *guest, const struct entry *entry)
{
	const struct cache *cache = &host_of(guest->thread)->cache;
	bool stamp = guest->flavour == FLAVOUR_LOGGING;

	start_running(guest);
	/* In the margin there is no room for a stamp, and the next segment will begin with one. */
	stamp &= guest->cursor % SEGMENT_BYTES >= SEGMENT_MARGIN;
	guest->ring->slots->resume = cache->memory.address + entry->code;
	run_in_cache(guest, stamp ? cache->routines.stamp : entry->code);
}

static void leave_sections(struct guest *guest, const struct point *point)
{
	struct thread *thread = guest->thread;
	const struct cache *cache = &host_of(thread)->cache;
	const struct rseq_section *section = sequences_containing(cache, thread->regs.rip);

	if (!cache->sections->len)
		return;
	rseq_disarm(thread);
	if (point && point->flags & POINT_ABORTING) {
		RECORD_EVENT(recorder_of(thread), TRACERD_RSEQ_ABORT,
			     guest->ring->slots->section_pc, thread->regs.rip);
	} else if (section) {
		RECORD_EVENT(recorder_of(thread), TRACERD_RSEQ_ABORT, thread->regs.rip,
			     section->abort);
		thread->regs.rip = section->abort;
	}
}

/* A page that userfaultfd has yet to fill cannot be read from outside: the thread reads it. */
static void enter_missing(struct guest *guest)
{
	struct thread *thread = guest->thread;
	uint8_t bytes[X86_MAX_LENGTH];
	size_t size = space_read(thread->space, thread->regs.rip, bytes, sizeof(bytes));
	uint64_t gap = thread->regs.rip + size;

	if (size == sizeof(bytes) || gap == guest->touched || gap >= USER_ADDRESS_END ||
	    !maps_find_executable(&thread->space->maps, gap)) {
		guest->touched = 0;
		enter_rare(guest);
		return;
	}
	start_running(guest);
	guest->ring->slots->resume = guest->touched = gap;
	run_in_cache(guest, host_of(thread)->cache.routines.touch);
}

static void enter_checked(struct guest *guest, const struct entry *entry)
{
	struct thread *thread = guest->thread;
	struct host *host = host_of(thread);

	if (entry->check == CHECK_KEYS && denies_our_key(thread->regs.rax)) {
		give_up(guest, OBSTACLE_KEY);
		return;
	}
	if (entry->check == CHECK_HOOK) {
		context_settle(guest);
		marks_read_details(thread);
	}
	if (entry->check == CHECK_STORE) {
		single_begin(thread);
		if (sequences_inspect(&host->cache, thread)) {
			cache_forget(&host->cache, thread->regs.rip, thread->regs.rip + 1);
			context_settle(guest);
			leave_sections(guest, NULL);
			turn_back(guest);
			return;
		}
	}
	enter_linked(guest, entry);
}

static bool needs_help(struct guest *guest, const struct entry *entry)
{
	return guest->ring->slots->needs_help &&
	       __atomic_exchange_n(&guest->ring->slots->needs_help, 0, __ATOMIC_RELAXED) &&
	       entry->kind == ENTRY_LINKED && entry->body;
}

/* What the thread has logged so far is of the watches' old places. */
static void publish_links(struct guest *guest)
{
	const GArray *links = thread_watches_of(guest->thread)->links;
	struct slots *slots = guest->ring->slots;

	if (slots->needs_help) {
		context_settle(guest);
		thread_watches_update(guest->thread);
	}
	for (unsigned i = 0; i <= links->len; i++)
		slots->links[i] = i < links->len ? g_array_index(links, struct watch_link, i)
						 : (struct watch_link){0};
}

void context_enter(struct thread *thread)
{
	struct guest *guest = thread->engine;

	if (thread->regs.cs != USER_CODE_SEGMENT_64) {
		give_up(guest, "it runs 32-bit code");
		return;
	}
	if (is_in_burst(guest) && !bursts_admit(guest)) {
		turn_back(guest);
		return;
	}
	/* A program that steps itself must see its traps at its own instructions. */
	if (guest->is_at_rare || thread->regs.eflags & X86_FLAG_TRAP) {
		enter_rare(guest);
		return;
	}
	if (thread->tracer->job->request->watch)
		publish_links(guest);
	if (!guest->running)
		choose_flavour(guest);

	const struct entry *entry = find_entry(guest);

	if (!entry) {
		host_of(thread)->flush_wanted = true;
		tracer_request_pause(thread->tracer);
		turn_back(guest);
	} else if (entry->kind == ENTRY_UNHOSTED) {
		give_up(guest, entry->obstacle);
	} else if (entry->kind == ENTRY_MISSING) {
		enter_missing(guest);
	} else if (entry->kind == ENTRY_RARE) {
		enter_rare(guest);
	} else if (entry->kind == ENTRY_ASSISTED || needs_help(guest, entry) ||
		   (guest->flavour == FLAVOUR_LOGGING && unfinished_is_at(thread, entry->pc))) {
		enter_assisted(guest, entry);
	} else if (entry->kind == ENTRY_CHECKED) {
		enter_checked(guest, entry);
	} else {
		enter_linked(guest, entry);
	}
}

/* Keeps the thread stopped, if need be, while the encoders make room. */
static bool wait_for_room(struct guest *guest)
{
	struct translator *translator = translator_of(guest->thread);
	struct ring *ring = guest->ring;

	if (guest->flavour != FLAVOUR_LOGGING || ring_free_segments(ring) || ring->damaged ||
	    !translator->rings.encoders->len || thread_is_held(guest->thread) ||
	    guest->thread->tracer->rests || ring_is_used_up(ring))
		return false;
	ring->awaited = true;
	if (ring_free_segments(ring))
		return false;
	guest->waiting = true;
	rings_wake_encoders(&translator->rings);
	return true;
}

static void note_miss(struct guest *guest, const struct point *point)
{
	if (point->flags & POINT_MISSED)
		misses_listen(guest);
	guest->lookup_missed = point->flags & POINT_LOOKUP_MISSED && !guest->is_at_rare;
}

/* Unless something else is due, the ring stays with the encoders and the thread goes on. */
static void answer_doorbell(struct guest *guest, const struct point *point)
{
	struct thread *thread = guest->thread;
	struct ring *ring = guest->ring;

	if (thread->stop == STOP_SYSCALL_ENTRY) {
		thread->regs.orig_rax = SYS_getpid;
		thread_run(thread, PTRACE_SYSCALL, 0);
		return;
	}
	if (wait_for_room(guest))
		return;
	recover_native_state(guest, point);
	guest->is_at_rare = recover_wild_branch(guest);
	note_miss(guest, point);
	if (thread_is_held(thread) || thread->job_stopped ||
	    (is_in_burst(guest) && !bursts_admit(guest))) {
		context_settle(guest);
		leave_sections(guest, point);
		turn_back(guest);
		return;
	}
	if (guest->flavour == FLAVOUR_COUNTING || ring->recalled || !ring_free_segments(ring))
		context_settle(guest);
	context_enter(thread);
}

/*
 * Makes the doorbell's call the program's own. A tracer's death wakes a stopped thread as a signal
 * would, which fails a call like epoll_wait. Until the registers are written, it finds only our
 * call.
 */
static void turn_into_syscall(struct guest *guest, const struct point *point)
{
	struct user_regs_struct *regs = &guest->thread->regs;
	uint64_t flags = regs->r11;

	recover_native_state(guest, point);
	context_settle(guest);
	regs->rcx = regs->rip += SYSCALL_LENGTH;
	regs->r11 = flags;
	regs->orig_rax = regs->rax;
	regs->rax = -ENOSYS;
	leave_sections(guest, point);
}

static void note_unreadable(struct guest *guest)
{
	struct thread *thread = guest->thread;
	struct region *region = maps_find(&thread->space->maps, thread->regs.rip);

	if (region)
		region->engine_flags |= REGION_UNREADABLE;
	cache_forget(&host_of(thread)->cache, thread->regs.rip, thread->regs.rip + 1);
}

/* Returns false if our own code caused the signal. */
static bool translate_signal(struct guest *guest, const struct point *point, siginfo_t *signal)
{
	struct thread *thread = guest->thread;
	const struct cache *cache = &host_of(thread)->cache;
	int number = signal->si_signo;

	if (!point || signal->si_code <= 0)
		return true;

	const char *obstacle = obstacle_in_signal(thread, signal, &cache->memory);

	if (obstacle) {
		thread_give_up(thread, obstacle);
		return false;
	}
	if ((number == SIGSEGV || number == SIGBUS) && point->flags & POINT_READS_CODE) {
		guest->ring->slots->needs_help = true;
		if ((uintptr_t)signal->si_addr - thread->regs.rip < PAGE_BYTES)
			note_unreadable(guest);
		return false;
	}
	if (number == SIGTRAP && signal->si_code == TRAP_TRACE)
		return false;
	if ((number == SIGILL || number == SIGFPE) &&
	    cache_find_point(cache, (uintptr_t)signal->si_addr)) {
		memcpy(&signal->si_addr, &thread->regs.rip, sizeof(signal->si_addr));
		ptrace(PTRACE_SETSIGINFO, thread->tid, NULL, signal);
	}
	return true;
}

bool context_leave(struct thread *thread, siginfo_t *signal)
{
	struct guest *guest = thread->engine;

	if (guest->runs_natively) {
		rare_leave(guest, signal);
		return true;
	}

	const struct point *point = cache_find_point(&host_of(thread)->cache, thread->regs.rip);
	bool has_rung = direct_end_run(guest, point);

	direct_answer_bells(translator_of(thread));
	guest->ring->slots->question = 0;
	guest->waiting = false;
	if (point && point->flags & POINT_BEFORE_SYSCALL && thread->stop == STOP_SYSCALL_ENTRY &&
	    !thread_is_held(thread)) {
		turn_into_syscall(guest, point);
		return true;
	}
	if (point && (thread->stop == STOP_SYSCALL_ENTRY || thread->stop == STOP_SYSCALL_EXIT)) {
		answer_doorbell(guest, point);
		return false;
	}
	recover_native_state(guest, point);
	if (!recover_wild_branch(guest) && has_rung && point)
		note_miss(guest, point);
	/* It may not have got its page yet. */
	if (thread->stop != STOP_SIGNAL || signal->si_code <= 0)
		guest->touched = 0;
	context_settle(guest);
	leave_sections(guest, point);
	if (point && point->flags & POINT_AFTER_CALL)
		direct_recover_call(guest, point);
	if (signal && !translate_signal(guest, point, signal)) {
		turn_back(guest);
		return false;
	}
	return true;
}
