/* What a client asks a worker to trace. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A request must fit a message. */
#define MAX_NAMED_PROCESSES 1024
#define MAX_SAMPLE_FREQUENCY 100000
/* In millionths of the time. */
#define DEFAULT_OVERHEAD 30000
#define LEAST_OVERHEAD 100
#define MOST_OVERHEAD 10000000
#define LONGEST_BURST_NS UINT64_C(10000000000)
/* How many pointers all --watch options together may go through. */
#define WATCH_MAX_LINKS 32

enum trace_mode {
	MODE_EXACT,
	MODE_STEP,
	MODE_SAMPLE,
	MODE_WATCH,
	MODE_FAULTS,
	MODE_BURSTS,
	MODE_COUNT,
};

enum sample_source {
	SOURCE_BEST,
	SOURCE_PRECISE,
	SOURCE_CLOCK,
};

/* In every number, 0 means that it was not asked for. */
struct request {
	pid_t pid;
	GArray *others; /* pid_t: further processes; may be NULL */
	enum trace_mode mode;
	/* The process is the client's child and is about to exec: tracing starts there. */
	bool launched;
	bool follow;
	/* A stalled client holds the target for as long as it likes, as it does a launched one. */
	bool wait_for_reader;
	/* The target's seccomp filters, as many as it has now, are known to allow our calls. */
	bool seccomp_vouched;
	bool allocations, values, physical;
	/* Whether the worker should ask the client for the addresses of --function, and --watch. */
	bool function, watch;
	bool census; /* the client wants to read the target's memory before the trace begins */
	uint64_t duration_ns;
	uint64_t max_size;
	uint64_t trace_after, trace_for, retrace_every;
	uint64_t max_records;
	uint64_t frequency;
	uint64_t source; /* enum sample_source */
	uint64_t cache_size;
	uint64_t overhead, burst_ns;
	/* The client's members for the trace's header: command, host, rank, topology. */
	json_t *header;
};

const char *trace_mode_name(enum trace_mode mode);
bool trace_mode_from_name(const char *name, enum trace_mode *mode);
json_t *request_to_json(const struct request *request);
bool request_from_json(const json_t *json, struct request *request, GError **error);
void request_clear(struct request *request);

/* The one with this position among those that are named, or 0. */
static inline pid_t request_pid(const struct request *request, unsigned position)
{
	if (!position)
		return request->pid;
	return request->others && position <= request->others->len
		       ? g_array_index(request->others, pid_t, position - 1)
		       : 0;
}

static inline bool request_is_exact(const struct request *request)
{
	return request->mode == MODE_EXACT || request->mode == MODE_STEP;
}

/* Whether the engine records every instruction for as long as it records any. */
static inline bool request_logs_runs(const struct request *request)
{
	return request_is_exact(request) || request->mode == MODE_BURSTS;
}

/* Whether the engine must report calls and returns. */
static inline bool request_follows_calls(const struct request *request)
{
	return request->function || request->allocations;
}

/* Whether it must be known what system calls read and write. */
static inline bool request_follows_kernel(const struct request *request)
{
	return request_is_exact(request) && (request->allocations || request->watch);
}
