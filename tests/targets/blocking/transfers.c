/* Calls that move data, or that open a way for it. */
#include "call.h"

#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <termios.h>

#define SMALL 40
#define MESSAGES 4

static long lend_data(struct call *call, size_t size)
{
	void *data = lend(call, size);

	fill_pattern(data, 12345, size);
	return (long)data;
}

/* In falling order of address, so that a call which joins them gets the data wrong. */
static struct iovec *lend_pieces(struct call *call, size_t count, size_t size)
{
	struct iovec *pieces = lend(call, count * sizeof(*pieces));
	char *data = (char *)lend_data(call, count * size);

	for (size_t i = 0; i < count; i++)
		pieces[i] = (struct iovec){data + (count - 1 - i) * size, size};
	return pieces;
}

static long lend_message(struct call *call, size_t count, size_t size)
{
	struct msghdr *message = lend(call, sizeof(*message));

	message->msg_iov = lend_pieces(call, count, size);
	message->msg_iovlen = count;
	return (long)message;
}

static long lend_messages(struct call *call, size_t count, size_t size)
{
	struct mmsghdr *messages = lend(call, count * sizeof(*messages));

	for (size_t i = 0; i < count; i++) {
		messages[i].msg_hdr.msg_iov = lend_pieces(call, 2, size / 2);
		messages[i].msg_hdr.msg_iovlen = 2;
	}
	return (long)messages;
}

/* The read end of a pipe that holds `size` bytes, or the write end of an empty one. */
static int spare_pipe(struct call *call, size_t size)
{
	int ends[2];

	CHECK(pipe(ends) == 0);
	if (size == 0)
		return ends[1];
	if (fcntl(ends[1], F_SETPIPE_SZ, (int)size) < 0)
		call->lacking = "no room for a large pipe";
	else
		CHECK(write(ends[1], (void *)lend_data(call, size), size) == (ssize_t)size);
	return ends[0];
}

#define EMPTY open_input(call, 0, SMALL)
#define PART_SENT open_input(call, 50000, LARGE)
#define UNREAD open_output(call)
#define FULL open_full_output(call)
#define FEW_PIECES (long)lend_pieces(call, 2, SMALL / 2), 2
#define MANY_PIECES (long)lend_pieces(call, PIECES, PIECE), PIECES

/* How much a read takes beyond the mark is a matter of timing, so there is no more, or no room. */
static void open_below_low_water(struct call *call)
{
	/* TCP wakes its reader only when the rest alone reaches the mark. */
	open_input(call, 1000, call->channel == TCP ? 5000 : 4000);
	setsockopt(call->own, SOL_SOCKET, SO_RCVLOWAT, &(int){4000}, sizeof(int));
}

static void open_half_batch(struct call *call)
{
	call->message_size = SMALL;
	open_input(call, MESSAGES / 2 * SMALL, MESSAGES * SMALL);
}

static void open_line(struct call *call, tcflag_t flags, cc_t least, size_t first)
{
	struct termios settings;

	open_input(call, 0, SMALL - first);
	if (call->lacking)
		return;
	CHECK(tcgetattr(call->own, &settings) == 0);
	settings.c_lflag |= flags;
	settings.c_cc[VMIN] = least;
	settings.c_cc[VTIME] = call->limit == EXPIRES ? timeout_ms / 100 : 0;
	/* The pattern's first letter ends the line. */
	settings.c_cc[VEOL] = 'A';
	CHECK(tcsetattr(call->own, TCSANOW, &settings) == 0);
	CHECK(write(call->other, "0123456789", first) == (ssize_t)first);
}

DEFINE_CALL(read, EMPTY, SYS_read, call->own, lend_data(call, SMALL), SMALL)
DEFINE_CALL(readv, EMPTY, SYS_readv, call->own, FEW_PIECES)
DEFINE_CALL(preadv2, EMPTY, SYS_preadv2, call->own, FEW_PIECES, -1)
DEFINE_CALL(recvfrom, EMPTY, SYS_recvfrom, call->own, lend_data(call, SMALL), SMALL)
DEFINE_CALL(recvmsg, EMPTY, SYS_recvmsg, call->own, lend_message(call, 2, SMALL / 2))
DEFINE_CALL(recvfrom_all, PART_SENT, SYS_recvfrom, call->own, lend_data(call, LARGE), LARGE,
	    MSG_WAITALL)
DEFINE_CALL(recvmsg_all, PART_SENT, SYS_recvmsg, call->own, lend_message(call, PIECES, PIECE),
	    MSG_WAITALL)
DEFINE_CALL(recvmmsg_all, PART_SENT, SYS_recvmmsg, call->own, lend_messages(call, 1, LARGE), 1,
	    MSG_WAITALL)
DEFINE_CALL(peek_all, open_input(call, 10, SMALL), SYS_recvfrom, call->own, lend_data(call, SMALL),
	    SMALL, MSG_WAITALL | MSG_PEEK)
DEFINE_CALL(read_low_water, open_below_low_water(call), SYS_read, call->own, lend_data(call, 8000),
	    call->channel == TCP ? 4000 : 8000)
DEFINE_CALL(readv_low_water, open_below_low_water(call), SYS_readv, call->own,
	    (long)lend_pieces(call, PIECES, 8), PIECES)
DEFINE_CALL(recvmmsg, open_half_batch(call), SYS_recvmmsg, call->own,
	    lend_messages(call, MESSAGES, SMALL), MESSAGES)
DEFINE_CALL(recvmmsg_timeout, open_half_batch(call), SYS_recvmmsg, call->own,
	    lend_messages(call, MESSAGES, SMALL), MESSAGES, 0, counted_down(call))
DEFINE_CALL(recvmmsg_one, EMPTY, SYS_recvmmsg, call->own, lend_messages(call, MESSAGES, SMALL),
	    MESSAGES, MSG_WAITFORONE)
DEFINE_CALL(read_line, open_line(call, ICANON, 1, 10), SYS_read, call->own, lend_data(call, SMALL),
	    SMALL)
DEFINE_CALL(read_vmin, open_line(call, 0, SMALL, 10), SYS_read, call->own, lend_data(call, 60), 60)
DEFINE_CALL(read_vtime, open_line(call, 0, 0, 0), SYS_read, call->own, lend_data(call, SMALL),
	    SMALL)
DEFINE_CALL(splice_from, EMPTY, SYS_splice, call->own, 0, spare_pipe(call, 0), 0, SMALL)
DEFINE_CALL(tee_from, EMPTY, SYS_tee, call->own, spare_pipe(call, 0), SMALL)
DEFINE_CALL(vmsplice_from, EMPTY, SYS_vmsplice, call->own, FEW_PIECES)

DEFINE_CALL(write, UNREAD, SYS_write, call->own, lend_data(call, LARGE), LARGE)
DEFINE_CALL(writev, UNREAD, SYS_writev, call->own, MANY_PIECES)
DEFINE_CALL(pwritev2, UNREAD, SYS_pwritev2, call->own, MANY_PIECES, -1)
DEFINE_CALL(sendto, UNREAD, SYS_sendto, call->own, lend_data(call, LARGE), LARGE)
DEFINE_CALL(sendmsg, UNREAD, SYS_sendmsg, call->own, lend_message(call, PIECES, PIECE))
DEFINE_CALL(sendmmsg, UNREAD, SYS_sendmmsg, call->own,
	    lend_messages(call, MESSAGES, LARGE / MESSAGES), MESSAGES)
DEFINE_CALL(sendmmsg_many, UNREAD, SYS_sendmmsg, call->own, lend_messages(call, 100, 2000), 100)
DEFINE_CALL(sendfile, UNREAD, SYS_sendfile, call->own, patterned_file(LARGE), 0, LARGE)
DEFINE_CALL(sendfile_at, UNREAD, SYS_sendfile, call->own, patterned_file(LARGE + 7),
	    LEND(call, off_t, 7), LARGE)
DEFINE_CALL(splice, UNREAD, SYS_splice, spare_pipe(call, LARGE), 0, call->own, 0, LARGE)
DEFINE_CALL(write_full, FULL, SYS_write, call->own, lend_data(call, SMALL), SMALL)
DEFINE_CALL(sendto_full, FULL, SYS_sendto, call->own, lend_data(call, SMALL), SMALL)
DEFINE_CALL(sendfile_full, FULL, SYS_sendfile, call->own, patterned_file(SMALL), 0, SMALL)
DEFINE_CALL(splice_full, FULL, SYS_splice, patterned_file(SMALL), LEND(call, off_t, 0), call->own,
	    0, SMALL)
DEFINE_CALL(tee_full, FULL, SYS_tee, spare_pipe(call, SMALL), call->own, SMALL)
DEFINE_CALL(vmsplice_full, FULL, SYS_vmsplice, call->own, (long)lend_pieces(call, 1, SMALL), 1)

static void connect_to(int listener)
{
	struct sockaddr_storage address = {0};
	socklen_t size = sizeof(address);

	CHECK(getsockname(listener, (void *)&address, &size) == 0);
	CHECK(connect(socket(address.ss_family, SOCK_STREAM, 0), (void *)&address, size) == 0);
}

static void connect_to_caller(struct call *call)
{
	connect_to(call->own);
}

static void by_accept(struct call *call)
{
	call->own = open_listener(call, &(struct sockaddr_storage){0}, &(socklen_t){0});
	if (call->lacking)
		return;
	limit_socket(call, call->own);
	call->result_is_id = true;
	call->release = connect_to_caller;
	SYSCALL(call, SYS_accept, call->own, (long)lend(call, 2), LEND(call, socklen_t, 2));
}

static void by_accept4(struct call *call)
{
	by_accept(call);
	call->number = SYS_accept4;
	call->arguments[3] = SOCK_CLOEXEC;
}

static void make_room(struct call *call)
{
	CHECK(accept(call->other, NULL, NULL) >= 0);
}

static void by_connect(struct call *call)
{
	struct sockaddr_storage *address = map_pages(1, PROT_READ | PROT_WRITE);
	socklen_t size = 0;

	call->other = open_listener(call, address, &size);
	if (call->lacking)
		return;
	connect_to(call->other);
	call->own = socket(address->ss_family, SOCK_STREAM, 0);
	limit_socket(call, call->own);
	call->release = make_room;
	SYSCALL(call, SYS_connect, call->own, (long)address, size);
}

static void open_other_end(struct call *call)
{
	CHECK(openat(call->other, call->name, O_RDWR) >= 0);
}

static void remove_fifo(struct call *call)
{
	CHECK(unlinkat(call->other, call->name, 0) == 0 && rmdir(call->scratch) == 0);
}

static long lend_fifo(struct call *call)
{
	snprintf(call->scratch, sizeof(call->scratch), "fifo-XXXXXX");
	CHECK(mkdtemp(call->scratch));
	call->other = open(call->scratch, O_PATH);
	CHECK(mkfifoat(call->other, call->name, 0600) == 0);
	call->result_is_id = true;
	call->release = open_other_end;
	call->remove = remove_fifo;
	return (long)call->name;
}

DEFINE_CALL(openat, long name = lend_fifo(call), SYS_openat, call->other, name, O_RDONLY)
DEFINE_CALL(openat2, long name = lend_fifo(call), SYS_openat2, call->other, name,
	    LEND(call, struct open_how, .flags = O_WRONLY), sizeof(struct open_how))

static void by_open(struct call *call)
{
	long name = lend_fifo(call);
	char *path = NULL;

	CHECK(asprintf(&path, "%s/%s", call->scratch, (char *)name) > 0);
	SYSCALL(call, SYS_open, (long)path, O_WRONLY);
}

/* Only a socket takes a timeout, so on other channels most of these wait for ever. */
const struct row transfer_rows[] = {
	ROW(read, ANY_LIMIT, PIPES | PTY | SOCKETS),
	ROW(readv, ANY_LIMIT, PIPE | UNIX),
	ROW(preadv2, ANY_LIMIT, PIPE | UNIX),
	ROW(recvfrom, ANY_LIMIT, TCP | DATAGRAM),
	ROW(recvmsg, ANY_LIMIT, UNIX | UDP),
	ROW(recvfrom_all, ANY_LIMIT, STREAMS),
	ROW(recvmsg_all, ANY_LIMIT, STREAMS),
	ROW(recvmmsg_all, FOREVER, UNIX),
	ROW(peek_all, ANY_LIMIT, TCP),
	ROW(read_low_water, ANY_LIMIT, STREAMS),
	ROW(readv_low_water, FOREVER, UNIX),
	ROW(recvmmsg, ANY_LIMIT, DATAGRAMS),
	ROW(recvmmsg_timeout, DISTANT, DATAGRAM),
	ROW(recvmmsg_one, ANY_LIMIT, DATAGRAM),
	ROW(read_line, FOREVER, PTY),
	ROW(read_vmin, FOREVER, PTY),
	ROW(read_vmin, EXPIRES, PTY),
	ROW(read_vtime, EXPIRES, PTY),
	ROW(splice_from, ANY_LIMIT, PIPE | STREAMS),
	ROW(tee_from, FOREVER, PIPE),
	ROW(vmsplice_from, FOREVER, PIPE),
	ROW(write, ANY_LIMIT, PIPES | PTY | STREAMS),
	ROW(writev, ANY_LIMIT, PIPE | PTY | UNIX),
	ROW(pwritev2, FOREVER, PIPE | TCP),
	ROW(sendto, ANY_LIMIT, UNIX),
	ROW(sendmsg, ANY_LIMIT, STREAMS),
	ROW(sendmmsg, UNTIMED, UNIX),
	ROW(sendmmsg_many, ANY_LIMIT, DATAGRAM),
	ROW(sendfile, UNTIMED, STREAMS),
	ROW(sendfile_at, FOREVER, UNIX),
	ROW(splice, FOREVER, STREAMS),
	ROW(write_full, ANY_LIMIT, PIPE | UNIX | DATAGRAM),
	ROW(sendto_full, ANY_LIMIT, UNIX | DATAGRAM),
	ROW(sendfile_full, ANY_LIMIT, PIPE | UNIX),
	ROW(splice_full, FOREVER, PIPE),
	ROW(tee_full, FOREVER, PIPE),
	ROW(vmsplice_full, FOREVER, PIPE),
	ROW(accept, ANY_LIMIT, STREAMS),
	ROW(accept4, ANY_LIMIT, UNIX),
	ROW(connect, ANY_LIMIT, UNIX),
	/* After a release, TCP would wait seconds before it tried again. */
	ROW(connect, EXPIRES, TCP),
	ROW(open, FOREVER, 0),
	ROW(openat, FOREVER, 0),
	ROW(openat2, FOREVER, 0),
	{0},
};
