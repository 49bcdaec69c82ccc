#include "daemon/worker/engines/x86/translate/bell.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

struct bell {
	uint32_t *word;
	atomic_bool *has_rung;
	atomic_bool stopping;
	struct tracer *tracer;
	GThread *listener;
};

static void *listen_to(void *argument)
{
	/* The target can write the word too, and so hide our own last ring. */
	static const struct timespec longest_wait = {.tv_sec = 1};
	struct bell *bell = argument;

	while (!bell->stopping) {
		if (!__atomic_exchange_n(bell->word, 0, __ATOMIC_SEQ_CST)) {
			syscall(SYS_futex, bell->word, FUTEX_WAIT, 0, &longest_wait);
			continue;
		}
		*bell->has_rung = true;
		tracer_wake(bell->tracer);
	}
	return NULL;
}

struct bell *bell_new(uint32_t *word, atomic_bool *has_rung, struct tracer *tracer)
{
	g_autofree struct bell *bell = g_new0(struct bell, 1);

	bell->word = word;
	bell->has_rung = has_rung;
	bell->tracer = tracer;
	bell->listener = g_thread_try_new("bell", listen_to, bell, NULL);
	return bell->listener ? g_steal_pointer(&bell) : NULL;
}

void bell_free(struct bell *bell)
{
	if (!bell)
		return;
	bell->stopping = true;
	__atomic_store_n(bell->word, 1, __ATOMIC_SEQ_CST);
	syscall(SYS_futex, bell->word, FUTEX_WAKE, 1);
	g_thread_join(bell->listener);
	g_free(bell);
}
