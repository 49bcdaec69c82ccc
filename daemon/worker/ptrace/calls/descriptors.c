#include "daemon/worker/ptrace/calls/descriptors.h"

#include "common/cleanup.h"
#include "daemon/worker/ptrace/state/procfs.h"

#include <fcntl.h>
#include <linux/major.h>
#include <linux/sock_diag.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>

#define US_PER_VTIME 100000

/* The kernel's Documentation/admin-guide/devices.txt. */
enum {
	MINOR_ZERO = 5,
	MINOR_FULL = 7,
	MINOR_URANDOM = 9,
	MINOR_PTMX = 2,
};

/* Only for sockets and terminals: closing a copy of another file could block, in FUSE for one. */
static int copy_of(const struct thread *thread, int fd)
{
	return gate_take_descriptor(thread->tracer->job->gate, thread->process->pid, thread->tid,
				    fd, NULL);
}

static int integer_option(int socket, int option)
{
	int value = 0;

	getsockopt(socket, SOL_SOCKET, option, &value, &(socklen_t){sizeof(value)});
	return value;
}

static int64_t timeout_option(int socket, int option)
{
	struct timeval value = {0};

	getsockopt(socket, SOL_SOCKET, option, &value, &(socklen_t){sizeof(value)});
	return value.tv_sec > INT32_MAX ? 0 : value.tv_sec * G_USEC_PER_SEC + value.tv_usec;
}

static struct descriptor describe_socket(const struct thread *thread, int fd)
{
	AUTO_CLOSE int socket = copy_of(thread, fd);

	if (socket < 0)
		return (struct descriptor){.kind = DESCRIPTOR_STREAM, .is_opaque = true};

	bool is_stream = integer_option(socket, SO_TYPE) == SOCK_STREAM;

	return (struct descriptor){
		.kind = is_stream ? DESCRIPTOR_STREAM : DESCRIPTOR_DATAGRAMS,
		.is_local = integer_option(socket, SO_DOMAIN) == AF_UNIX,
		.receive_timeout_us = timeout_option(socket, SO_RCVTIMEO),
		.send_timeout_us = timeout_option(socket, SO_SNDTIMEO),
		.keeps_peek_offset = integer_option(socket, SO_PEEK_OFF) > 0,
		.never_waits = fcntl(socket, F_GETFL) & O_NONBLOCK,
		.least = is_stream ? integer_option(socket, SO_RCVLOWAT) : 0,
	};
}

static struct descriptor describe_terminal(const struct thread *thread, int fd)
{
	AUTO_CLOSE int copy = copy_of(thread, fd);
	struct descriptor terminal = {.kind = DESCRIPTOR_TERMINAL};
	struct termios settings;

	if (tcgetattr(copy, &settings) < 0 || settings.c_lflag & ICANON)
		return terminal;
	if (!settings.c_cc[VMIN])
		terminal.receive_timeout_us = settings.c_cc[VTIME] * US_PER_VTIME;
	else
		terminal.gap_us = settings.c_cc[VTIME] * US_PER_VTIME;
	terminal.least = settings.c_cc[VMIN];
	return terminal;
}

static struct descriptor describe_device(const struct thread *thread, int fd, unsigned major,
					 unsigned minor)
{
	if (major == MEM_MAJOR &&
	    (minor == MINOR_ZERO || (minor >= MINOR_FULL && minor <= MINOR_URANDOM)))
		return (struct descriptor){.kind = DESCRIPTOR_ENDLESS};
	/* A master answers with its slave's settings, and is itself always raw. */
	if (major == TTYAUX_MAJOR && minor == MINOR_PTMX)
		return (struct descriptor){.kind = DESCRIPTOR_TERMINAL};
	if (major == TTY_MAJOR || major == TTYAUX_MAJOR ||
	    major - UNIX98_PTY_SLAVE_MAJOR < UNIX98_PTY_MAJOR_COUNT)
		return describe_terminal(thread, fd);
	return (struct descriptor){.kind = DESCRIPTOR_OTHER};
}

static bool gives_events(const char *link)
{
	static const char *const kinds[] = {"[eventfd]",  "[timerfd]",	   "[signalfd]", "inotify",
					    "[fanotify]", "[userfaultfd]", NULL};

	return g_str_has_prefix(link, "anon_inode:") &&
	       g_strv_contains(kinds, link + strlen("anon_inode:"));
}

struct descriptor descriptor_describe(const struct thread *thread, int fd)
{
	g_autofree char *name = g_strdup_printf("fd/%d", fd);
	g_autofree char *link = procfs_read_link(thread, name);
	struct statx facts;

	if (gives_events(link))
		return (struct descriptor){.kind = DESCRIPTOR_EVENTS};
	switch (procfs_stat(thread, name, &facts) ? facts.stx_mode & S_IFMT : 0) {
	case S_IFREG:
	case S_IFBLK:
		return (struct descriptor){.kind = DESCRIPTOR_FILE};
	case S_IFIFO:
		return (struct descriptor){.kind = DESCRIPTOR_PIPE};
	case S_IFSOCK:
		return describe_socket(thread, fd);
	case S_IFCHR:
		return describe_device(thread, fd, facts.stx_rdev_major, facts.stx_rdev_minor);
	default:
		return (struct descriptor){.kind = DESCRIPTOR_OTHER};
	}
}

int descriptor_take_error(const struct thread *thread, int fd)
{
	AUTO_CLOSE int socket = copy_of(thread, fd);

	return integer_option(socket, SO_ERROR);
}

/* poll() calls a socket writable only once a third of its buffer is free. */
static bool is_full(int socket)
{
	uint32_t memory[SK_MEMINFO_VARS];

	return getsockopt(socket, SOL_SOCKET, SO_MEMINFO, memory, &(socklen_t){sizeof(memory)}) ==
		       0 &&
	       memory[SK_MEMINFO_WMEM_QUEUED] >= memory[SK_MEMINFO_SNDBUF];
}

enum readiness descriptor_readiness(const struct thread *thread, int fd, bool sends)
{
	struct descriptor file = descriptor_describe(thread, fd);

	if (file.kind != DESCRIPTOR_STREAM)
		return SOCKET_GOES_ON;

	AUTO_CLOSE int socket = copy_of(thread, fd);
	struct pollfd state = {.fd = socket, .events = sends ? POLLOUT : POLLIN};
	int queued = 0;

	if (socket < 0 || poll(&state, 1, 0) < 0 ||
	    (!sends && (ioctl(socket, FIONREAD, &queued) < 0 || queued)))
		return SOCKET_GOES_ON;
	if (state.revents & POLLHUP)
		return SOCKET_HAS_FAILED;
	if (state.revents || file.is_local || file.never_waits || (sends && !is_full(socket)))
		return SOCKET_GOES_ON;
	return SOCKET_WOULD_WAIT;
}
