/*
 * --mode bursts. Between bursts threads run natively, with no stop at their calls, and the cache is
 * kept. A burst first only counts instructions, which shows how fast the program runs just then,
 * and then logs them until its time or a thread's quota of the ring is used up.
 */
#pragma once

#include "daemon/worker/engines/x86/translate/guest.h"

int64_t bursts_keep_time(struct tracer *tracer, int64_t now_us);

/* For a thread that is about to enter the cache. False if the burst is over. */
bool bursts_admit(struct guest *guest);
enum flavour bursts_flavour(const struct tracer *tracer);
/* Around each stay in counting code. */
void bursts_begin_count(struct guest *guest);
void bursts_end_count(struct guest *guest, uint64_t instructions);
