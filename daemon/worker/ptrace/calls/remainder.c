#include "daemon/worker/ptrace/calls/remainder.h"

#include "common/kernel.h"

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <string.h>
#include <sys/syscall.h>

/* The kernel's MAX_RW_COUNT: no call moves more. */
#define LARGEST_TRANSFER UINT64_C(0x7ffff000)

struct search {
	const struct thread *thread;
	const struct syscall_traits *traits;
	uint64_t done, data_address;
	struct remainder *rest;
};

static bool read_all(const struct search *s, uint64_t address, void *out, size_t size)
{
	return space_read(s->thread->space, address, out, size) == size;
}

static uint64_t flags_of(const struct search *s)
{
	return s->traits->flags_argument ? s->thread->call.arguments[s->traits->flags_argument] : 0;
}

/* How many bytes the call waits for, if it is given room for as many. */
static uint64_t bytes_awaited(const struct search *s)
{
	struct descriptor file = descriptor_describe(s->thread, (int)s->thread->call.arguments[0]);

	s->rest->is_unsure = file.is_opaque;
	if (file.is_opaque && !(flags_of(s) & MSG_DONTWAIT))
		return LARGEST_TRANSFER;
	/* A peek at a Unix socket never waits for more. */
	if (flags_of(s) & MSG_DONTWAIT || file.never_waits ||
	    (flags_of(s) & MSG_PEEK && file.is_local))
		return 0;
	s->rest->is_whole_call = flags_of(s) & MSG_PEEK && !file.keeps_peek_offset;
	s->rest->gap_us = s->traits->sends ? 0 : file.gap_us;
	s->rest->is_on_stream = file.kind == DESCRIPTOR_STREAM;
	/* TCP has one timeout for a whole message. */
	if (s->traits->cargo <= CARGO_MESSAGE)
		s->rest->waits_anew = s->rest->gap_us || (s->traits->sends && file.is_local);
	/* A short write to a file means a limit, and a second one would raise SIGXFSZ. */
	if (s->traits->sends)
		return file.kind == DESCRIPTOR_FILE || file.kind == DESCRIPTOR_DATAGRAMS ||
				       file.kind == DESCRIPTOR_OTHER
			       ? 0
			       : LARGEST_TRANSFER;
	if (file.kind == DESCRIPTOR_ENDLESS ||
	    (file.kind == DESCRIPTOR_STREAM && flags_of(s) & MSG_WAITALL))
		return LARGEST_TRANSFER;
	return file.least;
}

/* Leaves the spans that hold the bytes from `done` up to those awaited, and returns how many. */
static size_t trim(const struct search *s, size_t count, uint64_t done)
{
	struct span *spans = s->rest->data.spans;
	uint64_t asked = 0;
	size_t kept = 0;

	for (size_t i = 0; i < count; i++)
		asked += spans[i].length;

	uint64_t awaited = done < asked ? bytes_awaited(s) : 0, left = awaited - MIN(done, awaited);

	for (size_t i = 0; i < count && left; i++) {
		uint64_t skipped = MIN(done, spans[i].length);
		struct span span = {spans[i].address + skipped,
				    MIN(spans[i].length - skipped, left)};

		done -= skipped;
		left -= span.length;
		if (span.length)
			spans[kept++] = span;
	}
	return kept;
}

static bool rest_of_buffer(const struct search *s)
{
	uint64_t *a = s->rest->arguments;
	struct span *span = s->rest->data.spans;

	*span = (struct span){a[1], a[2]};
	if (!trim(s, 1, s->done))
		return false;
	a[1] = span->address;
	a[2] = span->length;
	if (s->rest->number == SYS_write && s->rest->is_on_stream) {
		s->rest->number = SYS_sendto;
		a[3] = MSG_NOSIGNAL;
		a[4] = a[5] = 0;
	}
	return true;
}

static size_t rest_of_spans(const struct search *s, uint64_t vector, uint64_t count, uint64_t done)
{
	if (count > IOV_MAX ||
	    !read_all(s, vector, s->rest->data.spans, count * sizeof(struct span)))
		return 0;
	count = trim(s, count, done);
	s->rest->data_size = offsetof(struct remainder_data, spans) + count * sizeof(struct span);
	return count;
}

static uint64_t spans_address(const struct search *s)
{
	return s->data_address + offsetof(struct remainder_data, spans);
}

static void make_message(const struct search *s, size_t span_count)
{
	struct msghdr *message = &s->rest->data.message;

	*message = (struct msghdr){.msg_iovlen = span_count};
	memcpy(&message->msg_iov, &(uint64_t){spans_address(s)}, sizeof(uint64_t));
	s->rest->arguments[1] = s->data_address + offsetof(struct remainder_data, message);
}

static bool rest_of_vector(const struct search *s)
{
	uint64_t *a = s->rest->arguments;
	size_t count = rest_of_spans(s, a[1], a[2], s->done);

	a[1] = spans_address(s);
	a[2] = count;
	if (s->rest->number == SYS_writev && s->rest->is_on_stream) {
		s->rest->number = SYS_sendmsg;
		make_message(s, count);
		a[2] = MSG_NOSIGNAL;
	}
	return count;
}

/* The address and the control data went with the first part. */
static bool rest_of_message(const struct search *s, uint64_t address, uint64_t done)
{
	struct msghdr message;

	if (!read_all(s, address, &message, sizeof(message)))
		return false;
	make_message(s, rest_of_spans(s, (uintptr_t)message.msg_iov, message.msg_iovlen, done));
	return s->rest->data.message.msg_iovlen;
}

/* On a stream the last message that was counted may be short itself. That is finished first. */
static bool rest_of_messages(const struct search *s)
{
	uint64_t *a = s->rest->arguments, count = MIN((uint32_t)a[2], IOV_MAX);
	uint64_t next = a[1] + s->done * sizeof(struct mmsghdr),
		 last = next - sizeof(struct mmsghdr);
	uint64_t tally = last + offsetof(struct mmsghdr, msg_len);
	uint32_t length;

	if (flags_of(s) & (MSG_DONTWAIT | MSG_WAITFORONE) ||
	    !read_all(s, tally, &length, sizeof(length)))
		return false;
	if (rest_of_message(s, last, length)) {
		s->rest->number = s->traits->sends ? SYS_sendmsg : SYS_recvmsg;
		s->rest->tally = tally;
		a[2] = a[3];
		return true;
	}
	a[1] = next;
	a[2] = count - s->done;
	s->rest->is_unsure = descriptor_describe(s->thread, (int)a[0]).is_opaque;

	/* The kernel looks at recvmmsg's timeout after each message, and stores what is left. */
	struct timespec left = {.tv_sec = 1};

	if (!s->traits->sends && a[4])
		read_all(s, a[4], &left, sizeof(left));
	return s->done < count && (left.tv_sec || left.tv_nsec);
}

static bool shorten(uint64_t *size, uint64_t done)
{
	*size = MIN(*size, LARGEST_TRANSFER);
	*size -= MIN(*size, done);
	return *size;
}

/* The kernel has moved the offsets. Into a pipe, a call moves only what fits at once. */
static bool rest_of_copy(const struct search *s, unsigned to, unsigned size)
{
	uint64_t *a = s->rest->arguments;

	/* Nor does it wait for the pipe that it reads, once it has moved something. */
	if (s->rest->number == SYS_splice)
		a[5] |= SPLICE_F_NONBLOCK;
	return shorten(&a[size], s->done) &&
	       descriptor_describe(s->thread, (int)a[to]).kind != DESCRIPTOR_PIPE;
}

static bool rest_of_aio_events(const struct search *s)
{
	uint64_t *a = s->rest->arguments;

	a[2] -= s->done;
	a[3] += s->done * sizeof(struct io_event);
	return shorten(&a[1], s->done);
}

/* It returns what it has submitted, or 0 if any completion is there, however its wait has ended. */
static bool rest_of_uring(const struct search *s)
{
	uint64_t *a = s->rest->arguments;
	bool has_waited = a[3] & IORING_ENTER_GETEVENTS && s->done == (uint32_t)a[1] &&
			  (uint32_t)a[2] > !s->done;

	a[1] = 0;
	return has_waited;
}

bool remainder_is_possible(const struct thread *thread)
{
	const struct syscall_traits *traits = syscall_traits(thread->call.number);
	const uint64_t *a = thread->call.arguments;
	uint64_t done = RESULT_OF(thread->regs);

	if (thread->call.is_compat || done >= LARGEST_TRANSFER)
		return false;
	switch (traits->cargo) {
	case CARGO_NONE:
		return false;
	case CARGO_URING:
		return a[3] & IORING_ENTER_GETEVENTS && (uint32_t)a[2];
	case CARGO_BUFFER:
		return done && done < a[2];
	case CARGO_RANDOM:
		return done && done < a[1];
	default:
		return done;
	}
}

bool remainder_find(const struct thread *thread, uint64_t data_address, struct remainder *rest)
{
	const struct call *call = &thread->call;
	const struct syscall_traits *traits = syscall_traits(call->number);
	const struct search s = {thread, traits, RESULT_OF(thread->regs), data_address, rest};
	uint64_t *a = memcpy(rest->arguments, call->arguments, sizeof(rest->arguments));

	rest->number = call->number;
	rest->tally = rest->data_size = rest->gap_us = rest->is_whole_call = rest->is_on_stream = 0;
	rest->is_unsure = false;
	rest->waits_anew = traits->sends || traits->cargo == CARGO_MESSAGES;
	if (traits->offset_argument && (int64_t)a[traits->offset_argument] >= 0)
		a[traits->offset_argument] += s.done;
	/* A socket raises SIGPIPE only at a call that has moved nothing. So write becomes send. */
	if (traits->sends && traits->flags_argument)
		a[traits->flags_argument] |= MSG_NOSIGNAL;
	switch (traits->cargo) {
	case CARGO_BUFFER:
		return rest_of_buffer(&s);
	case CARGO_VECTOR:
		return rest_of_vector(&s);
	case CARGO_MESSAGE:
		return rest_of_message(&s, a[1], s.done);
	case CARGO_MESSAGES:
		return rest_of_messages(&s);
	case CARGO_RANDOM:
		a[0] += s.done;
		return shorten(&a[1], s.done);
	case CARGO_SENDFILE:
		return rest_of_copy(&s, 0, 3);
	case CARGO_SPLICE:
		return rest_of_copy(&s, 2, 4);
	case CARGO_AIO_EVENTS:
		return rest_of_aio_events(&s);
	case CARGO_URING:
		return rest_of_uring(&s);
	default:
		return false;
	}
}

enum readiness remainder_readiness(const struct thread *thread)
{
	const struct syscall_traits *traits = syscall_traits(thread->call.number);

	if (traits->timeout != TIMEOUT_SEND && traits->timeout != TIMEOUT_RECEIVE)
		return SOCKET_GOES_ON;
	return descriptor_readiness(thread, (int)thread->call.arguments[traits->timeout_argument],
				    traits->sends);
}

void remainder_make_wait(const struct thread *thread, uint64_t data_address, struct remainder *rest)
{
	const struct call *call = &thread->call;
	const struct syscall_traits *traits = syscall_traits(call->number);

	rest->data.socket = (struct pollfd){.fd = (int)call->arguments[traits->timeout_argument],
					    .events = traits->sends ? POLLOUT : POLLIN};
	rest->data.ready = 0;
	rest->data_size = offsetof(struct remainder_data, message);
	rest->tally = data_address + offsetof(struct remainder_data, ready);
	rest->number = SYS_poll;
	rest->arguments[0] = data_address + offsetof(struct remainder_data, socket);
	rest->arguments[1] = 1;
	rest->arguments[2] = call->timeout_us ? MIN(call->timeout_us / 1000 + 1, INT_MAX) : -1;
}
