/* From names to addresses. */
#include "client/symbols/names.h"
#include "client/symbols/table.h"

#include <inttypes.h>

#define MAX_SUGGESTIONS 5
#define MAX_CANDIDATES 8

/* Splits "FILE:name" at its single colon. Returns the name; *place is NULL without one. */
static const char *split_place(const char *text, char **place)
{
	*place = NULL;
	for (const char *at = strchr(text, ':'); at; at = strchr(at + strspn(at, ":"), ':')) {
		if (at[1] != ':' && !memchr(text, '[', at - text)) {
			*place = g_strstrip(g_strndup(text, at - text));
			return at + 1;
		}
	}
	return text;
}

static bool ends_with_path(const char *path, const char *tail)
{
	size_t before = strlen(path) - strlen(tail);

	return g_str_has_suffix(path, tail) && (before == 0 || path[before - 1] == '/');
}

/* "libm" and "libm.so" stand for libm.so.6. */
static bool names_module(const char *place, const struct module *module)
{
	const char *name = module_name(module);

	return ends_with_path(module->path, place) ||
	       (g_str_has_prefix(name, place) && name[strlen(place)] == '.');
}

static bool is_in_place(struct module *module, enum symbol_kind kind,
			const struct table_entry *entry, const char *place)
{
	if (!place || names_module(place, module))
		return true;
	if (entry->file &&
	    (ends_with_path(entry->file, place) || ends_with_path(place, entry->file)))
		return true;

	const char *file = image_source_file(module->image, kind, entry->address);

	return file && ends_with_path(file, place);
}

static void append_distinct(GArray *symbols, const struct symbol *symbol)
{
	FOR_EACH (struct symbol, other, symbols) {
		if (other->address == symbol->address && other->module == symbol->module) {
			other->size = MAX(other->size, symbol->size);
			return;
		}
	}
	g_array_append_val(symbols, *symbol);
}

static void append_entry(struct module *module, enum symbol_kind kind, struct table_entry *entry,
			 GArray *symbols)
{
	struct symbol symbol = entry_symbol(module, kind, entry), known;

	if (!entry->is_ifunc) {
		append_distinct(symbols, &symbol);
		return;
	}

	g_autoptr(GArray) targets = g_array_new(FALSE, FALSE, sizeof(uint64_t));

	image_ifunc_targets(module->image, entry->address, entry->size, targets);
	for (unsigned i = 0; i < targets->len; i++) {
		symbol.address = module->bias + g_array_index(targets, uint64_t, i);
		symbol.size = module_function_at(module, symbol.address, &known) ? known.size : 0;
		append_distinct(symbols, &symbol);
	}
}

bool module_lists_symbol(struct module *module, const char *name, bool is_defined)
{
	Elf *elf = image_elf(module->image);
	GElf_Shdr header;
	GElf_Sym symbol;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) ||
		    (header.sh_type != SHT_DYNSYM && header.sh_type != SHT_SYMTAB))
			continue;

		Elf_Data *data = elf_getdata(section, NULL);

		for (int i = 0; gelf_getsym(data, i, &symbol); i++)
			if ((symbol.st_shndx != SHN_UNDEF) == is_defined &&
			    g_strcmp0(elf_strptr(elf, header.sh_link, symbol.st_name), name) == 0)
				return true;
	}
	return false;
}

void module_lookup(struct module *module, enum symbol_kind kind, const char *name, GArray *symbols)
{
	if (!module)
		return;

	g_autoptr(GPtrArray) found = g_ptr_array_new();
	g_autofree char *place = NULL;
	g_auto(NameQuery) query = {0};
	GArray *entries = image_table(module->image)->entries[kind];
	enum name_match best = MATCH_UNQUALIFIED;

	name_query_init(&query, split_place(name, &place));
	FOR_EACH (struct table_entry, entry, entries) {
		enum name_match match = name_query_match(&query, entry->raw_name, kind);

		/* Only DWARF has the name of a Fortran program. */
		if (!match && g_str_equal(entry->raw_name, "MAIN__") &&
		    !g_ascii_strcasecmp(entry_symbol(module, kind, entry).name, query.packed))
			match = MATCH_UNQUALIFIED;
		/* "malloc" is libc's function, never some allocator::malloc beside it. */
		if (match < best || entry->is_stub || is_cold_part(entry->raw_name) ||
		    !is_in_place(module, kind, entry, place))
			continue;
		if (match > best)
			g_ptr_array_set_size(found, 0);
		best = match;
		g_ptr_array_add(found, entry);
	}
	for (unsigned i = 0; i < found->len; i++)
		append_entry(module, kind, found->pdata[i], symbols);
}

void module_each_function(struct module *module,
			  void (*visit)(void *context, const char *name, uint64_t address),
			  void *context)
{
	const GArray *entries =
		module ? image_table(module->image)->entries[SYMBOL_FUNCTION] : NULL;
	g_autoptr(GArray) targets = g_array_new(FALSE, FALSE, sizeof(uint64_t));

	for (unsigned i = 0; entries && i < entries->len; i++) {
		const struct table_entry *entry = &g_array_index(entries, struct table_entry, i);

		if (!entry->is_stub && !entry->is_ifunc)
			visit(context, entry->raw_name, module->bias + entry->address);
		if (!entry->is_ifunc)
			continue;
		g_array_set_size(targets, 0);
		image_ifunc_targets(module->image, entry->address, entry->size, targets);
		FOR_EACH (const uint64_t, target, targets)
			visit(context, entry->raw_name, module->bias + *target);
	}
}

struct naming {
	GHashTable *names;
	uint64_t bias;
};

static void add_name(void *context, const char *name, uint64_t address)
{
	const struct naming *naming = context;
	GSList *names = g_hash_table_lookup(naming->names, KEY(address - naming->bias));

	g_hash_table_steal(naming->names, KEY(address - naming->bias));
	g_hash_table_insert(naming->names, KEY(address - naming->bias),
			    g_slist_prepend(names, (void *)name));
}

const GSList *module_function_names(struct module *module, uint64_t address)
{
	if (!module)
		return NULL;

	struct naming naming = {image_part(module->image, G_STRFUNC), module->bias};

	if (!naming.names) {
		naming.names = image_set_part(
			module->image, G_STRFUNC,
			g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_slist_free),
			g_hash_table_unref);
		module_each_function(module, add_name, &naming);
	}
	return g_hash_table_lookup(naming.names, KEY(address - module->bias));
}

void module_set_lookup(const struct module_set *set, enum symbol_kind kind, const char *name,
		       GArray *symbols)
{
	unsigned before = symbols->len;

	for (size_t i = 0; i < module_set_count(set); i++)
		if (module_is_program(module_set_at(set, i)))
			module_lookup(module_set_at(set, i), kind, name, symbols);
	if (symbols->len > before)
		return;
	for (size_t i = 0; i < module_set_count(set); i++)
		if (!module_is_program(module_set_at(set, i)))
			module_lookup(module_set_at(set, i), kind, name, symbols);
}

struct suggestion {
	unsigned rank;
	const char *name;
};

static int compare_suggestions(const void *left, const void *right)
{
	const struct suggestion *a = left, *b = right;

	return COMPARE(a->rank, b->rank) ?: strcmp(a->name, b->name);
}

static const char *last_component(const char *qualified)
{
	const char *separator = g_strrstr(qualified, "::");

	return separator ? separator + 2 : qualified;
}

static void collect_suggestions(struct module *module, enum symbol_kind kind, const char *wanted,
				GArray *suggestions)
{
	GArray *entries = image_table(module->image)->entries[kind];
	unsigned limit = strlen(wanted) > 4 ? 2 : 1;

	FOR_EACH (const struct table_entry, entry, entries) {
		/* Nobody means the insides of a library that came without them. */
		if (entry->is_stub ||
		    (entry->is_local && module->image->debug_elf && !module->is_program))
			continue;

		g_autofree char *readable = entry_source_name(module->image, kind, entry);
		g_autofree char *name = qualified_name(readable);
		unsigned distance = name_distance(wanted, last_component(name), limit);

		if (distance > limit && (strlen(wanted) < 3 || !strcasestr(name, wanted)))
			continue;

		struct suggestion suggestion = {
			distance + (module->is_program ? 0 : 2 * limit),
			g_string_chunk_insert_const(module->image->symbolizer->strings, name)};

		g_array_append_val(suggestions, suggestion);
	}
}

char *module_set_suggest(const struct module_set *set, enum symbol_kind kind, const char *name)
{
	g_autoptr(GArray) suggestions = g_array_new(FALSE, FALSE, sizeof(struct suggestion));
	g_autofree char *place = NULL;
	g_autofree char *wanted = qualified_name(split_place(name, &place));
	const char *chosen[MAX_SUGGESTIONS + 1] = {0};
	size_t count = 0;

	for (size_t i = 0; i < module_set_count(set); i++)
		collect_suggestions(module_set_at(set, i), kind, last_component(wanted),
				    suggestions);
	g_array_sort(suggestions, compare_suggestions);
	FOR_EACH (const struct suggestion, suggestion, suggestions)
		if (count < MAX_SUGGESTIONS && !g_strv_contains(chosen, suggestion->name))
			chosen[count++] = suggestion->name;
	return count ? g_strjoinv(", ", (char **)chosen) : NULL;
}

bool module_set_thread_local(const struct module_set *set, const char *name, struct symbol *symbol)
{
	g_autofree char *place = NULL;
	g_auto(NameQuery) query = {0};

	*symbol = (struct symbol){0};
	name_query_init(&query, split_place(name, &place));
	for (size_t i = 0; i < module_set_count(set); i++) {
		struct module *module = module_set_at(set, i);

		FOR_EACH (const struct table_entry, entry,
			  image_table(module->image)->thread_locals)
			if (name_query_match(&query, entry->raw_name, SYMBOL_VARIABLE) &&
			    (!place || names_module(place, module) ||
			     (entry->file && ends_with_path(entry->file, place))) &&
			    (!symbol->module || module->is_program))
				*symbol = (struct symbol){entry->raw_name, entry->file,
							  entry->address, entry->size, module};
	}
	return symbol->module;
}

static bool fail_ambiguous(const char *name, const GArray *symbols, GError **error)
{
	g_autoptr(GString) list = g_string_new(NULL);

	for (unsigned i = 0; i < MIN(symbols->len, MAX_CANDIDATES); i++) {
		const struct symbol *symbol = &g_array_index(symbols, struct symbol, i);

		g_string_append_printf(list, "%s%s:%s (%#" PRIx64 ")", i ? ", " : "",
				       symbol->file ?: module_name(symbol->module), symbol->name,
				       symbol->address);
	}
	if (symbols->len > MAX_CANDIDATES)
		g_string_append_printf(list, " and %u more", symbols->len - MAX_CANDIDATES);
	return fail(error, ERROR_USAGE, "'%s' is ambiguous; name one of %s", name, list->str);
}

bool module_set_resolve(const struct module_set *set, enum symbol_kind kind, const char *name,
			struct symbol *symbol, GError **error)
{
	g_autoptr(GArray) symbols = g_array_new(FALSE, FALSE, sizeof(struct symbol));

	module_set_lookup(set, kind, name, symbols);
	if (symbols->len > 1)
		return fail_ambiguous(name, symbols, error);
	if (symbols->len == 1) {
		*symbol = g_array_index(symbols, struct symbol, 0);
		return true;
	}
	if (kind == SYMBOL_VARIABLE && module_set_thread_local(set, name, symbol))
		return fail(error, ERROR_USAGE,
			    "'%s' is thread-local, so it has no one address; give that of one "
			    "thread's copy",
			    name);

	g_autofree char *similar = module_set_suggest(set, kind, name);

	return fail(error, ERROR_GONE, "there is no %s named '%s'%s%s",
		    kind == SYMBOL_FUNCTION ? "function" : "variable", name,
		    similar ? "; similar names: " : "", similar ?: "");
}
