// Throws through destructors, and out of a handler of SIGSEGV. Needs -fnon-call-exceptions.
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

static int destroyed;

struct Counted {
	~Counted()
	{
		destroyed++;
	}
};

[[gnu::noinline]] static int descend(int depth, volatile int *pointer)
{
	Counted counted;

	if (depth > 0)
		return descend(depth - 1, pointer) + 1;
	if (pointer)
		throw std::range_error("deep enough");
	return *pointer;
}

int main(int, char **argv)
{
	struct sigaction action = {};
	int ordinary = 0, from_handler = 0;

	action.sa_handler = [](int) { throw std::logic_error("fault"); };
	action.sa_flags = SA_NODEFER;
	sigaction(SIGSEGV, &action, nullptr);
	auto throw_both = [&] {
		for (int *pointer : {&ordinary, static_cast<int *>(nullptr)}) {
			try {
				descend(2, pointer);
			} catch (const std::range_error &) {
				ordinary++;
			} catch (const std::logic_error &) {
				from_handler++;
			}
		}
	};

	// The first throw sorts the unwind tables, which would take minutes to step through.
	throw_both();
	std::puts("ready");
	std::fflush(stdout);
	std::getchar();
	for (int left = std::atoi(argv[1]); left > 0; left--)
		throw_both();
	std::printf("caught %d %d %d\n", ordinary, from_handler, destroyed);
}
