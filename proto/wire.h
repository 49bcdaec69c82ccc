/*
 * The messages between a client and tracerd, over a Unix stream socket.
 *
 * A frame is an 8-byte header and a body. The header holds the byte 'T', the framing's version, a
 * 16-bit type and the body's 32-bit length, both little-endian. The body of WIRE_DATA is the
 * trace's preamble or one whole chunk, and that of WIRE_MEMORY is bytes of the target's; every
 * other body is a JSON object. Both ends ignore members that they do not know. A client skips types
 *that it does not know, and a worker refuses them.
 *
 * A connection serves one request:
 *
 *	client				worker
 *	HELLO			->
 *				<-	HELLO
 *	TRACE			->	(within 5 s of connecting)
 *				<-	ATTACHED, DATA, WARNING, PROGRESS, NOTICE,
 *					QUESTION, MEMORY, HEARTBEAT
 *	ANSWER, STOP, HEARTBEAT	->	(all in any order)
 *				<-	DONE or ERROR
 *
 * LIST in place of TRACE gives any number of PROCESS and RUNNING, then DONE. A client that only
 * wants HELLO hangs up after it.
 *
 * ERROR can come in place of any message, and is the last. The daemon may refuse and close before
 * it has read anything, so a client whose send fails should still read what was sent to it. By the
 * time of DONE or ERROR the target is released, and a trace that was begun has its footer.
 *
 * To launch a command, the client forks a child that names the pid in the worker's HELLO with
 * PR_SET_PTRACER and waits. The client sends TRACE with `launched`, and lets the child exec on
 * ATTACHED. After STOP the client goes on reading until DONE; a hang-up ends the trace too.
 *
 * A private daemon is `tracerd --private FD`, spawned by the client with one end of a socket pair
 * as descriptor FD and with the client's own rights. It is its own worker, serves that connection
 * alone and exits with it, and the client reaps it. It starts a session of its own so that the
 * terminal's signals miss it.
 */
#pragma once

#include "proto/messages.h"

#define WIRE_VERSION 1
#define WIRE_HEADER_SIZE 8
#define WIRE_MAX_CONTROL ((size_t)64 * 1024)
#define WIRE_MAX_DATA ((size_t)64 * 1024 * 1024)
#define WIRE_DEFAULT_SOCKET "/run/tracerd/socket"

/* With the structure in message_list.h that each carries. The others have {}. */
enum wire_type {
	WIRE_HELLO = 1, /* client_hello, worker_hello */
	WIRE_TRACE = 2, /* request */
	WIRE_LIST = 3,
	WIRE_ANSWER = 4, /* what the question calls for; one for each question */
	WIRE_STOP = 5,
	WIRE_ATTACHED = 6,
	WIRE_DATA = 7,
	WIRE_WARNING = 8,   /* warning */
	WIRE_PROGRESS = 9,  /* progress */
	WIRE_NOTICE = 10,   /* envelope */
	WIRE_QUESTION = 11, /* envelope; the target is held until ANSWER or STOP */
	WIRE_PROCESS = 12,  /* listed_process */
	WIRE_RUNNING = 13,  /* listed_trace */
	WIRE_DONE = 14,	    /* progress, after a trace */
	WIRE_ERROR = 15,    /* failure */
	/*
	 * From the worker, heartbeat_request. From the client: it has got on with its work in the
	 * last interval, even if it read nothing.
	 */
	WIRE_HEARTBEAT = 16,
	WIRE_MEMORY = 17, /* the bytes of a census_answer's reads, one after another */
};

#define WIRE_FAILURE (wire_failure_quark())
GQuark wire_failure_quark(void);

/* A message that is malformed is ERROR_USAGE. */
enum wire_failure {
	WIRE_FAILURE_CLOSED, /* the other end has gone */
	WIRE_FAILURE_IO,
};

/* Belongs to the reader, and lasts until its next call. */
struct wire_message {
	enum wire_type type;
	json_t *body;	     /* NULL for WIRE_DATA and WIRE_MEMORY */
	const uint8_t *data; /* the body as it was sent */
	size_t size;
};

/* Start from all zeros. It never reads past a frame, so poll() on the socket stays exact. */
struct wire_reader {
	bool accept_data; /* set by a client */
	struct wire_message message;
	uint8_t header[WIRE_HEADER_SIZE];
	uint8_t *buffer;
	size_t capacity, received;
};

enum wire_status {
	WIRE_READY, /* reader->message is the next one */
	WIRE_AGAIN, /* wait until the socket is readable */
	WIRE_FAILED,
};

/* Never blocks. */
enum wire_status wire_read(struct wire_reader *reader, int fd, GError **error);
/* Waits for the next message; a negative timeout is none. Returns NULL on failure. */
const struct wire_message *wire_receive(struct wire_reader *reader, int fd, int timeout_ms,
					GError **error);
void wire_reader_clear(struct wire_reader *reader);

void wire_encode_header(uint8_t header[WIRE_HEADER_SIZE], enum wire_type type, size_t size);
/* A whole control frame. body may be NULL, for {}. Returns NULL if it is too large. */
GBytes *wire_encode(enum wire_type type, const json_t *body, GError **error);
/* Blocks until the frame is sent, and never raises SIGPIPE. */
bool wire_send(int fd, enum wire_type type, const json_t *body, GError **error);
