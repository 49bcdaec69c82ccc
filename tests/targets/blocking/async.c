/* Calls that wait for two polls to complete. In the `part` rows, one already has. */
#include "call.h"

#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <sys/eventfd.h>

static void complete(struct call *call)
{
	CHECK(eventfd_write(call->other, 1) == 0);
}

/* The descriptor for the first poll. The second is always on `call->other`. */
static int open_polled(struct call *call, bool part)
{
	call->other = eventfd(0, 0);
	call->release = complete;
	return part ? eventfd(1, 0) : call->other;
}

static long submit_aio(struct call *call, bool part)
{
	int polled[] = {open_polled(call, part), call->other};
	aio_context_t context = 0;

	if (syscall(SYS_io_setup, 2, &context) != 0)
		call->lacking = "no asynchronous I/O";
	for (int i = !part; i < 2 && !call->lacking; i++) {
		long request = LEND(call, struct iocb, .aio_lio_opcode = IOCB_CMD_POLL,
				    .aio_fildes = polled[i], .aio_buf = POLLIN);

		CHECK(syscall(SYS_io_submit, context, 1, &request) == 1);
	}
	return context;
}

#define AIO(part) long context = submit_aio(call, part)
#define EVENTS 2, (long)lend(call, 2 * sizeof(struct io_event)), relative(call)

struct mask_and_size {
	long mask, size;
};

DEFINE_CALL(io_getevents, AIO(false), SYS_io_getevents, context, 1, EVENTS)
DEFINE_CALL(io_getevents_part, AIO(true), SYS_io_getevents, context, 2, EVENTS)
DEFINE_CALL(io_pgetevents, AIO(false), SYS_io_pgetevents, context, 1, EVENTS,
	    LEND(call, struct mask_and_size, passing_mask(call), 8))
DEFINE_CALL(io_pgetevents_part, AIO(true), SYS_io_pgetevents, context, 2, EVENTS,
	    LEND(call, struct mask_and_size, passing_mask(call), 8))

static void *map_ring(int ring, off_t part)
{
	void *start = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, ring, part);

	CHECK(start != MAP_FAILED);
	return start;
}

static void queue_polls(struct call *call, bool part)
{
	int polled[] = {open_polled(call, part), call->other};
	struct io_uring_params layout = {0};

	call->own = syscall(SYS_io_uring_setup, 2, &layout);
	if (call->own < 0 || !(layout.features & IORING_FEAT_EXT_ARG)) {
		call->lacking = "no io_uring with timeouts";
		return;
	}

	char *ring = map_ring(call->own, IORING_OFF_SQ_RING);
	struct io_uring_sqe *entries = map_ring(call->own, IORING_OFF_SQES);

	for (int i = 0; i < 2; i++) {
		entries[i] = (struct io_uring_sqe){
			.opcode = IORING_OP_POLL_ADD, .fd = polled[i], .poll32_events = POLLIN};
		((unsigned *)(ring + layout.sq_off.array))[i] = i;
	}
	*(unsigned *)(ring + layout.sq_off.tail) = 2;
}

static void submit_polls(struct call *call)
{
	CHECK(syscall(SYS_io_uring_enter, call->own, 2, 0, 0, NULL, 0) == 2);
}

static void enter(struct call *call, bool part, unsigned to_submit)
{
	queue_polls(call, part);
	if (!to_submit)
		call->before = submit_polls;
	if (call->limit == FOREVER)
		SYSCALL(call, SYS_io_uring_enter, call->own, to_submit, 2, IORING_ENTER_GETEVENTS,
			passing_mask(call), 8);
	else
		SYSCALL(call, SYS_io_uring_enter, call->own, to_submit, 2,
			IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG,
			LEND(call, struct io_uring_getevents_arg, .ts = relative(call)),
			sizeof(struct io_uring_getevents_arg));
}

static void by_io_uring_wait(struct call *call)
{
	enter(call, false, 0);
}

static void by_io_uring_wait_part(struct call *call)
{
	enter(call, true, 0);
}

static void by_io_uring_submit(struct call *call)
{
	enter(call, false, 2);
}

static void by_io_uring_submit_part(struct call *call)
{
	enter(call, true, 2);
}

const struct row async_rows[] = {
	ROW(io_getevents, ANY_LIMIT, 0),
	ROW(io_getevents_part, ANY_LIMIT, 0),
	ROW(io_pgetevents, ANY_LIMIT, 0),
	ROW(io_pgetevents_part, ANY_LIMIT, 0),
	ROW(io_uring_wait, ANY_LIMIT, 0),
	ROW(io_uring_wait_part, ANY_LIMIT, 0),
	ROW(io_uring_submit, ANY_LIMIT, 0),
	ROW(io_uring_submit_part, ANY_LIMIT, 0),
	{0},
};
