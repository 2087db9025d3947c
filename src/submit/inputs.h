/* The files that a submitted job needs, and the names that they have in its
 * slots.
 *
 * A path in the current directory keeps its relative name.  Any other path
 * becomes its last component, as it does for --broadcast. */
#ifndef PCL_SUBMIT_INPUTS_H
#define PCL_SUBMIT_INPUTS_H

#include "base/error.h"
#include "base/strv.h"

struct inputs;

/* Return NULL with ERROR set if the current directory is gone.  Messages for
 * the user are appended to NOTICES, which must outlive the result. */
struct inputs *inputs_create(struct strv *notices, struct error *error);
void inputs_destroy(struct inputs *inputs);

/* Note that --broadcast already sends PATH. */
void inputs_add_broadcast(struct inputs *inputs, const char *path);

/* Send PATH, as --transfer asks.  Return 0, or -1 with ERROR set. */
int inputs_add_path(struct inputs *inputs, const char *path,
                    struct error *error);

/* Send what PATH names, unless that is nothing or is part of the system. Return
 * the name that the job must use, which is "." for the current directory, or
 * NULL if PATH stays where it is.  The caller frees the result. */
char *inputs_offer(struct inputs *inputs, const char *path);

/* Send PATH, which the job may not need, unless it is hidden, or sending it is
 * costly or would fail. */
void inputs_guess(struct inputs *inputs, const char *path);

/* Append what HTCondor is to send to TRANSFERS, and what it cannot send to
 * BROADCASTS.  Return 0, or -1 with ERROR set if two inputs have one name. */
int inputs_list(const struct inputs *inputs, struct strv *transfers,
                struct strv *broadcasts, struct error *error);

/* Return whether PATH is a regular file or a directory. */
bool path_is_sendable(const char *path);

/* Return whether PATH is relative, and has no "..". */
bool path_leads_down(const char *path);

/* Return whether the absolute PATH is in a directory such as /usr, which every
 * host has its own copy of. */
bool path_is_system(const char *path);

#endif
