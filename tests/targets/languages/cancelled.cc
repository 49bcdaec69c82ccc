// Threads in blocking calls. After a line on stdin each is cancelled, and must run its destructor.
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <cassert>
#include <cstdio>

namespace
{
char data[1 << 20];
iovec halves[] = {{data, sizeof(data) / 2}, {data, sizeof(data) / 2}};
const timespec hour = {3600, 0};

struct Call {
	const char *name;
	long (*make)(int socket);
	pthread_t thread = 0;
	std::atomic<bool> unwound = false;
};

Call calls[] = {
	{"write", [](int socket) { return write(socket, data, sizeof(data)); }},
	{"writev", [](int socket) { return writev(socket, halves, 2); }},
	{"sendmsg",
	 [](int socket) {
		 msghdr message = {nullptr, 0, halves, 2, nullptr, 0, 0};
		 return sendmsg(socket, &message, 0);
	 }},
	{"recv", [](int socket) { return recv(socket, data, sizeof(data), MSG_WAITALL); }},
	{"read", [](int socket) { return read(socket, data, 9) + read(socket, data, 9); }},
	{"poll", [](int) -> long { return poll(nullptr, 0, 3600000); }},
	{"nanosleep", [](int) -> long { return nanosleep(&hour, nullptr); }},
	{"epoll_wait",
	 [](int) -> long {
		 epoll_event event;
		 return epoll_wait(epoll_create1(0), &event, 1, 3600000);
	 }},
	{"sigtimedwait",
	 [](int) -> long {
		 sigset_t none = {};
		 return sigtimedwait(&none, nullptr, &hour);
	 }},
};

void *block(void *argument)
{
	struct Guard {
		Call *call;
		~Guard()
		{
			call->unwound = true;
		}
	} guard{static_cast<Call *>(argument)};
	timeval limit = {3600, 0};
	int ends[2];

	assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && write(ends[1], "part", 4) == 4);
	assert(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)) == 0);
	guard.call->make(ends[0]);
	// Some versions of glibc let a call that has made progress return before they cancel.
	pthread_testcancel();
	return nullptr;
}
} // namespace

int main()
{
	for (Call &call : calls)
		assert(pthread_create(&call.thread, nullptr, block, &call) == 0);
	dprintf(STDOUT_FILENO, "ready\n");
	getchar();
	for (Call &call : calls) {
		void *result;

		assert(pthread_cancel(call.thread) == 0 && pthread_join(call.thread, &result) == 0);
		if (result != PTHREAD_CANCELED || !call.unwound)
			printf("%s %s\n", call.name,
			       call.unwound ? "returned" : "ran no destructor");
	}
	puts("ok");
}
