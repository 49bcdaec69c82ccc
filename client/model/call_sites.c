/* The lines by which a heap object is known: that of its allocation, and of the caller that sets it
 * apart. */
#include "client/model/origins.h"

/* The source lines of a heap object's stack, innermost first, with inlined calls as calls. */
struct trail {
	uint32_t space;
	const struct object *object;
	GPtrArray *places;
};

/* Nobody looks for their bug in operator new, std::vector or strdup(). */
static bool is_runtime(const struct place *place)
{
	static const char *const modules[] = {"libc.so", "libc-", "libstdc++",
					      "libc++",	 "ld-",	  NULL};
	static const char *const functions[] = {
		"malloc",	 "calloc",   "realloc",	 "reallocarray", "posix_memalign",
		"aligned_alloc", "memalign", "valloc",	 "pvalloc",	 "strdup",
		"xmalloc",	 "xcalloc",  "xrealloc", NULL,
	};
	static const char *const scopes[] = {"operator new", "std::", "__gnu_cxx::", "__libc_",
					     NULL};

	return has_any_prefix(place->module, modules) ||
	       g_strv_contains(functions, place->function) ||
	       has_any_prefix(place->function, scopes) || file_is_system_header(place->file);
}

static struct trail trail_of(struct objects *objects, const struct object *object)
{
	struct call_stack stack = program_stack(objects->program, object->id);
	struct trail trail = {object->space, object, SCOPE_POINTERS()};

	for (size_t i = 0; i < stack.count; i++)
		for (const struct place *place =
			     place_in_stack(objects->program, object->space, stack, i);
		     place; place = place->inlined_at)
			if (!is_runtime(place))
				g_ptr_array_add(trail.places, (void *)place);
	if (!trail.places->len && stack.count)
		g_ptr_array_add(trail.places,
				(void *)place_in_stack(objects->program, object->space, stack, 0));
	return trail;
}

static const struct place *step(const struct trail *trail, size_t depth)
{
	return depth < trail->places->len ? trail->places->pdata[depth] : NULL;
}

static size_t steps_in_common(const struct trail *a, const struct trail *b)
{
	size_t depth = 0;

	while (a->space == b->space && step(a, depth) && step(b, depth) &&
	       step(a, depth)->line_index == step(b, depth)->line_index)
		depth++;
	return depth;
}

static int compare_trails(const void *left, const void *right)
{
	const struct trail *a = left, *b = right;
	size_t depth = steps_in_common(a, b);

	return COMPARE(a->space, b->space)
		       ?: COMPARE(step(a, depth) ? step(a, depth)->line_index + 1 : 0,
				  step(b, depth) ? step(b, depth)->line_index + 1 : 0);
}

static bool is_wrapper(struct objects *objects, const struct object *object,
		       const struct place *site)
{
	struct call_stack stack = program_stack(objects->program, object->id);

	for (size_t i = 0; i < stack.count; i++) {
		const struct place *place =
			place_in_stack(objects->program, object->space, stack, i);

		for (; place; place = place->inlined_at)
			if (place == site)
				return i < origin_of(objects, object)->wrappers;
	}
	return false;
}

/* In order, each is most alike to a neighbour. Those that print alike count as one. */
static void compare_all(struct objects *objects)
{
	g_autoptr(GArray) trails = g_array_new(false, false, sizeof(struct trail));

	FOR_EACH_ROW (const struct object, object, &objects->all)
		if (object_has_stack(object))
			g_array_append_vals(trails, (struct trail[]){trail_of(objects, object)}, 1);
	g_array_sort(trails, compare_trails);
	FOR_EACH (struct trail, first, trails) {
		struct trail *next = first + 1;

		while (next < first_end && !compare_trails(first, next))
			next++;

		size_t depth = MAX(first > (struct trail *)(void *)trails->data
					   ? steps_in_common(first - 1, first)
					   : 0,
				   next < first_end ? steps_in_common(first, next) : 0);

		for (const struct trail *trail = first; trail < next; trail++)
			*DENSE_AT(&objects->sites, struct site_of_object, trail->object->index) =
				(struct site_of_object){true, step(trail, 0),
							depth ? step(trail, depth) : NULL};
		first = next - 1;
	}
}

static struct site_of_object site_of(struct objects *objects, const struct object *object)
{
	if (!object_has_stack(object))
		return (struct site_of_object){0};
	if (!DENSE_AT(&objects->sites, struct site_of_object, object->index)->is_known)
		compare_all(objects);

	struct site_of_object known =
		*DENSE_AT(&objects->sites, struct site_of_object, object->index);

	return known.caller && is_wrapper(objects, object, known.site)
		       ? (struct site_of_object){true, .site = known.caller}
		       : known;
}

const struct place *object_site(struct objects *objects, const struct object *object)
{
	return site_of(objects, object).site;
}

const struct place *object_caller(struct objects *objects, const struct object *object)
{
	return site_of(objects, object).caller;
}
