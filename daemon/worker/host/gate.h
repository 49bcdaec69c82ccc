/*
 * The one way from a worker to a target. Every engine gets its rights here, and reads or writes
 * nothing of a thread that has not passed. A refusal is ERROR_REFUSED; a thread that has exited,
 * or is a zombie, is ERROR_GONE. Only the worker's main thread calls these.
 */
#pragma once

#include "common/error.h"

#include <stdint.h>
#include <sys/types.h>

struct gate;
struct perf_event_attr;
struct request;
struct rights;
struct task_status;

/* Pins the requested processes, or refuses one with the cause and the remedy. */
struct gate *gate_open(const struct rights *rights, const struct request *request, GError **error);
void gate_free(struct gate *gate);

/* /proc/PID of the process that request_pid() gives, pinned against reuse. The gate owns it. */
int gate_process_directory(const struct gate *gate, unsigned position);
/* The same for another process, as the caller's; or -1. */
int gate_pin(const struct gate *gate, pid_t pid, struct task_status *status, GError **error);
/* Whether it is the worker or its client, which cannot be held while the trace is written. */
bool gate_is_own(const struct gate *gate, pid_t pid);

/* Whether the peer wholly owns this thread now. directory is its process's in /proc. */
bool gate_probe(struct gate *gate, int directory, pid_t tid, GError **error);

/*
 * Probes, seizes with these ptrace options and probes again. *seized says whether the thread is
 * now our tracee, which it can be after a refusal too: the caller must then detach it untouched.
 * A thread that this worker already traces is a success with *seized false. The user can signal
 * the worker during this call, so no thread may be stepping.
 */
bool gate_seize(struct gate *gate, int directory, pid_t tid, unsigned long options, bool *seized,
		GError **error);

/* Whether the two threads have one address space, as far as the kernel will say. */
bool gate_share_memory(const struct gate *gate, pid_t one, pid_t other);

/* A copy of a target's descriptor, or -1. tid is any live thread of the process. */
int gate_take_descriptor(struct gate *gate, pid_t pid, pid_t tid, int fd, GError **error);

/*
 * Opens a perf event on one thread, on any CPU, disabled: enable it with PERF_EVENT_IOC_ENABLE.
 * Probes before and after, and goes through the broker where perf_event_paranoid denies the user.
 * The event always excludes the kernel and the hypervisor, and anything that perf_event_build()
 * does not list is refused. Returns the descriptor, or -1 with errno as the kernel set it. As with
 * gate_seize(), no thread may be stepping. Probe on a timer for as long as the event is open.
 * group is the descriptor of its leader, or -1. The broker opens no member of a group.
 */
int gate_open_perf_event(struct gate *gate, int directory, pid_t tid,
			 const struct perf_event_attr *wanted, int group, GError **error);
/* The same on the calling thread, and never through the broker, which serves only probed ones. */
int gate_open_own_perf_event(struct gate *gate, const struct perf_event_attr *wanted, int group,
			     GError **error);

/* Whether one more thread, and this much more shared memory, stay within the user's limits. */
bool gate_admit_thread(struct gate *gate, unsigned threads, GError **error);
uint64_t gate_memory_limit(const struct gate *gate);
