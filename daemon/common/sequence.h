/*
 * Restartable sequences, for workers and brokers. Linux before 5.13 does not tell a tracer where a
 * thread has registered its struct rseq. glibc, librseq and TCMalloc keep it in static thread-local
 * storage, so there it is sought around the thread pointer.
 */
#pragma once

#include <stdint.h>

#define SEQUENCE_AREA_BYTES 32	      /* and its alignment */
#define SEQUENCE_SIGNATURE 0x53053053 /* what all of them put before an abort handler */
#define SEQUENCE_REACH_ABOVE 4096
#define SEQUENCE_REACH_BELOW 65536

/*
 * The abort handler of the sequence that an area within that reach has armed, if pc is inside it;
 * or 0. `memory` is the stopped thread's /proc/PID/mem.
 */
uint64_t sequence_seek_abort(int memory, uint64_t thread_pointer, uint64_t pc);
