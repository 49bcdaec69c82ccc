#include "daemon/root/config.h"

#include "common/cleanup.h"
#include "common/lines.h"
#include "common/quantity.h"
#include "proto/request.h"

#include <fcntl.h>
#include <grp.h>
#include <ini.h>

#define MAX_FILE_SIZE (1 << 20)
#define ALL_MODES ((1U << MODE_COUNT) - 1)

struct parser {
	struct config config;
	char **lines;
	int line; /* how many inih has taken */
	GHashTable *seen;
	GError *error;
	int error_line;
};

static const char *const resource_names[RESOURCE_COUNT] = {"connections", "traces", "threads",
							   "memory"};

const char *resource_name(enum resource resource)
{
	return resource_names[resource];
}

static uint64_t percent_of_memory(uint64_t percent)
{
	return (uint64_t)sysconf(_SC_PHYS_PAGES) * percent / 100 * sysconf(_SC_PAGESIZE);
}

struct config config_defaults(void)
{
	return (struct config){
		.modes = ALL_MODES,
		.yama_broker = true,
		.perf_broker = true,
		.per_user = {512, 256, 8192, percent_of_memory(25)},
		.total = {4096, 1024, 32768, percent_of_memory(50)},
		.connection_rate = 512,
		.trace_time_ns = UINT64_MAX,
	};
}

static bool is_one_of(const char *value, const char *words)
{
	g_autofree char *lower = g_ascii_strdown(value, -1);
	g_auto(GStrv) list = g_strsplit(words, " ", -1);

	return g_strv_contains((const char *const *)list, lower);
}

static bool parse_switch(const char *value, bool *on, GError **error)
{
	*on = is_one_of(value, "yes true on 1");
	return *on || is_one_of(value, "no false off 0") ||
	       fail(error, ERROR_USAGE, "\"%s\" is neither yes nor no", value);
}

static bool parse_memory(const char *value, uint64_t *bytes, GError **error)
{
	if (!g_str_has_suffix(value, "%"))
		return parse_size(value, bytes, error);

	g_autofree char *number = g_strndup(value, strlen(value) - 1);
	uint64_t percent;

	if (!parse_count(number, &percent, error))
		return false;
	*bytes = percent_of_memory(percent);
	return percent <= 100 || fail(error, ERROR_USAGE, "\"%s\" is more than all memory", value);
}

static bool parse_limit(const char *value, bool (*parse)(const char *, uint64_t *, GError **),
			uint64_t *limit, GError **error)
{
	if (is_one_of(value, "unlimited infinity")) {
		*limit = UINT64_MAX;
		return true;
	}
	return parse(value, limit, error) &&
	       (*limit > 0 || fail(error, ERROR_USAGE,
				   "0 would allow nothing; for no limit write \"unlimited\""));
}

static bool add_mode(struct config *config, const char *name, GError **error)
{
	enum trace_mode mode;

	if (!trace_mode_from_name(name, &mode))
		return fail(error, ERROR_USAGE,
			    "\"%s\" is not one of exact, step, sample, watch and faults", name);
	config->modes |= 1U << mode;
	return true;
}

static bool add_group(struct config *config, const char *name, GError **error)
{
	const struct group *group = getgrnam(name);
	guint64 gid = group ? group->gr_gid : 0;

	if (!group && !g_ascii_string_to_unsigned(name, 10, 0, UINT32_MAX - 1, &gid, NULL))
		return fail(error, ERROR_USAGE, "there is no group \"%s\"", name);
	if (config->group_count == MAX_ALLOWED_GROUPS)
		return fail(error, ERROR_USAGE, "more than %d groups", MAX_ALLOWED_GROUPS);
	config->groups[config->group_count++] = gid;
	return true;
}

/* An empty list is a mistake: read as "nobody" or as "everybody", it would surprise someone. */
static bool parse_list(const char *value, bool (*add)(struct config *, const char *, GError **),
		       struct config *config, GError **error)
{
	g_auto(GStrv) words = g_strsplit_set(value, ", \t", -1);
	bool any = false;

	for (char **word = words; *word; word++) {
		if (**word && !add(config, *word, error))
			return false;
		any |= **word != '\0';
	}
	return any || fail(error, ERROR_USAGE, "the list is empty; to allow all, remove the line");
}

static bool set_resource(struct config *config, const char *key, const char *value, GError **error)
{
	for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
		g_autofree char *total = g_strconcat("limits.", resource_name(resource), NULL);
		g_autofree char *per_user = g_strconcat(total, "_per_user", NULL);
		uint64_t *limit = g_str_equal(key, total)      ? &config->total[resource]
				  : g_str_equal(key, per_user) ? &config->per_user[resource]
							       : NULL;

		if (limit)
			return parse_limit(value,
					   resource == RESOURCE_MEMORY ? parse_memory : parse_count,
					   limit, error);
	}
	return fail(error, ERROR_USAGE, "there is no such setting; see tracerd.conf(5)");
}

static bool set(struct config *config, const char *key, const char *value, GError **error)
{
	if (g_str_equal(key, "access.groups"))
		return parse_list(value, add_group, config, error);
	if (g_str_equal(key, "access.modes")) {
		config->modes = 0;
		return parse_list(value, add_mode, config, error);
	}
	if (g_str_equal(key, "broker.yama"))
		return parse_switch(value, &config->yama_broker, error);
	if (g_str_equal(key, "broker.perf"))
		return parse_switch(value, &config->perf_broker, error);
	if (g_str_equal(key, "limits.connection_rate"))
		return parse_limit(value, parse_count, &config->connection_rate, error);
	if (g_str_equal(key, "limits.trace_time"))
		return parse_limit(value, parse_duration, &config->trace_time_ns, error);
	return set_resource(config, key, value, error);
}

/* inih leaves quotes and a trailing # comment in the value. */
static char *bare_value(const char *value)
{
	g_autofree char *text = g_strndup(value, strcspn(value, "#"));
	size_t length = strlen(g_strstrip(text));

	if (length >= 2 && strchr("\"'", text[0]) && text[length - 1] == text[0])
		return g_strstrip(g_strndup(text + 1, length - 2));
	return g_steal_pointer(&text);
}

static int on_setting(void *context, const char *section, const char *name, const char *raw_value)
{
	struct parser *parser = context;
	g_autofree char *bare_section = g_strstrip(g_strdup(section));
	g_autofree char *path = g_strdup_printf("%s.%s", bare_section, name);
	g_autofree char *value = bare_value(raw_value);
	char *key = g_strdelimit(g_ascii_strdown(path, -1), "-", '_');

	if (!g_hash_table_add(parser->seen, key))
		fail(&parser->error, ERROR_USAGE, "it is already set above");
	else if (set(&parser->config, key, value, &parser->error))
		return true;
	g_prefix_error(&parser->error, "%s in [%s]: ", name, bare_section);
	parser->error_line = parser->line;
	return false;
}

/* Counts lines, and strips the indentation that inih would take for a continued value. */
static char *next_line(char *buffer, int size, void *context)
{
	struct parser *parser = context;
	char *line = parser->error ? NULL : parser->lines[parser->line];

	if (!line)
		return NULL;
	parser->line++;
	if (strchr("#;", *g_strstrip(line)))
		*line = '\0';
	if (g_strlcpy(buffer, line, size) < (size_t)size)
		return buffer;
	fail(&parser->error, ERROR_USAGE, "the line is longer than %d bytes", size - 1);
	parser->error_line = parser->line;
	return NULL;
}

bool config_parse(const char *text, size_t size, const char *name, struct config *config,
		  GError **error)
{
	g_auto(GStrv) lines = lines_from_bytes(text, size, error);

	if (!lines) {
		g_prefix_error(error, "%s is ", name);
		return false;
	}

	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct parser parser = {.config = config_defaults(), .lines = lines, .seen = seen};
	int bad_line = ini_parse_stream(next_line, &parser, on_setting, &parser);
	g_autoptr(GError) cause = parser.error;

	if (bad_line && bad_line != parser.error_line)
		return fail(error, ERROR_USAGE, "%s:%d: expected \"[section]\" or \"name = value\"",
			    name, bad_line);
	if (cause)
		return fail(error, ERROR_USAGE, "%s:%d: %s", name, parser.error_line,
			    cause->message);
	*config = parser.config;
	return true;
}

bool config_load(const char *path, bool must_exist, struct config *config, GError **error)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0 && errno == ENOENT && !must_exist) {
		*config = config_defaults();
		return true;
	}

	g_autoptr(GString) text = g_string_sized_new(MAX_FILE_SIZE + 1);
	ssize_t size = fd < 0 ? -1 : read(fd, text->str, MAX_FILE_SIZE + 1);

	if (size < 0)
		return fail_errno(error, "cannot read %s", path);
	if (size > MAX_FILE_SIZE)
		return fail(error, ERROR_USAGE, "%s is larger than 1 MiB", path);
	return config_parse(text->str, size, path, config, error);
}
