/*
 * Names for a target's addresses, addresses for names, and call stacks. For clients only.
 *
 * A symbolizer opens each file once, when it is first needed, and never uses the network. A module
 * is such a file at the address where one process loaded it. A module set is the modules of one
 * address space at one time. Modules, and every const pointer returned here, live as long as their
 * symbolizer; all that belongs to one symbolizer takes one caller at a time.
 *
 * Every string may hold any bytes: see common/escape.h. A module may be NULL wherever one is taken.
 */
#pragma once

#include "common/error.h"
#include "proto/tracerd.h"

#include <jansson.h>
#include <sys/types.h>
#include <sys/user.h>

struct module;
/* The typedefs are for g_autoptr. */
typedef struct symbolizer Symbolizer;
typedef struct module_set ModuleSet;

/* Called once for each file that is missing or has changed. Its addresses then get no names. */
typedef void symbolizer_warning(void *context, const char *message);

/*
 * warn may be NULL. Files are looked for at their recorded path, through /proc while the target
 * lives, and in the directories of TRACERD_SYMBOL_PATH; only one that matches its note is used.
 */
struct symbolizer *symbolizer_new(symbolizer_warning *warn, void *context);
void symbolizer_free(struct symbolizer *symbolizer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Symbolizer, symbolizer_free)
/* Those of TRACERD_SYMBOL_PATH. The caller frees them with g_strfreev(). */
char **symbol_directories(void);

/* How many bytes of copies the user allows: TRACERD_SYMBOL_CACHE, or the default. */
bool symbol_cache_limit(uint64_t *limit, GError **error);
/* Keeps copies of the files that were described, where a later symbolizer finds them. */
void symbolizer_keep_files(struct symbolizer *symbolizer, uint64_t limit);

/*
 * The TRACERD_NOTE_MODULE for an executable mapping of a live thread, or NULL if that is not part
 * of an ELF file that we can read. The file stays open, in case it is deleted later.
 */
json_t *symbolizer_describe(struct symbolizer *symbolizer, pid_t tid,
			    const struct tracerd_mapping *mapping);

/* A file that no process has loaded, at some address; or NULL. */
struct module *symbolizer_load(struct symbolizer *symbolizer, const char *path);

/* The path of the mapping that starts here in a live thread, or NULL. The caller frees it. */
char *mapped_path(pid_t tid, uint64_t start);
/* The modules that a live thread has now. The caller frees the set. */
struct module_set *symbolizer_scan(struct symbolizer *symbolizer, pid_t tid);

/*
 * The module of an executable mapping, given the bytes of its note. NULL if the mapping or the note
 * is NULL, or the note is malformed. Cheap when repeated; mappings of one load share a module.
 */
struct module *symbolizer_module(struct symbolizer *symbolizer,
				 const struct tracerd_mapping *mapping, const void *note,
				 size_t note_size);

const char *module_path(const struct module *module); /* as mapped, without " (deleted)" */
const char *module_name(const struct module *module); /* the path's last part */
/* All that the file's segments occupy, data and bss too. */
uint64_t module_start(const struct module *module);
uint64_t module_end(const struct module *module);
/* An address minus this is the address in the file, as objdump and addr2line have it. */
uint64_t module_bias(const struct module *module);
/* Whether it is an executable, and not a library. */
bool module_is_program(const struct module *module);

/* Whether it came with the distribution. */
bool module_is_of_system(const struct module *module);
/* Indexes its DWARF now, so that later look-ups are quick. False if it has none, or too much. */
bool module_prepare(struct module *module);
bool module_is_prepared(const struct module *module);

/* What the file has for this address, and how many bytes of its segment follow; or NULL. */
const uint8_t *module_bytes(struct module *module, uint64_t address, size_t *size);

struct source_frame {
	const char *function; /* demangled; NULL if unknown */
	const char *file;     /* NULL if unknown */
	unsigned line;	      /* 0 if unknown */
};

struct code_location {
	/* The entry of the real, not inlined, function around the pc, named or not; or 0. */
	uint64_t entry;
	/* At least 1. frames[0] is innermost, and each frame was inlined into the next. */
	size_t count;
	struct source_frame frames[];
};

/* Never NULL; cached. For a return address pass one less, to get the call's own line. */
const struct code_location *module_locate(struct module *module, uint64_t pc);
/* file may be NULL. */
bool file_is_system_header(const char *file);
/* The innermost frame that is not in a system header, as intrinsics and std::vector are. */
const struct source_frame *location_own_frame(const struct code_location *location);

struct symbol {
	const char *name; /* demangled */
	const char *file; /* the source file of a static, if known; else NULL */
	uint64_t address, size;
	struct module *module;
};

/* The real function around pc. Reads only symbol tables, so it is much cheaper than locating. */
bool module_function_at(struct module *module, uint64_t pc, struct symbol *function);
/* The global or static variable that holds this address. */
bool module_variable_at(struct module *module, uint64_t address, struct symbol *variable);
/* Narrows [*start, *end), which holds address, to where module_variable_at() answers the same. */
void module_variable_extent(struct module *module, uint64_t address, uint64_t *start,
			    uint64_t *end);
/*
 * The innermost field or element at this address, as "table[3].count"; "table+24" without DWARF.
 * NULL if no variable holds it. The caller frees it.
 */
char *module_field_at(struct module *module, uint64_t address);

enum symbol_kind {
	SYMBOL_FUNCTION,
	SYMBOL_VARIABLE,
};

/*
 * Appends a struct symbol for each distinct address that has this name: as in the symbol table, or
 * demangled with or without scope, template and parameter lists. "FILE:name" picks by source file
 * or module. A function's compiler-made clones count, and an ifunc gives its implementations.
 */
void module_lookup(struct module *module, enum symbol_kind kind, const char *name, GArray *symbols);

/* Whether a symbol table lists this exact name: as defined, or else as one to be imported. */
bool module_lists_symbol(struct module *module, const char *name, bool is_defined);

/* Every name that a function has in the symbol tables, mangled. An ifunc's goes to each of its
 * implementations. Leaves out stubs. */
void module_each_function(struct module *module,
			  void (*visit)(void *context, const char *name, uint64_t address),
			  void *context);
/* Those names of the function that begins at this address. */
const GSList *module_function_names(struct module *module, uint64_t address);

struct module_set *module_set_new(void);
struct module_set *module_set_copy(const struct module_set *set);
void module_set_free(struct module_set *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ModuleSet, module_set_free)

/* Replaces the modules that it overlaps. */
void module_set_add(struct module_set *set, struct module *module);
/* For an unmapped range: drops each module whose code lies wholly in it. */
void module_set_remove(struct module_set *set, uint64_t start, uint64_t length);
/* The module whose code, data or bss holds this address, or NULL. */
struct module *module_set_find(const struct module_set *set, uint64_t address);
/* In order of address. */
size_t module_set_count(const struct module_set *set);
struct module *module_set_at(const struct module_set *set, size_t index);

/* As module_lookup(): in the program, or if that lacks the name, in all libraries. */
void module_set_lookup(const struct module_set *set, enum symbol_kind kind, const char *name,
		       GArray *symbols);
/*
 * The one variable or function of this name. If there is none it is ERROR_GONE, and the message
 * offers similar names; if there are several it is ERROR_USAGE, and the message tells them apart.
 */
bool module_set_resolve(const struct module_set *set, enum symbol_kind kind, const char *name,
			struct symbol *symbol, GError **error);
/* The program's before a library's. Its address is an offset in its module's thread-local data. */
bool module_set_thread_local(const struct module_set *set, const char *name, struct symbol *symbol);
/* A few similar names, as "a, b, c", or NULL. The caller frees it. */
char *module_set_suggest(const struct module_set *set, enum symbol_kind kind, const char *name);

#define FRAME_REGISTERS 16

struct unwind_input {
	/* Only rip and the 16 general registers are read. */
	const struct user_regs_struct *registers;
	/* A copy of the stack from registers->rsp upwards. May be empty. */
	const void *stack;
	size_t stack_size;
	/* For what the copy lacks. May be NULL. */
	bool (*read)(void *context, uint64_t address, void *bytes, size_t size);
	void *context;
	/* If not NULL, gets the stack pointer that goes with each pc. */
	uint64_t *stack_pointers;
	/* If not NULL, gets each frame's registers by their DWARF numbers; 0 where one is lost. */
	uint64_t (*frame_registers)[FRAME_REGISTERS];
};

/*
 * Fills pcs with rip and then the return addresses, innermost first, as far as the unwind tables
 * and the stack allow, and returns how many. A pc that a signal interrupted is stored plus one, so
 * that every pc but the first is located at one less.
 */
size_t module_set_unwind(struct module_set *set, const struct unwind_input *input, uint64_t *pcs,
			 size_t capacity);
