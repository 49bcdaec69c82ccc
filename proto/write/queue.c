#include "proto/write/queue.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#define MAX_COMPRESSORS 8
#define MAX_QUEUED_BYTES (16 << 20)

struct job {
	struct draft *draft;
	size_t size;
	GByteArray *chunk;
};

struct queue {
	GMutex lock;
	GCond work, progress;
	GQueue jobs;	/* all, in order */
	GQueue waiting; /* those that no compressor has taken */
	size_t queued_bytes;
	pthread_t compressors[MAX_COMPRESSORS];
	unsigned compressor_count, max_compressors, idle;
	bool stopping;

	/* Whoever sets output_busy may use the output without the lock. */
	bool output_busy;
	struct output output;

	_Atomic(GError *) error;
	atomic_bool dropped;
	_Atomic uint64_t bytes_out;
};

struct queue *queue_new(writer_sink *sink, void *context)
{
	struct queue *queue = g_new0(struct queue, 1);

	g_mutex_init(&queue->lock);
	g_cond_init(&queue->work);
	g_cond_init(&queue->progress);
	queue->max_compressors = CLAMP(g_get_num_processors() / 2, 1, MAX_COMPRESSORS);
	output_init(&queue->output, sink, context, false);
	return queue;
}

static void job_free(void *data)
{
	struct job *job = data;

	draft_free(job->draft);
	g_clear_pointer(&job->chunk, g_byte_array_unref);
	g_free(job);
}

void queue_free(struct queue *queue)
{
	g_mutex_lock(&queue->lock);
	queue->stopping = true;
	g_cond_broadcast(&queue->work);
	g_mutex_unlock(&queue->lock);
	for (unsigned i = 0; i < queue->compressor_count; i++)
		pthread_join(queue->compressors[i], NULL);

	g_queue_clear(&queue->waiting);
	g_queue_clear_full(&queue->jobs, job_free);
	output_clear(&queue->output);
	if (queue->error)
		g_error_free(queue->error);
	g_cond_clear(&queue->work);
	g_cond_clear(&queue->progress);
	g_mutex_clear(&queue->lock);
	g_free(queue);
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

	while (!queue->output_busy && !queue->stopping && (job = g_queue_peek_head(&queue->jobs)) &&
	       job->chunk) {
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

/* Called with the lock, which it drops while it compresses. */
static void run_job(struct queue *queue, ZSTD_CCtx *zstd)
{
	struct job *job = g_queue_pop_head(&queue->waiting);

	g_mutex_unlock(&queue->lock);

	GByteArray *chunk = draft_pack(g_steal_pointer(&job->draft), zstd);

	g_mutex_lock(&queue->lock);
	job->chunk = chunk;
	output_ready_jobs(queue);
}

static void *compress_jobs(void *data)
{
	struct queue *queue = data;
	ZSTD_CCtx *zstd = ZSTD_createCCtx();

	g_mutex_lock(&queue->lock);
	while (!queue->stopping) {
		if (queue->waiting.length) {
			run_job(queue, zstd);
		} else {
			queue->idle++;
			g_cond_wait(&queue->work, &queue->lock);
			queue->idle--;
		}
	}
	g_mutex_unlock(&queue->lock);
	ZSTD_freeCCtx(zstd);
	return NULL;
}

/* The thread blocks all signals, as the program may be taking them through a signalfd. */
static int add_compressor(struct queue *queue)
{
	sigset_t all, saved;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved);

	int cause = pthread_create(&queue->compressors[queue->compressor_count], NULL,
				   compress_jobs, queue);

	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	if (!cause)
		queue->compressor_count++;
	return cause;
}

void queue_push(struct queue *queue, struct draft *draft)
{
	LOCK_UNTIL_RETURN(&queue->lock);
	int cause = 0;

	if (!queue->idle && queue->compressor_count < queue->max_compressors)
		cause = add_compressor(queue);
	if (!queue->compressor_count) {
		queue_fail(queue, g_error_new(G_FILE_ERROR, g_file_error_from_errno(cause),
					      "cannot start a thread to compress the trace: %s",
					      g_strerror(cause)));
		draft_free(draft);
		return;
	}

	struct job *job = g_new(struct job, 1);

	*job = (struct job){.draft = draft, .size = draft_size(draft)};
	queue->queued_bytes += job->size;
	g_queue_push_tail(&queue->jobs, job);
	g_queue_push_tail(&queue->waiting, job);
	g_cond_signal(&queue->work);
}

void queue_throttle(struct queue *queue)
{
	g_mutex_lock(&queue->lock);
	while (queue->queued_bytes > MAX_QUEUED_BYTES)
		g_cond_wait(&queue->progress, &queue->lock);
	g_mutex_unlock(&queue->lock);
}

struct output *queue_borrow_output(struct queue *queue)
{
	g_mutex_lock(&queue->lock);
	while (queue->jobs.length || queue->output_busy)
		g_cond_wait(&queue->progress, &queue->lock);
	queue->output_busy = true;
	g_mutex_unlock(&queue->lock);
	return &queue->output;
}

void queue_return_output(struct queue *queue, GError *error)
{
	g_mutex_lock(&queue->lock);
	release_output(queue, error);
	output_ready_jobs(queue);
	g_mutex_unlock(&queue->lock);
}

const GError *queue_error(const struct queue *queue)
{
	return queue->error;
}

bool queue_dropped(const struct queue *queue)
{
	return queue->dropped;
}

uint64_t queue_bytes_out(const struct queue *queue)
{
	return queue->bytes_out;
}
