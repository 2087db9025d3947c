/* Listens for the clients of a job script's steps (proto/step_socket.h), and
 * starts their steps in the order of their requests, as CPUs and GPUs become
 * free.  Every function but the first does nothing if SERVER is NULL. */
#ifndef PCL_JOB_LEADER_STEP_SERVER_H
#define PCL_JOB_LEADER_STEP_SERVER_H

#include "job/leader/leader.h"

struct step_server;

/* BIN is the directory of the launcher's other names.  The result borrows both
 * arguments.  Return NULL with ERROR set on failure. */
struct step_server *step_server_create(struct leader *leader, const char *bin,
                                       struct error *error);
void step_server_destroy(struct step_server *server);

/* Handle an OUTPUT or INPUT_WANTED.  Return 0, or -1 if it is malformed. */
int step_server_receive(const struct step_server *server,
                        const struct message *message);

void step_server_note_free_cpus(struct step_server *server);

/* Tell the running steps of a signal that all ranks are being sent. */
void step_server_note_signal(const struct step_server *server, int signo);

/* Call LISTED for each step, oldest first.  NUMBER is 0 for one that waits. */
void step_server_list(const struct step_server *server,
                      void (*listed)(int number, const struct apps *apps,
                                     void *arg),
                      void *arg);

/* Start no more steps, and leave the others to be ended with the job. */
void step_server_close(struct step_server *server);

/* Return whether the steps' output that has reached slot 0 has been written. */
bool step_server_is_written(const struct step_server *server);

#endif
