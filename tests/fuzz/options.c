/* What people type: option values and tracerd.conf. Also the one packet that a broker interprets.
 */
#include "common/escape.h"
#include "common/quantity.h"
#include "daemon/common/perf_event.h"
#include "daemon/root/config.h"
#include "tests/fuzz/fuzz.h"

static void check_value(bool (*parse)(const char *, uint64_t *, GError **), const char *text)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(GError) padded_error = NULL;
	g_autofree char *padded = g_strdup_printf("  %s ", text);
	uint64_t value = 0, padded_value = 0;
	bool parsed = parse(text, &value, &error);

	g_assert(parsed == !error);
	if (parsed && parse(padded, &padded_value, &padded_error))
		g_assert(value == padded_value);
}

static void check_count_round_trip(const char *text)
{
	uint64_t count, again;

	if (!parse_count(text, &count, NULL))
		return;

	g_autofree char *shown = format_count(count);

	g_assert(parse_count(shown, &again, NULL) && again == count);
}

static void check_escape(const char *text)
{
	g_autofree char *escaped = escape_text(text);

	g_assert(g_utf8_validate(escaped, -1, NULL));
	for (const char *each = escaped; *each; each++)
		g_assert(!g_ascii_iscntrl(*each));
}

static void check_config(const uint8_t *data, size_t size)
{
	g_autoptr(GError) error = NULL;
	struct config config = {0};

	if (config_parse((const char *)data, size, "file", &config, &error))
		g_assert(config.modes && config.connection_rate && config.trace_time_ns);
	else
		g_assert(g_str_has_prefix(error->message, "file") && config.modes == 0);
}

static void check_perf_event(const uint8_t *data, size_t size)
{
	struct perf_event_attr wanted = {0}, event;

	memcpy(&wanted, data, MIN(size, sizeof(wanted)));
	if (perf_event_build(&wanted, &event, NULL))
		g_assert(event.disabled && event.exclude_kernel && !event.inherit &&
			 !event.sigtrap && event.type != PERF_TYPE_TRACEPOINT &&
			 !(event.sample_type & PERF_SAMPLE_PHYS_ADDR));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = g_strndup((const char *)data, size);

	check_value(parse_count, text);
	check_value(parse_size, text);
	check_value(parse_duration, text);
	check_value(parse_address, text);
	check_count_round_trip(text);
	check_escape(text);
	check_config(data, size);
	check_perf_event(data, size);
	return 0;
}
