#include "client/symbols/data/pointees.h"

#include <xxhash.h>

/* A longer way is no help to anybody, and is seldom the same twice. */
#define MOST_STEPS 8

/* The keys of both tables. Neither has padding. */
#define POINTEE_KEY_BYTES offsetof(struct pointee, parent)
struct step {
	const struct pointee *from;
	const char *suffix;
	const struct type *pointer;
	uint64_t is_many;
};
G_STATIC_ASSERT(sizeof(struct step) == POINTEE_KEY_BYTES);

struct pointees {
	GHashTable *all, *steps;
};

static guint hash_key(const void *key)
{
	return XXH3_64bits(key, POINTEE_KEY_BYTES);
}

static gboolean keys_are_equal(const void *a, const void *b)
{
	return memcmp(a, b, POINTEE_KEY_BYTES) == 0;
}

static void pointees_free(struct pointees *pointees)
{
	g_hash_table_unref(pointees->all);
	g_hash_table_unref(pointees->steps);
	g_free(pointees);
}

static struct pointees *pointees_of(struct image *image)
{
	struct pointees *pointees = image_part(image, G_STRFUNC);

	if (!pointees) {
		pointees =
			image_set_part(image, G_STRFUNC, g_new(struct pointees, 1), pointees_free);
		pointees->all = g_hash_table_new_full(hash_key, keys_are_equal, g_free, NULL);
		pointees->steps = g_hash_table_new_full(hash_key, keys_are_equal, g_free, NULL);
	}
	return pointees;
}

static const struct pointee *intern(struct pointee like)
{
	struct image *image = like.type->image;

	like.path = like.path ? image_intern(image, like.path) : NULL;
	like.function = like.path && like.function ? image_intern(image, like.function) : NULL;

	struct pointee *known = g_hash_table_lookup(pointees_of(image)->all, &like);

	if (!known)
		g_hash_table_add(pointees_of(image)->all, known = g_memdup2(&like, sizeof(like)));
	return known;
}

/* An array's name takes its indices, and its type is then its element's. */
static struct pointee unwrap_arrays(struct pointee like)
{
	for (unsigned i = 0; i < MOST_STEPS && like.type->kind == TYPE_ARRAY; i++) {
		like.rank += like.type->rank;
		like.is_list = true;
		like.type = like.type->target;
	}
	return like;
}

const struct pointee *pointee_of_variable(struct type *type, const char *name, const char *function)
{
	return intern(unwrap_arrays((struct pointee){name, function, type, type->language,
						     .is_direct = true,
						     .is_from_global = name && !function}));
}

const struct pointee *pointee_of_type(struct type *type)
{
	return intern((struct pointee){.type = type, .language = type->language});
}

const struct pointee *pointee_as(const struct pointee *pointee, struct type *type)
{
	struct pointee like = *pointee;

	like.type = type;
	return intern(like);
}

static bool needs_star(const struct pointee *pointee, bool is_many)
{
	return pointee->path && !is_many && !pointee->is_direct &&
	       pointee->language != LANGUAGE_FORTRAN;
}

static bool is_shared_variables(const struct pointee *pointee)
{
	return pointee->path && !*pointee->path;
}

char *pointee_name(const struct pointee *pointee, bool is_many)
{
	if (is_shared_variables(pointee))
		return g_strdup("shared variables");

	GString *name = g_string_new(needs_star(pointee, is_many) ? "*" : "");
	const char *path = pointee->path ?: pointee->type->name;

	g_string_append_printf(name, *path == '*' && is_many ? "(%s)" : "%s", path);
	if (is_many && (pointee->path || pointee->type->kind != TYPE_RECORD))
		append_indices(name, pointee->language, pointee->rank);
	return g_string_free(name, false);
}

char *pointee_stem(const struct pointee *pointee, bool is_many)
{
	if (is_shared_variables(pointee))
		return g_strdup("");
	if (needs_star(pointee, is_many))
		return g_strdup_printf(*pointee->path == '*' ? "(%s)%s" : "%s%s", pointee->path,
				       pointee->language == LANGUAGE_C ? "->" : ".");

	g_autofree char *name = pointee_name(pointee, is_many);

	return g_strconcat(name, pointee->language == LANGUAGE_FORTRAN ? "%" : ".", NULL);
}

/* In a list or a tree each node has another way to it, and they all belong together. */
static bool is_too_far(const struct pointee *from, const struct type *target)
{
	for (unsigned steps = 0; from; from = from->parent)
		if (++steps > MOST_STEPS || (target->kind == TYPE_RECORD && !from->is_direct &&
					     types_are_same(from->type, target)))
			return true;
	return false;
}

static const struct pointee *work_out(const struct pointee *from, bool is_many, const char *suffix,
				      struct type *pointer)
{
	struct type *target = type_target(pointer);

	/* A library's list or tree goes on under the container's name. */
	if (!*suffix && types_are_same(from->type, target) && target->kind == TYPE_RECORD)
		return from;
	if ((!from->path && !*suffix) || is_too_far(from, target))
		return pointee_of_type(type_element(target));

	g_autofree char *stem = *suffix || is_shared_variables(from) ? pointee_stem(from, is_many)
								     : pointee_name(from, is_many);
	g_autofree char *path = g_strconcat(stem, *suffix ? suffix + 1 : "", NULL);
	bool is_list = pointer->role >= POINTER_TO_LIST;
	bool is_direct = pointer->role == POINTER_REFERENCE ||
			 (is_shared_variables(from) && target->kind == TYPE_ARRAY);

	return intern(unwrap_arrays((struct pointee){
		path, from->function, target, pointer->language,
		.rank = pointer->rank
				?: is_list || (target->kind == TYPE_ARRAY &&
					       pointer->language == LANGUAGE_C && !is_direct),
		.is_list = is_list, .is_direct = is_direct, .parent = from,
		.is_from_global = from->is_from_global}));
}

const struct pointee *pointee_follow(const struct pointee *from, bool is_many, const char *suffix,
				     struct type *pointer)
{
	const struct step step = {from, suffix, pointer, is_many};
	GHashTable *steps = pointees_of(pointer->image)->steps;
	const struct pointee *to = g_hash_table_lookup(steps, &step);

	if (!to) {
		to = work_out(from, is_many, suffix, pointer);
		g_hash_table_insert(steps, g_memdup2(&step, sizeof(step)), (void *)to);
	}
	return to;
}

bool pointee_is_many(const struct pointee *pointee, uint64_t size, uint64_t slack)
{
	const struct type *type = pointee->type;

	if (pointee->is_list || type->kind != TYPE_RECORD)
		return pointee->is_list ||
		       (!pointee->is_direct && (type->kind != TYPE_OPAQUE || type->size));
	/* More than a structure in a block may be a derived class, or something after a header. */
	return type->size && !pointee->is_direct && !type->is_open_ended && !type->is_polymorphic &&
	       size / type->size >= 2 && size - type->size > slack && size % type->size <= slack;
}

json_t *pointee_describe(const struct pointee *pointee, bool is_many)
{
	g_autofree char *name = pointee_name(pointee, is_many);
	g_autofree char *stem = pointee_stem(pointee, is_many);

	return json_pack("{so so so* so so* sb sb}", "name", json_text(name), "stem",
			 json_text(stem), "function",
			 pointee->function ? json_text(pointee->function) : NULL, "type",
			 json_text(pointee->type->name), "layout", type_layout(pointee->type),
			 "many", is_many, "vague", type_is_vague(pointee->type));
}
