/* Runs every opcode that this CPU has, and compares what it did with what the decoder says. */
#include "tests/unit/x86/cpu.h"

#include "common/x86/zydis.h"

#include <stdio.h>
#include <string.h>

#define MIDDLE (CPU_DATA + CPU_DATA_SIZE / 2)
#define STATES 16

struct survey {
	struct cpu states[STATES];
	size_t plain, ran, masked, wrong;
};

struct trial {
	struct x86_instruction instruction;
	struct zydis_decoded decoded;
	struct cpu before, after;
	struct tracerd_record accesses[INSTRUCTION_MAX_ACCESSES];
	size_t access_count;
};

static struct survey survey;

/* On the size of a 16-bit movsxd, and on how much of its slot a push of fs or gs writes. */
static bool vendors_differ(const struct zydis_decoded *decoded)
{
	const ZydisDecodedOperand *first = &decoded->operands[0];

	if (decoded->instruction.mnemonic == ZYDIS_MNEMONIC_MOVSXD)
		return decoded->instruction.operand_width == 16;
	return decoded->instruction.mnemonic == ZYDIS_MNEMONIC_PUSH &&
	       first->type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       zydis_gpr(first->reg.value) == X86_NO_GPR;
}

static bool cannot_run_here(const struct trial *trial)
{
	const struct x86_instruction *instruction = &trial->instruction;
	const ZydisDecodedInstruction *zydis = &trial->decoded.instruction;

	for (unsigned i = 0; i < instruction->operand_count; i++)
		if (instruction->operands[i].address.segment != X86_SEGMENT_NONE)
			return true;
	switch (zydis->meta.category) {
	case ZYDIS_CATEGORY_SYSTEM:
	case ZYDIS_CATEGORY_VTX:
	case ZYDIS_CATEGORY_PKU:
	case ZYDIS_CATEGORY_WAITPKG:
	case ZYDIS_CATEGORY_IO:
	case ZYDIS_CATEGORY_IOSTRINGOP:
	case ZYDIS_CATEGORY_AMX_TILE:
	case ZYDIS_CATEGORY_XSAVE:
	case ZYDIS_CATEGORY_XSAVEOPT:
		return true;
	default:
		break;
	}
	return (instruction->special != X86_ORDINARY && instruction->special != X86_PUSHF) ||
	       instruction->flags & TRACERD_INSTRUCTION_OPAQUE ||
	       zydis->mnemonic == ZYDIS_MNEMONIC_MWAITX || zydis->mnemonic == ZYDIS_MNEMONIC_MWAIT;
}

/* Makes the indices of a gather small, and some negative. */
static void shrink_indices(struct cpu *cpu, const struct x86_operand *gather)
{
	const uint32_t *offsets = x86_xsave_layout()->offsets;

	for (unsigned lane = 0; lane < gather->lanes; lane++) {
		unsigned at = lane * gather->index_size;
		int64_t index = cpu->data[lane] - 128;
		size_t place = at < 16	 ? 160U + gather->reg * 16
			       : at < 32 ? offsets[XSAVE_YMM_HIGH] + gather->reg * 16 - 16
					 : offsets[XSAVE_ZMM_HIGH] + gather->reg * 32 - 32;

		memcpy(cpu->xsave + place + at, &index, gather->index_size);
	}
}

/* Points each base register into the data, and keeps every other register small. */
static void aim(struct trial *trial)
{
	for (unsigned gpr = 0; gpr < X86_GPR_COUNT; gpr++)
		trial->before.gprs[gpr] = gpr % 4 == X86_RCX ? 16 : 3 + gpr;
	for (unsigned i = trial->instruction.operand_count; i-- > 0;) {
		const struct x86_operand *operand = &trial->instruction.operands[i];
		uint8_t base = operand->address.base;

		if (base != X86_NO_GPR)
			trial->before.gprs[base] = MIDDLE - operand->address.displacement +
						   (base == X86_RDI || base == X86_RSP ? 512 : 0);
		if (operand->form == X86_FORM_GATHER)
			shrink_indices(&trial->before, operand);
	}
}

static bool covers(const struct trial *trial, enum tracerd_kind kind, size_t offset)
{
	for (size_t i = 0; i < trial->access_count; i++)
		if (trial->accesses[i].kind == kind &&
		    CPU_DATA + offset - trial->accesses[i].address < trial->accesses[i].size)
			return true;
	return false;
}

static const char *check_registers(const struct trial *trial)
{
	const struct x86_instruction *instruction = &trial->instruction;
	struct x86_state state = cpu_state(&trial->before);

	for (unsigned gpr = 0; gpr < X86_GPR_COUNT; gpr++)
		if (trial->before.gprs[gpr] != trial->after.gprs[gpr] &&
		    !((instruction->gprs_written & instruction->gprs_used) >> gpr & 1))
			return "writes an unlisted register";
	if (instruction->derived_gpr != X86_NO_GPR &&
	    trial->after.gprs[instruction->derived_gpr] !=
		    x86_state_address(&state, &instruction->derived_value))
		return "derives another value";
	if (trial->after.rip != CPU_CODE + instruction->length &&
	    instruction->branch == TRACERD_BRANCH_NONE)
		return "has another length";
	if (instruction->target && trial->after.rip != instruction->target &&
	    trial->after.rip != CPU_CODE + instruction->length)
		return "has another target";
	return NULL;
}

/* A second run with every input changed that the decoder says does not matter. */
static const char *check_inputs(const struct trial *trial)
{
	const struct x86_instruction *instruction = &trial->instruction;
	struct cpu other = trial->before;
	uint64_t noise = 0x5555555555555555;

	for (size_t i = 0; i < CPU_DATA_SIZE; i++)
		other.data[i] = ~other.data[i];
	for (size_t i = 0; i < trial->access_count; i++) {
		size_t at = trial->accesses[i].address - CPU_DATA;

		if (trial->accesses[i].kind == TRACERD_READ)
			memcpy(other.data + at, trial->before.data + at, trial->accesses[i].size);
	}
	for (unsigned gpr = 0; gpr < X86_GPR_COUNT; gpr++)
		other.gprs[gpr] ^= instruction->gprs_used >> gpr & 1 ? 0 : noise;
	if (instruction->overwrites_flags)
		other.rflags ^= 0x8d5;
	if (cpu_run(&other, instruction))
		return "faults on an unlisted input";
	for (unsigned gpr = 0; gpr < X86_GPR_COUNT; gpr++)
		other.gprs[gpr] ^= instruction->gprs_used >> gpr & 1 ? 0 : noise;
	if (memcmp(&other, &trial->after, offsetof(struct cpu, data)) != 0)
		return "reads an unlisted input";
	for (size_t i = 0; i < trial->access_count; i++) {
		size_t at = trial->accesses[i].address - CPU_DATA;

		if (trial->accesses[i].kind == TRACERD_WRITE && trial->accesses[i].size < 512 &&
		    memcmp(other.data + at, trial->after.data + at, trial->accesses[i].size) != 0)
			return "leaves a listed byte unwritten";
	}
	return NULL;
}

static const char *check_writes(const struct trial *trial)
{
	if (memcmp(trial->before.data, trial->after.data, CPU_DATA_SIZE) == 0)
		return NULL;
	for (size_t i = 0; i < CPU_DATA_SIZE; i++)
		if (trial->before.data[i] != trial->after.data[i] &&
		    !covers(trial, TRACERD_WRITE, i))
			return "writes an unlisted byte";
	return NULL;
}

/* With its last byte moved just past the data, a read must fault. */
static const char *check_read_end(const struct trial *trial)
{
	const struct x86_operand *operand = &trial->instruction.operands[0];
	const struct tracerd_record *last = &trial->accesses[trial->access_count - 1];
	struct cpu moved = trial->before;

	if (trial->instruction.operand_count != 1 || last->kind != TRACERD_READ ||
	    operand->address.base == X86_NO_GPR)
		return NULL;
	moved.gprs[operand->address.base] +=
		CPU_DATA + CPU_DATA_SIZE + 1 - (last->address + last->size);
	return cpu_run(&moved, &trial->instruction) ? NULL : "stops before the last listed byte";
}

static const char *check(struct trial *trial)
{
	struct x86_state state = cpu_state(&trial->before);
	const char *fault = check_registers(trial);

	/* repe and repne can end before the count does. */
	if (trial->instruction.flags & TRACERD_INSTRUCTION_REP)
		state.gprs[X86_RCX] -= trial->after.gprs[X86_RCX];
	trial->access_count =
		x86_accesses(&trial->instruction, &state, trial->before.rflags, trial->accesses);
	for (size_t i = 0; i < trial->access_count; i++)
		if (trial->accesses[i].kind <= TRACERD_WRITE &&
		    trial->accesses[i].address - CPU_DATA > CPU_DATA_SIZE - trial->accesses[i].size)
			return "runs though a listed access would fault";
	if (!fault)
		fault = check_writes(trial);
	if (!fault && trial->instruction.operand_count)
		fault = check_inputs(trial);
	if (!fault && trial->access_count)
		fault = check_read_end(trial);
	return fault;
}

static void try_encoding(const uint8_t bytes[X86_MAX_LENGTH], void *context G_GNUC_UNUSED)
{
	static struct trial trial;

	if (x86_decode_zydis(bytes, X86_MAX_LENGTH, CPU_CODE, &trial.instruction) != X86_DECODED)
		return;
	zydis_decode(bytes, X86_MAX_LENGTH, &trial.decoded);
	if (cannot_run_here(&trial) || vendors_differ(&trial.decoded))
		return;
	/* Most encodings differ only in their registers or in a prefix without effect. */
	if (!trial.instruction.operand_count && survey.plain++ % 7)
		return;
	trial.before = survey.states[survey.ran % STATES];
	aim(&trial);
	trial.after = trial.before;
	if (cpu_run(&trial.after, &trial.instruction))
		return;
	survey.ran++;
	survey.masked += !!(trial.instruction.flags & TRACERD_INSTRUCTION_MASKED);

	const char *fault = check(&trial);

	if (fault) {
		g_autofree char *hex = format_hex(bytes, trial.instruction.length);
		g_autofree char *text = x86_disassemble(bytes, X86_MAX_LENGTH, CPU_CODE);

		printf("%s\t%s\t%s\n", hex, text, fault);
		survey.wrong++;
	}
}

static void run_survey(void (*visit_encodings)(encoding_visitor *, void *), size_t least)
{
	survey.ran = survey.masked = survey.wrong = 0;
	cpu_catch_signals();
	visit_encodings(try_encoding, NULL);
	printf("%zu encodings ran, %zu of them masked\n", survey.ran, survey.masked);
	assert_int_equal(survey.wrong, 0);
	assert_true(survey.ran >= least);
}

static void legacy_instructions_match(void **unused G_GNUC_UNUSED)
{
	run_survey(visit_legacy_encodings, 50000);
}

static void vex_instructions_match(void **unused G_GNUC_UNUSED)
{
	if (!__builtin_cpu_supports("avx2")) {
		puts("this CPU has no AVX2");
		skip();
	}
	run_survey(visit_vex_encodings, 5000);
}

static void evex_instructions_match(void **unused G_GNUC_UNUSED)
{
	if (!__builtin_cpu_supports("avx512f")) {
		puts("this CPU has no AVX-512");
		skip();
	}
	run_survey(visit_evex_encodings, 5000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(legacy_instructions_match),
		cmocka_unit_test(vex_instructions_match),
		cmocka_unit_test(evex_instructions_match),
	};
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	cpu_start();
	for (size_t i = 0; i < STATES; i++)
		cpu_randomise(&survey.states[i], random);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
