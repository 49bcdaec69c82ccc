/*
 * The last step of a chunk on its way out: it is given its place and counted, or dropped for the
 * size limit. Once one is dropped so are all later ones, which leaves each thread a whole prefix of
 * its records. The writer has an output, and so has the client's file, whose notes move the places.
 */
#pragma once

#include "proto/write/draft.h"
#include "proto/writer.h"

struct output {
	writer_sink *sink;
	void *context;
	uint64_t limit; /* 0: none */
	bool dropped;
	struct writer_totals totals;
	uint64_t watermark;
	uint64_t index_size;
	GByteArray *index;	  /* NULL unless this output ends with one */
	GHashTable *open_threads; /* those not ended, with their last chunk's header */
	GHashTable *ended_threads;
};

void output_init(struct output *output, writer_sink *sink, void *context, bool indexed);
void output_clear(struct output *output);

/* What the limit leaves for more chunks, after all that must end the trace. */
uint64_t output_room(const struct output *output);

bool output_preamble(struct output *output, GError **error);
/* Takes ownership. The trace's header is never dropped. */
bool output_chunk(struct output *output, GByteArray *chunk, GError **error);
/* The same without a copy, for a sink that need not be given whole chunks. */
bool output_parts(struct output *output, struct chunk_header header, const void *payload,
		  GError **error);
/* Ends the threads that the limit cut short, adds the totals to `footer`, and writes it. */
bool output_footer(struct output *output, json_t *footer, GError **error);
/*
 * For an indexed output whose sink has failed: forgets the chunks that end beyond `size`, but never
 * the header, as if the limit had dropped them. The sink must go back to totals.bytes.
 */
void output_rewind(struct output *output, uint64_t size);
bool output_index(struct output *output, GError **error);
