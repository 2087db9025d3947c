/* Programs to start as one world: those between the command line's colons, or
 * those that a rank spawns. */
#ifndef PCL_PLAN_APP_H
#define PCL_PLAN_APP_H

#include "base/buf.h"
#include "base/strv.h"

enum { APPS_MAX = 1024 };

/* It owns its members. */
struct app {
    struct strv argv;
    int ranks;           /* or 0, for as many as there is room for */
    struct strv exports; /* NAME=VALUE */
    char *directory;     /* or NULL */
    struct strv hosts;   /* to spawn on, if not any */
};

/* A zeroed list is empty. */
struct apps {
    struct app *items;
    int count;
};

void apps_release(struct apps *apps);

/* Returns a new, zeroed last item, which is valid until the next. */
struct app *apps_append(struct apps *apps);

/* Each replaces what was there.  HOSTS has commas between them. */
void app_set_hosts(struct app *app, const char *hosts);
void app_set_directory(struct app *app, const char *directory);

/* ARGV in one line, cut short at LIMIT bytes, for people and PMIx to read.  The
 * caller frees it. */
char *argv_describe(char *const *argv, size_t limit);

/* A rank's wish for a new world.  It owns its members. */
struct spawn_request {
    int parent_world;
    int parent_rank;
    struct apps apps;
    struct strv kvs_entries; /* KEY=VALUE, for PMI's key-value space */
};

void spawn_request_release(struct spawn_request *spawn);
void spawn_request_pack(const struct spawn_request *spawn, struct buf *out);

/* Fills in a zeroed SPAWN, to be released, even if READER fails. */
void spawn_request_unpack(struct spawn_request *spawn, struct reader *reader);

/* Move the paths in SPAWN's directories and arguments that lie under FROM,
 * which is the parent's, to TO, which is ours.  Either may be empty, for no
 * move. */
void spawn_request_translate(struct spawn_request *spawn, const char *from,
                             const char *to);

/* Where it names "localhost", it means HOST, the parent's. */
void spawn_request_resolve_localhost(struct spawn_request *spawn,
                                     const char *host);

#endif
