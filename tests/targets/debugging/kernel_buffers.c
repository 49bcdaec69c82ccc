/* Gives the kernel buffers that are too short, freed, or just right. */
#include "../misuse.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

// NOLINTBEGIN(clang-analyzer-*,bugprone-*,cert-*)

static int ends[2];
char watched[64], beside[64];

static void make_calls(size_t room)
{
	static const char text[40] = "forty bytes";
	char *block = hide(calloc(room, 1));
	struct iovec pieces[] = {{beside, 8}, {block, 40}};
	struct msghdr message = {.msg_iov = pieces, .msg_iovlen = 2};

	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	for (int i = 0; i < 4; i++)
		CHECK(write(ends[1], text, sizeof(text)) == sizeof(text));
	CHECK(read(ends[0], block, 40) == 40);	    /* @read */
	CHECK(readv(ends[0], pieces, 2) == 48);	    /* @readv */
	CHECK(recvmsg(ends[0], &message, 0) == 48); /* @recvmsg */
	CHECK(write(ends[1], block, 40) == 40);	    /* @write */
	CHECK(writev(ends[1], pieces, 2) == 48);    /* @writev */
	CHECK(sendmsg(ends[1], &message, 0) == 48); /* @sendmsg */
	block = hide(malloc(sizeof(struct stat) - 40 + room));
	CHECK(fstat(ends[0], (struct stat *)block) == 0); /* @fstat */
}

static void fitting(void)
{
	make_calls(40);
}

static void too_short(void)
{
	make_calls(39);
}

static void freed_path(void)
{
	char *path = hide(strdup("/a name that no file has, of some length"));

	free(hide(path));
	CHECK(access(path + 20, F_OK) < 0); /* @freed_path */
}

/* So many calls are made with no stop. */
static void many_calls(void)
{
	int zeros = open("/dev/zero", O_RDONLY);
	char *block = hide(malloc(33));

	for (int i = 0; i < 3000; i++) {
		CHECK(read(zeros, block, 33 + (i >= 2000)) > 0); /* @many_calls */
		CHECK(readv(zeros, &(struct iovec){watched, 5}, 1) == 5);
	}
}

static void refill(void)
{
	CHECK(pipe(ends) == 0 && write(ends[1], "0123456789ab", 12) == 12);
	SAY("%p", (void *)watched);
	CHECK(read(ends[0], beside, 5) == 5);
	CHECK(read(ends[0], watched + 4, 60) == 7);
	CHECK(write(ends[1], watched, 3) == 3);
}

// NOLINTEND(clang-analyzer-*,bugprone-*,cert-*)

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(fitting),    SCENARIO(too_short), SCENARIO(freed_path),
		SCENARIO(many_calls), SCENARIO(refill),
	};

	(void)argc;
	return run_scenario(scenarios, COUNT(scenarios), argv);
}
