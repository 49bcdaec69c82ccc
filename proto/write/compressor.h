/*
 * Compresses sections, and takes as much trouble as that has lately been worth. On random accesses
 * a search for matches would otherwise cost more than the rest of a trace.
 */
#pragma once

#include "proto/format/chunk.h"

/* For one thread. */
struct compressor;

struct compressor *compressor_new(void);
void compressor_free(void *compressor);

/* out has room for `size` bytes. Returns the size of the frame, or 0 if there is no gain. */
size_t compressor_run(struct compressor *compressor, enum records_section section, uint8_t *out,
		      const uint8_t *bytes, size_t size);
