/* A live address space, as the scanner sees it. */
#pragma once

#include "daemon/worker/engines/x86/translate/cache/cache.h"
#include "daemon/worker/engines/x86/translate/scan/scan.h"

struct live_source {
	struct source source; /* first */
	struct cache *cache;
	struct thread *thread; /* which may be running, and only stands for its address space */
};

struct live_source live_source(struct cache *cache, struct thread *thread);
