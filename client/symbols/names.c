#include "client/symbols/names.h"

#include <libiberty/demangle.h>
#include <string.h>

#define IDENTIFIER G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

static bool is_identifier(char character)
{
	return character && strchr(IDENTIFIER, character);
}

/* Where ".word" or ".word.3" starts, or NULL. */
static char *find_suffix(const char *name, const char *word)
{
	size_t length = strlen(word);

	for (char *at = strchr(name, '.'); at; at = strchr(at + 1, '.')) {
		if (at == name || strncmp(at + 1, word, length) != 0)
			continue;

		const char *rest = at + 1 + length;

		if (!*rest || *rest == '.')
			return at;
	}
	return NULL;
}

bool is_cold_part(const char *raw)
{
	return find_suffix(raw, "cold");
}

static void strip_suffixes(char *name, enum symbol_kind kind)
{
	static const char *const words[] = {"constprop", "isra",       "part",
					    "lto_priv",	 "localalias", "llvm"};
	char *at = strchr(name + (*name != '\0'), '@');

	if (at)
		*at = '\0';
	if ((at = find_suffix(name, "cold")))
		*at = '\0';
	/* Go has dots in its names, but no number after such a word. */
	for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
		if ((at = find_suffix(name, words[i])) && strpbrk(at, G_CSET_DIGITS))
			*at = '\0';
	/* GCC numbers the statics of functions. */
	at = strrchr(name, '.');
	if (kind == SYMBOL_VARIABLE && at && at > name && at[1] &&
	    !at[1 + strspn(at + 1, G_CSET_DIGITS)])
		*at = '\0';
}

/* "module::name", if the symbol is that of a Fortran module's procedure or variable; else NULL. */
static char *module_member(const char *name)
{
	/* gfortran, flang and Intel. Names are in lower case, so the capitals are the compiler's.
	 */
	static const char pattern[] = "^(?|__([a-z][a-z0-9_.]*)_MOD_(.+)"
				      "|_QM([a-z][a-z0-9_]*)[PE]([a-z].*)"
				      "|([a-z][a-z0-9_]*)_mp_([a-z][a-z0-9_]*)_)$";
	static GRegex *regex;

	if (!strstr(name, "_MOD_") && !strstr(name, "_mp_") && !g_str_has_prefix(name, "_QM"))
		return NULL;
	if (g_once_init_enter(&regex))
		g_once_init_leave(&regex, g_regex_new(pattern, G_REGEX_RAW, 0, NULL));
	return g_regex_match(regex, name, 0, NULL)
		       ? g_regex_replace(regex, name, -1, 0, "\\1::\\2", 0, NULL)
		       : NULL;
}

char *fortran_name(const char *raw)
{
	g_autofree char *name = g_strdup(raw);

	strip_suffixes(name, SYMBOL_FUNCTION);

	size_t length = strcspn(name, ".");

	if (g_str_has_prefix(name, "MAIN__"))
		return g_strconcat("MAIN", name + length, NULL);
	if (!g_ascii_islower(*name) || strspn(name, G_CSET_a_2_z G_CSET_DIGITS "_") != length ||
	    name[length - 1] != '_' || strstr(name, "_mp_"))
		return NULL;
	return g_strdup_printf("%.*s%s", (int)length - 1, name, name + length);
}

/* Past the group of brackets that opens at this place. */
static const char *skip_group(const char *at)
{
	int depth = 0;

	do {
		/* Rust writes a function's type with an arrow. */
		at += g_str_has_prefix(at, "->") && at[2] == ' ' ? 2 : 0;
		depth += (strchr("(<[{", *at) != NULL) - (strchr(")>]}", *at) != NULL);
		at++;
	} while (*at && depth > 0);
	return at;
}

/* Rust's "<Type>::f" and "<Type as Trait>::f" as "Type::f", or as "Trait::f". Takes the name. */
static char *without_impl(char *name, bool keeps_trait)
{
	g_autofree char *whole = name;
	const char *end = *name == '<' ? skip_group(name) : "", *as = name + 1;

	if (!g_str_has_prefix(end, "::"))
		return g_steal_pointer(&whole);
	while (as < end - 1 && !g_str_has_prefix(as, " as "))
		as = strchr("(<[{", *as) ? skip_group(as) : as + 1;
	as = MIN(as, end - 1);

	bool has_trait = as < end - 1;
	const char *start = keeps_trait && has_trait ? as + strlen(" as ") : name + 1;

	return g_strdup_printf("%.*s%s", (int)((keeps_trait ? end - 1 : as) - start), start, end);
}

/* Takes the text. */
static char *without(char *text, const char *part)
{
	GString *rest = g_string_new(text);

	g_free(text);
	g_string_replace(rest, part, "", 0);
	return g_string_free(rest, FALSE);
}

char *readable_name(const char *raw, enum symbol_kind kind)
{
	g_autofree char *name = g_strdup(raw);

	strip_suffixes(name, kind);
	if (g_str_has_prefix(name, "_Z") || g_str_has_prefix(name, "_R")) {
		char *demangled = cplus_demangle(name, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI);

		if (demangled)
			return strstr(demangled, " as ") ? demangled
							 : without_impl(demangled, false);
	}
	/* Go compiles a generic function once for all types of one shape. */
	if (strstr(name, "go.shape."))
		return without(g_steal_pointer(&name), "go.shape.");
	return module_member(name) ?: g_steal_pointer(&name);
}

/* The length of "operator<<", "operator()" or "operator new" at this place in a name, or 0. */
static size_t operator_length(const char *name, const char *at)
{
	size_t length = strlen("operator");

	if (strncmp(at, "operator", length) != 0 || is_identifier(at[length]) ||
	    (at > name && is_identifier(at[-1])))
		return 0;
	if (g_str_has_prefix(at + length, "()"))
		return length + 2;
	if (at[length] == ' ')
		return length + strcspn(at + length, "(");
	length += strspn(at + length, "<>=!+-*/%&|^~[],");
	return length + (at[length] == ' ');
}

static char *simplify(const char *name, bool keep_templates)
{
	static const char anonymous[] = "(anonymous namespace)::";
	GString *out = g_string_new(NULL);

	for (const char *at = name, *next; *at; at = next) {
		size_t length = operator_length(name, at);

		next = length ? at + length : strchr("(<[{", *at) ? skip_group(at) : at + 1;
		if (g_str_has_prefix(at, anonymous)) {
			next = at + strlen(anonymous);
		} else if (*at == '(' && (at == name || at[-1] != '.')) {
			/* Parameters. If a scope follows, this is a static or a lambda within. */
			next = strstr(next, "::");
			if (!next)
				break;
		} else if (*at == ' ') {
			/* What came before was the return type. */
			g_string_truncate(out, 0);
		} else if (g_str_has_prefix(at, "::<")) {
			next = at + strlen("::");
		} else if (*at == '(') {
			/* Go's receiver, which may be generic. */
			g_autofree char *receiver = g_strndup(at + 1, MAX(next - at - 2, 0));
			g_autofree char *simple = simplify(receiver, keep_templates);

			g_string_append_printf(out, "(%s)", simple);
		} else if (!g_str_has_prefix(at, "[abi:") &&
			   (keep_templates || length || !strchr("<[", *at))) {
			g_string_append_len(out, at, next - at);
		}
	}
	return g_string_free(out, FALSE);
}

char *qualified_name(const char *readable)
{
	g_autofree char *plain = without_impl(g_strdup(readable), false);

	return simplify(plain, false);
}

/* Takes text. */
static char *pack(char *text)
{
	char *out = text;

	for (const char *at = text; *at; at++)
		if (!g_ascii_isspace(*at))
			*out++ = *at;
	*out = '\0';
	return text;
}

void name_query_init(struct name_query *query, const char *text)
{
	query->text = g_strstrip(g_strdup(text));
	query->packed = pack(g_strdup(text));

	/* Mangling keeps an identifier's letters, but for operators and a few names in std. */
	g_autofree char *simple = qualified_name(query->text);
	const char *last = simple + strlen(simple);

	while (last > simple && is_identifier(last[-1]))
		last--;
	query->needle = g_strdup(strstr(simple, "operator") || strstr(simple, "std::") ? "" : last);
}

void name_query_clear(struct name_query *query)
{
	g_free(query->text);
	g_free(query->packed);
	g_free(query->needle);
}

/* Takes form. */
static enum name_match match_form(const struct name_query *query, char *form)
{
	g_autofree char *packed = pack(form);

	if (!g_str_has_suffix(packed, query->packed))
		return MATCH_NONE;

	size_t before = strlen(packed) - strlen(query->packed);

	if (before == 0)
		return MATCH_WHOLE;
	/* Go's packages, and clang's statics of functions, use a dot. */
	if (packed[before - 1] == '.' || (before > 1 && strncmp(packed + before - 2, "::", 2) == 0))
		return MATCH_UNQUALIFIED;
	return MATCH_NONE;
}

/* Fortran ignores case. A C function of the very name comes first. */
static enum name_match match_fortran(const struct name_query *query, const char *raw,
				     enum symbol_kind kind)
{
	g_autofree char *bare = g_strdup(raw);
	g_autofree char *lower = g_ascii_strdown(query->packed, -1);

	strip_suffixes(bare, kind);

	char *name = module_member(bare) ?: fortran_name(raw);

	return name && match_form(&(struct name_query){.packed = lower}, name) ? MATCH_UNQUALIFIED
									       : MATCH_NONE;
}

enum name_match name_query_match(const struct name_query *query, const char *raw,
				 enum symbol_kind kind)
{
	if (!*query->packed || !strcasestr(raw, query->needle))
		return MATCH_NONE;
	if (strcmp(raw, query->text) == 0)
		return MATCH_WHOLE;

	g_autofree char *name = readable_name(raw, kind);

	/* A thunk, vtable or guard variable for a thing is not that thing. */
	if (g_str_has_prefix(raw, "_ZT") || g_str_has_prefix(raw, "_ZG"))
		return strcmp(name, query->text) == 0 ? MATCH_WHOLE : MATCH_NONE;

	g_autofree char *of_type = without_impl(g_strdup(name), false);
	g_autofree char *of_trait = without_impl(g_strdup(name), true);
	const char *parameters_end = strrchr(name, ')');
	char *forms[] = {
		g_strdup(name),
		g_strndup(name, parameters_end && !strstr(parameters_end, "::")
					? (size_t)(parameters_end + 1 - name)
					: strlen(name)),
		simplify(of_type, true),
		simplify(of_type, false),
		simplify(of_trait, false),
		/* Go's List.Push for (*List).Push. */
		without(without(simplify(name, false), "(*"), ")"),
	};
	enum name_match best = MATCH_NONE;

	for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
		enum name_match match = match_form(query, forms[i]);

		best = MAX(best, match);
	}
	return best ?: match_fortran(query, raw, kind);
}

unsigned name_distance(const char *a, const char *b, unsigned limit)
{
	while (*a && g_ascii_tolower(*a) == g_ascii_tolower(*b)) {
		a++;
		b++;
	}
	if (!*a || !*b)
		return MIN(strlen(a) + strlen(b), limit + 1);
	if (limit == 0)
		return 1;

	bool swapped = a[1] == b[0] && b[1] == a[0];
	unsigned rests[] = {
		name_distance(a + 1, b + 1, limit - 1),
		name_distance(a + 1, b, limit - 1),
		name_distance(a, b + 1, limit - 1),
		swapped ? name_distance(a + 2, b + 2, limit - 1) : limit,
	};

	return 1 + MIN(MIN(rests[0], rests[1]), MIN(rests[2], rests[3]));
}
