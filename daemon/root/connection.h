/* The server's side of one connection, from accept() until its worker is reaped. */
#pragma once

#include "daemon/root/server.h"

/* Takes the socket. */
void session_accept(struct server *server, int socket);
void session_child_exited(struct server *server, pid_t pid, int wait_status);
/* Ends it soon; a trace detaches first. */
void session_stop(struct session *session);
