#include "daemon/target/windows.h"

void windows_init(struct windows *windows, const struct request *request)
{
	*windows = (struct windows){
		.in_use = request->trace_after || request->trace_for || request->max_records ||
			  request->function,
		.by_function = request->function,
		.first = request->trace_after,
		.length = request->trace_for,
		.gap = request->retrace_every,
		.max_records = request->max_records,
	};
	g_mutex_init(&windows->lock);
}

void windows_clear(struct windows *windows)
{
	g_mutex_clear(&windows->lock);
}

struct stretch windows_stretch_locked(const struct windows *windows)
{
	static const struct stretch over = {NO_WINDOW, UINT64_MAX};

	if (windows->max_records && windows->records >= windows->max_records)
		return over;
	if (windows->position < windows->first)
		return (struct stretch){NO_WINDOW, windows->first - windows->position};
	if (!windows->length)
		return (struct stretch){0, UINT64_MAX};

	uint64_t into = windows->position - windows->first, window = 0, period;
	bool repeats = windows->gap && g_uint64_checked_add(&period, windows->length, windows->gap);

	if (repeats) {
		window = into / period;
		into %= period;
	}
	if (into < windows->length)
		return (struct stretch){window, windows->length - into};
	return repeats ? (struct stretch){NO_WINDOW, period - into} : over;
}

struct stretch windows_stretch(struct windows *windows)
{
	if (!windows->in_use)
		return (struct stretch){0, UINT64_MAX};

	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&windows->lock);
	(void)locker;
	return windows_stretch_locked(windows);
}

bool windows_are_over(struct windows *windows)
{
	struct stretch stretch = windows_stretch(windows);

	return stretch.window == NO_WINDOW && stretch.length == UINT64_MAX;
}
