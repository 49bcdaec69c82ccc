#include "daemon/common/channel.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

/* Longer than a broker waits for a thread to stop. */
#define REPLY_TIMEOUT_MS 20000

union descriptor_space {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

bool channel_send(int channel, const struct packet *packet, int fd)
{
	union descriptor_space space = {
		.header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS},
	};
	struct msghdr message = {
		.msg_iov = &(struct iovec){(void *)packet, sizeof(*packet)},
		.msg_iovlen = 1,
		.msg_control = &space,
		.msg_controllen = fd < 0 ? 0 : sizeof(space),
	};

	memcpy(CMSG_DATA(&space.header), &fd, sizeof(fd));
	return sendmsg(channel, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof(*packet);
}

int channel_receive(int channel, struct packet *packet, int *fd)
{
	union descriptor_space space = {0};
	struct msghdr message = {
		.msg_iov = &(struct iovec){packet, sizeof(*packet)},
		.msg_iovlen = 1,
		.msg_control = &space,
		.msg_controllen = fd ? CMSG_LEN(sizeof(int)) : 0,
	};
	ssize_t size = recvmsg(channel, &message, MSG_DONTWAIT | MSG_TRUNC | MSG_CMSG_CLOEXEC);

	if (size < 0 && (errno == EAGAIN || errno == EINTR))
		return 0;
	if (size != sizeof(*packet))
		return -1;
	if (fd && space.header.cmsg_type == SCM_RIGHTS)
		memcpy(fd, CMSG_DATA(&space.header), sizeof(*fd));
	packet->text[sizeof(packet->text) - 1] = '\0';
	return 1;
}

void channel_reply(int channel, const struct packet *request, const GError *failure, int fd)
{
	int number = errno;
	struct packet reply;

	memset(&reply, 0, sizeof(reply));
	reply.type = failure ? PACKET_DENIED : PACKET_GRANTED;
	reply.serial = request->serial;
	if (failure) {
		reply.code = failure->code;
		reply.number = number;
		g_strlcpy(reply.text, failure->message, sizeof(reply.text));
	}
	channel_send(channel, &reply, fd);
}

static bool await(int channel, short events)
{
	return poll(&(struct pollfd){channel, events, 0}, 1, REPLY_TIMEOUT_MS) != 0;
}

void channel_tell(int channel, const struct packet *packet)
{
	while (channel >= 0 && !channel_send(channel, packet, -1) && errno == EAGAIN &&
	       await(channel, POLLOUT))
		;
}

bool channel_call(int channel, struct packet *packet, int *fd, GError **error)
{
	static uint32_t last_serial;

	packet->serial = ++last_serial;
	channel_tell(channel, packet);
	for (int status = 0; status >= 0 && await(channel, POLLIN);) {
		int passed = -1;

		status = channel_receive(channel, packet, &passed);
		if (status > 0 && packet->serial == last_serial) {
			if (packet->type == PACKET_DENIED)
				fail(error, packet->code, "%s", packet->text);
			else if (fd)
				*fd = passed;
			errno = packet->number;
			return packet->type != PACKET_DENIED;
		}
		/* The late reply to a call that was given up. */
		if (passed >= 0)
			close(passed);
	}
	errno = EPIPE;
	return fail(error, ERROR_FAILED, "tracerd's server has stopped answering; try again");
}
