/*
 * One thread in each kind of blocking call.
 *
 *     blocked_calls untimed|timed|busy [TIMEOUT_MS]
 *
 * `untimed` calls wait until the peer releases them, `timed` ones expire, and `busy` ones repeat.
 * They begin at once, unless TIMEOUT_MS is given. Each command is answered with "done":
 *
 *     begin      lets the calls begin
 *     hurry      before that: each thread will first make so many calls that none stops it
 *     ignored    sends each thread signals that it ignores
 *     stray      from now on, sends them to the whole process as well
 *     pester     keeps doing so until the calls have ended
 *     trickle    keeps the large transfers moving slowly
 *     release    ends the calls, and prints a line on what came of each
 *     interrupt  the same, but by a signal that has a handler
 *
 * Closing stdin ends the calls too, and prints only those that plainly went wrong.
 * A call that this machine cannot prepare is left out, with a line on stderr.
 */
#include "../unstopped.h"
#include "peer.h"

#include <linux/futex.h>
#include <sys/prctl.h>

#define TABLE_ADDRESS ((void *)0x100000000000)
#define SIGNAL_STACK_PAGES 16

static struct table *table;
static _Thread_local struct call *own_call;
extern const char after_syscall[];

/* The call is made on a coroutine's stack with no room to spare, amid those of its neighbours. */
__attribute__((noinline)) static void make(struct call *call)
{
	const long *given = call->arguments;
	long result = call->number, rdi = given[0], rsi = given[1], rdx = given[2];
	char *stack = call->stacks + sizeof(call->stacks) - PAGE;
	register long r10 __asm__("r10") = given[3];
	register long r8 __asm__("r8") = given[4];
	register long r9 __asm__("r9") = given[5];

	__asm__ volatile("xchg %%rbx, %%rsp; syscall; after_syscall: xchg %%rbx, %%rsp"
			 : "+a"(result), "+b"(stack), "+D"(rdi), "+S"(rsi), "+d"(rdx), "+r"(r10),
			   "+r"(r8), "+r"(r9)
			 :
			 : "rcx", "r11", "memory");
	call->registers_kept = rdi == given[0] && rsi == given[1] && rdx == given[2] &&
			       r10 == given[3] && r8 == given[4] && r9 == given[5];
	call->result = result;
}

static void note_signal(int number, siginfo_t *info, void *context)
{
	const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	const char *resumes = after_syscall - (own_call->always_restarts ? 2 : 0);

	(void)number, (void)info;
	own_call->handler_saw_call = registers[REG_RIP] == (greg_t)resumes &&
				     registers[REG_RSI] == own_call->arguments[1] &&
				     registers[REG_RDX] == own_call->arguments[2];
	own_call->handled = true;
}

static void *run_call(void *argument)
{
	struct call *call = own_call = argument;
	stack_t signal_stack = {.ss_sp = map_pages(SIGNAL_STACK_PAGES, PROT_READ | PROT_WRITE),
				.ss_size = SIGNAL_STACK_PAGES * PAGE};

	CHECK(sigaltstack(&signal_stack, NULL) == 0);
	call->tid = gettid();
	while (syscall(SYS_futex, &table->gate, FUTEX_WAIT, 0, NULL) == 0 || errno != EAGAIN)
		;
	if (table->hurries)
		hurry();
	/* Socket timeouts count from the last tick, which in a starved guest can be long ago. */
	syscall(SYS_clock_gettime, CLOCK_MONOTONIC_COARSE, &call->start);
	do {
		if (call->before)
			call->before(call);
		call->began = true;
		make(call);
		call->premature = !call->released;
	} while (call->limit == REPEATED && call->premature && call->registers_kept &&
		 call->result == (long)call->total);
	syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &call->end);
	syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &call->mask, sizeof(call->mask));
	call->returned = true;
	/* To exit would take many instructions, and under a stepper delay the other threads. */
	while (syscall(SYS_pause))
		;
	return NULL;
}

static void add_call(const struct row *row, enum limit limit, enum channel channel)
{
	struct call *call = &table->calls[table->count];

	CHECK(table->count < COUNT(table->calls));
	snprintf(call->name, sizeof(call->name), "%s%s%s%s", row->name, channel ? "." : "",
		 channel ? channel_name(channel) : "", limit == DISTANT ? ".distant" : "");
	call->limit = limit;
	call->channel = channel;
	memset(call->stacks, STACK_FILLER, sizeof(call->stacks));
	row->prepare(call);
	if (call->lacking) {
		dprintf(STDERR_FILENO, "lacking %s: %s\n", call->name, call->lacking);
		memset(call, 0, sizeof(*call));
	} else {
		table->count++;
	}
}

static void add_calls(const struct row *row, enum limit limit)
{
	if (!row->channels)
		add_call(row, limit, 0);
	for (unsigned channel = 1; channel <= row->channels; channel *= 2)
		if (row->channels & channel &&
		    (channel & SOCKETS || limit == FOREVER || limit == row->limits))
			add_call(row, limit, channel);
}

static void fill_table(unsigned limits)
{
	const struct row *lists[] = {transfer_rows, wait_rows, ipc_rows,
				     async_rows,    busy_rows, NULL};

	table = mmap(TABLE_ADDRESS, sizeof(*table), PROT_READ | PROT_WRITE,
		     MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE | MAP_NORESERVE, -1, 0);
	CHECK(table == TABLE_ADDRESS);
	for (size_t i = 0; lists[i]; i++)
		for (const struct row *row = lists[i]; row->name; row++)
			for (unsigned limit = FOREVER; limit <= REPEATED; limit *= 2)
				if (row->limits & limits & limit)
					add_calls(row, limit);
}

/* Commands pass through the main thread, so that each makes the traced process run. */
static void relay_to_peer(bool held)
{
	int commands[2];
	char text[64];

	CHECK(pipe(commands) == 0);

	pid_t peer = fork();

	if (peer == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		CHECK(dup2(commands[0], STDIN_FILENO) == 0 && close(commands[1]) == 0);
		peer_serve(table, held);
		_exit(0);
	}
	for (size_t i = 0; i < table->count; i++)
		start_thread(run_call, &table->calls[i]);
	for (ssize_t size; (size = read(STDIN_FILENO, text, sizeof(text))) != 0;)
		CHECK(size > 0 && write(commands[1], text, size) == size);
	close(commands[1]);
	await_success(peer);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2 || argc == 3);
	if (argc == 3)
		timeout_ms = atoi(argv[2]);
	caller_pid = getpid();
	signal(IGNORED_SIGNAL, SIG_IGN);
	handle(HANDLED_SIGNAL, note_signal, SA_ONSTACK);
	mask_signal(SIG_BLOCK, AWAITED_SIGNAL);
	/* The ends of its children would be stray signals in every run. */
	mask_signal(SIG_BLOCK, SIGCHLD);
	fill_table(strcmp(argv[1], "timed") == 0  ? EXPIRES
		   : strcmp(argv[1], "busy") == 0 ? REPEATED
						  : UNTIMED);
	relay_to_peer(argc == 3);
	SAY("ok");
	return 0;
}
