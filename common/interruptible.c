#include "common/interruptible.h"

#include <errno.h>
#include <glib.h>
#include <sys/syscall.h>

/* signal(7) lists most. Each has had no effect when it fails with EINTR, unlike close. */
static const struct interruptible interruptibles[] = {
	{SYS_epoll_wait, TIMEOUT_MILLISECONDS, 3, 0},
	{SYS_epoll_pwait, TIMEOUT_MILLISECONDS, 3, 0},
	{SYS_epoll_pwait2, TIMEOUT_TIMESPEC, 3, 0},
	{SYS_rt_sigtimedwait, TIMEOUT_TIMESPEC, 2, -EAGAIN},
	{SYS_semop, TIMEOUT_UNKNOWN, 0, 0},
	{SYS_semtimedop, TIMEOUT_TIMESPEC, 3, -EAGAIN},
	{SYS_io_getevents, TIMEOUT_TIMESPEC, 4, 0},
	{SYS_io_uring_enter, TIMEOUT_UNKNOWN, 0, 0},
	{SYS_accept, TIMEOUT_RECEIVE, 0, -EAGAIN},
	{SYS_accept4, TIMEOUT_RECEIVE, 0, -EAGAIN},
	{SYS_read, TIMEOUT_RECEIVE, 0, -EAGAIN},
	{SYS_readv, TIMEOUT_RECEIVE, 0, -EAGAIN},
	{SYS_preadv2, TIMEOUT_RECEIVE, 0, -EAGAIN},
	{SYS_recvfrom, TIMEOUT_RECEIVE, 0, -EAGAIN},
	{SYS_recvmsg, TIMEOUT_RECEIVE, 0, -EAGAIN},
	{SYS_recvmmsg, TIMEOUT_RECEIVE, 0, -EAGAIN},
	{SYS_connect, TIMEOUT_UNKNOWN, 0, 0},
	{SYS_write, TIMEOUT_SEND, 0, -EAGAIN},
	{SYS_writev, TIMEOUT_SEND, 0, -EAGAIN},
	{SYS_pwritev2, TIMEOUT_SEND, 0, -EAGAIN},
	{SYS_sendto, TIMEOUT_SEND, 0, -EAGAIN},
	{SYS_sendmsg, TIMEOUT_SEND, 0, -EAGAIN},
	{SYS_sendmmsg, TIMEOUT_SEND, 0, -EAGAIN},
	{SYS_sendfile, TIMEOUT_SEND, 0, -EAGAIN},
	{SYS_splice, TIMEOUT_UNKNOWN, 0, 0},
};

const struct interruptible *interruptible_call(uint64_t number)
{
	for (size_t i = 0; i < G_N_ELEMENTS(interruptibles); i++)
		if ((uint64_t)interruptibles[i].number == number)
			return &interruptibles[i];
	return NULL;
}
