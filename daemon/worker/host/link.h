/* A worker's line to its client. Only the thread that runs the engine calls these. */
#pragma once

#include "proto/messages.h"

struct link;
struct outbox;
struct rights;
struct writer;

/* Watches the client, the server, signals and the clock from its own thread. */
struct link *link_new(struct outbox *outbox, const struct rights *rights,
		      const struct request *request, GError **error);
/* Belongs to the link. */
struct writer *link_writer(const struct link *link);
/*
 * Once the engine has returned, with this failure or NULL: ends the trace, frees the link, and
 * returns the totals and the footer, which is the caller's. *failure is set if it is NULL and the
 * link failed.
 */
struct progress link_finish(struct link *link, GError **failure);

/* Readable when link_should_stop() may have news. It leaves SIGCHLD, which is blocked, alone. */
int link_descriptor(const struct link *link);

/*
 * Never blocks. True once the trace should end: the client asked or hung up, the worker got a
 * catchable signal, the time is up, the client has stalled, or the writer has failed or is full.
 * Also sends progress.
 */
bool link_should_stop(struct link *link);

/*
 * From now on, a stop that the user wants is first only announced, and questions are still
 * answered. It comes with link_stop_now(), or when the target has been kept waiting for too long.
 */
void link_give_notice(struct link *link);
bool link_is_about_to_stop(const struct link *link);
void link_stop_now(struct link *link);

/* From now on no write waits for the client, so that the target can always be let go. */
void link_hurry(struct link *link);

/* The target is held and will be traced: starts the clock, and lets a launched command exec. */
void link_attached(struct link *link);

/* Writes the trace's header, naming the engine. Comes before any use of the writer. */
void link_start_trace(struct link *link, const char *engine);

/* What the worker and its client have used together, and what the worker has sent of the trace. */
uint64_t link_cpu_time_us(const struct link *link);
uint64_t link_bytes_sent(const struct link *link);

/* Sets a member of the trace's footer, and takes the value. */
void link_set_footer(struct link *link, const char *name, json_t *value);

/* One line for the user. */
void link_warn(struct link *link, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Sends the client a MESSAGE() that needs no answer. */
void link_tell(struct link *link, const struct schema *schema, const void *notice);

/* Waits for the client's answer, which is for message_free(). NULL once the trace should stop. */
void *link_ask(struct link *link, const struct schema *schema, const void *question,
	       const struct schema *answer_schema);

/* The same, with the memory that a struct census_answer has asked for. */
struct census_answer *link_send_memory(struct link *link, struct message_bytes memory);

/* As link_ask(), for struct TOPIC_question, from its members' initialisers, and struct
 * TOPIC_answer. */
#define LINK_ASK(link, topic, ...)                                                       \
	((struct topic##_answer *)link_ask(link, MESSAGE(topic##_question, __VA_ARGS__), \
					   topic##_answer_schema()))
