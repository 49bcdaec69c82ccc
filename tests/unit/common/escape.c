#include "common/escape.h"

#include "common/cleanup.h"

#include <setjmp.h>
#include <stdint.h>

#include <cmocka.h>

static void text_keeps_no_control(G_GNUC_UNUSED void **state)
{
	static const char *const examples[][2] = {
		{"std::map<int, char>", "std::map<int, char>"},
		{"größe 変数", "größe 変数"},
		{"a\033[2Jb\n\t\177", "a\\x1b[2Jb\\x0a\\x09\\x7f"},
		{"\xc2\x9b", "\\xc2\\x9b"},	     /* the one-character CSI */
		{"\xe2\x80\x8f", "\\xe2\\x80\\x8f"}, /* right-to-left mark */
		{"\xff\xc0\xaf", "\\xff\\xc0\\xaf"}, /* invalid, and overlong */
		{"\xed\xa0\x80", "\\xed\\xa0\\x80"}, /* a surrogate */
		{"cut \xe2\x82", "cut \\xe2\\x82"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(examples); i++) {
		g_autofree char *once = escape_text(examples[i][0]);
		g_autofree char *twice = escape_text(once);

		assert_string_equal(once, examples[i][1]);
		assert_string_equal(twice, once);
	}
}

static void csv_is_one_field_and_no_formula(G_GNUC_UNUSED void **state)
{
	static const char *const examples[][2] = {
		{"", ""},
		{"a-b", "a-b"},
		{"f(a, b)", "\"f(a, b)\""},
		{"say \"hi\"", "\"say \"\"hi\"\"\""},
		{"=1+1", "'=1+1"},
		{" @x", "' @x"},
		{"-a,b", "\"'-a,b\""},
		{"a\r\nb", "a\\x0d\\x0ab"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(examples); i++) {
		g_autoptr(GString) field = g_string_new(NULL);

		append_csv_field(field, examples[i][0]);
		assert_string_equal(field->str, examples[i][1]);
	}
}

static void json_takes_any_bytes(G_GNUC_UNUSED void **state)
{
	g_autoptr(json_t) text = json_text("é\n\xff");

	assert_string_equal(json_string_value(text), "é\n\\xff");
	assert_true(json_is_null(json_text(NULL)));
}

static void shell_words_read_back(G_GNUC_UNUSED void **state)
{
	static const char *const words[] = {"run.0.trace", "", "a b", "it's", "$(x);*", "#", "~"};

	for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
		g_autofree char *quoted = quote_for_shell(words[i]);
		g_autofree char *script = g_strconcat("printf '[%s]' ", quoted, NULL);
		g_autofree char *expected = g_strconcat("[", words[i], "]", NULL);
		g_autofree char *printed = NULL;

		assert_true(g_spawn_sync(NULL, (char *[]){"/bin/sh", "-c", script, NULL}, NULL, 0,
					 NULL, NULL, &printed, NULL, NULL, NULL));
		assert_string_equal(printed, expected);
		assert_int_equal(strcmp(quoted, words[i]) == 0, i == 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(text_keeps_no_control),
		cmocka_unit_test(csv_is_one_field_and_no_formula),
		cmocka_unit_test(json_takes_any_bytes),
		cmocka_unit_test(shell_words_read_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
