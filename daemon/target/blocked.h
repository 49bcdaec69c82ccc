/*
 * Any ptrace stop wakes a blocked call, and so does an ignored signal once a thread is traced. The
 * kernel restarts most calls. This restarts those that it ends with EINTR.
 */
#pragma once

#include "daemon/target/tracer.h"

#include <sys/socket.h>

/* Whether the kernel will run the call again, unless a signal handler intervenes. */
bool blocked_will_restart(const struct user_regs_struct *regs);
/* Does to the registers what the kernel would do to restart the call, if it is one to restart. */
void blocked_apply_restart(struct user_regs_struct *regs);

/*
 * Turns an EINTR into a restart, which the kernel turns back if a handler runs. The thread must
 * pass through an event or signal stop before it returns to its code.
 */
void blocked_hide_eintr(struct thread *thread);
/* Job control causes an EINTR without any tracer, so that one is the target's to see. */
void blocked_restore_eintr(struct thread *thread);
/* A restart begins the timeout anew. Ends the call if its first timeout has passed. */
void blocked_check_timeout(struct thread *thread);

/* An integer option of one of the target's sockets, or a struct timeval. False if it is no socket.
 */
bool blocked_socket_option(struct thread *thread, int fd, int option, void *value, socklen_t size);
