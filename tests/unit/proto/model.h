/* Writes random traces, and keeps beside them the plain list of records that each must give back.
 */
#pragma once

#include "proto/file.h"
#include "proto/writer.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define MODEL_BLOCKS 200
#define MODEL_PID 4000

/* A record with what its batch says of it. An event's pc and address are its first two fields. */
struct row {
	uint64_t pc, address, size, time, window;
	uint32_t element_size, cpu;
	uint16_t kind, flags, lane;
	uint16_t varies;
};

struct model_thread {
	struct model *model;
	struct stream *stream;
	GRand *random;
	GArray *rows;
	uint64_t time, window;
	uint32_t cpu;
	uint64_t values[MODEL_BLOCKS][BLOCK_MAX_VALUES];
	unsigned block;
};

struct model {
	int fd;
	struct trace_file *file;
	struct writer *writer;
	GRand *random;
	uint32_t mapping;
	struct block blocks[MODEL_BLOCKS];
	uint64_t paths[MODEL_BLOCKS];
	GPtrArray *threads;
};

/* Ticks are nanoseconds. limit may be 0. */
struct model *model_new(uint32_t seed, uint64_t limit);
/* Ends the threads that are left, and the file. */
void model_finish(struct model *model);
void model_free(struct model *model);

/* Its tid is MODEL_PID plus its index. */
struct model_thread *model_start_thread(struct model *model, uint64_t time);
void model_end_thread(struct model_thread *thread);
void model_event(struct model_thread *thread, enum tracerd_kind kind, uint64_t first,
		 uint64_t second);
void model_stamp(struct model_thread *thread, uint64_t time, uint32_t cpu);
/* Appends runs, some predictable and some not, with a stamp about every `stamp_every` (0: none). */
void model_run(struct model_thread *thread, size_t runs, unsigned stamp_every);
/* Expects instructions `skip` to `last` of a block, whose run the caller appends. */
void model_expect_run(struct model_thread *thread, unsigned block, unsigned skip, unsigned last,
		      const uint64_t *values);

struct reading {
	enum tracerd_status status;
	char error[256];
	json_t *footer;
	GPtrArray *threads; /* of arrays of rows, by tid - MODEL_PID */
	bool is_in_time_order;
};

struct row row_of(const struct tracerd_batch *batch, const struct tracerd_record *record);
struct reading read_rows(int fd, const struct tracerd_options *options);
void reading_clear(struct reading *reading);
const GArray *reading_rows(const struct reading *reading, size_t thread);
/* The first `count` rows of both are the same. */
void assert_same_rows(const GArray *expected, const GArray *found, size_t count);
void assert_model_read(const struct model *model, const struct reading *reading);

GByteArray *bytes_of_fd(int fd);
int fd_of_bytes(const void *bytes, size_t size);
/* A pipe that a thread fills with a copy of the file. */
int pipe_of_fd(int fd);
