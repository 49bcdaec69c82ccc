/* One system call that blocks: how it is made, how the peer ends it, and what came of it. */
#pragma once

#include "../target.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/socket.h>

#define PIECES 1000
#define PIECE 600
#define LARGE (PIECES * PIECE)
#define HANDLED_SIGNAL SIGUSR1
#define IGNORED_SIGNAL SIGUSR2
#define AWAITED_SIGNAL 40

/* The ways to make a call. Even a distant timeout changes how the kernel restarts many. */
enum limit {
	FOREVER = 1,
	DISTANT = 2,
	EXPIRES = 4,
	REPEATED = 8, /* It runs for long without sleeping, again and again. */
	UNTIMED = FOREVER | DISTANT,
	ANY_LIMIT = UNTIMED | EXPIRES,
};

enum channel {
	PIPE = 1,
	FIFO = 2,
	PTY = 4,
	UNIX = 8,
	TCP = 16,
	DATAGRAM = 32,
	UDP = 64,
	PIPES = PIPE | FIFO,
	STREAMS = UNIX | TCP,
	DATAGRAMS = DATAGRAM | UDP,
	SOCKETS = STREAMS | DATAGRAMS,
};

struct call;

/* A row stands for a call with each of its limits on each of its channels. */
struct row {
	const char *name;
	void (*prepare)(struct call *);
	unsigned limits, channels;
};

// clang-format off
#define ROW(name, ...) {#name, by_##name, __VA_ARGS__}
// clang-format on

/* Each ends with an empty row. */
extern const struct row transfer_rows[], wait_rows[], ipc_rows[], async_rows[], busy_rows[];

/* It lies in memory that the peer shares, at the same address in every run. */
struct call {
	char name[48], scratch[16];
	enum limit limit;
	enum channel channel;
	const char *lacking;
	long number, arguments[6];

	int own, other; /* The descriptors, or ids, of the caller and of the peer. */
	size_t total, moved, message_size;
	uint64_t received_sum;
	void (*release)(struct call *);
	void (*before)(struct call *); /* Run by the caller, each time. */
	void (*remove)(struct call *);

	/* What differs between two native runs is left out of the comparison. */
	bool result_is_id, progress_varies;
	int *id;
	struct timespec time;

	bool always_restarts;
	_Atomic pid_t tid;
	atomic_bool began, released, handled, returned;
	bool premature, registers_kept, handler_saw_call;
	long result;
	uint64_t mask;
	struct timespec start, end;

	size_t lent;
	_Alignas(PAGE) char stacks[8 * PAGE];
	char memory[LARGE + 16 * PAGE];
};

extern int timeout_ms;
extern pid_t caller_pid;
extern atomic_bool trickling;

#define SYSCALL(call, name, ...) set_syscall(call, name, (const long[6]){__VA_ARGS__})
/* Defines a row's function from a statement that prepares `call`, and the system call. */
#define DEFINE_CALL(name, preparation, ...)      \
	static void by_##name(struct call *call) \
	{                                        \
		preparation;                     \
		SYSCALL(call, __VA_ARGS__);      \
	}
/* A copy in the memory that is compared, as an argument. */
#define LEND(call, type, ...) ((long)lend_copy(call, &(type){__VA_ARGS__}, sizeof(type)))

void set_syscall(struct call *call, long number, const long arguments[6]);
void *lend(struct call *call, size_t size);
void *lend_copy(struct call *call, const void *value, size_t size);
void fill_pattern(void *start, size_t offset, size_t size);
uint64_t add_to_sum(uint64_t sum, const void *start, size_t size);
void nap(void);

/* The call's limit in the forms that the kernel takes. */
long milliseconds(const struct call *call);
struct timespec duration(const struct call *call);
long relative(struct call *call);
long counted_down(struct call *call);
long absolute(struct call *call, clockid_t clock);
void limit_socket(const struct call *call, int socket);

/* A signal mask for the length of a call, which differs from the thread's. */
long passing_mask(struct call *call);
void interrupt(struct call *call);
/* Starts a child that exits at the release, after unlocking the PI futex if there is one. */
pid_t start_child(struct call *call, int *lock);

/* channels.c */
const char *channel_name(enum channel channel);
int open_listener(struct call *call, struct sockaddr_storage *address, socklen_t *size);
int patterned_file(size_t size);
/* The peer sends `first` bytes now and the rest of `total` at the release. */
void open_input(struct call *call, size_t first, size_t total);
/* The peer reads nothing until the release. */
void open_output(struct call *call);
void open_full_output(struct call *call);
