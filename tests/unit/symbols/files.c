/* Finding a file again after the trace, and refusing any other. */
#include "client/symbols/image.h"
#include "common/cleanup.h"
#include "support.h"

#include <dlfcn.h>
#include <sys/stat.h>

/* What a trace keeps of a library. */
struct record {
	uint64_t pc;
	struct tracerd_mapping mapping;
	json_t *note;
};

static void keep_mapping(void *context, const struct tracerd_mapping *mapping)
{
	struct record *record = context;

	if (mapping->start <= record->pc && record->pc < mapping->end) {
		record->mapping = *mapping;
		record->mapping.path = g_intern_string(mapping->path);
	}
}

static struct record trace_and_unload(struct fixture *f, const char *path)
{
	load(f, path);

	struct record record = {.pc = inner_call(f)};

	for_each_mapping(getpid(), keep_mapping, &record);
	record.note = symbolizer_describe(f->symbolizer, getpid(), &record.mapping);
	assert_non_null(record.note);
	dlclose(g_steal_pointer(&f->library));
	return record;
}

/* The innermost function at the record's pc, as a later report finds it; "" if unknown. */
static const char *report(struct fixture *f, const struct record *record)
{
	g_autofree char *note = json_dumps(record->note, 0);

	forget(f);
	f->module = symbolizer_module(f->symbolizer, &record->mapping, note, strlen(note));
	assert_non_null(f->module);
	module_locate(f->module, record->pc - 1);
	return module_locate(f->module, record->pc)->frames[0].function ?: "";
}

static void expect_one_warning(struct fixture *f, const char *words)
{
	assert_int_equal(f->warnings->len, 1);
	assert_non_null(strstr(f->warnings->pdata[0], words));
}

static void check_replacement(struct fixture *f, const char *build)
{
	const char *path = install(f, build, "odd \xff\n name.so");
	struct record record = trace_and_unload(f, path);
	g_autofree char *elsewhere = g_strconcat("/none:", f->directory, "/kept", NULL);

	assert_string_equal(report(f, &record), "inner");
	assert_int_equal(f->warnings->len, 0);

	install(f, "subject-other.so", "odd \xff\n name.so");
	assert_string_equal(report(f, &record), "");
	expect_one_warning(f, "odd \\xff\\x0a name.so is not the file that was traced");

	assert_int_equal(unlink(path), 0);
	assert_string_equal(report(f, &record), "");
	expect_one_warning(f, "is missing");

	assert_int_equal(mkfifo(path, 0600), 0);
	assert_string_equal(report(f, &record), "");

	install(f, build, "kept/odd \xff\n name.so");
	g_setenv("TRACERD_SYMBOL_PATH", elsewhere, TRUE);
	assert_string_equal(report(f, &record), "inner");
	assert_int_equal(f->warnings->len, 0);
	json_decref(record.note);
}

static void replaced_file(void **state)
{
	check_replacement(*state, "subject.so");
}

static void replaced_file_without_build_id(void **state)
{
	check_replacement(*state, "subject-dwarf3.so");
}

static void file_replaced_while_loaded(void **state)
{
	struct fixture *f = *state;

	load(f, install(f, "subject.so", "a.so"));
	install(f, "subject-other.so", "a.so");
	rescan(f);
	assert_string_equal(module_locate(f->module, inner_call(f))->frames[2].function, "outer");
	assert_string_equal(module_name(f->module), "a.so");

	/* Only privilege opens a deleted library. */
	forget(f);
	rescan(f);
	if (f->module)
		assert_string_equal(module_locate(f->module, inner_call(f))->frames[2].function,
				    "outer");
	else
		expect_one_warning(f, "a.so was deleted");
}

static void separate_debug_files(void **state)
{
	struct fixture *f = *state;
	const char *path = install(f, "subject-stripped.so", "a.so");
	struct record record = trace_and_unload(f, path);
	const char *id = json_string_value(json_object_get(record.note, "build_id"));
	g_autofree char *by_id = g_strdup_printf(".build-id/%.2s/%s.debug", id, id + 2);

	/* An exported function lies before this static one, and must not lend its name. */
	assert_string_equal(report(f, &record), "");
	install(f, "subject-other.so", "subject.debug");
	assert_string_equal(report(f, &record), "");

	const char *linked = install(f, "subject.debug", ".debug/subject.debug");

	assert_string_equal(report(f, &record), "inner");
	assert_int_equal(unlink(linked), 0);

	install(f, "subject.debug", by_id);
	g_setenv("TRACERD_SYMBOL_PATH", f->directory, TRUE);
	assert_string_equal(report(f, &record), "inner");
	assert_int_equal(unlink(path), 0);
	assert_string_equal(report(f, &record), "inner");
	assert_int_equal(f->warnings->len, 0);
	json_decref(record.note);
}

#define NOTE(id, start)                                               \
	("{\"build_id\": \"" id "\", \"bias\": 0, \"start\": " #start \
	 ", \"end\": 1, \"code_start\": 0, \"code_end\": 1}")

static void malformed_notes(void **state)
{
	static const char *const notes[] = {
		"", "[]", "{\"build_id\": \"ab\"}", NOTE("../..", 0), NOTE("ab", 2),
	};
	struct fixture *f = *state;
	const char *good = NOTE("ab", 0);

	assert_non_null(symbolizer_module(f->symbolizer, &(struct tracerd_mapping){.path = "/a"},
					  good, strlen(good)));
	for (size_t i = 0; i < G_N_ELEMENTS(notes); i++)
		assert_null(symbolizer_module(f->symbolizer,
					      &(struct tracerd_mapping){.path = "/a"}, notes[i],
					      strlen(notes[i])));
}

/* The build id survives most damage, so the damaged tables are really read. */
static void damaged_files(void **state)
{
	struct fixture *f = *state;
	const char *path = install(f, "subject.so", "a.so");
	struct record record = trace_and_unload(f, path);
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autofree char *bytes = NULL;
	unsigned still_named = 0;
	size_t size;

	assert_true(g_file_get_contents(path, &bytes, &size, NULL));
	for (int round = 0; round < 300; round++) {
		g_autofree char *copy = g_memdup2(bytes, size);
		g_autoptr(GArray) symbols = g_array_new(FALSE, FALSE, sizeof(struct symbol));

		for (int i = 0; i < 40; i++)
			copy[g_rand_int_range(random, 0, (int)size)] = (char)g_rand_int(random);
		forget(f);
		assert_true(g_file_set_contents_full(path, copy, (gssize)size, 0, 0600, NULL));
		still_named += strcmp(report(f, &record), "inner") == 0;
		module_lookup(f->module, SYMBOL_FUNCTION, "versioned", symbols);
		for (uint64_t at = record.pc; at < record.pc + 0x4000; at += 24)
			g_free(module_field_at(f->module, at));
	}
	assert_in_range(still_named, 1, 299);
	json_decref(record.note);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(replaced_file),
		FIXTURE_TEST(replaced_file_without_build_id),
		FIXTURE_TEST(file_replaced_while_loaded),
		FIXTURE_TEST(separate_debug_files),
		FIXTURE_TEST(malformed_notes),
		FIXTURE_TEST(damaged_files),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
