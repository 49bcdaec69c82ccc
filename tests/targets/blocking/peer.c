#include "peer.h"

#include <limits.h>
#include <linux/futex.h>

static struct table *table;
static pthread_t releasers[COUNT(table->calls)], pesterer;
static atomic_bool pestering, are_stray;
static bool ended;

static void hurry(void)
{
	table->hurries = true;
}

static void begin(void)
{
	table->gate = 1;
	syscall(SYS_futex, &table->gate, FUTEX_WAKE, INT_MAX);
	for (size_t i = 0; i < table->count; i++)
		while (!table->calls[i].began)
			nap();
}

static void send_ignored(void)
{
	static const int numbers[] = {SIGWINCH, IGNORED_SIGNAL};

	for (size_t i = 0; i < table->count; i++) {
		pid_t tid = table->calls[i].tid;

		/* kill() on a thread's id signals its process, and prefers that thread. */
		for (size_t j = 0; j < COUNT(numbers) && !table->calls[i].returned; j++)
			CHECK((!are_stray || kill(tid, numbers[j]) == 0) &&
			      tgkill(caller_pid, tid, numbers[j]) == 0);
	}
}

static void stray(void)
{
	are_stray = true;
}

/* A storm has an end, so that a timeout which keeps starting again is late and no hang. */
static void *keep_pestering(void *unused)
{
	int64_t end = now_ns() + 3 * 1000000L * timeout_ms;

	while (pestering && (table->calls->limit != EXPIRES || now_ns() < end)) {
		send_ignored();
		usleep(2000 + 500 * table->count);
	}
	return unused;
}

static void pester(void)
{
	pestering = true;
	pesterer = start_thread(keep_pestering, NULL);
}

static void *release(void *argument)
{
	struct call *call = argument;

	call->release(call);
	return NULL;
}

static void trickle(void)
{
	trickling = true;
	for (size_t i = 0; i < table->count; i++)
		if (table->calls[i].total == LARGE)
			releasers[i] = start_thread(release, &table->calls[i]);
}

static void await_flag(const struct call *call, const atomic_bool *flag)
{
	for (int naps = 1; !*flag && !call->returned; naps++) {
		if (naps == 2000)
			dprintf(STDERR_FILENO, "still waiting for %s\n", call->name);
		nap();
	}
}

static void end_calls(bool by_signal)
{
	for (size_t i = 0; i < table->count; i++) {
		struct call *call = &table->calls[i];

		if (call->limit == EXPIRES)
			continue;
		call->released = true;
		if (by_signal) {
			interrupt(call);
			await_flag(call, &call->handled);
		}
		if (call->release && !releasers[i] && (!by_signal || call->always_restarts))
			releasers[i] = start_thread(release, call);
	}
	for (size_t i = 0; i < table->count; i++) {
		await_flag(&table->calls[i], &table->calls[i].returned);
		if (releasers[i])
			join_thread(releasers[i]);
	}
	if (atomic_exchange(&pestering, false))
		join_thread(pesterer);
	ended = true;
}

static long waited_ms(const struct call *call)
{
	return (call->end.tv_sec - call->start.tv_sec) * 1000 +
	       (call->end.tv_nsec - call->start.tv_nsec) / 1000000;
}

static bool is_early(const struct call *call)
{
	/* Socket timeouts count in ticks, and so may end up to one tick early. */
	return call->limit == EXPIRES ? waited_ms(call) < timeout_ms - 10 : call->premature;
}

static bool stacks_kept(const struct call *call)
{
	return call->stacks[0] == STACK_FILLER &&
	       memcmp(call->stacks, call->stacks + 1, sizeof(call->stacks) - 1) == 0;
}

static void report(struct call *call)
{
	bool cut = call->limit == EXPIRES || call->handled;
	bool vague = call->result_is_id || (call->progress_varies && cut);
	long result = call->result < 0 ? -1 : vague && call->result ? 1 : call->result;
	int pending_error = 0;

	if (call->id)
		*call->id = *call->id != 0;
	/* recvmmsg() saves the error that ended a batch for the next call. */
	if (call->channel & DATAGRAMS)
		CHECK(getsockopt(call->own, SOL_SOCKET, SO_ERROR, &pending_error,
				 &(socklen_t){sizeof(int)}) == 0);
	SAY("%s result=%ld errno=%ld early=%d memory=%lu received=%lu registers_kept=%d "
	    "stacks_kept=%d mask=%lu pending_error=%d handler_saw_call=%d waited=%ld",
	    call->name, result, call->result < 0 ? -call->result : 0, is_early(call),
	    add_to_sum(0, call->memory, call->lent), call->received_sum, call->registers_kept,
	    stacks_kept(call), call->mask, pending_error, call->handler_saw_call, waited_ms(call));
}

static void end_and_report(bool by_signal)
{
	end_calls(by_signal);
	for (size_t i = 0; i < table->count; i++)
		report(&table->calls[i]);
}

static void end_by_release(void)
{
	end_and_report(false);
}

static void end_by_signal(void)
{
	end_and_report(true);
}

/* What can be told without a native run to compare with. */
static void end_and_complain(void)
{
	end_calls(false);
	for (struct call *call = table->calls; call < table->calls + table->count; call++)
		if (call->result != -ENOSYS &&
		    (is_early(call) || (call->result == -EINTR && !call->handled) ||
		     !call->registers_kept || !stacks_kept(call)))
			report(call);
}

void peer_serve(struct table *shared, bool held)
{
	static const struct scenario commands[] = {
		{"begin\n", begin},
		{"hurry\n", hurry},
		{"ignored\n", send_ignored},
		{"stray\n", stray},
		{"pester\n", pester},
		{"trickle\n", trickle},
		{"release\n", end_by_release},
		{"interrupt\n", end_by_signal},
	};

	table = shared;
	for (size_t i = 0; i < table->count; i++)
		while (!table->calls[i].tid)
			nap();
	if (!held)
		begin();
	SAY("ready");
	for (char line[32]; fgets(line, sizeof(line), stdin); SAY("done"))
		find_scenario(commands, COUNT(commands), line)->run();
	if (!ended)
		end_and_complain();
	for (struct call *call = table->calls; call < table->calls + table->count; call++)
		if (call->remove)
			call->remove(call);
}
