/* The programs that start together as one world (one MPI_COMM_WORLD): those
 * between the colons of the command line, or those in a rank's spawn
 * request. */
#ifndef PCL_PLAN_APP_H
#define PCL_PLAN_APP_H

#include "base/buf.h"
#include "base/strv.h"

enum { APPS_MAX = 1024 };

/* One program and its options.  The struct owns its members. */
struct app {
    struct strv argv;
    int ranks;           /* 0 to fill the free CPUs */
    struct strv exports; /* NAME=VALUE */
    char *directory;     /* the working directory, or NULL */
    struct strv hosts;   /* the hosts to spawn on; empty for any host */
};

/* A zeroed list is empty. */
struct apps {
    struct app *items;
    int count;
};

void apps_release(struct apps *apps);

/* Append a zeroed app and return it.  The pointer is valid until the next
 * append. */
struct app *apps_append(struct apps *apps);

void apps_pack(const struct apps *apps, struct buf *out);

/* Unpack into empty APPS, which the caller releases even if READER fails. */
void apps_unpack(struct apps *apps, struct reader *reader);

/* Replace APP's hosts or working directory.  HOSTS is a comma-separated list.
 * An empty DIRECTORY unsets the directory. */
void app_set_hosts(struct app *app, const char *hosts);
void app_set_directory(struct app *app, const char *directory);

/* Return ARGV as one line of at most LIMIT bytes, for messages and for PMIx.
 * The caller frees the result. */
char *argv_describe(char *const *argv, size_t limit);

/* A rank's request to spawn a new world.  The struct owns its members. */
struct spawn_request {
    int parent_world;
    int parent_rank;
    struct apps apps;
    struct strv kvs_entries; /* KEY=VALUE, for PMI's key-value space */
};

void spawn_request_release(struct spawn_request *spawn);
void spawn_request_pack(const struct spawn_request *spawn, struct buf *out);

/* Unpack into a zeroed SPAWN, which the caller releases even if READER
 * fails. */
void spawn_request_unpack(struct spawn_request *spawn, struct reader *reader);

/* Rewrite the paths in *TEXT, which may be NULL, that lie under FROM, another
 * slot's directory, to lie under TO, this slot's.  Do nothing if either is
 * empty, or if FROM is "/".  The other two functions do the same for a list,
 * and for SPAWN's directories, arguments and variables. */
void text_translate_paths(char **text, const char *from, const char *to);
void strv_translate_paths(const struct strv *texts, const char *from,
                          const char *to);
void spawn_request_translate(struct spawn_request *spawn, const char *from,
                             const char *to);

/* Replace "localhost" in SPAWN's host lists with HOST, the parent's host. */
void spawn_request_resolve_localhost(struct spawn_request *spawn,
                                     const char *host);

#endif
