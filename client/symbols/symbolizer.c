#include "client/symbols/image.h"
#include "common/cleanup.h"
#include "common/escape.h"

#include <inttypes.h>

static void module_free(void *pointer)
{
	struct module *module = pointer;

	g_hash_table_unref(module->locations);
	g_free(module);
}

struct symbolizer *symbolizer_new(symbolizer_warning *warn, void *context)
{
	struct symbolizer *symbolizer = g_new(struct symbolizer, 1);

	elf_version(EV_CURRENT);
	*symbolizer = (struct symbolizer){
		.warn = warn,
		.context = context,
		.warnings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.strings = g_string_chunk_new(4096),
		.images = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, image_free),
		.live_images = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, module_free),
		.module_notes = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
						      (GDestroyNotify)g_bytes_unref, NULL),
	};
	return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	g_hash_table_unref(symbolizer->module_notes);
	g_hash_table_unref(symbolizer->modules);
	g_hash_table_unref(symbolizer->live_images);
	g_hash_table_unref(symbolizer->images);
	g_hash_table_unref(symbolizer->warnings);
	g_string_chunk_free(symbolizer->strings);
	g_free(symbolizer);
}

void symbolizer_warn(struct symbolizer *symbolizer, const char *format, ...)
{
	g_autofree char *raw = FORMAT_ARGUMENTS(format);
	char *message = escape_text(raw);

	if (g_hash_table_add(symbolizer->warnings, message) && symbolizer->warn)
		symbolizer->warn(symbolizer->context, message);
}

/* An identity becomes part of a path, so it must be nothing but hexadecimal digits. */
static const char *intern_identity(struct symbolizer *symbolizer, const char *text)
{
	if (!text || !*text || text[strspn(text, "0123456789abcdef")])
		return NULL;
	return g_string_chunk_insert_const(symbolizer->strings, text);
}

static struct module *module_from_note(struct symbolizer *symbolizer,
				       const struct tracerd_mapping *mapping, json_t *note)
{
	const char *build_id = NULL, *hash = NULL;
	json_int_t bias, start, end, code_start, code_end;
	int is_program = 0, tid = 0;

	if (json_unpack(note, "{s?s s?s sI sI sI sI sI s?b s?i}", "build_id", &build_id, "xxh128",
			&hash, "bias", &bias, "start", &start, "end", &end, "code_start",
			&code_start, "code_end", &code_end, "program", &is_program, "tid",
			&tid) < 0)
		return NULL;

	struct identity identity = {.build_id = intern_identity(symbolizer, build_id)};

	if (!identity.build_id)
		identity.hash = intern_identity(symbolizer, hash);
	if ((!identity.build_id && !identity.hash) || (uint64_t)start >= (uint64_t)end)
		return NULL;

	const char *origin = json_is_true(json_object_get(note, "moved"))
				     ? json_string_value(json_object_get(note, "path"))
				     : NULL;
	const char *path = origin ? g_string_chunk_insert_const(symbolizer->strings, origin)
				  : mapping_file_path(symbolizer, mapping);
	struct image *image = image_get(symbolizer, &identity, path);
	g_autofree char *key = g_strdup_printf("%p %llx %s", (void *)image, bias, path);
	struct module *module = g_hash_table_lookup(symbolizer->modules, key);

	image->pid = tid;
	image->mapping_start = mapping->start;
	image->mapping_end = mapping->end;
	if (module)
		return module;
	module = g_new(struct module, 1);
	*module = (struct module){
		.image = image,
		.path = path,
		.bias = bias,
		.start = start,
		.end = end,
		.code_start = code_start,
		.code_end = code_end,
		.is_program = is_program,
		.locations = g_hash_table_new_full(NULL, NULL, NULL, g_free),
	};
	g_hash_table_insert(symbolizer->modules, g_steal_pointer(&key), module);
	return module;
}

struct module *symbolizer_module(struct symbolizer *symbolizer,
				 const struct tracerd_mapping *mapping, const void *note,
				 size_t note_size)
{
	if (!mapping || !note)
		return NULL;

	g_autoptr(GBytes) key = g_bytes_new_static(note, note_size);
	void *module;

	if (g_hash_table_lookup_extended(symbolizer->module_notes, key, NULL, &module))
		return module;

	g_autoptr(json_t) json = json_loadb(note, note_size, 0, NULL);

	module = json ? module_from_note(symbolizer, mapping, json) : NULL;
	g_hash_table_insert(symbolizer->module_notes, g_bytes_new(note, note_size), module);
	return module;
}

const char *module_path(const struct module *module)
{
	return module ? module->path : "";
}

const char *module_name(const struct module *module)
{
	return base_name(module_path(module));
}

uint64_t module_start(const struct module *module)
{
	return module ? module->start : 0;
}

uint64_t module_end(const struct module *module)
{
	return module ? module->end : 0;
}

uint64_t module_bias(const struct module *module)
{
	return module ? module->bias : 0;
}

const uint8_t *module_bytes(struct module *module, uint64_t address, size_t *size)
{
	unsigned flags;

	return module ? image_bytes(module->image, address - module->bias, size, &flags) : NULL;
}

bool module_is_program(const struct module *module)
{
	return module && module->is_program;
}

bool module_is_of_system(const struct module *module)
{
	return module && (*module->path != '/' || path_is_of_system(module->path));
}
