#include "client/attach/questions/questions.h"

static const struct topic *const topics[] = {
	&code_topic,  &function_topic,	 &allocators_topic, &stack_piece_topic, &frames_topic,
	&crash_topic, &crash_told_topic, &watches_topic,    &stack_topic,	&bytes_topic,
};

bool topics_prepare(struct session *session, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(topics); i++)
		if (topics[i]->prepare && !topics[i]->prepare(session, error))
			return false;
	return true;
}

bool topics_handle(struct session *session, const json_t *message, json_t *answer, GError **error)
{
	const json_t *body = json_object_get(message, "body");

	for (size_t i = 0; i < G_N_ELEMENTS(topics); i++)
		if (topics[i]->handle &&
		    strcmp(topics[i]->name, text_member(message, "topic")) == 0 &&
		    !topics[i]->handle(session, body, answer, error))
			return false;
	return true;
}

bool topics_finish(struct session *session, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(topics); i++)
		if (topics[i]->finish && !topics[i]->finish(session, error))
			return false;
	return true;
}
