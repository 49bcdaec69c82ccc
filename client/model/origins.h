/* Where the blocks of a heap object come from, and which variable the program gives them to. */
#pragma once

#include "client/model/objects.h"

struct origin {
	json_t *source;	 /* as pointee_describe() gives it; NULL if no variable is known */
	size_t wrappers; /* how many of its stack's innermost frames only return the block */
};

const struct origin *origin_of(struct objects *objects, const struct object *object);
/* What is needed beside its site to tell it from the other heap objects; NULL if nothing is. */
const struct place *object_caller(struct objects *objects, const struct object *object);
