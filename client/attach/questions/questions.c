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
	{census_question_schema, answer_census},   {watch_reached_schema, take_watch_reached},
	{held_thread_schema, take_held_thread},	   {leaks_question_schema, answer_leaks},
};

static void say_symbol_warning(G_GNUC_UNUSED void *context, const char *message)
{
	say_warning("%s", message);
}

bool questions_prepare(struct questions *questions, struct options *options, struct output *output,
		       const char *program, GError **failure)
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
		.crashes = OWNED(json_array(), json_decref),
		.leaks = {SCOPE_ARRAY(struct user_regs_struct), SCOPE_ARRAY(uint64_t)},
		.stacks.pieces = OWNED(g_byte_array_new(), g_byte_array_unref),
	};
	/* After the symbolizer, so that it is released before that. */
	questions->spaces =
		OWNED(g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)module_set_free),
		      g_hash_table_unref);
	if (options->keep_last)
		json_set_count(options->request.header, "keep_last", options->keep_last);
	census_ask_for(questions, &options->request);
	return symbol_cache_limit(&questions->kept_bytes, failure) &&
	       allocators_prepare(questions) && watches_prepare(questions, program);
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
	jit_maps_finish(questions);
	if (*questions->failure || !function_finish(questions))
		return;
	allocators_finish(questions);
	watches_finish(questions);
}

void questions_keep_files(struct questions *questions)
{
	if (questions->options->output && !questions->options->is_output_temporary)
		symbolizer_keep_files(questions->symbolizer, questions->kept_bytes);
}
