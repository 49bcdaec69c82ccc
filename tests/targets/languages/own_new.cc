// Replaces new and delete. They are inlined here, and the C++ library calls them too.
#include <cstdlib>
#include <sstream>

static const size_t header = 16;

__attribute__((always_inline, used)) inline void *operator new(size_t size)
{
	return static_cast<char *>(malloc(header + size)) + header;
}

__attribute__((always_inline, used)) inline void operator delete(void *block) noexcept
{
	free(block ? static_cast<char *>(block) - header : nullptr);
}

int main()
{
	std::ostringstream out;

	for (int i = 0; i < 100; i++) {
		int *volatile number = new int(i);

		out << std::string(40, 'a') << *number;
		delete number;
	}
	return out.str().size() != 4190;
}
