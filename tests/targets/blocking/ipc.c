/* Calls that wait for a lock or a message. */
#include "call.h"

#include <linux/futex.h>
#include <mqueue.h>
#include <sys/file.h>
#include <sys/msg.h>
#include <sys/sem.h>

#ifndef SYS_futex_wait
#define SYS_futex_wait 455
#endif

#define MESSAGE_SIZE 64

/* A futex word is the first thing that its call lends. */
static void wake(struct call *call)
{
	while (syscall(SYS_futex, call->memory, FUTEX_WAKE, 1) == 0 && !call->returned)
		nap();
}

static long lend_word(struct call *call)
{
	call->release = wake;
	return LEND(call, int, 0);
}

static long lend_held_lock(struct call *call)
{
	call->id = lend(call, sizeof(int));
	*call->id = start_child(call, call->id);
	call->always_restarts = true;
	return (long)call->id;
}

#define WORD long word = lend_word(call)
#define HELD_LOCK long word = lend_held_lock(call)

DEFINE_CALL(futex, WORD, SYS_futex, word, FUTEX_WAIT, 0, relative(call))
DEFINE_CALL(futex_bitset, WORD, SYS_futex, word, FUTEX_WAIT_BITSET, 0,
	    absolute(call, CLOCK_MONOTONIC), 0, FUTEX_BITSET_MATCH_ANY)
DEFINE_CALL(futex_requeue_pi, WORD, SYS_futex, word, FUTEX_WAIT_REQUEUE_PI, 0,
	    absolute(call, CLOCK_MONOTONIC), LEND(call, int, 0))
DEFINE_CALL(futex_lock_pi, HELD_LOCK, SYS_futex, word, FUTEX_LOCK_PI, 0,
	    absolute(call, CLOCK_REALTIME))
DEFINE_CALL(futex_lock_pi2, HELD_LOCK, SYS_futex, word, FUTEX_LOCK_PI2, 0,
	    absolute(call, CLOCK_MONOTONIC))
DEFINE_CALL(futex_waitv, WORD, SYS_futex_waitv,
	    LEND(call, struct futex_waitv, .uaddr = word, .flags = FUTEX_32), 1, 0,
	    absolute(call, CLOCK_MONOTONIC), CLOCK_MONOTONIC)
DEFINE_CALL(futex_wait, WORD, SYS_futex_wait, word, 0, FUTEX_BITSET_MATCH_ANY, FUTEX_32,
	    absolute(call, CLOCK_MONOTONIC), CLOCK_MONOTONIC)

static void unlock_file(struct call *call)
{
	CHECK(flock(call->other, LOCK_UN) == 0);
	CHECK(fcntl(call->other, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK}) == 0);
}

static void open_locked(struct call *call)
{
	char path[] = "locked-XXXXXX";

	call->other = mkstemp(path);
	call->own = open(path, O_RDWR);
	CHECK(unlink(path) == 0 && flock(call->other, LOCK_EX) == 0);
	CHECK(fcntl(call->other, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0);
	call->release = unlock_file;
}

static long lend_range(struct call *call)
{
	struct flock *range = lend(call, sizeof(*range));

	range->l_type = F_WRLCK;
	return (long)range;
}

DEFINE_CALL(flock, open_locked(call), SYS_flock, call->own, LOCK_EX)
DEFINE_CALL(fcntl_lock, open_locked(call), SYS_fcntl, call->own, F_SETLKW, lend_range(call))
DEFINE_CALL(fcntl_ofd_lock, open_locked(call), SYS_fcntl, call->own, F_OFD_SETLKW, lend_range(call))

static void post(struct call *call)
{
	CHECK(semop(call->own, &(struct sembuf){0, 1, 0}, 1) == 0);
}

static void remove_semaphore(struct call *call)
{
	CHECK(semctl(call->own, 0, IPC_RMID) == 0);
}

static void open_semaphore(struct call *call)
{
	call->own = semget(IPC_PRIVATE, 1, 0600);
	if (call->own < 0)
		call->lacking = "no System V semaphores";
	call->release = post;
	call->remove = remove_semaphore;
}

#define DOWN LEND(call, struct sembuf, 0, -1, 0), 1

DEFINE_CALL(semop, open_semaphore(call), SYS_semop, call->own, DOWN)
DEFINE_CALL(semtimedop, open_semaphore(call), SYS_semtimedop, call->own, DOWN, relative(call))

struct message {
	long type;
	char text[MESSAGE_SIZE];
};

static void put_message(struct call *call)
{
	CHECK(msgsnd(call->own, &(struct message){1, "from the peer"}, MESSAGE_SIZE, 0) == 0);
}

static void take_message(struct call *call)
{
	CHECK(msgrcv(call->own, &(struct message){0}, MESSAGE_SIZE, 0, 0) == MESSAGE_SIZE);
}

static void remove_queue(struct call *call)
{
	CHECK(msgctl(call->own, IPC_RMID, NULL) == 0);
}

static void open_queue(struct call *call, bool full)
{
	call->own = msgget(IPC_PRIVATE, 0600);
	if (call->own < 0)
		call->lacking = "no System V message queues";
	while (full && msgsnd(call->own, &(struct message){1, ""}, MESSAGE_SIZE, IPC_NOWAIT) == 0)
		;
	call->release = full ? take_message : put_message;
	call->remove = remove_queue;
}

#define MESSAGE LEND(call, struct message, 1, "from the caller"), MESSAGE_SIZE

DEFINE_CALL(msgrcv, open_queue(call, false), SYS_msgrcv, call->own, MESSAGE)
DEFINE_CALL(msgsnd, open_queue(call, true), SYS_msgsnd, call->own, MESSAGE)

static void put_posix_message(struct call *call)
{
	CHECK(mq_send(call->own, "from the peer", 13, 3) == 0);
}

static void take_posix_message(struct call *call)
{
	CHECK(mq_receive(call->own, (char[MESSAGE_SIZE]){0}, MESSAGE_SIZE, NULL) > 0);
}

static void open_posix_queue(struct call *call, bool full)
{
	struct mq_attr size = {.mq_maxmsg = 1, .mq_msgsize = MESSAGE_SIZE};
	char name[32];

	snprintf(name, sizeof(name), "/blocked-calls-%d", getpid());
	call->own = mq_open(name, O_RDWR | O_CREAT | O_EXCL, 0600, &size);
	if (call->own < 0) {
		call->lacking = "no POSIX message queues";
		return;
	}
	CHECK(mq_unlink(name) == 0);
	if (full)
		put_posix_message(call);
	call->release = full ? take_posix_message : put_posix_message;
}

DEFINE_CALL(mq_timedreceive, open_posix_queue(call, false), SYS_mq_timedreceive, call->own, MESSAGE,
	    LEND(call, unsigned, 0), absolute(call, CLOCK_REALTIME))
DEFINE_CALL(mq_timedsend, open_posix_queue(call, true), SYS_mq_timedsend, call->own, MESSAGE, 0,
	    absolute(call, CLOCK_REALTIME))

const struct row ipc_rows[] = {
	ROW(futex, ANY_LIMIT, 0),
	ROW(futex_bitset, ANY_LIMIT, 0),
	ROW(futex_requeue_pi, EXPIRES, 0),
	ROW(futex_lock_pi, ANY_LIMIT, 0),
	ROW(futex_lock_pi2, EXPIRES, 0),
	ROW(futex_waitv, ANY_LIMIT, 0),
	ROW(futex_wait, ANY_LIMIT, 0),
	ROW(flock, FOREVER, 0),
	ROW(fcntl_lock, FOREVER, 0),
	ROW(fcntl_ofd_lock, FOREVER, 0),
	ROW(semop, FOREVER, 0),
	ROW(semtimedop, ANY_LIMIT, 0),
	ROW(msgrcv, FOREVER, 0),
	ROW(msgsnd, FOREVER, 0),
	ROW(mq_timedreceive, ANY_LIMIT, 0),
	ROW(mq_timedsend, ANY_LIMIT, 0),
	{0},
};
