/* Reads a maps or smaps file line by line, so that a reader can stop early. */
#pragma once

#include "proto/tracerd.h"

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

typedef struct maps_file {
	FILE *stream;
	char *line; /* the last one */
	size_t capacity;
} MapsFile;

/* Takes the descriptor. With -1, the file is empty. */
struct maps_file maps_file_open(int fd);
void maps_file_close(struct maps_file *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MapsFile, maps_file_close)

/* False at the end. mapping->path lasts until the next call, and is NULL for smaps' other lines. */
bool maps_file_next(struct maps_file *file, struct tracerd_mapping *mapping);
