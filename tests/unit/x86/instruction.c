/* What the decoders say of an instruction besides its accesses. */
#include "tests/unit/x86/support.h"

#define PC 0x30000
#define BIT(gpr) (1U << X86_##gpr)

static struct x86_instruction decode_with(__typeof__(x86_decode) *decoder, const char *hex)
{
	uint8_t bytes[X86_MAX_LENGTH];
	struct x86_instruction instruction;
	size_t size = parse_hex(hex, bytes);

	assert_int_equal(decoder(bytes, size, PC, &instruction), X86_DECODED);
	assert_int_equal(instruction.length, size);
	return instruction;
}

static struct x86_instruction decode(const char *hex)
{
	return decode_with(x86_decode_zydis, hex);
}

static void classes_are_right(void **unused G_GNUC_UNUSED)
{
	static const struct {
		const char *hex;
		unsigned branch, special, flags;
		uint64_t target;
	} cases[] = {
		{"ebfe", .branch = TRACERD_BRANCH_JUMP, .target = PC},
		{"7502", .branch = TRACERD_BRANCH_CONDITIONAL, .target = PC + 4},
		{"e3fd", .branch = TRACERD_BRANCH_CONDITIONAL, .target = PC - 1},
		{"e200", .branch = TRACERD_BRANCH_CONDITIONAL, .target = PC + 2},
		{"666648e8f0ffffff", .branch = TRACERD_BRANCH_CALL, .target = PC - 8},
		{"3effe0", .branch = TRACERD_BRANCH_INDIRECT_JUMP},
		{"f2ff10", .branch = TRACERD_BRANCH_INDIRECT_CALL},
		{"f3c3", .branch = TRACERD_BRANCH_RETURN},
		{"0f05", .branch = TRACERD_BRANCH_SYSCALL, .special = X86_SYSCALL},
		{"cd80", .branch = TRACERD_BRANCH_SYSCALL, .special = X86_INT80},
		{"48cf", .branch = TRACERD_BRANCH_RETURN, .special = X86_FAR_BRANCH},
		{"ff28", .branch = TRACERD_BRANCH_INDIRECT_JUMP, .special = X86_FAR_BRANCH},
		{"c7f800000000", TRACERD_BRANCH_CONDITIONAL, X86_XBEGIN, .target = PC + 6},
		{"0f01d5", .branch = TRACERD_BRANCH_NONE},
		{"cc", .special = X86_TRAP},
		{"cd03", .special = X86_TRAP},
		{"669c", .special = X86_PUSHF},
		{"9d", .special = X86_POPF},
		{"f3480faed0", .special = X86_WRITES_FS},
		{"0fa1", .special = X86_WRITES_FS},
		{"8ee8", .special = X86_USES_GS},
		{"658b00", .special = X86_USES_GS},
		{"658d00", .special = X86_ORDINARY},
		{"8ed0", .special = X86_DELAYS_TRAP},
		{"f0ff00", .flags = TRACERD_INSTRUCTION_LOCKED},
		{"8700", .flags = TRACERD_INSTRUCTION_LOCKED},
		{"87c1", .flags = 0},
		{"f3a4", .flags = TRACERD_INSTRUCTION_REP},
		{"f390", .flags = 0},
		{"c4e26d9004a0", .flags = TRACERD_INSTRUCTION_GATHER},
		{"c4e2752e17", .flags = TRACERD_INSTRUCTION_MASKED},
		{"c4e27b4b0408", .flags = TRACERD_INSTRUCTION_OPAQUE},
	};

	for (size_t i = 0; i < 2 * G_N_ELEMENTS(cases); i++) {
		struct x86_instruction instruction =
			decode_with(i % 2 ? x86_decode : x86_decode_zydis, cases[i / 2].hex);

		if (instruction.branch != cases[i / 2].branch ||
		    instruction.special != cases[i / 2].special ||
		    instruction.flags != cases[i / 2].flags ||
		    instruction.target != cases[i / 2].target)
			fail_msg("%s", cases[i / 2].hex);
	}
}

static void registers_are_listed(void **unused G_GNUC_UNUSED)
{
	struct x86_instruction mul = decode("48f7240b");   /* mul qword ptr [rbx+rcx] */
	struct x86_instruction nop = decode("410f1f0432"); /* nop [r10+rsi] */

	assert_int_equal(mul.gprs_used, BIT(RAX) | BIT(RDX) | BIT(RBX) | BIT(RCX));
	assert_int_equal(mul.gprs_written, BIT(RAX) | BIT(RDX));
	assert_int_equal(nop.gprs_used & (BIT(R10) | BIT(RSI)), BIT(R10) | BIT(RSI));
	assert_int_equal(decode("b701").gprs_written, BIT(RBX));   /* mov bh, 1 */
	assert_int_equal(decode("40b701").gprs_written, BIT(RDI)); /* mov dil, 1 */
}

static void rip_displacement_is_found(void **unused G_GNUC_UNUSED)
{
	assert_int_equal(decode("8105f60fffff78563412").rip_displacement_at, 2);
	assert_int_equal(decode("488d0500000000").rip_displacement_at, 3);
	assert_int_equal(decode("0f1f0500000000").rip_displacement_at, 3);
	assert_int_equal(decode("62f17448580500000000").rip_displacement_at, 6);
	assert_int_equal(decode("8b042500000000").rip_displacement_at, 0);
}

static void only_full_flag_writers_overwrite_flags(void **unused G_GNUC_UNUSED)
{
	assert_true(decode("4839c8").overwrites_flags);	 /* cmp rax, rcx */
	assert_false(decode("483908").overwrites_flags); /* cmp [rax], rcx */
	assert_false(decode("48ffc0").overwrites_flags); /* inc rax */
	assert_false(decode("4811c8").overwrites_flags); /* adc rax, rcx */
	assert_false(decode("48d3e0").overwrites_flags); /* shl rax, cl */
}

static void bad_bytes_are_refused(void **unused G_GNUC_UNUSED)
{
	struct x86_instruction instruction;
	uint8_t bytes[2 * X86_MAX_LENGTH] = {0};

	assert_int_equal(x86_decode(bytes, 0, PC, &instruction), X86_TRUNCATED);
	assert_int_equal(x86_decode(bytes, parse_hex("06", bytes), PC, &instruction), X86_INVALID);
	assert_int_equal(x86_decode(bytes, parse_hex("2e2e2e2e2e2e2e2e2e2e2e2e2e2e2e90", bytes), PC,
				    &instruction),
			 X86_INVALID);
}

static void assert_prints(const char *hex, const char *expected)
{
	uint8_t bytes[X86_MAX_LENGTH];
	g_autofree char *text = x86_disassemble(bytes, parse_hex(hex, bytes), PC);

	assert_string_equal(text, expected);
}

static void disassembly_is_intel_syntax(void **unused G_GNUC_UNUSED)
{
	assert_prints("c3", "ret");
	assert_prints("ebfe", "jmp 0x30000");
	assert_prints("0f114010", "movups xmmword ptr [rax + 0x10], xmm0");
	/* Capstone 4 would name xmm1 as the index. */
	assert_prints("62f1745158448802",
		      "vaddps zmm0 {k1}, zmm17, dword ptr [rax+rcx*4+0x08] {1to16}");
	assert_prints("06", "(bad)");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(classes_are_right),
		cmocka_unit_test(registers_are_listed),
		cmocka_unit_test(rip_displacement_is_found),
		cmocka_unit_test(only_full_flag_writers_overwrite_flags),
		cmocka_unit_test(bad_bytes_are_refused),
		cmocka_unit_test(disassembly_is_intel_syntax),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
