/* Pipes, terminals and sockets, and the peer's side of a transfer through them. */
#include "call.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pty.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

const char *channel_name(enum channel channel)
{
	static const char *const names[] = {"pipe", "fifo",	"pty", "unix",
					    "tcp",  "datagram", "udp"};

	return names[__builtin_ctz(channel)];
}

/* Its buffers hold a small part of a large transfer. */
static int small_socket(const struct call *call)
{
	int made = socket(call->channel & (TCP | UDP) ? AF_INET : AF_UNIX,
			  call->channel & STREAMS ? SOCK_STREAM : SOCK_DGRAM, 0);

	CHECK(setsockopt(made, SOL_SOCKET, SO_SNDBUF, &(int){32768}, sizeof(int)) == 0);
	CHECK(setsockopt(made, SOL_SOCKET, SO_RCVBUF, &(int){65536}, sizeof(int)) == 0);
	if (call->channel == TCP)
		CHECK(setsockopt(made, IPPROTO_TCP, TCP_MAXSEG, &(int){8192}, sizeof(int)) == 0);
	return made;
}

int open_listener(struct call *call, struct sockaddr_storage *address, socklen_t *size)
{
	struct sockaddr_in loopback = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	int listener = small_socket(call);

	if (call->channel & (UNIX | DATAGRAM)) {
		CHECK(bind(listener, (void *)&(sa_family_t){AF_UNIX}, sizeof(sa_family_t)) == 0);
	} else if (bind(listener, (void *)&loopback, sizeof(loopback)) != 0) {
		call->lacking = "no loopback interface";
		return -1;
	}
	*size = sizeof(*address);
	CHECK(getsockname(listener, (void *)address, size) == 0);
	CHECK(call->channel & DATAGRAMS || listen(listener, 0) == 0);
	return listener;
}

static void open_sockets(struct call *call, int ends[2])
{
	struct sockaddr_storage address;
	socklen_t size = 0;

	ends[0] = open_listener(call, &address, &size);
	if (call->lacking)
		return;
	ends[1] = small_socket(call);
	if (connect(ends[1], (void *)&address, size) != 0) {
		CHECK(errno == ENETUNREACH);
		call->lacking = "the loopback interface is down";
	} else if (call->channel & STREAMS) {
		int listener = ends[0];

		ends[0] = accept(listener, NULL, NULL);
		close(listener);
	}
}

static void open_terminal(struct call *call, int *master, int *slave)
{
	struct termios raw = {.c_cflag = CREAD | B38400};

	cfmakeraw(&raw);
	if (openpty(master, slave, NULL, &raw, NULL) != 0)
		call->lacking = "no pseudo-terminals";
}

static void open_channel(struct call *call, bool writes)
{
	int ends[2] = {-1, -1};

	if (call->channel == PIPE) {
		CHECK(pipe(ends) == 0);
	} else if (call->channel == FIFO) {
		char path[32];

		snprintf(path, sizeof(path), "fifo-%d", getpid());
		CHECK(mkfifo(path, 0600) == 0);
		ends[0] = open(path, O_RDWR);
		ends[1] = open(path, O_WRONLY);
		CHECK(unlink(path) == 0);
	} else if (call->channel == PTY) {
		open_terminal(call, &ends[!writes], &ends[writes]);
	} else {
		open_sockets(call, ends);
	}
	if (call->lacking)
		return;
	call->own = ends[writes];
	call->other = ends[!writes];
	CHECK(fcntl(call->other, F_SETFL, O_NONBLOCK) == 0);
	if (call->channel & SOCKETS)
		limit_socket(call, call->own);
}

int patterned_file(size_t size)
{
	int file = memfd_create("pattern", 0);

	CHECK(ftruncate(file, size) == 0);

	void *contents = mmap(NULL, size, PROT_WRITE, MAP_SHARED, file, 0);

	CHECK(contents != MAP_FAILED);
	fill_pattern(contents, 0, size);
	munmap(contents, size);
	return file;
}

/* How much the peer may move now. A trickle stops well before the transfer could end. */
static size_t allowance(struct call *call)
{
	if (call->released)
		return 16 * PAGE;
	nap();
	return trickling && call->moved < LARGE / 2 ? PAGE / 2 : 0;
}

/* A hundred threads wait here, and in an emulator a shorter wait would leave no time for others. */
static void await_other(const struct call *call, short event)
{
	poll(&(struct pollfd){call->other, event, 0}, 1, 50);
}

static void send_some(struct call *call, size_t size)
{
	char buffer[16 * PAGE];

	if (call->message_size)
		size = call->message_size;
	fill_pattern(buffer, call->moved, size);

	ssize_t sent = write(call->other, buffer, size);

	CHECK(sent > 0 || errno == EAGAIN);
	if (sent > 0)
		call->moved += sent;
	else
		await_other(call, POLLOUT);
}

static void feed(struct call *call)
{
	while (call->moved < call->total && !call->returned) {
		size_t size = allowance(call), rest = call->total - call->moved;

		if (size)
			send_some(call, size < rest ? size : rest);
	}
}

static void drain(struct call *call)
{
	char buffer[16 * PAGE];

	for (;;) {
		size_t size = allowance(call);
		bool over = call->returned;

		if (!size)
			continue;

		ssize_t received = read(call->other, buffer, size);

		if (received > 0) {
			call->received_sum = add_to_sum(call->received_sum, buffer, received);
			call->moved += received;
		} else if (over && (long)call->moved >= call->result) {
			return;
		} else {
			await_other(call, POLLIN);
		}
	}
}

void open_input(struct call *call, size_t first, size_t total)
{
	open_channel(call, false);
	call->total = total;
	call->release = feed;
	while (!call->lacking && call->moved < first)
		send_some(call, first - call->moved);
}

void open_output(struct call *call)
{
	open_channel(call, true);
	call->total = call->channel & DATAGRAMS ? 0 : LARGE;
	call->progress_varies = call->channel & (TCP | PTY);
	call->release = drain;
}

void open_full_output(struct call *call)
{
	static const char filler[PAGE];

	open_output(call);
	call->total = 0;
	CHECK(fcntl(call->own, F_SETFL, O_NONBLOCK) == 0);
	while (write(call->own, filler, sizeof(filler)) > 0)
		;
	/* Before Linux 6.5, sendfile can still add some pages to a local socket's last packet. */
	if (call->channel == UNIX) {
		int file = patterned_file(1);

		while (sendfile(call->own, file, &(off_t){0}, 1) > 0)
			;
		close(file);
	}
	CHECK(fcntl(call->own, F_SETFL, 0) == 0);
}
