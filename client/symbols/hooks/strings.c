/* The C library's routines that read past the end of a string, in whole vectors or words. */
#include "client/common/containers.h"
#include "client/symbols/code_roles.h"
#include "client/symbols/hooks/hooks.h"

#include <wchar.h>

static const struct routine {
	const char *narrow, *wide;
	enum string_form form;
	uint8_t limit; /* the argument, from 1; or 0 */
} routines[] = {
	{"strlen", "wcslen", STRING_LENGTH, 0},
	{"strrchr", "wcsrchr", STRING_LENGTH, 0},
	{"strnlen", "wcsnlen", STRING_LENGTH, 2},
	{"strchr", "wcschr", STRING_FIND, 0},
	{"strchrnul", "wcschrnul", STRING_FIND, 0},
	{"strcpy", "wcscpy", STRING_COPY, 0},
	{"stpcpy", "wcpcpy", STRING_COPY, 0},
	{"strncpy", "wcsncpy", STRING_COPY, 3},
	{"stpncpy", "wcpncpy", STRING_COPY, 3},
	{"strcat", "wcscat", STRING_APPEND, 0},
	{"strncat", "wcsncat", STRING_APPEND, 3},
	{"strcmp", "wcscmp", STRING_COMPARE, 0},
	{"strncmp", "wcsncmp", STRING_COMPARE, 3},
	{"strcasecmp", NULL, STRING_COMPARE_FOLDED, 0},
	{"strncasecmp", NULL, STRING_COMPARE_FOLDED, 3},
	{"strcasecmp_l", NULL, STRING_COMPARE_FOLDED, 0},
	{"strncasecmp_l", NULL, STRING_COMPARE_FOLDED, 3},
	{"strspn", "wcsspn", STRING_SPAN, 0},
	{"strcspn", "wcscspn", STRING_SPAN, 0},
	{"strpbrk", "wcspbrk", STRING_FIND_ANY, 0},
	{"strstr", "wcsstr", STRING_FIND_STRING, 0},
	{"strcasestr", NULL, STRING_FIND_STRING, 0},
	{"memchr", "wmemchr", MEMORY_FIND, 3},
	{"rawmemchr", NULL, MEMORY_FIND, 0},
	{"memrchr", NULL, MEMORY_FIND_LAST, 3},
	{"memcmp", "wmemcmp", MEMORY_COMPARE, 3},
	{"bcmp", NULL, MEMORY_COMPARE, 3},
	{"memcmpeq", NULL, MEMORY_COMPARE, 3},
};

struct search {
	GArray *sites;
	unsigned first;
};

/* The library calls them by inner names too, such as musl's __stpcpy. */
static void consider(void *context, const char *name, uint64_t pc)
{
	struct search *search = context;

	name += g_str_has_prefix(name, "__") ? strlen("__") : 0;
	if (!*name || !strchr("bmrsw", *name))
		return;
	FOR_EACH_ITEM (const struct routine, routine, routines, G_N_ELEMENTS(routines)) {
		bool is_wide = routine->wide && g_str_equal(name, routine->wide);
		const struct hook_site site = {pc,
					       {.arguments[HOOK_COUNT] = routine->limit,
						.kind = HOOK_STRING,
						.form = routine->form,
						.width = is_wide ? sizeof(wchar_t) : 1}};

		if ((is_wide || g_str_equal(name, routine->narrow)) &&
		    !hook_site_at(search->sites, search->first, pc))
			g_array_append_val(search->sites, site);
	}
}

void string_routines_find(struct module *module, GArray *sites)
{
	if (module_is_c_library(module) ||
	    (module_is_program(module) && module_lists_symbol(module, "__libc_start_main", true)))
		module_each_function(module, consider, &(struct search){sites, sites->len});
}
