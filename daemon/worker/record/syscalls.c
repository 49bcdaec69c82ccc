/* Records system calls, each after the run of its instruction. */
#include "daemon/worker/record/syscalls.h"

#include "daemon/worker/ptrace/x86/stub.h"

#include <sys/syscall.h>

struct site {
	uint64_t pc; /* the key */
	uint64_t path;
	uint32_t mapping;
	bool is_compat;
};

struct expected {
	uint64_t return_pc, path;
};

static DEFINE_PLAIN_PART(struct expected, expected_of, thread);
static DEFINE_PART(GHashTable, sites_of, space, address_table_new(g_free), g_hash_table_unref);
/* The trace has the start of its call, and waits for the return. */
static DEFINE_PLAIN_PART(bool, is_open, thread);

uint64_t syscall_define_block(struct writer *writer, uint64_t pc, uint32_t mapping, bool is_compat)
{
	struct block block = {.mapping = mapping, .count = 1};

	block.instructions[0] = (struct block_instruction){
		.pc = pc, .branch = TRACERD_BRANCH_SYSCALL, .length = SYSCALL_LENGTH};
	memcpy(block.instructions[0].bytes, syscall_instruction(is_compat), SYSCALL_LENGTH);
	return writer_define_block(writer, &block);
}

static void record_start(struct recorder *recorder, uint64_t number, const uint64_t *a,
			 bool is_compat)
{
	RECORD_EVENT(recorder, TRACERD_SYSCALL, number, a[0], a[1], a[2], a[3], a[4], a[5],
		     is_compat ? TRACERD_ABI_I386 : TRACERD_ABI_X86_64);
}

void syscall_record_whole(struct recorder *recorder, const struct whole_syscall *call)
{
	record_start(recorder, call->number, call->arguments, false);
	recorder->cpu = stamp_cpu(call->ended_cpu);
	stream_stamp(recorder->stream, call->ended_ticks, recorder->cpu);
	RECORD_EVENT(recorder, TRACERD_SYSCALL_RETURN, call->number, call->result);
}

void syscall_expect(struct thread *thread, uint64_t return_pc, uint64_t path)
{
	*expected_of(thread) = (struct expected){return_pc, path};
}

static uint64_t site_path(struct thread *thread, uint32_t mapping)
{
	bool is_compat = thread->call.is_compat;
	uint64_t pc = thread->call.return_pc - SYSCALL_LENGTH;
	struct site *site = g_hash_table_lookup(sites_of(thread->space), &pc);
	struct expected expected = *expected_of(thread);

	expected_of(thread)->return_pc = 0;
	if (expected.return_pc == thread->call.return_pc)
		return expected.path;
	if (site && site->mapping == mapping && site->is_compat == is_compat)
		return site->path;
	site = g_new(struct site, 1);
	*site = (struct site){
		pc, syscall_define_block(thread->tracer->job->writer, pc, mapping, is_compat),
		mapping, is_compat};
	g_hash_table_add(sites_of(thread->space), site);
	return site->path;
}

static void record_call(const struct notice *n)
{
	struct recorder *recorder = recorder_of(n->thread);
	const struct call *call = &n->thread->call;
	const struct region *region = maps_find(&n->thread->space->maps, call->return_pc - 1);

	/* A killed worker's cache and our stubs make calls too. */
	if ((region && region->ours) || stubs_contain(n->thread->space, call->return_pc))
		return;

	uint64_t run = run_word(site_path(n->thread, region ? region->mapping.id : 0), 0);

	recorder_append(recorder, &run, 1);
	*is_open(n->thread) = recorder_is_recording(recorder);
	record_start(recorder, call->number, call->arguments, call->is_compat);
}

static void record_return(const struct notice *n)
{
	struct recorder *recorder = recorder_of(n->thread);

	if (*is_open(n->thread))
		RECORD_EVENT(recorder, TRACERD_SYSCALL_RETURN, n->thread->call.number, n->result);
	*is_open(n->thread) = false;
	if (thread_is_in_call(n->thread, SYS_rt_sigreturn))
		RECORD_EVENT(recorder, TRACERD_SIGNAL_RETURN, PC_OF(n->thread->regs));
}

const struct observer syscalls_observer = {
	.is_wanted = request_logs_runs,
	.syscalls = EFFECT_ANY,
	.on[ON_CALL] = record_call,
	.on[ON_RETURN] = record_return,
};
