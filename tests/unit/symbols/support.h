#pragma once

#include "client/symbols/symbols.h"
#include "subject.h"

#include <setjmp.h>

#include <cmocka.h>

/* Each test looks at its own process. */
struct fixture {
	struct symbolizer *symbolizer;
	GPtrArray *warnings;
	char *directory; /* empty at first, and removed afterwards */
	void *library;
	struct subject *subject;
	struct module_set *set;
	struct module *module; /* the subject's */
};

int fixture_setup(void **state);
int fixture_teardown(void **state);
#define FIXTURE_TEST(name) cmocka_unit_test_setup_teardown(name, fixture_setup, fixture_teardown)

/* Copies a build of the subject, as a new file, to this name in the directory. Returns the path. */
const char *install(struct fixture *fixture, const char *build, const char *name);
/* Loads a library in place of the last, and scans the process. */
void load(struct fixture *fixture, const char *path);
void rescan(struct fixture *fixture);
/* Starts again with a symbolizer that has opened nothing. */
void forget(struct fixture *fixture);
/* The address of the call in the subject's inner(). */
uint64_t inner_call(struct fixture *fixture);
