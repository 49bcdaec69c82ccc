#include "client/attach/questions/questions.h"

#include "client/attach/cli/message.h"

static const struct {
	schema_of *schema;
	answerer *answer;
} topics[] = {
	{code_question_schema, answer_code},	   {bytes_question_schema, answer_bytes},
	{watches_question_schema, answer_watches}, {frames_question_schema, answer_frames},
	{crash_question_schema, answer_crash},	   {crash_told_schema, answer_crash_told},
	{stack_piece_schema, take_stack_piece},	   {stack_snapshot_schema, take_stack_snapshot},
};

static void say_symbol_warning(G_GNUC_UNUSED void *context, const char *message)
{
	say_warning("%s", message);
}

bool questions_prepare(struct questions *questions, const struct options *options,
		       struct output *output, GError **failure)
{
	*questions = (struct questions){
		.options = options,
		.output = output,
		.failure = failure,
		.symbolizer = OWNED(symbolizer_new(say_symbol_warning, NULL), symbolizer_free),
		.new_modules = SCOPE_POINTERS(),
		.stacks.ids = OWNED(g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
							  (GDestroyNotify)g_bytes_unref, NULL),
				    g_hash_table_unref),
		.stacks.pieces = OWNED(g_byte_array_new(), g_byte_array_unref),
	};
	/* After the symbolizer, so that it is released before that. */
	questions->spaces =
		OWNED(g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)module_set_free),
		      g_hash_table_unref);
	return allocators_prepare(questions) && watches_prepare(questions);
}

json_t *questions_answer(struct questions *questions, json_t *json)
{
	AUTO_MESSAGE struct envelope *envelope = UNPACK(envelope, json, questions->failure);

	for (size_t i = 0; envelope && i < G_N_ELEMENTS(topics); i++) {
		if (!g_str_equal(topics[i].schema()->name, envelope->topic))
			continue;

		AUTO_MESSAGE void *question =
			message_unpack(topics[i].schema(), envelope->body, questions->failure);

		return question ? topics[i].answer(questions, question) : NULL;
	}
	return NULL;
}

void questions_finish(struct questions *questions)
{
	if (!function_finish(questions))
		return;
	allocators_finish(questions);
	watches_finish(questions);
}
