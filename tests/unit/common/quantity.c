#include "common/quantity.h"

#include <setjmp.h>

#include <cmocka.h>

typedef bool parser(const char *text, uint64_t *value, GError **error);

struct example {
	const char *text;
	uint64_t value;
};

static void expect_values(parser *parse, const struct example *examples)
{
	for (; examples->text; examples++) {
		uint64_t value = 7;

		if (!parse(examples->text, &value, NULL))
			fail_msg("'%s' was refused", examples->text);
		assert_int_equal(value, examples->value);
	}
}

static void expect_refusals(parser *parse, const char *reason, const char *const *texts)
{
	for (; *texts; texts++) {
		g_autoptr(GError) error = NULL;
		uint64_t value = 7;

		if (parse(*texts, &value, &error))
			fail_msg("'%s' was accepted", *texts);
		assert_int_equal(value, 7);
		assert_int_equal(error->code, ERROR_USAGE);
		assert_non_null(strstr(error->message, *texts));
		assert_non_null(strstr(error->message, reason));
	}
}

static void counts(G_GNUC_UNUSED void **state)
{
	expect_values(parse_count, (struct example[]){
					   {"0", 0},
					   {"010", 10},
					   {"10k", 10240},
					   {" 2 M\r\n", 2097152},
					   {"1.5G", 1610612736},
					   {".5k", 512},
					   {"1.1K", 1126},
					   {"3t", 3298534883328},
					   {"90000000000", 90000000000},
					   {"9007199254740993", 9007199254740993},
					   {"18446744073709551615", UINT64_MAX},
					   {"15.5E", UINT64_C(31) << 59},
					   {"1e9", 1000000000},
					   {"2.5E+3", 2500},
					   {"1_000", 1000},
					   {"1,000,000", 1000000},
					   {"0X10", 16},
					   {0},
				   });
	expect_refusals(parse_count, "not a count",
			(const char *[]){"", " ", "-1", "k", ".", "1,5G", "1 2", "1kk", "1B", "ten",
					 "1.2.3", NULL});
	expect_refusals(parse_count, "too large",
			(const char *[]){"18446744073709551616", "16E", "17179869184G", "1e20",
					 "1e99999999999999999999", "0x10000000000000000",
					 "340282366920938463463374607431768211457", NULL});
	expect_refusals(parse_count, "whole", (const char *[]){"1.5", "0.0001k", NULL});
}

static void sizes(G_GNUC_UNUSED void **state)
{
	expect_values(
		parse_size,
		(struct example[]){
			{"512B", 512}, {"64kb", 65536}, {"64 KiB", 65536}, {"1Mi", 1048576}, {0}});
	expect_refusals(parse_size, "not a size", (const char *[]){"1iB", "1 BB", "MB", NULL});
}

static void durations(G_GNUC_UNUSED void **state)
{
	expect_values(parse_duration, (struct example[]){
					      {"500ms", 500000000},
					      {"1.5", 1500000000},
					      {" 10 S ", 10000000000},
					      {"5m", 300000000000},
					      {"1h 30min", 5400000000000},
					      {"2 days", 172800000000000},
					      {"0.001us", 1},
					      {0},
				      });
	expect_refusals(parse_duration, "not a time",
			(const char *[]){"", "s", "-1s", "5x", "1h30", "1s!", NULL});
	expect_refusals(parse_duration, "too long",
			(const char *[]){"213504d", "200000d200000d", NULL});
}

static void addresses(G_GNUC_UNUSED void **state)
{
	expect_values(parse_address, (struct example[]){{" 0X7fFF ", 0x7fff},
							{"4096", 4096},
							{"0xffffffffff600400", 0xffffffffff600400},
							{0}});
	expect_refusals(parse_address, "not a number",
			(const char *[]){"", "0x", "7fff", "-1", "0x-1", "0x0x1", NULL});
}

static void expect_text(char *text, const char *expected)
{
	assert_string_equal(text, expected);
	g_free(text);
}

static void formats(G_GNUC_UNUSED void **state)
{
	expect_text(format_count(999), "999");
	expect_text(format_count(100000), "100,000");
	expect_text(format_count(UINT64_MAX), "18,446,744,073,709,551,615");
	expect_text(format_size(1023), "1023 B");
	expect_text(format_size(1536), "1.5 KiB");
	expect_text(format_size(1048575), "1.0 MiB");
	expect_text(format_size(UINT64_MAX), "16.0 EiB");
	expect_text(format_duration(20000000), "20 ms");
	expect_text(format_duration(1250000000), "1.25 s");
	expect_text(format_duration(3720000000000), "1 h 2 min");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(counts),    cmocka_unit_test(sizes),	cmocka_unit_test(durations),
		cmocka_unit_test(addresses), cmocka_unit_test(formats),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
