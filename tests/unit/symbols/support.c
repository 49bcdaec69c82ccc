#include "support.h"

#include <dlfcn.h>
#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

static void keep_warning(void *warnings, const char *message)
{
	g_ptr_array_add(warnings, g_strdup(message));
}

void forget(struct fixture *fixture)
{
	g_clear_pointer(&fixture->set, module_set_free);
	symbolizer_free(fixture->symbolizer);
	g_ptr_array_set_size(fixture->warnings, 0);
	fixture->symbolizer = symbolizer_new(keep_warning, fixture->warnings);
}

int fixture_setup(void **state)
{
	struct fixture *fixture = g_new0(struct fixture, 1);

	fixture->warnings = g_ptr_array_new_with_free_func(g_free);
	fixture->directory = g_dir_make_tmp("tracerd-XXXXXX", NULL);
	forget(fixture);
	g_unsetenv("TRACERD_SYMBOL_PATH");
	*state = fixture;
	return fixture->directory == NULL;
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status,
			G_GNUC_UNUSED int type, G_GNUC_UNUSED struct FTW *place)
{
	return remove(path);
}

int fixture_teardown(void **state)
{
	g_autofree struct fixture *fixture = *state;
	g_autofree char *directory = fixture->directory;

	if (fixture->library)
		dlclose(fixture->library);
	module_set_free(fixture->set);
	symbolizer_free(fixture->symbolizer);
	g_ptr_array_unref(fixture->warnings);
	return nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *install(struct fixture *fixture, const char *build, const char *name)
{
	g_autofree char *source = g_build_filename(g_getenv("SUBJECTS"), build, NULL);
	g_autofree char *path = g_build_filename(fixture->directory, name, NULL);
	g_autofree char *parent = g_path_get_dirname(path);
	g_autofree char *bytes = NULL;
	size_t size;

	assert_int_equal(g_mkdir_with_parents(parent, 0700), 0);
	assert_true(g_file_get_contents(source, &bytes, &size, NULL));
	unlink(path);
	assert_true(g_file_set_contents_full(path, bytes, (gssize)size, 0, 0700, NULL));
	return g_intern_string(path);
}

void rescan(struct fixture *fixture)
{
	module_set_free(fixture->set);
	fixture->set = symbolizer_scan(fixture->symbolizer, getpid());
	fixture->module = module_set_find(fixture->set, (uintptr_t)fixture->subject);
}

void load(struct fixture *fixture, const char *path)
{
	if (fixture->library)
		dlclose(fixture->library);
	fixture->library = dlopen(path, RTLD_NOW);
	assert_non_null(fixture->library);
	fixture->subject = dlsym(fixture->library, "subject");
	rescan(fixture);
	assert_non_null(fixture->module);
}

static uint64_t return_address;

static void note_caller(void)
{
	return_address = (uintptr_t)__builtin_return_address(0);
}

uint64_t inner_call(struct fixture *fixture)
{
	fixture->subject->outer(note_caller);
	return return_address - 1;
}
