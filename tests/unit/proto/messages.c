/* The expected texts are what release 0.1.0 put on the wire. */
#include "tests/unit/support.h"

#include "common/cleanup.h"
#include "proto/messages.h"

static void assert_packed(json_t *packed, const char *expected)
{
	g_autoptr(json_t) json = packed;
	g_autofree char *text = json_dumps(json, JSON_COMPACT);

	g_strdelimit(text, "\"", '\'');
	assert_string_equal(text, expected);
}

static void *unpack_text(const struct schema *schema, const char *text, GError **error)
{
	g_autofree char *quoted = g_strdelimit(g_strdup(text), "'", '"');
	g_autoptr(json_t) json = json_loads(quoted, 0, NULL);

	assert_non_null(json);
	return message_unpack(schema, json, error);
}

TEST(members_keep_their_order_and_form)
{
	const struct placed_hook hook = {.pc = 4096, .word = 258};
	g_autoptr(GArray) hooks = g_array_append_val(g_array_new(false, false, sizeof(hook)), hook);
	g_autoptr(json_t) footer = json_pack("{ss}", "end", "exit");

	assert_packed(
		PACK(request, .pid = 7, .mode = MODE_STEP, .follow = true, .max_size = UINT64_MAX),
		"{'pid':7,'mode':'step','follow':true,'max_size':9223372036854775807}");
	assert_packed(PACK(code_answer, .hooks = hooks), "{'hooks':[[4096,258]]}");
	assert_packed(PACK(stack_piece, 16, {"abc", 3}), "{'address':16,'bytes':'YWJj'}");
	assert_packed(
		PACK(progress, .lost = 2, .footer = footer),
		"{'instructions':0,'lost':2,'threads':0,'bytes':0,'elapsed_ns':0,'end':'exit'}");
}

TEST(bytes_that_are_no_text_still_travel)
{
	assert_packed(PACK(warning, "a\xff"), "{'message':'a\\\\xff'}");
	assert_packed(PACK(bytes_question, 1, "/\xff", UINT64_MAX, 2),
		      "{'pid':1,'path':'/\uFFFD','address':-1,'size':2}");
}

TEST(what_was_not_sent_is_empty)
{
	AUTO_MESSAGE struct code_answer *code =
		unpack_text(code_answer_schema(), "{'functions':[5,-1],'new':1}", NULL);
	AUTO_MESSAGE struct bytes_answer *bytes = unpack_text(bytes_answer_schema(), "{}", NULL);
	AUTO_MESSAGE struct failure *failure = unpack_text(failure_schema(), "{}", NULL);

	assert_int_equal(code->functions->len, 2);
	assert_int_equal(g_array_index(code->functions, uint64_t, 1), UINT64_MAX);
	assert_int_equal(code->hooks->len, 0);
	assert_int_equal(bytes->bytes.size, 0);
	assert_string_equal(failure->message, "");
}

TEST(a_member_of_another_kind_is_named)
{
	static const char *const cases[][2] = {
		{"{'functions':7}", "functions is not a list"},
		{"{'functions':['main']}", "functions is not a list"},
		{"{'hooks':[[4096,'x']]}", "hooks is not a list"},
		{"{'uses_ptrace':1}", "uses_ptrace is not true or false"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		GError *error = NULL;

		assert_null(unpack_text(code_answer_schema(), cases[i][0], &error));
		assert_error(&error, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(members_keep_their_order_and_form),
		cmocka_unit_test(bytes_that_are_no_text_still_travel),
		cmocka_unit_test(what_was_not_sent_is_empty),
		cmocka_unit_test(a_member_of_another_kind_is_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
