/* Capstone and Zydis must describe an instruction alike wherever both decode it. */
#include "tests/unit/x86/support.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <link.h>
#include <stdio.h>

#define PC UINT64_C(0x7f1234567000)

struct comparison {
	struct x86_state state;
	uint8_t xsave[AVX512_XSAVE_SIZE];
	size_t instructions, compared, different;
};

static void comparison_start(struct comparison *comparison)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	*comparison = (struct comparison){0};
	comparison->state = random_state(random, comparison->xsave);
}

static char *describe(const struct x86_instruction *instruction, const struct x86_state *state)
{
	struct tracerd_record records[INSTRUCTION_MAX_ACCESSES];
	g_autofree char *accesses =
		format_accesses(records, x86_accesses(instruction, state, 0, records));

	return g_strdup_printf("length %u branch %u to %#" PRIx64 " flags %#x special %u: %s",
			       instruction->length, instruction->branch, instruction->target,
			       instruction->flags, instruction->special, accesses);
}

/* Returns the instruction's length, or 1 if there is none. */
static size_t compare(struct comparison *comparison, const uint8_t *bytes, size_t size)
{
	struct x86_instruction zydis, capstone;

	if (x86_decode_zydis(bytes, size, PC, &zydis) != X86_DECODED)
		return 1;
	comparison->instructions++;
	if (x86_decode_capstone(bytes, size, PC, &capstone) != X86_DECODED)
		return zydis.length;
	comparison->compared++;

	g_autofree char *by_zydis = describe(&zydis, &comparison->state);
	g_autofree char *by_capstone = describe(&capstone, &comparison->state);

	if (!g_str_equal(by_zydis, by_capstone)) {
		g_autofree char *hex = format_hex(bytes, zydis.length);
		g_autofree char *text = x86_disassemble(bytes, size, PC);

		printf("%s\t%s\tZydis: %s\tCapstone: %s\n", hex, text, by_zydis, by_capstone);
		comparison->different++;
	}
	return zydis.length;
}

static void assert_agreement(const struct comparison *comparison)
{
	printf("%zu instructions, %zu decoded by both\n", comparison->instructions,
	       comparison->compared);
	assert_int_equal(comparison->different, 0);
	assert_true(comparison->compared > 10000);
	assert_true(comparison->compared > comparison->instructions * 2 / 3);
}

static void compare_code_sections(struct comparison *comparison, const char *path)
{
	g_autofree char *file = NULL;

	assert_true(g_file_get_contents(path, &file, NULL, NULL));

	const Elf64_Ehdr *header = (const Elf64_Ehdr *)file;
	const Elf64_Shdr *sections = (const Elf64_Shdr *)(file + header->e_shoff);

	for (unsigned i = 0; i < header->e_shnum; i++) {
		const uint8_t *code = (const uint8_t *)file + sections[i].sh_offset;

		if (sections[i].sh_flags & SHF_EXECINSTR)
			for (size_t at = 0; at < sections[i].sh_size;)
				at += compare(comparison, code + at, sections[i].sh_size - at);
	}
}

static void library_agrees(void **name)
{
	void *library = dlopen(*name, RTLD_LAZY);
	struct comparison comparison;
	struct link_map *map = NULL;

	assert_non_null(library);
	assert_int_equal(dlinfo(library, RTLD_DI_LINKMAP, &map), 0);
	comparison_start(&comparison);
	compare_code_sections(&comparison, map->l_name);
	assert_agreement(&comparison);
}

static void compare_encoding(const uint8_t bytes[X86_MAX_LENGTH], void *comparison)
{
	compare(comparison, bytes, X86_MAX_LENGTH);
}

static void every_opcode_agrees(void **unused G_GNUC_UNUSED)
{
	struct comparison comparison;

	comparison_start(&comparison);
	visit_legacy_encodings(compare_encoding, &comparison);
	visit_vex_encodings(compare_encoding, &comparison);
	assert_agreement(&comparison);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		{.name = "libc", .test_func = library_agrees, .initial_state = "libc.so.6"},
		{.name = "libm", .test_func = library_agrees, .initial_state = "libm.so.6"},
		{.name = "libstdc++",
		 .test_func = library_agrees,
		 .initial_state = "libstdc++.so.6"},
		cmocka_unit_test(every_opcode_agrees),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
