/* The readable line of an instruction or access, as trace-attach and trace-report dump print it. */
#pragma once

#include "client/model/program.h"
#include "proto/block.h"

/*
 * Appends thread, kind, address, size, pc, function and source line, without a newline. The
 * record's kind is TRACERD_FLUSH or lower. `tails` keeps each instruction's part of the line.
 */
void append_access_line(GString *out, struct program *program, struct dense *tails, uint32_t tid,
			const struct tracerd_record *record);
/* The same, from the fields of a TRACERD_KERNEL_ACCESS. */
void append_kernel_line(GString *out, struct program *program, const struct tracerd_batch *batch,
			const uint64_t *fields);

/* Room for what put_value() writes. */
#define VALUE_ROOM (2 + 2 * OPERAND_MAX_DATA + 1)

/* What the access read or wrote, as one number in hex; nothing if the batch does not say. */
char *put_value(char *at, const struct tracerd_batch *batch, const struct tracerd_record *access);
/* The same after an equals sign, as the end of a line. */
void append_value(GString *out, const struct tracerd_batch *batch,
		  const struct tracerd_record *access);
