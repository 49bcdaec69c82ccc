/* How much an output may grow and still leave the job a reserve of disk space and quota. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct room;

struct room_terms {
	uint64_t max_size; /* the user's limit, or 0 */
	bool replaces;	   /* what the file holds now will be freed before the first write */
	bool is_shared;	   /* the job writes to it too, and must not meet `ulimit -f` */
};

/* It joins the scope. fd stays the caller's. What is no regular file has endless room. */
struct room *room_new(int fd, struct room_terms terms);

/* The bytes that could be written when the room was made. */
uint64_t room_at_start(const struct room *room);
/* The bytes that may be written now. Before a large write it asks the file system again. */
uint64_t room_left(struct room *room, uint64_t wanted);
void room_spend(struct room *room, uint64_t bytes);
/* What bounds it, to follow "in order", as in "to stay within ulimit -f". The caller frees it. */
char *room_describe(const struct room *room);
