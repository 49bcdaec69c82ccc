#include "daemon/worker/observers/kernel_accesses.h"

#include "common/syscall_buffers.h"
#include "daemon/worker/observers/observers.h"
#include "daemon/worker/observers/watches.h"

#include <limits.h>
#include <sys/socket.h>

struct kernel_accesses {
	struct recorder *recorder;
	const struct space *space;
	const struct thread_watches *watches; /* NULL to record all */
	uint32_t measured_room;		      /* what a BUFFER_MEASURED had before the call */
};

/* One buffer of a call, before it or after it. */
struct visit {
	struct kernel_accesses *accesses;
	const struct whole_syscall *call;
	struct syscall_buffer buffer;
	bool has_returned;
	bool is_stopped; /* so memory is as the call saw it */
};

static DEFINE_PART(struct kernel_accesses, accesses_of, thread,
		   PART_FROM(struct kernel_accesses, recorder_of(owner), owner->space,
			     owner->tracer->job->request->watch ? thread_watches_of(owner) : NULL,
			     0),
		   g_free);

struct kernel_accesses *kernel_accesses_of(const struct thread *thread)
{
	return request_follows_kernel(thread->tracer->job->request) ? accesses_of(thread) : NULL;
}

static void record(const struct visit *visit, uint64_t address, uint64_t size, uint64_t room)
{
	const struct kernel_accesses *accesses = visit->accesses;
	const struct tracerd_record access = {.kind = visit->has_returned ? TRACERD_WRITE
									  : TRACERD_READ,
					      .address = address,
					      .size = MIN(size, room)};

	if (!address || !room || address >= USER_ADDRESS_END || room >= USER_ADDRESS_END ||
	    (accesses->watches &&
	     !(access.size && watch_list_find(thread_watch_list(accesses->watches), &access))))
		return;
	RECORD_EVENT(accesses->recorder, TRACERD_KERNEL_ACCESS, address, access.size, access.kind,
		     visit->call->number, visit->buffer.argument + 1, room, visit->call->pc,
		     !!(visit->buffer.flags & BUFFER_PADDED));
}

static bool is_due(const struct visit *visit)
{
	return visit->buffer.flags & (visit->has_returned ? BUFFER_WRITTEN : BUFFER_READ);
}

static uint64_t amount_done(const struct visit *visit)
{
	return syscall_failed(visit->call->result) ? 0 : visit->call->result;
}

static void visit_plain(const struct visit *visit, uint64_t address, uint64_t room)
{
	unsigned flags = visit->buffer.flags;
	bool was_written = syscall_failed(visit->call->result) == !!(flags & BUFFER_IF_FAILED);

	if (!is_due(visit))
		return;
	if (visit->has_returned && flags & BUFFER_BY_RESULT)
		record(visit, address, amount_done(visit) * visit->buffer.size, room);
	else
		record(visit, address, !visit->has_returned || was_written ? room : 0, room);
}

/* Without a stop, the text may have changed since. Only its first byte is sure. */
static uint64_t text_size(const struct visit *visit, uint64_t address)
{
	char text[PATH_MAX];
	size_t size = visit->is_stopped
			      ? space_read(visit->accesses->space, address, text, sizeof(text))
			      : 0;

	return size ? MIN(strnlen(text, size) + 1, size) : 1;
}

static void visit_vector(const struct visit *visit, uint64_t address, uint64_t count, uint64_t done)
{
	struct iovec pieces[IOV_MAX];

	if (count > IOV_MAX || !space_read_all((void *)visit->accesses->space, address, pieces,
					       count * sizeof(*pieces)))
		return;
	if (!visit->has_returned)
		record(visit, address, count * sizeof(*pieces), count * sizeof(*pieces));
	for (const struct iovec *piece = pieces; is_due(visit) && piece < pieces + count; piece++) {
		record(visit, (uintptr_t)piece->iov_base, visit->has_returned ? done : UINT64_MAX,
		       piece->iov_len);
		done -= MIN(done, piece->iov_len);
	}
}

static void visit_message(const struct visit *visit, uint64_t address, uint64_t done)
{
	struct visit padded = *visit;
	struct msghdr header;

	if (!SPACE_GET((void *)visit->accesses->space, address, &header))
		return;
	visit_vector(visit, (uintptr_t)header.msg_iov, header.msg_iovlen, done);
	padded.buffer.flags |= BUFFER_PADDED;
	if (!visit->has_returned)
		record(&padded, address, sizeof(header), sizeof(header));
	if (!is_due(visit) || (visit->has_returned && syscall_failed(visit->call->result)))
		return;
	/* A received name's length is the whole one, also if it was cut short. */
	if (!visit->has_returned)
		record(&padded, (uintptr_t)header.msg_name, header.msg_namelen, header.msg_namelen);
	else
		record(&padded, address + offsetof(struct msghdr, msg_flags), sizeof(int),
		       sizeof(int));
	record(&padded, (uintptr_t)header.msg_control, header.msg_controllen,
	       header.msg_controllen);
}

/* The name that came with a message. Its room is kept from before the call. */
static void visit_sender(const struct visit *visit, uint64_t address, bool is_first)
{
	uint32_t *room = &visit->accesses->measured_room;
	struct msghdr header;

	if (!(visit->buffer.flags & BUFFER_WRITTEN) ||
	    !SPACE_GET((void *)visit->accesses->space, address, &header))
		return;
	if (!visit->has_returned)
		*room = header.msg_name ? MIN(header.msg_namelen, is_first ? UINT32_MAX : *room)
			: is_first	? UINT32_MAX
					: *room;
	else if (!syscall_failed(visit->call->result))
		record(visit, (uintptr_t)header.msg_name, header.msg_namelen, *room);
}

static void visit_messages(const struct visit *visit, uint64_t address, uint64_t count)
{
	count = MIN(visit->has_returned ? amount_done(visit) : count, IOV_MAX);
	for (uint64_t i = 0; i < count; i++, address += sizeof(struct mmsghdr)) {
		uint64_t length_at = address + offsetof(struct mmsghdr, msg_len);
		uint32_t length = space_word(visit->accesses->space, length_at);

		visit_message(visit, address, length);
		visit_sender(visit, address, !i);
		if (visit->has_returned)
			record(visit, length_at, sizeof(length), sizeof(length));
	}
}

static void visit_measured(const struct visit *visit, uint64_t address, uint64_t size_at)
{
	uint32_t *room = &visit->accesses->measured_room, size = 0;

	if (!address)
		return;
	SPACE_GET((void *)visit->accesses->space, size_at, &size);
	if (!visit->has_returned)
		*room = size;
	else if (!syscall_failed(visit->call->result))
		record(visit, address, size, *room);
	if (!visit->has_returned || !syscall_failed(visit->call->result))
		record(visit, size_at, sizeof(size), sizeof(size));
}

static void visit_buffer(struct visit *visit)
{
	const uint64_t *arguments = visit->call->arguments;
	uint64_t address = arguments[visit->buffer.argument],
		 count = arguments[visit->buffer.count];

	switch (visit->buffer.form) {
	case BUFFER_IOCTL:
		visit->buffer = ioctl_buffer(count);
		visit_plain(visit, address, visit->buffer.size);
		break;
	case BUFFER_FIXED:
		visit_plain(visit, address, visit->buffer.size);
		break;
	case BUFFER_COUNTED:
		/* Many counts are an int, whose register may have anything in its upper half. */
		visit_plain(visit, address, (uint64_t)(uint32_t)count * visit->buffer.size);
		break;
	case BUFFER_BITS:
		visit_plain(visit, address, (MAX((int)count, 0) + UINT64_C(63)) / 64 * 8);
		break;
	case BUFFER_TEXT:
		if (!visit->has_returned)
			visit_plain(visit, address, text_size(visit, address));
		break;
	case BUFFER_VECTOR:
		visit_vector(visit, address, (uint32_t)count, amount_done(visit));
		break;
	case BUFFER_MESSAGE:
		visit_message(visit, address, amount_done(visit));
		visit_sender(visit, address, true);
		break;
	case BUFFER_MESSAGES:
		visit_messages(visit, address, (uint32_t)count);
		break;
	default:
		visit_measured(visit, address, count);
		break;
	}
}

static void visit_all(struct visit visit)
{
	const struct syscall_buffer *buffers = syscall_buffers(visit.call->number)->at;

	for (unsigned i = 0; i < SYSCALL_BUFFERS && buffers[i].form; i++) {
		visit.buffer = buffers[i];
		visit_buffer(&visit);
	}
}

void kernel_accesses_record(struct kernel_accesses *accesses, const struct whole_syscall *call)
{
	if (!accesses || syscall_has_indirect_buffers(call->number))
		return;
	visit_all((struct visit){accesses, call, .has_returned = false});
	visit_all((struct visit){accesses, call, .has_returned = true});
}

static void visit_stopped(const struct notice *n, bool has_returned)
{
	const struct call *call = &n->thread->call;
	struct whole_syscall whole = {call->number, .result = n->result,
				      .pc = call->return_pc - SYSCALL_LENGTH};

	memcpy(whole.arguments, call->arguments, sizeof(whole.arguments));
	if (!call->is_compat)
		visit_all((struct visit){accesses_of(n->thread), &whole,
					 .has_returned = has_returned, .is_stopped = true});
}

static void before_call(const struct notice *n)
{
	visit_stopped(n, false);
}

static void after_call(const struct notice *n)
{
	visit_stopped(n, true);
}

const struct observer kernel_accesses_observer = {
	.is_wanted = request_follows_kernel,
	.syscalls = EFFECT_ANY,
	.on[ON_CALL] = before_call,
	.on[ON_RETURN] = after_call,
};
