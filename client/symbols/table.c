#include "client/symbols/table.h"

#include "client/symbols/index.h"
#include "client/symbols/names.h"
#include "client/symbols/sections.h"

static GArray *entries_for(struct symbol_table *table, const GElf_Sym *symbol,
			   const GElf_Shdr *section, bool is_complete)
{
	bool in_code = section->sh_flags & SHF_EXECINSTR;

	switch (GELF_ST_TYPE(symbol->st_info)) {
	case STT_FUNC:
	case STT_GNU_IFUNC:
		return table->entries[SYMBOL_FUNCTION];
	case STT_OBJECT:
		return table->entries[SYMBOL_VARIABLE];
	case STT_TLS:
		return table->thread_locals;
	case STT_NOTYPE:
		/* Labels of assembly code. */
		if (!is_complete && !symbol->st_size)
			return NULL;
		return table->entries[in_code ? SYMBOL_FUNCTION : SYMBOL_VARIABLE];
	default:
		return NULL;
	}
}

static void add_symbols(struct symbol_table *table, Elf *elf, Elf_Scn *source,
			const GElf_Shdr *header)
{
	/* Only a complete table shows that nothing unnamed follows a label. */
	bool is_complete = header->sh_type == SHT_SYMTAB;
	Elf_Data *data = elf_getdata(source, NULL);
	const char *file = NULL;
	GElf_Sym symbol;
	GElf_Shdr section;

	for (int i = 1; data && gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(elf, header->sh_link, symbol.st_name);

		if (GELF_ST_TYPE(symbol.st_info) == STT_FILE)
			file = name && *name ? name : NULL;
		if (!name || !*name || symbol.st_shndx == SHN_UNDEF ||
		    symbol.st_shndx >= SHN_LORESERVE ||
		    !gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &section) ||
		    !(section.sh_flags & SHF_ALLOC))
			continue;

		GArray *entries = entries_for(table, &symbol, &section, is_complete);
		bool is_local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL;
		bool is_open_ended =
			!symbol.st_size && is_complete && (section.sh_flags & SHF_EXECINSTR);
		struct table_entry entry = {
			.address = symbol.st_value,
			.size = symbol.st_size,
			.end = is_open_ended ? section.sh_addr + section.sh_size
					     : symbol.st_value + symbol.st_size,
			.raw_name = name,
			.file = is_local ? file : NULL,
			.is_local = is_local,
			.is_ifunc = GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC,
		};

		if (entries)
			g_array_append_val(entries, entry);
	}
}

static bool add_table(struct symbol_table *table, Elf *elf, GElf_Word type)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
		if (gelf_getshdr(section, &header) && header.sh_type == type) {
			add_symbols(table, elf, section, &header);
			return true;
		}
	}
	return false;
}

#define ORDER_BY(left, right)                             \
	do {                                              \
		if ((left) != (right))                    \
			return (left) < (right) ? -1 : 1; \
	} while (0)

/* The best alias is the exported one with the fewest underscores: malloc, not __libc_malloc. */
static int compare_entries(const void *left, const void *right)
{
	const struct table_entry *a = left, *b = right;

	ORDER_BY(a->address, b->address);
	ORDER_BY(a->size != 0, b->size != 0);
	ORDER_BY(b->size, a->size);
	ORDER_BY(b->is_local, a->is_local);
	ORDER_BY(strspn(b->raw_name, "_"), strspn(a->raw_name, "_"));
	ORDER_BY(strcspn(b->raw_name, "@"), strcspn(a->raw_name, "@"));
	return strcmp(b->raw_name, a->raw_name);
}

/* A label reaches to the next symbol, unless it lies inside a function that has a size. */
static void settle_ends(GArray *entries)
{
	uint64_t reach = 0;

	g_array_sort(entries, compare_entries);
	for (unsigned i = 0; i < entries->len; i++) {
		struct table_entry *entry = &g_array_index(entries, struct table_entry, i);

		if (!entry->size && entry->address < reach)
			entry->end = entry->address;
		else if (!entry->size && i + 1 < entries->len)
			entry->end = MIN(entry->end, entry[1].address);
		reach = MAX(reach, entry->end);
		entry->reach = reach;
	}
}

static void symbol_table_free(void *pointer)
{
	struct symbol_table *table = pointer;

	g_array_unref(table->entries[SYMBOL_FUNCTION]);
	g_array_unref(table->entries[SYMBOL_VARIABLE]);
	g_array_unref(table->thread_locals);
	g_free(table);
}

const struct symbol_table *image_table(struct image *image)
{
	if (image->table)
		return image->table;

	struct symbol_table *table = g_new0(struct symbol_table, 1);
	Elf *elf = image_elf(image);

	table->entries[SYMBOL_FUNCTION] = g_array_new(FALSE, FALSE, sizeof(struct table_entry));
	table->entries[SYMBOL_VARIABLE] = g_array_new(FALSE, FALSE, sizeof(struct table_entry));
	table->thread_locals = g_array_new(FALSE, FALSE, sizeof(struct table_entry));
	if (!add_table(table, elf, SHT_SYMTAB) &&
	    !add_table(table, image_debug_elf(image), SHT_SYMTAB))
		add_table(table, image->mini_elf = mini_debug_elf(image), SHT_SYMTAB);
	add_table(table, elf, SHT_DYNSYM);
	add_plt_entries(image, table->entries[SYMBOL_FUNCTION]);
	settle_ends(table->entries[SYMBOL_FUNCTION]);
	settle_ends(table->entries[SYMBOL_VARIABLE]);
	image->table = table;
	g_datalist_set_data_full(&image->parts, "table", table, symbol_table_free);
	return table;
}

static bool uses_fortran_library(struct image *image)
{
	static const char *const prefixes[] = {"_gfortran_", "_FortranA", "for_set_", NULL};

	FOR_EACH (const struct table_entry, entry, image_table(image)->entries[SYMBOL_FUNCTION])
		if (has_any_prefix(entry->raw_name, prefixes))
			return true;
	return false;
}

/* C has names that end with an underscore too, so the compiler's own word comes first. */
static bool is_fortran(struct image *image, const Dwarf_Die *die)
{
	struct symbol_table *table = image->table;

	if (die)
		return language_of((Dwarf_Die *)die) == LANGUAGE_FORTRAN;
	if (!table->knows_library)
		table->uses_fortran_library = uses_fortran_library(image);
	table->knows_library = true;
	return table->uses_fortran_library;
}

char *entry_source_name(struct image *image, enum symbol_kind kind, const struct table_entry *entry)
{
	g_autofree char *fortran = fortran_name(entry->raw_name);

	if (!fortran)
		return readable_name(entry->raw_name, kind);

	Dwarf_Die *die = kind == SYMBOL_FUNCTION ? image_function_at(image, entry->address)
						 : image_variable(image, entry->address);
	const char *program = die && g_str_has_prefix(fortran, "MAIN") && !strchr(fortran, '.')
				      ? dwarf_diename(die)
				      : NULL;

	if (!is_fortran(image, die))
		return readable_name(entry->raw_name, kind);
	return program ? g_strdup(program) : g_steal_pointer(&fortran);
}

static const char *entry_name(struct image *image, enum symbol_kind kind, struct table_entry *entry)
{
	if (!entry->name) {
		g_autofree char *name = entry_source_name(image, kind, entry);
		g_autofree char *full = g_strconcat(name, entry->is_stub ? "@plt" : "", NULL);

		entry->name = g_string_chunk_insert_const(image->symbolizer->strings, full);
	}
	return entry->name;
}

struct symbol entry_symbol(struct module *module, enum symbol_kind kind, struct table_entry *entry)
{
	return (struct symbol){
		.name = entry_name(module->image, kind, entry),
		.file = entry->file,
		.address = module->bias + entry->address,
		.size = entry->size ?: MAX(entry->end, entry->address) - entry->address,
		.module = module,
	};
}

static bool symbol_at(struct module *module, enum symbol_kind kind, uint64_t address,
		      struct symbol *symbol)
{
	if (!module || address < module->start || address >= module->end)
		return false;

	GArray *array = image_table(module->image)->entries[kind];
	struct table_entry *entries = (struct table_entry *)(void *)array->data;

	address -= module->bias;
	for (size_t i = count_up_to(array, address); i-- > 0 && entries[i].reach > address;) {
		if (entries[i].end > address) {
			*symbol = entry_symbol(module, kind, &entries[i]);
			return true;
		}
	}
	return false;
}

bool module_function_at(struct module *module, uint64_t pc, struct symbol *function)
{
	return symbol_at(module, SYMBOL_FUNCTION, pc, function);
}

bool module_variable_at(struct module *module, uint64_t address, struct symbol *variable)
{
	return symbol_at(module, SYMBOL_VARIABLE, address, variable);
}

void module_variable_extent(struct module *module, uint64_t address, uint64_t *start, uint64_t *end)
{
	if (!module || address < module->start || address >= module->end)
		return;

	const GArray *array = image_table(module->image)->entries[SYMBOL_VARIABLE];
	const struct table_entry *entries = (struct table_entry *)(void *)array->data;
	uint64_t bias = module->bias, within = address - bias;
	size_t i = count_up_to(array, within);

	*start = MAX(*start, module->start);
	*end = MIN(*end, i < array->len ? bias + entries[i].address : module->end);
	while (i-- > 0) {
		if (entries[i].end > within) {
			*start = MAX(*start, bias + entries[i].address);
			*end = MIN(*end, bias + entries[i].end);
			return;
		}
		if (entries[i].reach <= within) {
			*start = MAX(*start, bias + entries[i].reach);
			return;
		}
		*start = MAX(*start, bias + entries[i].end);
	}
}
