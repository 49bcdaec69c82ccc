/* Plans of blocks, made from bytes with no process. Every number is worked out from the code. */
#include "tests/unit/support.h"

#include "daemon/worker/engines/x86/translate/plan/plan.h"

#define START 0x1000

static const char *code;
static struct code_range range;
static uint64_t boundary;
static struct scan scan;
static struct plan plan;

static bool find(G_GNUC_UNUSED const struct source *source, uint64_t pc, struct code_range *out)
{
	*out = range;
	return pc >= range.start && pc < range.end;
}

static size_t read_code(G_GNUC_UNUSED const struct source *source,
			G_GNUC_UNUSED const struct code_range *within, uint64_t address,
			uint8_t *out, size_t size)
{
	memcpy(out, code + (address - START), size);
	return size;
}

static bool is_boundary(G_GNUC_UNUSED const struct source *source, uint64_t pc)
{
	return pc == boundary;
}

static void notice(G_GNUC_UNUSED const struct source *source,
		   G_GNUC_UNUSED const struct x86_instruction *instruction)
{
}

static bool must_inspect(G_GNUC_UNUSED const struct source *source,
			 G_GNUC_UNUSED const struct x86_instruction *instruction)
{
	return false;
}

static void make_plan(const char *bytes, size_t size, struct block_order order)
{
	static const struct source source = {find, read_code, is_boundary, notice, must_inspect};

	code = bytes;
	range.end = START + size;
	scan_block(&scan, &source, &order);
	plan_block(&plan, &scan);
}

#define PLAN(bytes, ...) \
	make_plan(bytes, sizeof(bytes) - 1, (struct block_order){START, __VA_ARGS__})

static int reset(G_GNUC_UNUSED void **state)
{
	range = (struct code_range){.start = START, .is_readable = true};
	boundary = 0;
	return 0;
}

/* How many values are logged once it has run, how far the cursor has moved, and the pc. */
static void assert_after(unsigned index, unsigned values, int32_t length, uint64_t next_pc)
{
	assert_true(index < plan.count);
	assert_int_equal(plan.steps[index].values_end, values);
	assert_int_equal(plan.steps[index].length, length);
	assert_int_equal(plan.steps[index].next_pc, next_pc);
}

static void assert_logs_register(unsigned index, enum x86_gpr gpr)
{
	const struct x86_value *value = &scan.plan.values[index];

	assert_int_equal(value->source, X86_SOURCE_ADDRESS);
	assert_int_equal(value->address.base, gpr);
	assert_int_equal(value->address.index, X86_NO_GPR);
	assert_int_equal(value->address.displacement, 0);
}

#define LOAD "\x48\x8b\x07"	 /* mov rax, [rdi] */
#define STORE "\x48\x89\x47\x08" /* mov [rdi + 8], rax */
#define CHASE "\x48\x8b\x18"	 /* mov rbx, [rax] */
#define RETURN "\xc3"

TEST(each_unrelated_address_is_logged_once)
{
	PLAN(LOAD STORE CHASE RETURN, .flavour = FLAVOUR_LOGGING);
	assert_int_equal(scan.kind, ENTRY_LINKED);
	assert_int_equal(plan.count, 4);
	assert_logs_register(0, X86_RDI);
	assert_logs_register(1, X86_RAX);
	assert_logs_register(2, X86_RSP);
	assert_int_equal(scan.plan.block.operands[1].base, 0);
	assert_int_equal(scan.plan.block.operands[1].offset, 8);
	/* A run is one word, and one more for each value. */
	assert_after(0, 1, 16, START + 3);
	assert_after(1, 1, 16, START + 7);
	assert_after(2, 2, 24, START + 10);
	assert_after(3, 3, 32, 0);
	assert_true(plan.tests_cursor);
	assert_false(plan_may_skip_test(&plan, START + 100));
	assert_int_equal(plan.successor_count, 0);
}

TEST(our_registers_are_ones_that_the_block_does_not_use)
{
	PLAN(LOAD RETURN, .flavour = FLAVOUR_LOGGING);
	assert_int_equal(plan.cursor, X86_R11);
	assert_int_equal(plan.scratch, X86_R10);
	PLAN("\x4d\x8b\x1a" RETURN, .flavour = FLAVOUR_LOGGING); /* mov r11, [r10] */
	assert_int_equal(plan.cursor, X86_R12);
	assert_int_equal(plan.scratch, X86_R9);
	PLAN("\x4d\x8b\x1c\x24" RETURN, .flavour = FLAVOUR_LOGGING); /* mov r11, [r12] */
	assert_int_equal(plan.cursor, X86_R9);
	assert_int_equal(plan.scratch, X86_R10);
}

TEST(counting_logs_nothing_and_tests_where_the_flags_are_dead)
{
	/* test rax, rax; jz +0x10; jmp +0x20 */
	PLAN(LOAD "\x48\x85\xc0\x74\x10\xeb\x20", .flavour = FLAVOUR_COUNTING);
	assert_int_equal(plan.count, 4);
	assert_after(0, 0, 1, START + 3);
	assert_after(1, 0, 2, START + 6);
	assert_after(2, 0, 3, START + 8);
	assert_after(3, 0, 4, START + 10 + 0x20);
	assert_int_equal(plan.steps[2].exit_pc, START + 8 + 0x10);
	assert_false(plan.tests_cursor);
	assert_false(plan.steps[0].tests_budget);
	assert_true(plan.steps[1].tests_budget);
	assert_true(plan_may_skip_test(&plan, START + 1));
	assert_false(plan_may_skip_test(&plan, START));
}

TEST(a_call_has_its_mark_after_the_run)
{
	static const char call[] = "\xe8\xfb\x00\x00\x00"; /* to START + 0x100 */

	PLAN(call, .marks_branches = true);
	assert_logs_register(0, X86_RSP);
	assert_int_equal(plan.steps[0].mark, MARK_CALL);
	assert_int_equal(plan.steps[0].mark_at, 16);
	assert_after(0, 1, 16 + 32, START + 0x100);
	assert_int_equal(plan.successor_count, 2);
	assert_int_equal(plan.successors[1].pc, START + 5);
	assert_true(plan.successors[1].with_landing);
	assert_int_equal(plan.successors[0].pc, START + 0x100);
	assert_false(plan.successors[0].with_landing);

	PLAN(call, .marks_branches = true, .calls_only = true);
	assert_int_equal(plan.steps[0].mark_at, 0);
	assert_after(0, 0, 32, START + 0x100);
}

TEST(a_route_unrolls_a_loop)
{
	static const struct route twice = {.count = 5,
					   .pcs = {START, START + 3, START, START + 3, START + 5}};

	PLAN("\x48\xff\xc8\x75\xfb" RETURN, .route = &twice); /* dec rax; jnz START */
	assert_int_equal(plan.count, 5);
	assert_after(1, 0, 8, START);
	assert_true(plan.steps[1].is_inverted);
	assert_int_equal(plan.steps[1].exit_pc, START + 5);
	assert_false(plan.steps[1].commits_first);
	assert_after(3, 0, 8, START + 5);
	assert_false(plan.steps[3].is_inverted);
	assert_int_equal(plan.steps[3].exit_pc, START);
	assert_after(4, 1, 16, 0);
}

TEST(a_limb_needs_only_the_registers_of_its_own_part)
{
	static const struct route route = {
		.count = 4, .fork = 2, .pcs = {START, START + 3, START + 6, START + 9}};

	/* mov r11, [r10]; jz +1; nop */
	PLAN("\x4d\x8b\x1a\x74\x01\x90" LOAD RETURN, .route = &route);
	assert_int_equal(plan.count, 4);
	assert_int_equal(plan.cursor, X86_R11);
	assert_int_equal(plan.scratch, X86_R10);
	assert_after(1, 1, 16, START + 6);
	assert_after(2, 2, 24, START + 9);
}

/* Of instructions that have three bytes each, and a jnz back to the first. */
static bool is_strided_loop(const char *body)
{
	size_t size = strlen(body);
	g_autofree char *bytes = g_strdup_printf("%s\x75%c", body, -(int)size - 2);
	struct route route = {.is_closed = true};

	for (size_t at = 0; at <= size; at += 3)
		route.pcs[route.count++] = START + at;
	route.pcs[route.count++] = START;
	make_plan(bytes, size + 2, (struct block_order){START, .route = &route});
	assert_int_equal(plan.count, route.count - 1);
	return plan_is_strided_loop(&plan);
}

#define INC_RDI "\x48\xff\xc7"
#define INC_RSI "\x48\xff\xc6"
#define ADD_RSI_TO_RDI "\x48\x01\xf7"

TEST(a_loop_is_strided_if_each_address_grows_by_what_does_not_change)
{
	assert_true(is_strided_loop(LOAD));
	assert_true(is_strided_loop(LOAD INC_RDI));
	assert_true(is_strided_loop(ADD_RSI_TO_RDI LOAD));
	assert_false(is_strided_loop(LOAD ADD_RSI_TO_RDI INC_RSI));
	assert_false(is_strided_loop(LOAD CHASE));
	assert_false(is_strided_loop(LOAD "\x48\x01\xff")); /* add rdi, rdi */
	assert_false(is_strided_loop(LOAD "\x48\x89\xf7")); /* mov rdi, rsi */
	assert_false(is_strided_loop(LOAD "\x83\xc7\x01")); /* add edi, 1, which can wrap */
}

#define LOCKED "\xf0\x48\xff\x07" /* lock inc qword [rdi] */

TEST(a_locked_instruction_or_a_boundary_begins_a_block)
{
	PLAN(LOAD LOCKED RETURN, .flavour = FLAVOUR_LOGGING);
	assert_int_equal(plan.count, 1);
	assert_false(scan.is_stamped);
	PLAN(LOCKED LOAD RETURN, .flavour = FLAVOUR_LOGGING);
	assert_int_equal(plan.count, 3);
	assert_true(scan.is_stamped);
	boundary = START + 7;
	PLAN(LOAD STORE RETURN, .flavour = FLAVOUR_LOGGING);
	assert_int_equal(plan.count, 2);
	assert_after(1, 1, 16, boundary);
}

TEST(in_writable_code_a_store_ends_the_block)
{
	range.is_volatile = true;
	PLAN(LOAD STORE CHASE RETURN, .flavour = FLAVOUR_LOGGING);
	assert_int_equal(plan.count, 2);
	assert_int_equal(scan.high, START + 7);
	assert_int_equal(plan.successor_count, 0);
}

TEST(the_first_instruction_decides_the_kind)
{
	PLAN("\x0f\x05", .flavour = FLAVOUR_LOGGING); /* syscall */
	assert_true(scan.is_plain_syscall);
	assert_int_equal(plan.count, 0);
	assert_int_equal(plan.successors[0].pc, START + 2);
	PLAN("\xd7", .flavour = FLAVOUR_LOGGING); /* xlat */
	assert_int_equal(scan.kind, ENTRY_ASSISTED);
	PLAN("\x0f\x01\xef", .flavour = FLAVOUR_LOGGING); /* wrpkru */
	assert_int_equal(scan.kind, ENTRY_CHECKED);
	PLAN("\xcc", .flavour = FLAVOUR_LOGGING); /* int3 */
	assert_int_equal(scan.kind, ENTRY_RARE);
	PLAN("\x65" LOAD, .flavour = FLAVOUR_LOGGING); /* from gs: */
	assert_int_equal(scan.kind, ENTRY_UNHOSTED);
	PLAN("\x48\x8b", .flavour = FLAVOUR_LOGGING); /* cut off by the mapping's end */
	assert_int_equal(scan.kind, ENTRY_MISSING);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(each_unrelated_address_is_logged_once, reset),
		cmocka_unit_test_setup(our_registers_are_ones_that_the_block_does_not_use, reset),
		cmocka_unit_test_setup(counting_logs_nothing_and_tests_where_the_flags_are_dead,
				       reset),
		cmocka_unit_test_setup(a_call_has_its_mark_after_the_run, reset),
		cmocka_unit_test_setup(a_route_unrolls_a_loop, reset),
		cmocka_unit_test_setup(a_limb_needs_only_the_registers_of_its_own_part, reset),
		cmocka_unit_test_setup(
			a_loop_is_strided_if_each_address_grows_by_what_does_not_change, reset),
		cmocka_unit_test_setup(a_locked_instruction_or_a_boundary_begins_a_block, reset),
		cmocka_unit_test_setup(in_writable_code_a_store_ends_the_block, reset),
		cmocka_unit_test_setup(the_first_instruction_decides_the_kind, reset),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
