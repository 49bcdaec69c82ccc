// Uses every form of new and delete, and the standard containers; or, if asked, misuses them.
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <map>
#include <memory>
#include <new>
#include <sstream>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

struct alignas(128) wide {
	char bytes[384];
};

template <typename T> __attribute__((noipa)) static T hide(T value)
{
	return value;
}

static void use_containers()
{
	std::map<std::string, std::vector<int>> sorted;
	std::unordered_map<int, std::shared_ptr<std::string>> hashed;
	std::deque<std::string> queue;

	for (int i = 0; i < 500; i++) {
		std::ostringstream name;

		name << "a key too long to be kept in place " << i % 97;
		sorted[name.str()].push_back(i);
		hashed[i % 61] = std::make_shared<std::string>(name.str());
		queue.push_back(name.str().substr(name.str().find("kept")));
		if (i % 3 == 0)
			queue.pop_front();
	}
}

static void use_every_form()
{
	delete hide(new wide);
	delete[] hide(new wide[3]);
	delete hide(new (std::nothrow) long);
	delete[] hide(new (std::nothrow) std::string[5]);
	try {
		::operator delete(hide(::operator new(hide(SIZE_MAX / 2))));
	} catch (const std::bad_alloc &) {
		delete hide(new short);
	}
}

int main(int argc, char **)
{
	if (argc > 1) {
		int *array = hide(new int[10]); // @new_array

		free(array);			 // @free_array
		delete hide(array = new int[3]); // @delete_array
		return 0;
	}
	do {
		std::thread other(use_containers);

		use_containers();
		use_every_form();
		other.join();
		puts("ready");
		fflush(stdout);
	} while (getchar() != EOF);
	return 0;
}
