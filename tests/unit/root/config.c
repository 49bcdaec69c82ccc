#include "tests/unit/support.h"

#include "daemon/root/config.h"
#include "proto/request.h"

static const char *example_path;

static struct config parse(const char *text)
{
	g_autoptr(GError) error = NULL;
	struct config config = {0};

	config_parse(text, strlen(text), "file", &config, &error);
	assert_string_equal(error ? error->message : "", "");
	return config;
}

static void assert_same(const struct config *one, const struct config *other)
{
	assert_int_equal(one->group_count, other->group_count);
	assert_int_equal(one->modes, other->modes);
	assert_int_equal(one->yama_broker, other->yama_broker);
	assert_int_equal(one->perf_broker, other->perf_broker);
	assert_memory_equal(one->per_user, other->per_user, sizeof(one->per_user));
	assert_memory_equal(one->total, other->total, sizeof(one->total));
	assert_int_equal(one->connection_rate, other->connection_rate);
	assert_int_equal(one->trace_time_ns, other->trace_time_ns);
}

TEST(reads_every_kind_of_value)
{
	struct config config = parse("[access]\ngroups = root, 4242\nmodes = step watch\n"
				     "[broker]\nyama = no\n[limits]\nmemory_per_user = 1.5G\n"
				     "traces = unlimited\nthreads = 2k\ntrace_time = 2m\n");

	assert_int_equal(config.group_count, 2);
	assert_int_equal(config.groups[0], 0);
	assert_int_equal(config.groups[1], 4242);
	assert_int_equal(config.modes, 1 << MODE_STEP | 1 << MODE_WATCH);
	assert_false(config.yama_broker);
	assert_true(config.perf_broker);
	assert_int_equal(config.per_user[RESOURCE_MEMORY], 1610612736);
	assert_int_equal(config.total[RESOURCE_TRACES], UINT64_MAX);
	assert_int_equal(config.total[RESOURCE_THREADS], 2048);
	assert_int_equal(config.trace_time_ns, 120000000000);
}

TEST(reads_files_as_people_save_them)
{
	static const char *const texts[] = {
		"\xef\xbb\xbf[limits]\r\ntraces = 7\r\ntraces_per_user = 3\r\n",
		"[limits]\rtraces = 7\rtraces_per_user = 3",
		"[ Limits ]\n  TRACES=7 ; seven\n\tTraces-Per-User: '3' # three\n",
		"[limits]\n\ntraces\xc2\xa0= \"7\"\n# traces = 9\ntraces_per_user = 3 \n\n",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
		struct config config = parse(texts[i]);

		assert_int_equal(config.total[RESOURCE_TRACES], 7);
		assert_int_equal(config.per_user[RESOURCE_TRACES], 3);
	}
}

TEST(a_mistake_names_its_line_and_changes_nothing)
{
	static const char *const cases[][2] = {
		{"[limits]\ntraces = 1\ntracez = 1\n",
		 "file:3: tracez in [limits]: there is no such"},
		{"traces = 1\n", "file:1: traces in []"},
		{"[limits]\n\ntraces = many\n", "file:3: traces"},
		{"[limits]\ntraces = 0\n", "file:2: traces in [limits]: 0 would allow nothing"},
		{"[limits]\ntraces = 1\nTraces = 2\n", "file:3: Traces in [limits]: it is already"},
		{"[limits]\nmemory = 101%\n", "more than all memory"},
		{"[limits\ntraces = 1\n", "file:1: expected"},
		{"[limits]\ntraces\n", "file:2: expected"},
		{"[access]\ngroups =\n", "file:2: groups in [access]: the list is empty"},
		{"[access]\ngroups = no-such-group\n", "no group \"no-such-group\""},
		{"[access]\nmodes = exact, fast\n", "\"fast\" is not one of"},
		{"[broker]\nyama = maybe\n", "neither yes nor no"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct config config = {.connection_rate = 77};
		GError *error = NULL;

		assert_false(
			config_parse(cases[i][0], strlen(cases[i][0]), "file", &config, &error));
		assert_error(&error, cases[i][1]);
		assert_int_equal(config.connection_rate, 77);
	}
}

TEST(a_long_line_is_never_cut)
{
	g_autofree char *digits = g_strnfill(100000, '1');
	g_autofree char *text = g_strdup_printf("# %s\n[access]\ngroups = %s\n", digits, digits);
	struct config config;
	GError *error = NULL;

	assert_false(config_parse(text, strlen(text), "file", &config, &error));
	assert_error(&error, "file:3: ");
}

TEST(only_the_default_file_may_be_missing)
{
	struct config config = {0}, defaults = config_defaults();
	GError *error = NULL;

	assert_false(config_load("/nonexistent", true, &config, &error));
	assert_error(&error, "cannot read /nonexistent");
	assert_true(config_load("/nonexistent", false, &config, NULL));
	assert_same(&config, &defaults);
}

TEST(the_example_shows_the_defaults)
{
	g_autoptr(GRegex) comment =
		g_regex_new("^#(?=[a-z])(?!groups)", G_REGEX_MULTILINE, 0, NULL);
	g_autofree char *example = NULL;

	assert_true(g_file_get_contents(example_path, &example, NULL, NULL));

	g_autofree char *enabled = g_regex_replace(comment, example, -1, 0, "", 0, NULL);
	struct config shown = parse(enabled), defaults = config_defaults();

	assert_non_null(strstr(enabled, "\ntrace_time = "));
	assert_same(&shown, &defaults);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_every_kind_of_value),
		cmocka_unit_test(reads_files_as_people_save_them),
		cmocka_unit_test(a_mistake_names_its_line_and_changes_nothing),
		cmocka_unit_test(a_long_line_is_never_cut),
		cmocka_unit_test(only_the_default_file_may_be_missing),
		cmocka_unit_test(the_example_shows_the_defaults),
	};

	example_path = argv[argc - 1];
	return cmocka_run_group_tests(tests, NULL, NULL);
}
