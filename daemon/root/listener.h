/* The socket that clients connect to. */
#pragma once

#include "common/error.h"

struct listener {
	int socket;
	char *path;
	bool ours; /* we made the file, and remove it */
};

/* path may be NULL, for the socket that systemd passes or else the default. */
bool listener_open(struct listener *listener, const char *path, GError **error);
void listener_close(struct listener *listener);

/* Closes a connection without waiting, whatever the client has sent. */
void connection_close(int *socket);
