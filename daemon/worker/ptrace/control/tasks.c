#include "daemon/worker/ptrace/control/tasks.h"

#include "common/cleanup.h"
#include "daemon/worker/ptrace/calls/sleepers.h"
#include "daemon/worker/ptrace/control/core_dump.h"
#include "daemon/worker/ptrace/control/spaces.h"

const struct driver idle_driver = {.name = "idle"};

static DEFINE_PLAIN_PART(uint32_t, spaces_made, tracer);

struct process *process_new(pid_t pid, int directory)
{
	struct process *process = g_new(struct process, 1);

	*process = (struct process){.pid = pid, .directory = directory};
	return process;
}

void process_free_if_empty(struct process *process)
{
	if (process->threads)
		return;
	close_fd(&process->directory);
	g_datalist_clear(&process->parts);
	g_free(process);
}

static struct space *space_new(struct tracer *tracer, const struct process *process)
{
	struct space *space = g_new0(struct space, 1);

	space->tracer = tracer;
	space->in_tracer.data = space;
	space->id = (*spaces_made(tracer))++;
	space->memory = -1;
	space->driver = process->launching || process->unwanted ? &idle_driver : tracer->driver;
	maps_init(&space->maps);
	g_queue_push_tail_link(&tracer->spaces, &space->in_tracer);
	return space;
}

static void space_free(struct space *space)
{
	space_close(space);
	g_queue_unlink(&space->tracer->spaces, &space->in_tracer);
	g_datalist_clear(&space->parts);
	maps_clear(&space->maps);
	close_fd(&space->memory);
	g_free(space);
}

struct thread *tasks_add(struct tracer *tracer, struct process *process, struct space *space,
			 pid_t tid)
{
	struct thread *thread = g_new0(struct thread, 1);

	thread->tracer = tracer;
	thread->process = process;
	thread->tid = tid;
	process->threads++;
	g_hash_table_insert(tracer->threads, GINT_TO_POINTER(tid), thread);
	thread->space = space = space ?: space_new(tracer, process);
	thread->in_space.data = thread;
	g_queue_push_tail_link(&space->threads, &thread->in_space);
	if (space->threads.length > 1)
		space->was_shared = true;
	return thread;
}

void tasks_end(struct thread *thread, enum tracerd_thread_end how, int status)
{
	space_drop_thread(thread);
	sleepers_remove(thread);
	NOTIFY(thread, ON_END, .how = how, .status = status);
	thread->started = false;
}

void tasks_remove(struct thread *thread, enum tracerd_thread_end how, int status)
{
	thread_interrupt_at(thread, 0);
	core_dump_is_off(thread);
	tasks_end(thread, how, status);
	g_hash_table_remove(thread->tracer->threads, GINT_TO_POINTER(thread->tid));
	g_datalist_clear(&thread->parts);
	g_queue_unlink(&thread->space->threads, &thread->in_space);
	if (g_queue_is_empty(&thread->space->threads))
		space_free(thread->space);
	thread->process->threads--;
	process_free_if_empty(thread->process);
	g_free(thread);
}
