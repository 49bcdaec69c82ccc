#include "client/report/framework/progress.h"

#include "common/quantity.h"

#include <inttypes.h>
#include <stdio.h>

#define FIRST_DELAY_US 500000
#define INTERVAL_US 200000

static GMutex lock;
static uint64_t total_bytes, done_bytes;
static int64_t started_us, due_us;
static bool shown;

void progress_start(uint64_t total)
{
	total_bytes = total;
	started_us = g_get_monotonic_time();
	due_us = started_us + FIRST_DELAY_US;
}

static void show(int64_t now_us)
{
	g_autofree char *done = format_size(done_bytes);

	if (total_bytes && done_bytes) {
		double share = MIN(1.0, (double)done_bytes / total_bytes);
		uint64_t seconds = (now_us - started_us) * (1 - share) / share / G_USEC_PER_SEC + 1;

		fprintf(stderr, "\r%.0f%% read, about %" PRIu64 ":%02u left\033[K", 100 * share,
			seconds / 60, (unsigned)(seconds % 60));
	} else {
		fprintf(stderr, "\r%s read\033[K", done);
	}
	shown = true;
}

void progress_advance(uint64_t bytes)
{
	if (!started_us)
		return;

	int64_t now_us = g_get_monotonic_time();

	g_mutex_lock(&lock);
	done_bytes += bytes;
	if (now_us >= due_us) {
		due_us = now_us + INTERVAL_US;
		show(now_us);
	}
	g_mutex_unlock(&lock);
}

void progress_clear(void)
{
	g_mutex_lock(&lock);
	if (shown)
		fputs("\r\033[K", stderr);
	shown = false;
	g_mutex_unlock(&lock);
}
