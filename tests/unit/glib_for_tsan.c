/*
 * Preloaded into tests under ThreadSanitizer. GLib's locks are bare futexes, which the sanitizer
 * cannot see, so this tells it of the order that they give.
 */
#include <dlfcn.h>
#include <glib.h>
#include <sanitizer/tsan_interface.h>

#define REAL(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

static __typeof__(g_mutex_lock) *real_lock, *real_unlock;

__attribute__((constructor)) static void find_the_frequent(void)
{
	real_lock = REAL(g_mutex_lock);
	real_unlock = REAL(g_mutex_unlock);
}

void g_mutex_lock(GMutex *mutex)
{
	real_lock(mutex);
	__tsan_acquire(mutex);
}

gboolean g_mutex_trylock(GMutex *mutex)
{
	if (!REAL(g_mutex_trylock)(mutex))
		return FALSE;
	__tsan_acquire(mutex);
	return TRUE;
}

void g_mutex_unlock(GMutex *mutex)
{
	__tsan_release(mutex);
	real_unlock(mutex);
}

void g_cond_wait(GCond *cond, GMutex *mutex)
{
	__tsan_release(mutex);
	REAL(g_cond_wait)(cond, mutex);
	__tsan_acquire(mutex);
}

gboolean g_cond_wait_until(GCond *cond, GMutex *mutex, gint64 end_time)
{
	__tsan_release(mutex);

	gboolean was_signalled = REAL(g_cond_wait_until)(cond, mutex, end_time);

	__tsan_acquire(mutex);
	return was_signalled;
}

void g_async_queue_push(GAsyncQueue *queue, gpointer data)
{
	__tsan_release(data);
	REAL(g_async_queue_push)(queue, data);
}

gpointer g_async_queue_pop(GAsyncQueue *queue)
{
	gpointer data = REAL(g_async_queue_pop)(queue);

	__tsan_acquire(data);
	return data;
}

struct pool_task {
	GFunc function;
	gpointer context;
};

static void run_task(gpointer data, gpointer context)
{
	struct pool_task *task = context;

	__tsan_acquire(data);
	task->function(data, task->context);
	__tsan_release(task);
}

GThreadPool *g_thread_pool_new(GFunc func, gpointer user_data, gint max_threads, gboolean exclusive,
			       GError **error)
{
	struct pool_task *task = g_memdup2(&(struct pool_task){func, user_data}, sizeof(*task));

	return REAL(g_thread_pool_new)(run_task, task, max_threads, exclusive, error);
}

gboolean g_thread_pool_push(GThreadPool *pool, gpointer data, GError **error)
{
	__tsan_release(data);
	return REAL(g_thread_pool_push)(pool, data, error);
}

void g_thread_pool_free(GThreadPool *pool, gboolean immediate, gboolean wait_)
{
	struct pool_task *task = pool->user_data;

	REAL(g_thread_pool_free)(pool, immediate, wait_);
	if (wait_) {
		__tsan_acquire(task);
		g_free(task);
	}
}
