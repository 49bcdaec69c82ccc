#include "proto/write/queue.h"

#define MAX_COMPRESSORS 8
#define MAX_QUEUED_BYTES (16 << 20)

struct job {
	struct draft *draft;
	size_t size;
	GByteArray *chunk;
};

static void job_free(void *data)
{
	struct job *job = data;

	draft_free(job->draft);
	g_clear_pointer(&job->chunk, g_byte_array_unref);
	g_free(job);
}

void queue_clear(struct queue *queue)
{
	g_thread_pool_free(queue->compressors, true, true);
	g_queue_clear_full(&queue->jobs, job_free);
	output_clear(&queue->output);
	if (queue->error)
		g_error_free(queue->error);
	g_cond_clear(&queue->progress);
	g_mutex_clear(&queue->lock);
}

void queue_fail(struct queue *queue, GError *error)
{
	GError *none = NULL;

	if (!atomic_compare_exchange_strong(&queue->error, &none, error))
		g_error_free(error);
}

/* Called with the lock. */
static void release_output(struct queue *queue, GError *error)
{
	if (error)
		queue_fail(queue, error);
	queue->dropped = queue->output.dropped;
	queue->bytes_out = queue->output.totals.bytes;
	queue->output_busy = false;
	g_cond_broadcast(&queue->progress);
}

/* Called with the lock, which it drops while the sink runs. */
static void output_ready_jobs(struct queue *queue)
{
	struct job *job;

	while (!queue->output_busy && (job = g_queue_peek_head(&queue->jobs)) && job->chunk) {
		GError *error = NULL;

		queue->output_busy = true;
		g_mutex_unlock(&queue->lock);
		if (!queue->error)
			output_chunk(&queue->output, g_steal_pointer(&job->chunk), &error);
		g_mutex_lock(&queue->lock);
		queue->queued_bytes -= job->size;
		job_free(g_queue_pop_head(&queue->jobs));
		release_output(queue, error);
	}
}

static void compress_job(void *data, void *context)
{
	static GPrivate compressor = G_PRIVATE_INIT(compressor_free);
	struct queue *queue = context;
	struct job *job = data;

	if (!g_private_get(&compressor))
		g_private_set(&compressor, compressor_new());

	GByteArray *chunk = draft_pack(g_steal_pointer(&job->draft), g_private_get(&compressor));
	LOCK_UNTIL_RETURN(&queue->lock);

	job->chunk = chunk;
	output_ready_jobs(queue);
}

void queue_init(struct queue *queue, writer_sink *sink, void *context)
{
	*queue = (struct queue){0};
	g_mutex_init(&queue->lock);
	g_cond_init(&queue->progress);
	/* An exclusive pool's threads are started by the caller, and so have its signal mask. */
	queue->compressors = g_thread_pool_new(compress_job, queue, 0, true, NULL);
	g_thread_pool_set_max_unused_threads(0);
	queue->max_compressors = CLAMP(g_get_num_processors() / 2, 1, MAX_COMPRESSORS);
	output_init(&queue->output, sink, context, false);
}

void queue_push(struct queue *queue, struct draft *draft)
{
	LOCK_UNTIL_RETURN(&queue->lock);
	unsigned threads = g_thread_pool_get_num_threads(queue->compressors);
	g_autoptr(GError) error = NULL;

	if (threads <= queue->jobs.length && threads < queue->max_compressors &&
	    !g_thread_pool_set_max_threads(queue->compressors, (int)threads + 1, &error) &&
	    !threads) {
		g_prefix_error(&error, "cannot compress the trace: ");
		queue_fail(queue, g_steal_pointer(&error));
		draft_free(draft);
		return;
	}

	struct job *job = g_new(struct job, 1);

	*job = (struct job){.draft = draft, .size = draft_size(draft)};
	queue->queued_bytes += job->size;
	g_queue_push_tail(&queue->jobs, job);
	g_thread_pool_push(queue->compressors, job, NULL);
}

void queue_throttle(struct queue *queue)
{
	LOCK_UNTIL_RETURN(&queue->lock);
	while (queue->queued_bytes > MAX_QUEUED_BYTES)
		g_cond_wait(&queue->progress, &queue->lock);
}

struct output *queue_borrow_output(struct queue *queue)
{
	LOCK_UNTIL_RETURN(&queue->lock);
	while (queue->jobs.length || queue->output_busy)
		g_cond_wait(&queue->progress, &queue->lock);
	queue->output_busy = true;
	return &queue->output;
}

void queue_return_output(struct queue *queue, GError *error)
{
	LOCK_UNTIL_RETURN(&queue->lock);
	release_output(queue, error);
	output_ready_jobs(queue);
}
