/* Runs plugin argv[1], then argv[2] in its place, then the first again somewhere else. */
#include "target.h"

#include <dlfcn.h>

static volatile uint64_t marks[3];

static void *load_and_run(const char *path, int slot)
{
	void *library = dlopen(path, RTLD_NOW);

	CHECK(library != NULL);

	int (*run)(volatile uint64_t *) = dlsym(library, "plugin_run");

	CHECK(run(marks) == slot);
	SAY("ran %p", (void *)run);
	return library;
}

int main(int argc, char **argv)
{
	CHECK(argc == 3);
	SAY("ready %p", (void *)marks);
	await_line();
	CHECK(dlclose(load_and_run(argv[1], 1)) == 0);
	load_and_run(argv[2], 2);
	load_and_run(argv[1], 1);
	return 0;
}
