/*
 * Runs cases.tsv through the decoders. Its accesses were confirmed with hardware breakpoints
 * ("cpu") or follow the instruction set's description ("manual"). Vectors are listed from lane 0.
 */
#include "tests/unit/x86/support.h"

#include <asm/processor-flags.h>
#include <stdio.h>
#include <string.h>

enum column {
	BYTES,
	ASSEMBLY,
	REGISTERS,
	ACCESSES,
	CHECKED,
	COLUMNS
};

struct machine {
	struct x86_state state;
	struct x86_xsave_layout layout;
	uint8_t xsave[AVX512_XSAVE_SIZE];
	uint64_t rip, rflags;
	uint64_t word_address, word; /* all other memory is zero */
};

static uint64_t number(const char *text)
{
	return strtoull(text, NULL, 0);
}

static bool read_memory(void *context, uint64_t address, void *out, size_t size)
{
	const struct machine *machine = context;
	uint64_t word = address == machine->word_address ? machine->word : 0;

	assert_int_equal(size, sizeof(word));
	memcpy(out, &word, size);
	return true;
}

static void set_vector(uint8_t *xsave, const char *name, const char *list)
{
	g_auto(GStrv) lanes = g_strsplit(list, ",", 0);
	size_t size = g_str_has_suffix(name, ".q") ? 8 : 4;
	size_t reg = number(name + strlen("xmm"));
	uint8_t vector[X86_VECTOR_SIZE] = {0};

	for (size_t i = 0; lanes[i]; i++)
		memcpy(vector + i * size, &(uint64_t){number(lanes[i])}, size);
	if (reg >= 16) {
		memcpy(xsave + 1664 + (reg - 16) * 64, vector, 64);
		return;
	}
	memcpy(xsave + 160 + reg * 16, vector, 16);
	memcpy(xsave + 576 + reg * 16, vector + 16, 16);
	memcpy(xsave + 1152 + reg * 32, vector + 32, 32);
}

static uint64_t *scalar_named(struct machine *machine, const char *name)
{
	static const char *const gprs[] = {"rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi",
					   "r8",  "r9",	 "r10", "r11", "r12", "r13", "r14", "r15"};

	for (size_t i = 0; i < G_N_ELEMENTS(gprs); i++)
		if (g_str_equal(name, gprs[i]))
			return &machine->state.gprs[i];
	if (g_str_equal(name, "fs_base"))
		return &machine->state.fs_base;
	if (g_str_equal(name, "gs_base"))
		return &machine->state.gs_base;
	if (g_str_equal(name, "xcr0"))
		return &machine->layout.enabled;
	assert_string_equal(name, "rip");
	return &machine->rip;
}

static void set(struct machine *machine, const char *name, const char *text)
{
	uint64_t value = number(text);

	if (name[0] == '[') {
		machine->word_address = number(name + 1);
		machine->word = value;
	} else if (g_str_has_prefix(name + 1, "mm")) {
		set_vector(machine->xsave, name, text);
	} else if (g_str_has_prefix(name, "mm")) {
		memcpy(machine->xsave + 32 + 16 * number(name + 2), &value, sizeof(value));
	} else if (name[0] == 'k') {
		memcpy(machine->xsave + 1088 + 8 * number(name + 1), &value, sizeof(value));
	} else if (g_str_equal(name, "df")) {
		machine->rflags = value * X86_EFLAGS_DF;
	} else if (g_str_equal(name, "xinuse")) {
		machine->xsave[XSAVE_STATE_BITS_AT] = value;
	} else {
		*scalar_named(machine, name) = value;
	}
}

static void machine_start(struct machine *machine, const char *registers)
{
	g_auto(GStrv) settings = g_strsplit(registers, " ", 0);

	*machine = (struct machine){
		.state = {.xsave = machine->xsave,
			  .xsave_size = sizeof(machine->xsave),
			  .layout = &machine->layout,
			  .read = read_memory,
			  .context = machine},
		.layout = avx512_layout,
		.xsave[XSAVE_STATE_BITS_AT] = avx512_layout.enabled,
	};
	for (char **setting = settings; *setting; setting++) {
		g_auto(GStrv) parts = g_strsplit(*setting, "=", 2);

		set(machine, parts[0], parts[1]);
	}
}

static void row_holds(void **row)
{
	g_auto(GStrv) columns = g_strsplit(*row, "\t", 0);
	__typeof__(x86_decode) *const decoders[] = {x86_decode, x86_decode_zydis};
	uint8_t bytes[X86_MAX_LENGTH];
	struct machine machine;

	assert_int_equal(g_strv_length(columns), COLUMNS);
	machine_start(&machine, columns[REGISTERS]);

	size_t size = parse_hex(columns[BYTES], bytes);

	for (size_t i = 0; i < G_N_ELEMENTS(decoders); i++) {
		struct tracerd_record records[INSTRUCTION_MAX_ACCESSES];
		struct x86_instruction instruction;

		assert_int_equal(decoders[i](bytes, size - 1, machine.rip, &instruction),
				 X86_TRUNCATED);
		assert_int_equal(decoders[i](bytes, size, machine.rip, &instruction), X86_DECODED);
		assert_int_equal(instruction.length, size);

		size_t count = x86_accesses(&instruction, &machine.state, machine.rflags, records);
		g_autofree char *accesses = format_accesses(records, count);

		assert_string_equal(accesses, columns[ACCESSES]);
	}
}

int main(int argc, char **argv)
{
	g_autofree char *table = NULL;

	if (argc != 2 || !g_file_get_contents(argv[1], &table, NULL, NULL)) {
		fputs("usage: test-x86-cases cases.tsv\n", stderr);
		return 2;
	}

	g_auto(GStrv) lines = g_strsplit(g_strchomp(table), "\n", 0);
	char **rows = lines + 1;
	struct CMUnitTest tests[g_strv_length(rows)];

	for (size_t i = 0; i < G_N_ELEMENTS(tests); i++)
		tests[i] = (struct CMUnitTest){rows[i], row_holds, .initial_state = rows[i]};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
