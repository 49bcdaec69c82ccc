#include "proto/schema.h"

#include "common/escape.h"
#include "proto/request.h"

/* What an unpacked message points into. */
struct unpacked {
	json_t *json;
	GPtrArray *arrays; /* of lists and bytes */
	uint64_t message[];
};

static json_t *pack_list(const struct schema *item, const GArray *list)
{
	json_t *array = json_array();

	for (size_t i = 0; i < list->len; i++)
		json_array_append_new(array, message_pack(item, list->data + i * item->size));
	return array;
}

/* NULL if it is not to be sent. */
static json_t *pack_member(const struct schema_member *member, const void *field)
{
	g_autofree char *text = NULL;
	uint64_t word = 0;

	memcpy(&word, field, MIN(member->size, sizeof(word)));
	if (!word && (member->is_optional || member->kind >= MEMBER_TEXT))
		return NULL;
	switch (member->kind) {
	case MEMBER_NUMBER:
		/* JSON integers are signed, and no trace reaches a larger limit. */
		return json_integer(member->is_optional ? MIN(word, INT64_MAX) : word);
	case MEMBER_FLAG:
		return json_boolean(word);
	case MEMBER_MODE:
		return json_string(trace_mode_name(word));
	case MEMBER_TEXT:
		return json_text(*(const char *const *)field);
	case MEMBER_PATH:
		text = g_utf8_make_valid(*(const char *const *)field, -1);
		return json_string(text);
	case MEMBER_BYTES:
		text = g_base64_encode(((const struct message_bytes *)field)->data,
				       ((const struct message_bytes *)field)->size);
		return json_string(text);
	case MEMBER_LIST:
		return pack_list(member->item(), *(GArray *const *)field);
	default:
		return json_incref(*(json_t *const *)field);
	}
}

json_t *message_pack(const struct schema *schema, const void *message)
{
	if (schema->form == FORM_BARE)
		return pack_member(schema->members, message);

	json_t *json = schema->form == FORM_ARRAY ? json_array() : json_object();

	/* jansson adds nothing for NULL. */
	for (const struct schema_member *member = schema->members; member->name; member++) {
		json_t *value = pack_member(member, (const char *)message + member->offset);

		if (schema->form == FORM_ARRAY)
			json_array_append_new(json, value);
		else if (member->kind == MEMBER_OTHERS)
			json_object_update_new(json, value);
		else
			json_object_set_new(json, member->name, value);
	}
	return json;
}

static bool unpack(struct unpacked *owner, const struct schema *schema, json_t *json, void *message,
		   GError **error);

static bool unpack_list(struct unpacked *owner, const struct schema *item, const json_t *array,
			GArray **list)
{
	*list = g_array_set_size(g_array_new(false, true, item->size), json_array_size(array));
	g_ptr_array_add(owner->arrays, *list);
	for (size_t i = 0; i < (*list)->len; i++)
		if (!unpack(owner, item, json_array_get(array, i), (*list)->data + i * item->size,
			    NULL))
			return false;
	return true;
}

/* value is NULL if it was not sent. Returns NULL, or what it should have been. */
static const char *unpack_member(struct unpacked *owner, const struct schema_member *member,
				 json_t *value, void *field)
{
	const char *text = json_string_value(value) ?: "";
	json_int_t number = json_integer_value(value);
	struct message_bytes *bytes = field;

	switch (member->kind) {
	case MEMBER_NUMBER:
		memcpy(field, &number, member->size);
		if (member->size < sizeof(number) ? number >> 8 * member->size
						  : member->is_optional && number < 0)
			return "within its range";
		return !value || json_is_integer(value) ? NULL : "a whole number";
	case MEMBER_FLAG:
		*(bool *)field = json_is_true(value);
		return !value || json_is_boolean(value) ? NULL : "true or false";
	case MEMBER_MODE:
		return trace_mode_from_name(text, field) ? NULL : "one that this tracerd knows";
	case MEMBER_TEXT:
	case MEMBER_PATH:
		*(const char **)field = text;
		return !value || json_is_string(value) ? NULL : "text";
	case MEMBER_BYTES:
		bytes->data = g_base64_decode(text, &bytes->size);
		g_ptr_array_add(owner->arrays,
				g_byte_array_new_take((void *)bytes->data, bytes->size));
		return !value || json_is_string(value) ? NULL : "text";
	case MEMBER_LIST:
		return (!value || json_is_array(value)) &&
				       unpack_list(owner, member->item(), value, field)
			       ? NULL
			       : "a list of valid items";
	default:
		*(json_t **)field = value;
		return !value || json_is_object(value) ? NULL : "an object";
	}
}

static bool unpack(struct unpacked *owner, const struct schema *schema, json_t *json, void *message,
		   GError **error)
{
	for (const struct schema_member *member = schema->members; member->name; member++) {
		json_t *value = json;

		if (schema->form == FORM_ARRAY)
			value = json_array_get(json, member - schema->members);
		else if (schema->form == FORM_OBJECT && member->kind != MEMBER_OTHERS)
			value = json_object_get(json, member->name);

		const char *expected =
			unpack_member(owner, member, value, (char *)message + member->offset);

		if (expected)
			return fail(error, ERROR_USAGE, "the %s's %s is not %s", schema->name,
				    member->name, expected);
	}
	return true;
}

void *message_unpack(const struct schema *schema, json_t *json, GError **error)
{
	struct unpacked *owner = g_malloc0(sizeof(*owner) + schema->size);

	owner->json = json_incref(json);
	owner->arrays = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	if (unpack(owner, schema, json, owner->message, error))
		return owner->message;
	message_free(owner->message);
	return NULL;
}

void message_free(void *message)
{
	if (!message)
		return;

	struct unpacked *owner = (void *)((char *)message - offsetof(struct unpacked, message));

	json_decref(owner->json);
	g_ptr_array_unref(owner->arrays);
	g_free(owner);
}
