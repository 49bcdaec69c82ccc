/* From addresses to names, and back. */
#include "support.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>

static const char *const builds[] = {"subject.so", "subject-dwarf3.so", "subject-fixed.so"};

static void expect_frame(const struct source_frame *frame, const char *function, unsigned line)
{
	assert_string_equal(frame->function, function);
	assert_true(g_str_has_suffix(frame->file, "/tests/unit/symbols/subject.c"));
	assert_int_equal(frame->line, line);
}

static void inlined_frames(void **state)
{
	struct fixture *f = *state;

	for (size_t i = 0; i < G_N_ELEMENTS(builds); i++) {
		load(f, install(f, builds[i], builds[i]));

		const struct code_location *location = module_locate(f->module, inner_call(f));

		assert_int_equal(location->count, 3);
		assert_int_equal(location->entry, (uintptr_t)f->subject->outer);
		expect_frame(&location->frames[0], "inner", f->subject->inner_line);
		expect_frame(&location->frames[1], "middle", f->subject->middle_line);
		expect_frame(&location->frames[2], "outer", f->subject->outer_line);
	}
}

static void stripped_functions_have_an_entry(void **state)
{
	struct fixture *f = *state;

	load(f, install(f, "subject-stripped.so", "a.so"));

	const struct code_location *location = module_locate(f->module, inner_call(f));

	assert_null(location->frames[0].function);
	assert_int_equal(location->entry, (uintptr_t)f->subject->outer);
	assert_int_equal(module_locate(f->module, (uintptr_t)f->subject)->entry, 0);
}

static void bias_is_the_loaders(void **state)
{
	struct fixture *f = *state;
	struct link_map *map;

	for (size_t i = 0; i < G_N_ELEMENTS(builds); i++) {
		load(f, install(f, builds[i], builds[i]));
		assert_int_equal(dlinfo(f->library, RTLD_DI_LINKMAP, &map), 0);
		assert_int_equal(module_bias(f->module), map->l_addr);
		assert_string_equal(module_name(f->module), builds[i]);
		assert_false(module_is_program(f->module));
	}
	assert_true(module_is_program(module_set_find(f->set, (uintptr_t)builds)));
}

static void fields(void **state)
{
	struct fixture *f = *state;

	for (size_t i = 0; i < G_N_ELEMENTS(builds); i++) {
		load(f, install(f, builds[i], builds[i]));
		for (const struct place *field = f->subject->fields; field->name; field++) {
			uint64_t address = (uintptr_t)field->address;
			g_autofree char *name =
				module_field_at(module_set_find(f->set, address), address);

			assert_non_null(name);
			assert_string_equal(name, field->name);
		}
	}
}

static void fortran_fields(void **state)
{
	static const char *const expected[] = {"mesh::cells(1,2)%v(2)", "state%a(3)", "state%b"};
	struct fixture *f = *state;
	g_autofree char *source = g_build_filename(g_getenv("SUBJECT_SOURCES"), "mesh.f90", NULL);
	g_autofree char *path = g_build_filename(f->directory, "mesh.so", NULL);
	char *compile[] = {"gfortran", "-g", "-shared", "-fPIC", source, "-o", path, NULL};
	uint64_t addresses[G_N_ELEMENTS(expected)];

	if (!g_spawn_sync(f->directory, compile, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL,
			  NULL, NULL)) {
		print_message("gfortran is not installed\n");
		skip();
	}
	load(f, path);
	((void (*)(uint64_t *))(void *)f->subject)(addresses);
	for (size_t i = 0; i < G_N_ELEMENTS(expected); i++) {
		g_autofree char *name = module_field_at(f->module, addresses[i]);

		assert_string_equal(name, expected[i]);
	}
}

static uint64_t variable_start(struct module *module, uint64_t address)
{
	struct symbol variable;

	return module_variable_at(module, address, &variable) ? variable.address : 0;
}

static void extents_hold_one_answer(void **state)
{
	struct fixture *f = *state;
	unsigned extents = 0;

	load(f, install(f, "subject.so", "a.so"));
	for (uint64_t at = module_start(f->module); at < module_end(f->module); extents++) {
		uint64_t start = 0, end = UINT64_MAX, answer = variable_start(f->module, at);

		module_variable_extent(f->module, at, &start, &end);
		assert_in_range(at, start, end - 1);
		for (at = start; at < end; at++)
			if (variable_start(f->module, at) != answer)
				fail_msg("the answer changes within an extent");
	}
	assert_in_range(extents, 5, 100);
}

static uint64_t resolve(struct fixture *f, enum symbol_kind kind, const char *name)
{
	g_autoptr(GError) error = NULL;
	struct symbol symbol;

	if (!module_set_resolve(f->set, kind, name, &symbol, &error))
		fail_msg("%s", error->message);
	return symbol.address;
}

static uint64_t call(struct fixture *f, const char *function)
{
	return (uintptr_t)((void *(*)(void))dlsym(f->library, function))();
}

static void names_resolve(void **state)
{
	struct fixture *f = *state;

	load(f, install(f, "subject.so", "libsubject.so.1"));
	for (const struct place *variable = f->subject->variables; variable->name; variable++)
		assert_int_equal(resolve(f, SYMBOL_VARIABLE, variable->name),
				 (uintptr_t)variable->address);
	assert_int_equal(resolve(f, SYMBOL_VARIABLE, "twin.c:twin"), call(f, "other_twin"));
	assert_int_equal(resolve(f, SYMBOL_VARIABLE, "libsubject:calls"), call(f, "calls_so_far"));
	assert_int_equal(resolve(f, SYMBOL_VARIABLE, "symbols/subject.c:grid"),
			 (uintptr_t)dlsym(f->library, "grid"));
	assert_int_equal(resolve(f, SYMBOL_FUNCTION, "outer"), (uintptr_t)f->subject->outer);
	/* The program has a copy of libc's variable, and that is the one in use. */
	assert_int_equal(resolve(f, SYMBOL_VARIABLE, "stderr"), (uintptr_t)&stderr);
}

static void expect_refusal(struct fixture *f, const char *name, int code, const char *pattern)
{
	g_autoptr(GError) error = NULL;
	struct symbol symbol;

	assert_false(module_set_resolve(f->set, SYMBOL_VARIABLE, name, &symbol, &error));
	assert_int_equal(error->code, code);
	if (!g_pattern_match_simple(pattern, error->message))
		fail_msg("%s", error->message);
}

static void bad_names_get_candidates(void **state)
{
	struct fixture *f = *state;

	load(f, install(f, "subject.so", "a.so"));
	expect_refusal(f, "twin", ERROR_USAGE, "*ambiguous*subject.c:twin (0x*twin.c:twin (0x*");
	expect_refusal(f, "shpaes", ERROR_GONE, "*similar names: shapes*");
	expect_refusal(f, "GRID", ERROR_GONE, "*similar names: grid*");
	expect_refusal(f, "twin.c:grid", ERROR_GONE, "*similar names: grid*");
	expect_refusal(f, "per_thread", ERROR_USAGE, "*thread-local*");
	expect_refusal(f, "", ERROR_GONE, "there is no variable*");
}

static bool is_found(struct fixture *f, const char *name, const void *address)
{
	g_autoptr(GArray) symbols = g_array_new(FALSE, FALSE, sizeof(struct symbol));

	module_lookup(module_set_find(f->set, (uintptr_t)address), SYMBOL_FUNCTION, name, symbols);
	for (unsigned i = 0; i < symbols->len; i++)
		if (g_array_index(symbols, struct symbol, i).address == (uintptr_t)address)
			return true;
	return false;
}

static void ifuncs_give_implementations(void **state)
{
	static const char *const in_libc[] = {"memcpy", "strlen", "memset", "strchr", "strcmp"};
	struct fixture *f = *state;
	void *libc = dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD);

	load(f, install(f, "subject-stripped.so", "a.so"));
	for (const struct place *version = f->subject->functions; version->name; version++)
		assert_true(is_found(f, version->name, version->address));
	for (size_t i = 0; i < G_N_ELEMENTS(in_libc); i++)
		assert_true(is_found(f, in_libc[i], dlsym(libc, in_libc[i])));
	assert_false(is_found(f, "strlen", dlsym(libc, "memset")));
	dlclose(libc);
}

static void aliases_stubs_and_the_vdso(void **state)
{
	struct fixture *f = *state;
	void *libc = dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD);
	uint64_t pc = (uintptr_t)dlsym(libc, "free"), stub;
	struct symbol function;

	load(f, install(f, "subject.so", "a.so"));
	assert_true(module_function_at(module_set_find(f->set, pc), pc + 1, &function));
	assert_string_equal(function.name, "free");

	__asm__("lea dlinfo@plt(%%rip), %0" : "=r"(stub));
	assert_true(module_function_at(module_set_find(f->set, stub), stub, &function));
	assert_string_equal(function.name, "dlinfo@plt");

	assert_ptr_equal(module_set_find(f->set, resolve(f, SYMBOL_FUNCTION, "__vdso_time")),
			 module_set_find(f->set, getauxval(AT_SYSINFO_EHDR)));
	dlclose(libc);
}

static void sets_follow_mappings(void **state)
{
	struct fixture *f = *state;

	load(f, install(f, "subject-fixed.so", "a.so"));

	g_autoptr(ModuleSet) set = module_set_copy(f->set);
	struct module *first = f->module;
	uint64_t start = module_start(first), data = (uintptr_t)f->subject;

	module_set_remove(set, data & PAGE_MASK, PAGE_SIZE);
	assert_ptr_equal(module_set_find(set, data), first);

	load(f, install(f, "subject-other.so", "b.so"));
	assert_int_equal(module_start(f->module), start);
	module_set_add(set, f->module);
	assert_ptr_equal(module_set_find(set, data), f->module);
	assert_string_equal(module_locate(f->module, inner_call(f))->frames[2].function, "other");
	assert_string_equal(module_locate(first, inner_call(f))->frames[2].function, "outer");

	module_set_remove(set, start, module_end(f->module) - start);
	assert_null(module_set_find(set, data));
	assert_null(module_locate(NULL, data)->frames[0].function);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(inlined_frames),
		FIXTURE_TEST(stripped_functions_have_an_entry),
		FIXTURE_TEST(bias_is_the_loaders),
		FIXTURE_TEST(fields),
		FIXTURE_TEST(fortran_fields),
		FIXTURE_TEST(extents_hold_one_answer),
		FIXTURE_TEST(names_resolve),
		FIXTURE_TEST(bad_names_get_candidates),
		FIXTURE_TEST(ifuncs_give_implementations),
		FIXTURE_TEST(aliases_stubs_and_the_vdso),
		FIXTURE_TEST(sets_follow_mappings),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
