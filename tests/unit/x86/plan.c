/* A block's plan must give the accesses that its instructions give one by one, from few values. */
#include "tests/unit/x86/cpu.h"

#include <string.h>

#define RANDOM_BLOCKS 600

static struct x86_plan plan;

static struct x86_instruction decode(const char *hex)
{
	uint8_t bytes[X86_MAX_LENGTH];
	struct x86_instruction instruction;

	assert_int_equal(x86_decode_zydis(bytes, parse_hex(hex, bytes), CPU_CODE, &instruction),
			 X86_DECODED);
	return instruction;
}

static unsigned values_so_far(void)
{
	return plan.block.count ? plan.block.instructions[plan.block.count - 1].values_end : 0;
}

static unsigned values_for(const char *code)
{
	g_auto(GStrv) instructions = g_strsplit(code, " ", 0);

	x86_plan_start(&plan, 0);
	for (char **hex = instructions; *hex; hex++) {
		struct x86_instruction instruction = decode(*hex);

		assert_true(x86_plan_add(&plan, &instruction));
	}
	return values_so_far();
}

static void known_addresses_need_no_value(void **unused G_GNUC_UNUSED)
{
	/* mov eax, [rip]; mov eax, [0x1000] */
	assert_int_equal(values_for("8b0500000000 8b042500100000"), 0);
	/* lea rdx, [rip]; mov ecx, 2; mov eax, [rdx+rcx*4] */
	assert_int_equal(values_for("488d1500000000 b902000000 8b048a"), 0);
}

static void related_addresses_share_a_value(void **unused G_GNUC_UNUSED)
{
	/* push rbp; mov rbp, rsp; sub rsp, 16; mov [rbp-4], edi; call; ret; leave; ret */
	assert_int_equal(values_for("55 4889e5 4883ec10 897dfc e800000000 c3 c9 c3"), 1);
	/* mov eax, [rdi+rcx*4]; inc rcx; jne; lea rdx, [rdi+rcx*4]; add [rdx+8], eax */
	assert_int_equal(values_for("8b048f 48ffc1 7510 488d148f 014208"), 1);
	/* mov rax, fs:[0x28]; mov rax, fs:[0] */
	assert_int_equal(values_for("64488b042528000000 64488b042500000000"), 1);
	/* enter 0, 31 */
	assert_int_equal(values_for("c800001f"), 2);
}

static void changed_registers_need_a_new_value(void **unused G_GNUC_UNUSED)
{
	/* mov eax, [rdi] on both sides of: add edi, 4; xchg rdi, rsi; pop rdi; scasb; syscall */
	assert_int_equal(values_for("8b07 83c704 8b07"), 2);
	assert_int_equal(values_for("8b07 4887fe 8b07"), 2);
	assert_int_equal(values_for("8b07 5f 8b07"), 3);
	assert_int_equal(values_for("8b07 ae 8b07"), 2);
	assert_int_equal(values_for("8b07 0f05 8b07"), 2);
	/* pop rsp; push rax */
	assert_int_equal(values_for("5c 50"), 2);
	/* mov eax, fs:[0]; wrfsbase rax; mov eax, fs:[0] */
	assert_int_equal(values_for("648b042500000000 f3480faed0 648b042500000000"), 2);
}

static void restartable_instructions_share_nothing(void **unused G_GNUC_UNUSED)
{
	/* mov eax, [rdi]; rep stosb */
	assert_int_equal(values_for("8b07 f3aa"), 3);
	assert_false(plan.values[1].after);
	assert_true(plan.values[2].after);
	/* mov ecx, [rax]; vpgatherdd: its base, its mask and four words of indices */
	assert_int_equal(values_for("8b08 c4e26d9004a0"), 7);
	assert_false(x86_values_need_xsave(plan.values, 2));
	assert_true(x86_values_need_xsave(plan.values, 7));
}

static void assert_fits(const char *hex, unsigned times)
{
	struct x86_instruction instruction = decode(hex);

	x86_plan_start(&plan, 0);
	for (unsigned i = 0; i < times; i++)
		assert_true(x86_plan_add(&plan, &instruction));
	assert_false(x86_plan_add(&plan, &instruction));
	assert_int_equal(plan.block.count, times);
}

static void a_full_block_refuses_more(void **unused G_GNUC_UNUSED)
{
	assert_fits("90", BLOCK_MAX_INSTRUCTIONS);
	assert_fits("488b00", BLOCK_MAX_VALUES);
	assert_fits("c800001f", BLOCK_MAX_OPERANDS / 62);
	/* vpgatherdd zmm0{k1}, [eax+zmm1*4]: a mask and 16 addresses */
	assert_fits("6762f27d49900488", 1);
}

static void an_unreadable_xrstor_header_is_reported(void **unused G_GNUC_UNUSED)
{
	static const struct cpu cpu;
	struct x86_state state = cpu_state(&cpu);
	uint64_t values[BLOCK_MAX_VALUES];
	unsigned count = values_for("0fae2b");

	assert_false(x86_plan_evaluate(plan.values, count, false, &state, values));
}

/* Each "?" is a random digit. A prefetch names any address without faulting. */
static struct x86_instruction random_instruction(GRand *random)
{
	static const char *const patterns[] = {
		"4?8d??????????",
		"8d??????????",
		"674?8d??????????",
		"4?89c?",
		"4?89d?",
		"4?89f?",
		"4?01c?",
		"4?01d?",
		"4?03e?",
		"4?83c???",
		"4?83e???",
		"664?83c???",
		"4?ffc?",
		"4?31c?",
		"4?31d?",
		"4?87c?",
		"4?b?????????????????",
		"4?c7c?????????",
	};
	static const char *const uses[] = {"4?0f180???????????", "4?0f184???????????",
					   "4?0f1844????", "644?0f184?????", "674?0f184?????"};
	struct x86_instruction instruction;
	uint8_t bytes[X86_MAX_LENGTH] = {0};

	do {
		g_autofree char *hex = g_strdup(
			g_rand_boolean(random)
				? patterns[g_rand_int_range(random, 0, G_N_ELEMENTS(patterns))]
				: uses[g_rand_int_range(random, 0, G_N_ELEMENTS(uses))]);

		/* Half of the REX prefixes are 48, so that the same registers keep coming back. */
		for (char *digit = hex; *digit; digit++)
			if (*digit == '?')
				*digit = digit == hex + 1 && g_rand_boolean(random)
						 ? '8'
						 : "0123456789abcdef"[g_rand_int(random) % 16];
		parse_hex(hex, bytes);
	} while (x86_decode_zydis(bytes, sizeof(bytes), CPU_CODE, &instruction) != X86_DECODED);
	return instruction;
}

static void assert_last_matches(const struct x86_instruction *instruction,
				const struct x86_state *state, const uint64_t *values)
{
	unsigned end = plan.block.instructions[plan.block.count - 1].operands_end;
	struct tracerd_record planned;

	for (unsigned i = 0; i < instruction->operand_count; i++) {
		block_operand_expand(&plan.block.operands[end - instruction->operand_count + i],
				     values, &planned);
		assert_int_equal(planned.address,
				 x86_state_address(state, &instruction->operands[i].address));
	}
}

/* Returns how many operands got no value of their own. */
static unsigned run_random_block(struct cpu *cpu, GRand *random)
{
	uint64_t values[BLOCK_MAX_VALUES];

	x86_plan_start(&plan, 0);
	for (;;) {
		struct x86_instruction instruction = random_instruction(random);
		struct x86_state state = cpu_state(cpu);
		unsigned first = values_so_far();

		state.fs_base = 0x7f0012340000;
		if (!x86_plan_add(&plan, &instruction))
			return plan.block.instructions[plan.block.count - 1].operands_end - first;
		assert_true(x86_plan_evaluate(plan.values + first, values_so_far() - first, false,
					      &state, values + first));
		assert_last_matches(&instruction, &state, values);
		assert_int_equal(cpu_run(cpu, &instruction), 0);
	}
}

static void random_blocks_match_the_cpu(void **unused G_GNUC_UNUSED)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	static struct cpu cpu;
	unsigned saved = 0;

	cpu_start();
	cpu_catch_signals();
	cpu_randomise(&cpu, random);
	for (unsigned block = 0; block < RANDOM_BLOCKS; block++) {
		for (unsigned gpr = 0; gpr < X86_GPR_COUNT; gpr++)
			cpu.gprs[gpr] = random_word(random);
		saved += run_random_block(&cpu, random);
	}
	assert_true(saved > RANDOM_BLOCKS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(known_addresses_need_no_value),
		cmocka_unit_test(related_addresses_share_a_value),
		cmocka_unit_test(changed_registers_need_a_new_value),
		cmocka_unit_test(restartable_instructions_share_nothing),
		cmocka_unit_test(a_full_block_refuses_more),
		cmocka_unit_test(an_unreadable_xrstor_header_is_reported),
		cmocka_unit_test(random_blocks_match_the_cpu),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
