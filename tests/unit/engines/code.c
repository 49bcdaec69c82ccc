/* Decoding backwards, against a forward decoding of this program's own code from known starts. */
#include "tests/unit/support.h"

#include "daemon/worker/engines/x86/sites/code.h"

#include <dlfcn.h>
#include <link.h>

static void check_function(const char *name, unsigned *places, unsigned *ambiguous)
{
	const uint8_t *start = dlsym(RTLD_DEFAULT, name);
	const ElfW(Sym) *symbol = NULL;
	struct x86_instruction instruction;
	Dl_info info;

	assert_true(dladdr1(start, &info, (void **)&symbol, RTLD_DL_SYMENT));
	for (const uint8_t *at = start; at < start + symbol->st_size;) {
		assert_int_equal(x86_decode(at, X86_MAX_LENGTH, (uintptr_t)at, &instruction),
				 X86_DECODED);
		at += instruction.length;

		struct code code = {.start = (uintptr_t)at - CODE_BEFORE,
				    .size = sizeof(code.bytes)};

		memcpy(code.bytes, at - CODE_BEFORE, sizeof(code.bytes));

		uint16_t lengths = code_lengths_before(&code, (uintptr_t)at);

		assert_true(lengths >> instruction.length & 1);
		*ambiguous += lengths != 1 << instruction.length;
		++*places;
	}
}

TEST(the_true_length_is_always_found_and_nearly_always_alone)
{
	static const char *const names[] = {
		"g_utf8_normalize",	  "g_date_time_new_from_iso8601", "g_shell_parse_argv",
		"g_option_context_parse", "g_markup_parse_context_parse", "g_variant_print_string"};
	unsigned places = 0, ambiguous = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		check_function(names[i], &places, &ambiguous);
	assert_true(places > 1000);
	assert_true(ambiguous <= places / 100);
}

TEST(code_that_never_falls_into_step_keeps_both_readings)
{
	/* From an even byte: mov al, 0xb0 all along, and nop. From an odd one: mov al, 0x90. */
	struct code code = {.start = 0x1000, .size = 101};

	memset(code.bytes, 0xb0, 100);
	code.bytes[100] = 0x90;
	assert_int_equal(code_lengths_before(&code, 0x1000 + 101), 1 << 1 | 1 << 2);
	assert_int_equal(code_lengths_before(&code, 0x1000), 0);
	assert_int_equal(code_lengths_before(&code, 0x1000 + 102), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_true_length_is_always_found_and_nearly_always_alone),
		cmocka_unit_test(code_that_never_falls_into_step_keeps_both_readings),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
