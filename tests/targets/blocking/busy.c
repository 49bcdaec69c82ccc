/* Calls that never sleep, but run for long and stop short if a signal is pending. */
#include "call.h"

#include <sys/uio.h>

#define HUGE (4 << 20)

static long huge_buffer(struct call *call)
{
	call->total = HUGE;
	return (long)map_pages(HUGE / PAGE, PROT_READ | PROT_WRITE);
}

static long lend_halves(struct call *call)
{
	char *buffer = (char *)huge_buffer(call);
	struct iovec *halves = map_pages(1, PROT_READ | PROT_WRITE);

	halves[0] = (struct iovec){buffer, HUGE / 2};
	halves[1] = (struct iovec){buffer + HUGE / 2, HUGE / 2};
	return (long)halves;
}

static void rewind_files(struct call *call)
{
	off_t reached = call->began ? HUGE : 0;

	CHECK(lseek(call->own, 0, SEEK_CUR) == reached &&
	      lseek(call->other, 0, SEEK_CUR) == reached);
	CHECK(lseek(call->own, 0, SEEK_SET) == 0 && lseek(call->other, 0, SEEK_SET) == 0);
}

static void sum_copy(struct call *call)
{
	char buffer[PAGE];

	while (!call->returned)
		nap();
	for (ssize_t size; (size = pread(call->own, buffer, PAGE, call->moved)) > 0;
	     call->moved += size)
		call->received_sum = add_to_sum(call->received_sum, buffer, size);
}

static void open_files(struct call *call)
{
	call->total = HUGE;
	call->own = memfd_create("copy", 0);
	call->other = patterned_file(HUGE);
	call->before = rewind_files;
	call->release = sum_copy;
}

#define DEVICE(name) call->own = open("/dev/" name, O_RDWR)

DEFINE_CALL(read_zero, DEVICE("zero"), SYS_read, call->own, huge_buffer(call), HUGE)
DEFINE_CALL(readv_zero, DEVICE("zero"), SYS_readv, call->own, lend_halves(call), 2)
DEFINE_CALL(pread_zero, DEVICE("zero"), SYS_pread64, call->own, huge_buffer(call), HUGE)
DEFINE_CALL(read_urandom, DEVICE("urandom"), SYS_read, call->own, huge_buffer(call), HUGE)
DEFINE_CALL(preadv_urandom, DEVICE("urandom"), SYS_preadv, call->own, lend_halves(call), 2)
DEFINE_CALL(getrandom, long buffer = huge_buffer(call), SYS_getrandom, buffer, HUGE)
DEFINE_CALL(sendfile_to_file, open_files(call), SYS_sendfile, call->own, call->other, 0, HUGE)
DEFINE_CALL(copy_file_range, open_files(call), SYS_copy_file_range, call->other, 0, call->own, 0,
	    HUGE)

const struct row busy_rows[] = {
	ROW(read_zero, REPEATED, 0),
	ROW(readv_zero, REPEATED, 0),
	ROW(pread_zero, REPEATED, 0),
	ROW(read_urandom, REPEATED, 0),
	ROW(preadv_urandom, REPEATED, 0),
	ROW(getrandom, REPEATED, 0),
	ROW(sendfile_to_file, REPEATED, 0),
	ROW(copy_file_range, REPEATED, 0),
	{0},
};
