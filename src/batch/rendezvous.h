/* A meeting place: somewhere private to the job's owner that every slot can
 * reach before the slots can reach each other.  It holds one small text of
 * each kind of note.  A reader may see one that is stale or half written.
 * Calls block, briefly. */
#ifndef PCL_BATCH_RENDEZVOUS_H
#define PCL_BATCH_RENDEZVOUS_H

#include "base/buf.h"
#include "base/error.h"

enum { RENDEZVOUS_NOTE_MAX = 4096 };

enum rendezvous_note {
    RENDEZVOUS_RECORD,        /* from slot 0: how to reach it */
    RENDEZVOUS_CONNECT_ERROR, /* to slot 0: from a slot that could not */
    RENDEZVOUS_NOTE_KINDS,
};

struct rendezvous;

/* A directory that the slots share.  The notes' names have INFIX in them.  NULL
 * with ERROR set on failure. */
struct rendezvous *rendezvous_dir_create(const char *path, const char *infix,
                                         struct error *error);

/* The job's spool on the submit host, over chirp.  Likewise. */
struct rendezvous *rendezvous_spool_create(const char *directory,
                                           const char *chirp_config,
                                           struct error *error);

/* Memory that the children of this process inherit.  Likewise. */
struct rendezvous *rendezvous_memfd_create(struct error *error);

/* The standard streams, which lead to the front process.  Slot 0 tells that its
 * STEP at once.  NULL if there is no one to meet. */
struct rendezvous *rendezvous_srun_create(int slot, int slot_count,
                                          const char *step);

void rendezvous_destroy(struct rendezvous *rendezvous);

/* 0, or -1 with ERROR set. */
int rendezvous_put(struct rendezvous *rendezvous, enum rendezvous_note note,
                   const struct buf *text, struct error *error);

/* Append NOTE to TEXT; nothing if it is not there, or not to be had just
 * now.  0, or -1 with ERROR set if asking again would not help. */
int rendezvous_get(struct rendezvous *rendezvous, enum rendezvous_note note,
                   struct buf *text, struct error *error);

/* Remove every note, those of earlier attempts too.  For slot 0, once it has
 * put the record. */
void rendezvous_clear(struct rendezvous *rendezvous);

/* The rest is for the kinds of meeting place, which embed a struct meeting
 * as their first member. */

/* How the name of every note's file begins. */
#define RENDEZVOUS_FILE_PREFIX "." PACKAGE_NAME "."

struct rendezvous {
    int (*put)(struct rendezvous *rendezvous, enum rendezvous_note note,
               const struct buf *text, struct error *error);
    int (*get)(struct rendezvous *rendezvous, enum rendezvous_note note,
               struct buf *text, struct error *error);
    void (*clear)(struct rendezvous *rendezvous);
    void (*destroy)(struct rendezvous *rendezvous);
};

const char *rendezvous_note_name(enum rendezvous_note note);

#endif
