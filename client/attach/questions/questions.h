/* What the worker asks or tells us. A new topic is a file and a line in topics.c. */
#pragma once

#include "client/attach/session.h"

/* Any function may be NULL. An error ends the trace, and is shown to the user. */
struct topic {
	/* Topics of one name all get the message, in the table's order, and share the answer. */
	const char *name;
	/* Before the target is touched: checks options, and may add to the request's header. */
	bool (*prepare)(struct session *session, GError **error);
	/* For a question, the target is held meanwhile. Else the answer is dropped. */
	bool (*handle)(struct session *session, const json_t *body, json_t *answer, GError **error);
	/* After a trace that succeeded, before its file is closed. */
	bool (*finish)(struct session *session, GError **error);
};

extern const struct topic code_topic;
extern const struct topic function_topic;
extern const struct topic allocators_topic;
extern const struct topic stack_piece_topic;
extern const struct topic frames_topic;
extern const struct topic crash_topic;
extern const struct topic crash_told_topic;
extern const struct topic watches_topic;
extern const struct topic stack_topic;
extern const struct topic bytes_topic;

bool topics_prepare(struct session *session, GError **error);
/* message is {topic, body}. One that no topic knows leaves the answer empty. */
bool topics_handle(struct session *session, const json_t *message, json_t *answer, GError **error);
bool topics_finish(struct session *session, GError **error);
