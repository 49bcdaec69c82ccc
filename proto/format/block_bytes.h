/* A block as the trace stores it. */
#pragma once

#include "proto/block.h"
#include "proto/format/varint.h"

#define BLOCK_MAX_BYTES (BLOCK_MAX_INSTRUCTIONS * 56 + BLOCK_MAX_OPERANDS * 25)

/* Whether it keeps within its limits, and each operand uses only values that its run carries. */
bool block_is_valid(const struct block *block);
/* Whether it names no mapping beyond this one. */
bool block_has_mappings_up_to(const struct block *block, size_t last);

/* Writes a valid block from its instruction `first` on, and returns the end. */
uint8_t *put_block(uint8_t *out, const struct block *block, unsigned first);
/* False unless the bytes are a valid block. */
bool take_block(struct span *span, struct block *block);
