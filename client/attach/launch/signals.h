/*
 * A thread takes our signals, so that Ctrl-C acts even while a write blocks. It ends the trace, and
 * makes us stand in for a launched command: that gets each signal once, and we stop when it does.
 * It runs GLib's default main context, and so any timeout that is added to that.
 */
#pragma once

#include "client/attach/launch/launch.h"

struct signal_actions {
	void (*stop)(void *context);
	/* The user has asked again, a while later. */
	void (*insist)(void *context);
	void *context;
};

struct signal_thread;

/* Blocks the signals in this thread and all later ones. launch->pid may be 0. */
struct signal_thread *signal_thread_start(const struct launch *launch,
					  const struct signal_actions *actions, GError **error);
void signal_thread_stop(struct signal_thread *thread);
