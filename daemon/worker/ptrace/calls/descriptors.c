#include "daemon/worker/ptrace/calls/descriptors.h"

#include "common/cleanup.h"
#include "daemon/worker/ptrace/calls/inject.h"
#include "daemon/worker/ptrace/state/procfs.h"

#include <fcntl.h>
#include <linux/major.h>
#include <linux/sock_diag.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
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

/* A copy of the descriptor; or, with an injection, the target's own. */
struct handle {
	int fd;
	struct injection *injection;
	uint64_t page; /* in the target, for the answers */
};

struct answer {
	int fd;
	struct descriptor file;
};

static DEFINE_PLAIN_PART(struct answer, answer_of, thread);

static void get_option(const struct handle *socket, int option, void *value, socklen_t size)
{
	struct injection *injection = socket->injection;
	uint64_t at = socket->page + sizeof(size);

	if (!injection)
		getsockopt(socket->fd, SOL_SOCKET, option, value, &size);
	else if (space_write(injection->thread->space, socket->page, &size, sizeof(size)) &&
		 !INJECT(injection, SYS_getsockopt, socket->fd, SOL_SOCKET, option, at,
			 socket->page))
		space_read(injection->thread->space, at, value, size);
}

static int integer_option(const struct handle *socket, int option)
{
	int value = 0;

	get_option(socket, option, &value, sizeof(value));
	return value;
}

static int64_t timeout_option(const struct handle *socket, int option)
{
	struct timeval value = {0};

	get_option(socket, option, &value, sizeof(value));
	return value.tv_sec > INT32_MAX ? 0 : value.tv_sec * G_USEC_PER_SEC + value.tv_usec;
}

static struct descriptor describe_socket(const struct handle *socket)
{
	int type = integer_option(socket, SO_TYPE);

	if (!type)
		return (struct descriptor){.kind = DESCRIPTOR_STREAM, .is_opaque = true};
	return (struct descriptor){
		.kind = type == SOCK_STREAM ? DESCRIPTOR_STREAM : DESCRIPTOR_DATAGRAMS,
		.is_local = integer_option(socket, SO_DOMAIN) == AF_UNIX,
		.receive_timeout_us = timeout_option(socket, SO_RCVTIMEO),
		.send_timeout_us = timeout_option(socket, SO_SNDTIMEO),
		.keeps_peek_offset = integer_option(socket, SO_PEEK_OFF) > 0,
		.never_waits = !socket->injection && fcntl(socket->fd, F_GETFL) & O_NONBLOCK,
		.least = type == SOCK_STREAM ? integer_option(socket, SO_RCVLOWAT) : 0,
	};
}

/* The kernel's struct termios is the start of libc's. */
static bool get_settings(const struct handle *terminal, struct termios *settings)
{
	if (!terminal->injection)
		return ioctl(terminal->fd, TCGETS, settings) == 0;
	return !INJECT(terminal->injection, SYS_ioctl, terminal->fd, TCGETS, terminal->page) &&
	       SPACE_GET(terminal->injection->thread->space, terminal->page, settings);
}

static struct descriptor describe_terminal(const struct handle *handle)
{
	struct termios settings;
	struct descriptor terminal = {.kind = DESCRIPTOR_TERMINAL,
				      .is_opaque = !get_settings(handle, &settings)};

	if (terminal.is_opaque || settings.c_lflag & ICANON)
		return terminal;
	if (!settings.c_cc[VMIN])
		terminal.receive_timeout_us = settings.c_cc[VTIME] * US_PER_VTIME;
	else
		terminal.gap_us = settings.c_cc[VTIME] * US_PER_VTIME;
	terminal.least = settings.c_cc[VMIN];
	return terminal;
}

static struct descriptor describe_copy(const struct thread *thread, int fd,
				       struct descriptor (*describe)(const struct handle *))
{
	if (thread->call.was_asked && fd == answer_of(thread)->fd)
		return answer_of(thread)->file;

	AUTO_CLOSE int copy = copy_of(thread, fd);

	return describe(&(struct handle){.fd = copy});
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
		return describe_copy(thread, fd, describe_terminal);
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
		return describe_copy(thread, fd, describe_socket);
	case S_IFCHR:
		return describe_device(thread, fd, facts.stx_rdev_major, facts.stx_rdev_minor);
	default:
		return (struct descriptor){.kind = DESCRIPTOR_OTHER};
	}
}

int descriptor_opaque_in_call(const struct thread *thread)
{
	const struct call *call = &thread->call;
	const struct syscall_traits *traits = syscall_traits(call->number);
	int fd = (int)call->arguments[traits->timeout_argument];

	if (!call->restarting || call->is_compat ||
	    (traits->timeout != TIMEOUT_RECEIVE && traits->timeout != TIMEOUT_SEND))
		return -1;
	if (traits->cargo == CARGO_SPLICE &&
	    descriptor_describe(thread, fd).kind == DESCRIPTOR_PIPE)
		fd = (int)call->arguments[0];
	return descriptor_describe(thread, fd).is_opaque ? fd : -1;
}

void descriptor_ask_thread(struct thread *thread, int fd)
{
	struct injection injection;
	struct handle own = {.fd = fd, .injection = &injection};
	bool is_terminal = descriptor_describe(thread, fd).kind == DESCRIPTOR_TERMINAL;

	if (inject_obstacle(thread) || !inject_begin(&injection, thread, "", NULL))
		return;
	own.page = inject_map(&injection, PAGE_BYTES);
	if (own.page) {
		*answer_of(thread) = (struct answer){
			fd, (is_terminal ? describe_terminal : describe_socket)(&own)};
		thread->call.was_asked = true;
		/* In place of descriptor_take_error(). */
		if (thread->call.number == SYS_recvmmsg && thread->call.cut_short)
			integer_option(&own, SO_ERROR);
		INJECT(&injection, SYS_munmap, own.page, PAGE_BYTES);
	}
	inject_end(&injection);
}

int descriptor_take_error(const struct thread *thread, int fd)
{
	AUTO_CLOSE int socket = copy_of(thread, fd);

	return integer_option(&(struct handle){.fd = socket}, SO_ERROR);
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
