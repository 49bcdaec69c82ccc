/* The records that the kernel puts in a perf ring, as perf_event_open(2) lays them out. */
#pragma once

#include "proto/tracerd.h"

#include <linux/perf_event.h>
#include <stdbool.h>
#include <sys/user.h>

/* What every sample of ours has, and what one from a PMU adds. */
#define SAMPLE_BASIC_FIELDS                                                            \
	(PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_REGS_USER | \
	 PERF_SAMPLE_STACK_USER)
#define SAMPLE_PRECISE_FIELDS \
	(PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC)
/* Of asm/perf_regs.h: ax to sp, ip, flags, ss, and r8 to r15. perf has no fs or gs base. */
#define SAMPLE_REGISTERS UINT64_C(0xff0bff)

struct perf_sample {
	uint64_t id; /* of the event */
	uint64_t time_ns;
	uint32_t cpu;
	struct user_regs_struct regs; /* those of SAMPLE_REGISTERS; the others are 0 */
	const uint8_t *stack;	      /* from regs.rsp upwards; points into the record */
	size_t stack_size;

	bool is_exact; /* pc is the instruction that the PMU sampled */
	uint64_t pc, address, latency, source;
};

/* Adds SAMPLE_BASIC_FIELDS, and our registers and clock. */
void record_request_basics(struct perf_event_attr *wanted);

/* Each of these takes a whole record. fields is the sample_type of the ring's events. */
uint64_t record_time(const struct perf_event_header *record, uint64_t fields);
/* False if it is malformed, was not taken in 64-bit user code, or has anything of the kernel's. */
bool record_parse_sample(const struct perf_event_header *record, uint64_t fields,
			 struct perf_sample *sample);
/* False unless it is a PERF_RECORD_MMAP2. The path points into it. */
bool record_parse_mapping(const struct perf_event_header *record, struct tracerd_mapping *mapping);
/* The count of a PERF_RECORD_LOST. */
uint64_t record_lost_count(const struct perf_event_header *record);

/* A copy that holds its own stack. The caller frees it with g_free(). */
struct perf_sample *sample_copy(const struct perf_sample *sample);
