/* Moves 1 MiB through descriptor argv[2] in one blocking call, which must not come back short. */
#include "target.h"

#include <sys/socket.h>
#include <sys/uio.h>

#define SIZE (1 << 20)

static uint32_t words[SIZE / 4];
static struct iovec parts[] = {{words, 1000}, {(char *)words + 1000, SIZE - 1000}};
static int descriptor;

static void by_write(void)
{
	CHECK(write(descriptor, words, SIZE) == SIZE);
}

static void by_writev(void)
{
	CHECK(writev(descriptor, parts, COUNT(parts)) == SIZE);
	CHECK(parts[1].iov_base == (char *)words + 1000 && parts[1].iov_len == SIZE - 1000);
}

static void by_send(void)
{
	CHECK(send(descriptor, words, SIZE, 0) == SIZE);
}

static void by_sendmsg(void)
{
	struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT(parts)};

	CHECK(sendmsg(descriptor, &message, 0) == SIZE);
}

static void by_recv(void)
{
	static uint32_t received[COUNT(words)];

	CHECK(recv(descriptor, received, SIZE, MSG_WAITALL) == SIZE);
	for (size_t i = 0; i < COUNT(received); i += 1021)
		CHECK(received[i] == i);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"write", by_write},	 {"writev", by_writev}, {"send", by_send},
		{"sendmsg", by_sendmsg}, {"recv", by_recv},
	};

	CHECK(argc == 3);
	descriptor = atoi(argv[2]);
	for (size_t i = 0; i < COUNT(words); i++)
		words[i] = i;
	SAY("ready");
	return run_scenario(scenarios, COUNT(scenarios), argv);
}
