/* The reader verifies checksums and encoding; this verifies that the records make sense. */
#include "client/model/successors.h"
#include "client/report/framework/analysis.h"
#include "common/x86/instruction.h"

#define PROBLEMS_LISTED 20
/* With five-level paging. Above it only the vsyscall page can be read. */
#define VSYSCALL_PAGE UINT64_C(0xffffffffff600000)

struct thread {
	uint32_t tid;
	bool seen, started, ended;
	bool outside_window;
	bool owes_syscall; /* its last instruction was one, and the event has not come */
	bool in_syscall;
	uint64_t syscall;
	uint64_t time, instructions;
	struct successors expected;
};

struct block_facts {
	uint64_t opaque; /* a bit for each such instruction */
	bool checked;
};

struct check {
	struct trace *trace;
	struct dense threads, blocks;
	uint64_t instructions, lost, problems;
	json_t *listed;
};

static G_GNUC_PRINTF(4, 5) void problem(struct check *check, const struct thread *thread,
					const char *rule, const char *format, ...)
{
	if (check->problems++ >= PROBLEMS_LISTED)
		return;

	g_autofree char *message = FORMAT_ARGUMENTS(format);
	json_t *row = json_pack("{s:s, s:o}", "rule", rule, "message", json_text(message));

	if (thread) {
		json_set_count(row, "tid", thread->tid);
		json_set_count(row, "instruction", thread->instructions);
	}
	json_array_append_new(check->listed, row);
}

static void *start(struct trace *trace, G_GNUC_UNUSED GError **error)
{
	struct check *check = SCOPE_NEW(struct check, 1);

	check->trace = trace;
	check->listed = OWNED(json_array(), json_decref);
	return check;
}

static void report_gap(struct check *check, const struct thread *thread,
		       const struct successors *expected, const char *what, uint64_t pc)
{
	problem(check, thread, "flow",
		"%s 0x%" PRIx64 ", but 0x%" PRIx64 " should follow the instruction at 0x%" PRIx64,
		what, pc, expected->next[0], expected->last ? expected->last->pc : 0);
}

/* Engines describe code with one decoder, and this asks the other where there are two. */
static bool matches_its_bytes(const struct tracerd_instruction *instruction)
{
	struct x86_instruction decoded;

	if (x86_decode(instruction->bytes, instruction->length, instruction->pc, &decoded) !=
	    X86_DECODED)
		return instruction->flags & TRACERD_INSTRUCTION_OPAQUE;
	return decoded.length == instruction->length && decoded.branch == instruction->branch &&
	       decoded.target == instruction->target;
}

static void check_block(struct check *check, const struct thread *thread,
			const struct tracerd_block *block, struct block_facts *facts)
{
	struct successors expected = {0};

	facts->checked = true;
	for (uint32_t i = 0; i < block->count; i++) {
		const struct tracerd_instruction *instruction = block->instructions[i];
		const struct tracerd_mapping *mapping = instruction->mapping;

		if (check->trace->exact && !successors_allow(&expected, instruction->pc))
			report_gap(check, thread, &expected, "a block goes on at", instruction->pc);
		if (mapping &&
		    (instruction->pc < mapping->start || instruction->pc >= mapping->end))
			problem(check, thread, "code",
				"the instruction at 0x%" PRIx64 " is outside its mapping",
				instruction->pc);
		if (!matches_its_bytes(instruction))
			problem(check, thread, "code",
				"the instruction at 0x%" PRIx64 " is not what its bytes say",
				instruction->pc);
		if (instruction->flags & TRACERD_INSTRUCTION_OPAQUE)
			facts->opaque |= UINT64_C(1) << i % 64;
		successors_step(&expected, instruction);
	}
}

/* Each is said once, and then taken as put right, so that one fault is one problem. */
static void check_may_run(struct check *check, struct thread *thread)
{
	if (!thread->started)
		problem(check, thread, "thread", "it runs before it has started");
	if (thread->ended)
		problem(check, thread, "thread", "it runs after it has ended");
	if (thread->outside_window)
		problem(check, thread, "window", "it runs after its window has closed");
	if (thread->owes_syscall)
		problem(check, thread, "syscall", "a syscall instruction has no syscall record");
	thread->started = true;
	thread->ended = thread->outside_window = false;
}

static void check_run(struct check *check, struct thread *thread, const struct tracerd_record *run)
{
	struct block_facts *facts = DENSE_AT(&check->blocks, struct block_facts, run->block->index);
	const struct tracerd_instruction *last = run->block->instructions[run->size - 1];

	if (G_UNLIKELY(!facts->checked))
		check_block(check, thread, run->block, facts);
	if (G_UNLIKELY(!thread->started | thread->ended | thread->outside_window |
		       thread->owes_syscall))
		check_may_run(check, thread);
	if (check->trace->exact) {
		if (!successors_allow(&thread->expected, run->address))
			report_gap(check, thread, &thread->expected, "it goes on at", run->address);
		successors_step(&thread->expected, last);
		thread->owes_syscall = last->branch == TRACERD_BRANCH_SYSCALL;
	}
	thread->in_syscall = false;
	thread->instructions += run->size;
	check->instructions += run->size;
	if (facts->opaque)
		check->lost += __builtin_popcountll(facts->opaque << (64 - MIN(run->size, 64)));
}

static void check_access(struct check *check, const struct thread *thread,
			 const struct tracerd_record *access)
{
	bool in_user_space = access->address < USER_SPACE_END &&
			     access->size <= USER_SPACE_END - access->address;

	/* A prefetch cannot fault, so any address will do. */
	if (G_UNLIKELY(!in_user_space) && access->kind != TRACERD_PREFETCH &&
	    access->address - VSYSCALL_PAGE >= check->trace->page_size)
		problem(check, thread, "access",
			"the instruction at 0x%" PRIx64 " touches %" PRIu64 " bytes at 0x%" PRIx64
			", which no program can",
			access->instruction->pc, access->size, access->address);
}

static void check_event(struct check *check, struct thread *thread,
			const struct tracerd_record *record)
{
	const uint64_t *fields = record->event->fields;
	struct successors before = thread->expected;

	if (!successors_event(&thread->expected, record) && check->trace->exact)
		report_gap(check, thread, &before, "a signal interrupts it at", fields[2]);
	switch (record->kind) {
	case TRACERD_THREAD_START:
		if (thread->started)
			problem(check, thread, "thread", "it starts twice");
		thread->started = true;
		break;
	case TRACERD_THREAD_END:
		if (thread->ended)
			problem(check, thread, "thread", "it ends twice");
		thread->ended = true;
		break;
	case TRACERD_SYSCALL:
		if (before.last && before.last->branch != TRACERD_BRANCH_SYSCALL)
			problem(check, thread, "syscall",
				"syscall %" PRIu64 " follows no syscall instruction", fields[0]);
		thread->owes_syscall = false;
		thread->in_syscall = true;
		thread->syscall = fields[0];
		break;
	case TRACERD_SYSCALL_RETURN:
		if (thread->in_syscall && thread->syscall != fields[0])
			problem(check, thread, "syscall",
				"syscall %" PRIu64 " returns as syscall %" PRIu64, thread->syscall,
				fields[0]);
		thread->in_syscall = false;
		break;
	case TRACERD_WINDOW_START:
	case TRACERD_WINDOW_END:
		thread->outside_window = record->kind == TRACERD_WINDOW_END;
		thread->owes_syscall = thread->in_syscall = false;
		break;
	case TRACERD_LOSS:
		check->lost += fields[1];
		break;
	default:
		break;
	}
}

static bool consume(void *state, const struct tracerd_batch *batch, G_GNUC_UNUSED GError **error)
{
	struct check *check = state;
	struct thread *thread = DENSE_AT(&check->threads, struct thread, batch->thread);

	thread->seen = true;
	thread->tid = batch->tid;
	if (batch->time < thread->time)
		problem(check, thread, "time", "its clock runs backwards");
	thread->time = batch->time;
	FOR_EACH_RECORD (record, batch) {
		if (record->kind == TRACERD_BLOCK)
			check_run(check, thread, record);
		else if (record_is_access(record))
			check_access(check, thread, record);
		else if (record_is_event(record))
			check_event(check, thread, record);
	}
	return true;
}

static void check_total(struct check *check, const char *name, uint64_t counted)
{
	uint64_t stated = json_count_at(check->trace->footer, name);

	if (stated != counted)
		problem(check, NULL, "totals",
			"the footer gives %s as %" PRIu64 ", but the records give %" PRIu64, name,
			stated, counted);
}

static json_t *finish(void *state, G_GNUC_UNUSED GError **error)
{
	struct check *check = state;
	bool whole = !check->trace->damage;
	uint64_t threads = 0;

	FOR_EACH_ITEM (const struct thread, thread, check->threads.items, check->threads.count) {

		threads += thread->seen;
		if (thread->seen && whole && !(thread->started && thread->ended))
			problem(check, thread, "thread", "it never %s",
				thread->started ? "ends" : "starts");
	}
	if (whole) {
		check_total(check, "instructions", check->instructions);
		check_total(check, "lost", check->lost);
		check_total(check, "threads", threads);
	} else {
		check->problems++;
		json_array_insert_new(check->listed, 0,
				      json_pack("{s:s, s:o}", "rule", "file", "message",
						json_text(check->trace->damage)));
	}

	json_t *result =
		json_pack("{s:b, s:O}", "ok", !check->problems, "first_problems", check->listed);

	json_set_count(result, "problems", check->problems);
	json_set_count(result, "instructions", check->instructions);
	json_set_count(result, "threads", threads);
	json_set_count(result, "lost", check->lost);
	return result;
}

static void print(const json_t *result, FILE *out)
{
	uint64_t problems = json_count_at(result, "problems");

	FOR_EACH_JSON (row, json_at(result, "first_problems")) {
		if (json_at(row, "tid"))
			fprintf(out, "thread %" PRIu64 ", after %" PRIu64 " instructions: ",
				json_count_at(row, "tid"), json_count_at(row, "instruction"));
		print_line(out, "%s", json_text_at(row, "message"));
	}
	if (problems)
		fprintf(out, "FAILED, with %" PRIu64 " problem%s", problems, plural(problems));
	else
		fputs("ok: whole and consistent", out);
	fprintf(out, " (instructions: %" PRIu64 ", threads: %" PRIu64 ", lost: %" PRIu64 ")\n",
		json_count_at(result, "instructions"), json_count_at(result, "threads"),
		json_count_at(result, "lost"));
}

static int status(const json_t *result)
{
	return json_count_at(result, "problems") ? EXIT_FINDINGS : EXIT_SUCCESS;
}

struct analysis check_analysis = {
	.name = "check",
	.summary = "Verify checksums, totals and control flow",
	.flags = ANALYSIS_WHOLE,
	.want = TRACERD_WANT_BLOCKS | TRACERD_WANT_ACCESSES | TRACERD_WANT_EVENTS,
	.order = TRACERD_ORDER_PER_THREAD,
	.start = start,
	.consume = consume,
	.finish = finish,
	.print = print,
	.status = status,
	.totals = (const char *const[]){"instructions", "threads", "lost", "problems", NULL},
};
