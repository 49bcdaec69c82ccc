/* The readable line of an instruction or access, as trace-attach and trace-report dump print it. */
#pragma once

#include "client/model/program.h"

/*
 * Appends thread, kind, address, size, pc, function and source line, without a newline. The
 * record's kind is TRACERD_FLUSH or lower. `tails` keeps each instruction's part of the line.
 */
void append_access_line(GString *out, struct program *program, struct dense *tails, uint32_t tid,
			const struct tracerd_record *record);
/* The same, from the fields of a TRACERD_KERNEL_ACCESS. */
void append_kernel_line(GString *out, struct program *program, const struct tracerd_batch *batch,
			const uint64_t *fields);
