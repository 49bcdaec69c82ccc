/* Takes checked chunks from a file or a pipe. */
#pragma once

#include "proto/read/context.h"

#include <stdio.h>

struct chunk {
	struct chunk_header header;
	uint64_t offset;
	uint8_t *payload; /* NULL if it was skipped, or put aside */
	uint64_t aside;	  /* where a pipe's payload was put */
};

struct input {
	struct context *context;
	int fd;
	bool is_file;
	uint64_t start; /* of the trace in the file */
	bool indexed;
	uint64_t held; /* bytes of the payloads that wait in memory */
	FILE *spill;
	uint64_t spill_size, spilled_chunks;
};

/* Reads the preamble. */
void input_open(struct input *input, struct context *context, int fd);

/* A pipe must be at that offset, and one of the two calls after it must follow. */
struct chunk input_header(struct input *input, uint64_t offset);
/* Reads and checks it. The caller releases it. */
void input_payload(struct input *input, struct chunk *chunk);
void input_skip(struct input *input, struct chunk *chunk);
/* Checks that a file has nothing more. */
void input_finish(struct input *input);

/* For a chunk that must wait: takes its payload out of memory, if too many are there. */
void input_put_aside(struct input *input, struct chunk *chunk);
void input_fetch(struct input *input, struct chunk *chunk);

/* Releases the payload, and returns its first section, which the caller releases. */
uint8_t *input_unpack(struct input *input, struct chunk *chunk, size_t *size);
