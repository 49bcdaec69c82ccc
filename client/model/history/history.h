/* The last accesses to some bytes, each with its stack. The kernel's count too. */
#pragma once

#include "client/model/findings/findings.h"

struct past_access {
	uint64_t address, size, time;
	uint32_t thread, tid; /* tid is 0 if there is no such access */
	bool is_write;
	uint64_t syscall, argument; /* the latter is 0 for an instruction's */
	struct call_trail trail;
};

/* The bytes that a record reads or writes, if it is an access or the kernel's. */
static inline bool record_touches(const struct tracerd_record *record, uint64_t start,
				  uint64_t size)
{
	if (record->kind == TRACERD_KERNEL_ACCESS) {
		const uint64_t *fields = record->event->fields;

		return fields[1] && fields[0] < start + size && start < fields[0] + fields[1];
	}
	return record_is_read_or_write(record) && record->address < start + size &&
	       start < record->address + record->size;
}

static inline bool record_writes(const struct tracerd_record *record)
{
	return (record->kind == TRACERD_KERNEL_ACCESS ? record->event->fields[2] : record->kind) ==
	       TRACERD_WRITE;
}

void past_access_take(struct past_access *access, struct program *program,
		      const struct tracerd_batch *batch, const struct tracerd_record *record);
/* NULL if there is none. */
json_t *past_access_to_json(struct program *program, const struct past_access *access);

/* A flight recorder has dropped accesses up to this time, so a thread's older ones may not be the
 * last. */
uint64_t history_begins(const struct program *program);
/* Such as "table[3].count", or NULL. It needs the program's objects. The caller frees it. */
char *address_name(struct program *program, uint32_t space, uint64_t address);
