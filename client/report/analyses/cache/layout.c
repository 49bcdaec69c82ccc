#include "client/report/analyses/cache/layout.h"

#include "client/common/json.h"
#include "client/common/text.h"
#include "common/quantity.h"

#define SHARED_BY_ALL UINT32_MAX
#define MAX_ENTRIES (UINT64_C(1) << 31)

const char *const level_names[LEVEL_COUNT] = {"L1I", "L1D",  "L2",   "L3",
					      "L4",  "ITLB", "DTLB", "STLB"};

/* For a machine that does not say. */
static const struct unit common_units[] = {
	{LEVEL_L1I, POLICY_LRU, 32 << 10, 8}, {LEVEL_L1D, POLICY_LRU, 32 << 10, 8},
	{LEVEL_L2, POLICY_LRU, 1 << 20, 16},  {LEVEL_L3, POLICY_LRU, 32 << 20, 16},
	{LEVEL_ITLB, POLICY_LRU, 128, 8},     {LEVEL_DTLB, POLICY_LRU, 64, 4},
	{LEVEL_STLB, POLICY_LRU, 1536, 12},
};

static struct layout_core *core_at(const struct layout *layout, uint32_t core)
{
	return &g_array_index(layout->cores, struct layout_core, core);
}

const struct unit *layout_unit(const struct layout *layout, uint32_t core, enum level level)
{
	uint32_t position = core_at(layout, core)->units[level];

	return position == LAYOUT_NO_UNIT ? NULL
					  : &g_array_index(layout->units, struct unit, position);
}

const struct unit *layout_last_level(const struct layout *layout)
{
	enum level level = LEVEL_L4;

	while (level > LEVEL_L1D && !layout_unit(layout, 0, level))
		level--;
	return layout_unit(layout, 0, level);
}

uint64_t layout_entries(const struct layout *layout, const struct unit *unit)
{
	return level_is_tlb(unit->level) ? unit->size : unit->size / layout->line_size;
}

uint32_t layout_ways(const struct layout *layout, const struct unit *unit)
{
	return unit->ways ? unit->ways : layout_entries(layout, unit);
}

uint32_t layout_sharers(const struct layout *layout, enum level level)
{
	uint32_t sharers = 0;

	for (uint32_t i = 0; i < layout->cores->len; i++)
		sharers += core_at(layout, i)->units[level] == core_at(layout, 0)->units[level];
	return sharers;
}

static void add_core(struct layout *layout, uint32_t cpu)
{
	struct layout_core core = {.cpu = cpu};

	memset(core.units, 0xff, sizeof(core.units));
	g_array_append_val(layout->cores, core);
}

/* Gives each run of `sharers` cores a unit like this one. */
static void deal_units(struct layout *layout, struct unit unit, uint32_t sharers)
{
	for (uint32_t i = 0; i < layout->cores->len; i++) {
		if (i % sharers == 0)
			g_array_append_val(layout->units, unit);
		core_at(layout, i)->units[unit.level] = layout->units->len - 1;
	}
}

static int compare_cpus(const void *a, const void *b)
{
	return COMPARE(((const struct layout_core *)a)->cpu, ((const struct layout_core *)b)->cpu);
}

static bool is_for_code(const json_t *json)
{
	return g_str_equal(json_text_at(json, "type"), "instruction");
}

static void add_machine_cache(struct layout *layout, const json_t *json)
{
	uint64_t level = json_count_at(json, "level");
	struct unit unit = {
		.level = is_for_code(json) ? LEVEL_L1I : LEVEL_L1I + level,
		.size = json_count_at(json, "size"),
		.ways = json_count_at(json, "ways"),
	};

	if (level < 1 || level > (is_for_code(json) ? 1 : 4) || !unit.size)
		return;
	FOR_EACH_JSON (list, json_object_get(json, "cpus")) {
		g_autoptr(GArray) cpus = id_list_parse(json_string_value(list), NULL);

		g_array_append_val(layout->units, unit);
		for (size_t i = 0; cpus && i < cpus->len; i++) {
			struct layout_core key = {.cpu = g_array_index(cpus, uint32_t, i)};
			guint core;

			if (g_array_binary_search(layout->cores, &key, compare_cpus, &core))
				core_at(layout, core)->units[unit.level] = layout->units->len - 1;
		}
	}
}

static void add_machine_tlb(struct layout *layout, const json_t *json)
{
	struct unit unit = {.size = json_count_at(json, "entries"),
			    .ways = json_count_at(json, "ways")};

	if (json_count_at(json, "level") == 1)
		unit.level = is_for_code(json) ? LEVEL_ITLB : LEVEL_DTLB;
	else if (!is_for_code(json))
		unit.level = LEVEL_STLB;
	else
		return;
	if (unit.size && unit.ways && unit.size % unit.ways == 0)
		deal_units(layout, unit, 1);
}

/* So that two threads get two physical cores, however the kernel numbers hyperthreads. */
static void put_siblings_last(struct layout *layout)
{
	GArray *waiting = layout->cores;

	layout->cores = SCOPE_ARRAY(struct layout_core);
	while (waiting->len) {
		g_autofree bool *taken =
			memory_zeroed(layout->units->len, sizeof(bool), "the cores");
		size_t kept = 0;

		for (size_t i = 0; i < waiting->len; i++) {
			struct layout_core core = g_array_index(waiting, struct layout_core, i);

			if (taken[core.units[LEVEL_L1D]])
				g_array_index(waiting, struct layout_core, kept++) = core;
			else
				g_array_append_val(layout->cores, core);
			taken[core.units[LEVEL_L1D]] = true;
		}
		g_array_set_size(waiting, kept);
	}
}

struct layout *layout_new(const struct topology *topology, uint64_t line_size, uint64_t page_size)
{
	struct layout *layout = SCOPE_NEW(struct layout, 1);
	const json_t *json = topology ? topology->json : NULL;

	*layout = (struct layout){
		.units = SCOPE_ARRAY(struct unit),
		.cores = SCOPE_ARRAY(struct layout_core),
		.line_size = line_size,
		.page_size = page_size,
		.invalidate = true,
	};
	for (size_t i = 0; i < (topology ? topology->cpus->len : 1); i++)
		add_core(layout, topology ? g_array_index(topology->cpus, uint32_t, i) : 0);
	FOR_EACH_JSON (entry, json_object_get(json, "caches"))
		add_machine_cache(layout, entry);
	for (uint32_t i = 0; i < layout->cores->len; i++)
		layout->assumed |= !layout_unit(layout, i, LEVEL_L1D);
	for (size_t i = 0; i < G_N_ELEMENTS(common_units); i++)
		if (layout->assumed || level_is_tlb(common_units[i].level))
			deal_units(layout, common_units[i],
				   common_units[i].level == LEVEL_L3 ? SHARED_BY_ALL : 1);
	FOR_EACH_JSON (entry, json_object_get(json, "tlbs"))
		add_machine_tlb(layout, entry);
	put_siblings_last(layout);
	return layout;
}

struct layout *layout_of_trace(const json_t *header, const struct topology *topology,
			       uint64_t line_size, uint64_t page_size)
{
	if (!topology || !json_array_size(json_at(topology->json, "caches")))
		topology =
			OWNED(topology_from_json(json_at(header, "topology"), NULL), topology_free);
	return layout_new(topology, line_size, page_size);
}

void layout_set_cores(struct layout *layout, uint32_t count)
{
	struct layout_core first = *core_at(layout, 0);
	bool shared[LEVEL_COUNT];

	/* A machine with one core shows no sharing, so levels beyond L2 always count as shared. */
	for (enum level level = 0; level < LEVEL_COUNT; level++)
		shared[level] = level == LEVEL_L3 || level == LEVEL_L4 ||
				layout_sharers(layout, level) > layout_sharers(layout, LEVEL_L1D);
	g_array_set_size(layout->cores, 0);
	for (uint32_t i = 0; i < count; i++)
		add_core(layout, i);
	for (enum level level = 0; level < LEVEL_COUNT; level++)
		if (first.units[level] != LAYOUT_NO_UNIT)
			deal_units(layout,
				   g_array_index(layout->units, struct unit, first.units[level]),
				   shared[level] ? SHARED_BY_ALL : 1);
}

bool layout_set_policy(struct layout *layout, const char *name, GError **error)
{
	enum policy policy = find_word(name, policy_names, POLICY_COUNT);

	if (policy == POLICY_COUNT)
		return fail(error, ERROR_USAGE, "'%s' is not lru, fifo, lfu, srrip or random",
			    name);
	FOR_EACH (struct unit, unit, layout->units)
		unit->policy = policy;
	return true;
}

static bool parse_positive(const char *text, uint32_t *number)
{
	guint64 value = 0;

	g_ascii_string_to_unsigned(text, 10, 1, UINT32_MAX, &value, NULL);
	*number = value;
	return value;
}

static bool parse_word(const char *word, struct unit *unit, uint32_t *sharers, GError **error)
{
	enum policy policy = find_word(word, policy_names, POLICY_COUNT);

	if (policy < POLICY_COUNT)
		unit->policy = policy;
	else if (!strcmp(word, "private"))
		*sharers = 1;
	else if (!strcmp(word, "shared"))
		*sharers = SHARED_BY_ALL;
	else if (!strcmp(word, "full"))
		unit->ways = 0;
	else if (g_str_has_prefix(word, "shared=") ? !parse_positive(strchr(word, '=') + 1, sharers)
						   : !parse_positive(word, &unit->ways))
		return fail(error, ERROR_USAGE,
			    "'%s' is not a number of ways, full, private, shared, shared=CORES, "
			    "lru, fifo, lfu, srrip or random",
			    word);
	return true;
}

static bool change_level(struct layout *layout, enum level level, char **words, GError **error)
{
	uint32_t old = core_at(layout, 0)->units[level];
	struct unit unit = {.level = level, .ways = 16};
	uint32_t sharers = level == LEVEL_L3 || level == LEVEL_L4 ? SHARED_BY_ALL : 1;

	if (old != LAYOUT_NO_UNIT) {
		unit = g_array_index(layout->units, struct unit, old);
		sharers = 0; /* as they are */
	}
	if (!strcmp(g_strstrip(words[0]), "none")) {
		for (uint32_t i = 0; i < layout->cores->len; i++)
			core_at(layout, i)->units[level] = LAYOUT_NO_UNIT;
		return level != LEVEL_L1D || fail(error, ERROR_USAGE, "L1D cannot be left out");
	}
	if (!parse_size(words[0], &unit.size, error))
		return false;
	for (char **word = words + 1; *word; word++)
		if (!parse_word(g_strstrip(*word), &unit, &sharers, error))
			return false;
	if (sharers)
		deal_units(layout, unit, sharers);
	FOR_EACH (struct unit, other, layout->units)
		if (other->level == level)
			*other = unit;
	return true;
}

bool layout_change(struct layout *layout, const char *change, GError **error)
{
	g_autofree char *lower = g_ascii_strdown(change, -1);
	g_auto(GStrv) halves = g_strsplit(lower, "=", 2);

	if (g_strv_length(halves) != 2 || !*halves[1])
		return fail(error, ERROR_USAGE, "it must look like L1D=48K,12");

	enum level level = find_word(halves[0], level_names, LEVEL_COUNT);
	g_auto(GStrv) words = g_strsplit(halves[1], ",", -1);

	if (level == LEVEL_COUNT)
		return fail(error, ERROR_USAGE,
			    "the levels are L1I, L1D, L2, L3, L4, ITLB, DTLB and STLB");
	return change_level(layout, level, words, error);
}

static bool check_unit(const struct layout *layout, const struct unit *unit, GError **error)
{
	const char *name = level_names[unit->level];
	uint64_t entries = layout_entries(layout, unit);

	if (entries > MAX_ENTRIES)
		return fail(error, ERROR_USAGE, "%s has more than 2^31 entries", name);
	if (level_is_tlb(unit->level) && (!entries || entries % layout_ways(layout, unit)))
		return fail(error, ERROR_USAGE, "%s: %lu entries do not make whole sets of %u ways",
			    name, entries, unit->ways);
	if (!level_is_tlb(unit->level) &&
	    (!entries || unit->size % (layout_ways(layout, unit) * layout->line_size)))
		return fail(error, ERROR_USAGE,
			    "%s: %lu bytes do not make whole sets of %u lines of %lu bytes", name,
			    unit->size, MAX(unit->ways, 1), layout->line_size);
	return true;
}

bool layout_check(const struct layout *layout, GError **error)
{
	for (uint32_t core = 0; core < layout->cores->len; core++) {
		for (enum level level = 0; level < LEVEL_COUNT; level++) {
			const struct unit *unit = layout_unit(layout, core, level);

			if (unit && !check_unit(layout, unit, error))
				return false;
		}
	}
	return true;
}
