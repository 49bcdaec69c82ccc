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
	uint64_t held; /* bytes of payloads in memory */
	FILE *spill;
	uint64_t spill_size, spilled_chunks;
};

/* Reads the preamble. */
bool input_open(struct input *input, struct context *context, int fd);
void input_close(struct input *input);

/* One of the two calls after it must follow. */
bool input_header(struct input *input, struct chunk *chunk);
bool input_payload(struct input *input, struct chunk *chunk);
bool input_skip(struct input *input, struct chunk *chunk);
/* Checks that a file has nothing more. */
bool input_finish(struct input *input);

/* For a chunk that must wait: takes its payload out of memory, if too many are there. */
bool input_put_aside(struct input *input, struct chunk *chunk);
bool input_fetch(struct input *input, struct chunk *chunk);
void input_release(struct input *input, struct chunk *chunk);

/* A chunk's first section, with a zero byte after it. Release *size + 1 bytes. */
uint8_t *input_unpack(struct input *input, const struct chunk *chunk, size_t *size);

/* Reads and checks the chunk at any offset of a file. */
bool input_chunk_at(struct input *input, uint64_t offset, struct chunk *chunk);
