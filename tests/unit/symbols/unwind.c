/* Steps a program, and after each instruction compares our stack with the calls that it made. */
#include "common/cleanup.h"
#include "support.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#define MAX_FRAMES 64
#define SNAPSHOT_SIZE 32768

struct child {
	pid_t pid;
	int memory;
	struct user_regs_struct registers;
	/* The return addresses since stepping began, outermost first, and where each lies. */
	uint64_t returns[MAX_FRAMES], slots[MAX_FRAMES];
	size_t depth;
};

static bool read_child(void *context, uint64_t address, void *bytes, size_t size)
{
	return pread(((struct child *)context)->memory, bytes, size, (off_t)address) ==
	       (ssize_t)size;
}

static int await_stop(struct child *child)
{
	int status;

	assert_int_equal(waitpid(child->pid, &status, 0), child->pid);
	assert_true(WIFSTOPPED(status));
	assert_int_equal(ptrace(PTRACE_GETREGS, child->pid, 0, &child->registers), 0);
	return WSTOPSIG(status);
}

static void start(struct child *child, const char *program)
{
	g_autofree char *path = g_build_filename(g_getenv("SUBJECTS"), program, NULL);

	*child = (struct child){.pid = fork()};
	if (child->pid == 0) {
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		execle(path, path, NULL, (char *[]){"LD_BIND_NOW=1", NULL});
		_exit(1);
	}
	assert_int_equal(await_stop(child), SIGTRAP);
	ptrace(PTRACE_SETOPTIONS, child->pid, 0, PTRACE_O_EXITKILL);
	ptrace(PTRACE_CONT, child->pid, 0, 0);
	assert_int_equal(await_stop(child), SIGTRAP);

	g_autofree char *memory = g_strdup_printf("/proc/%d/mem", child->pid);

	child->memory = open(memory, O_RDONLY);
}

static void push(struct child *child, uint64_t address, uint64_t slot)
{
	child->returns[child->depth] = address;
	child->slots[child->depth++] = slot;
}

static int step(struct child *child, int signal)
{
	struct user_regs_struct before = child->registers;
	const struct user_regs_struct *now = &child->registers;
	uint64_t top = 0;

	ptrace(PTRACE_SINGLESTEP, child->pid, 0, signal);

	int stop = await_stop(child);

	assert_true(read_child(child, now->rsp, &top, sizeof(top)));
	while (child->depth > 0 && child->slots[child->depth - 1] < now->rsp)
		child->depth--;
	if (signal) {
		push(child, before.rip + 1, before.rsp - 1);
		push(child, top, now->rsp);
	} else if (now->rsp == before.rsp - 8 && top - before.rip - 2 < 8 && top != now->rip) {
		push(child, top, now->rsp);
	}
	return stop == SIGTRAP ? 0 : stop;
}

static size_t unwind(struct fixture *f, struct child *child, size_t snapshot_size, uint64_t *pcs)
{
	static char stack[SNAPSHOT_SIZE];
	struct unwind_input input = {
		.registers = &child->registers,
		.stack = stack,
		.stack_size =
			pread(child->memory, stack, snapshot_size, (off_t)child->registers.rsp),
		.read = snapshot_size ? NULL : read_child,
		.context = child,
	};

	return module_set_unwind(f->set, &input, pcs, MAX_FRAMES);
}

static void check_stack(struct fixture *f, struct child *child, size_t snapshot_size)
{
	uint64_t pcs[MAX_FRAMES];
	size_t count = unwind(f, child, snapshot_size, pcs);
	struct symbol outermost;

	assert_int_equal(pcs[0], child->registers.rip);
	for (size_t i = 1; i <= child->depth; i++)
		if (i >= count || pcs[i] != child->returns[child->depth - i])
			fail_msg("frame %zu of %zu is wrong in %s+%#lx", i, count,
				 module_name(module_set_find(f->set, pcs[0])),
				 pcs[0] - module_bias(module_set_find(f->set, pcs[0])));
	assert_true(module_function_at(module_set_find(f->set, pcs[count - 1]), pcs[count - 1] - 1,
				       &outermost));
	assert_string_equal(outermost.name, "_start");
}

/* A snapshot that is too short gives the first frames, and no others. */
static void check_short_snapshot(struct fixture *f, struct child *child)
{
	uint64_t whole[MAX_FRAMES], part[MAX_FRAMES];
	size_t count = unwind(f, child, 64, part);

	assert_in_range(count, 1, unwind(f, child, 0, whole));
	assert_memory_equal(part, whole, count * sizeof(*part));
}

/* Linkers give the stubs of a static program no unwind tables. */
static bool has_tables(struct fixture *f, uint64_t pc)
{
	struct module *module = module_set_find(f->set, pc);
	struct symbol function;

	return !module || module_bias(module) || module_function_at(module, pc, &function);
}

static void check_program(struct fixture *f, const char *program)
{
	struct child child;
	unsigned steps = 0;
	size_t deepest = 0;

	start(&child, program);
	f->set = symbolizer_scan(f->symbolizer, child.pid);
	for (int signal = 0; signal != SIGSEGV; signal = step(&child, signal), steps++) {
		deepest = MAX(deepest, child.depth);
		if (!has_tables(f, child.registers.rip))
			continue;
		check_stack(f, &child, SNAPSHOT_SIZE);
		check_stack(f, &child, 0);
		check_short_snapshot(f, &child);
	}
	assert_true(steps > 500 && deepest > 7);
	assert_int_equal(child.registers.rip, 0);
	kill(child.pid, SIGKILL);
	waitpid(child.pid, NULL, 0);
	close(child.memory);
}

static void dynamic_program(void **state)
{
	check_program(*state, "stepped");
}

static void static_program(void **state)
{
	check_program(*state, "stepped-static");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(dynamic_program),
		FIXTURE_TEST(static_program),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
