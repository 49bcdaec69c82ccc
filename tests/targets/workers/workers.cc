// A stream, exceptions, a condition variable, and threads that are cancelled in a large write.
#include "workers.h"

#include <sys/socket.h>

#include <chrono>
#include <condition_variable>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace
{
using namespace std::chrono;

struct Counted {
	int &count;
	~Counted()
	{
		count++;
	}
};

void send_block(worker *self)
{
	for (size_t done = 0; done < BLOCK;)
		done += moved("send",
			      send(self->descriptor, block_of(self) + done, BLOCK - done, 0),
			      BLOCK - done);
}

void receive_thirds(worker *self)
{
	std::vector<char> buffer(BLOCK);

	for (size_t done = 0, end = BLOCK / 3; end <= BLOCK; end += BLOCK / 3) {
		while (done < end)
			done += moved(
				"recv",
				recv(self->descriptor, &buffer[done], end - done, MSG_WAITALL),
				end - done);
		std::this_thread::sleep_for(1ms);
	}
	MUST(memcmp(buffer.data(), block_of(self), BLOCK) == 0);
}

void wait_and_throw(int depth, int &unwound, long number)
{
	Counted counted{unwound};

	if (depth > 1)
		return wait_and_throw(depth - 1, unwound, number);

	std::mutex mutex;
	std::unique_lock lock(mutex);
	auto start = steady_clock::now();

	if (std::condition_variable().wait_for(lock, milliseconds(WAIT_MS)) ==
	    std::cv_status::timeout)
		MUST(steady_clock::now() - start >= milliseconds(WAIT_MS));
	throw std::runtime_error(std::to_string(number));
}

void catch_exception(worker *self)
{
	int unwound = 0;

	try {
		wait_and_throw(5, unwound, self->laps);
	} catch (const std::runtime_error &error) {
		MUST(error.what() == std::to_string(self->laps));
	}
	MUST(unwound == 5);
}

struct Doomed {
	int ends[2], unwound;
};

void *write_for_ever(void *argument)
{
	auto *doomed = static_cast<Doomed *>(argument);
	Counted counted{doomed->unwound};

	while (write(doomed->ends[1], pattern, BLOCK) > 0 || errno == EINTR)
		;
	return nullptr;
}

void cancel_writer(worker *)
{
	Doomed doomed = {};
	pthread_t thread;
	void *result;

	MUST(pipe(doomed.ends) == 0);
	MUST(pthread_create(&thread, nullptr, write_for_ever, &doomed) == 0);
	std::this_thread::sleep_for(milliseconds(WAIT_MS));
	MUST(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
	MUST(result == PTHREAD_CANCELED && doomed.unwound == 1);
	MUST(close(doomed.ends[0]) == 0 && close(doomed.ends[1]) == 0);
}
} // namespace

int main()
{
	int ends[2];

	MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);

	worker workers[] = {
		{send_block, ends[1], 0},
		{receive_thirds, ends[0], 0},
		{catch_exception, -1, 0},
		{cancel_writer, -1, 0},
	};

	run_workers(workers, std::size(workers));
}
