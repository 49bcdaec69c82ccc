/* Scope-bound release for what GLib's g_autoptr does not cover. */
#pragma once

#include <errno.h>
#include <glib.h>
#include <jansson.h>
#include <stdio.h>
#include <unistd.h>

static inline void close_fd(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

#define AUTO_CLOSE __attribute__((cleanup(close_fd), unused))
#define LOCK_UNTIL_RETURN(mutex) \
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(mutex)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)
