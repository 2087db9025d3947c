/* A meeting place: somewhere private to the job's owner that every slot can
 * reach before the slots can reach each other.  It holds one small text of
 * each kind of note.  A reader may see one that is stale or half written.
 * Calls block, briefly. */
#ifndef PCL_BATCH_RENDEZVOUS_H
#define PCL_BATCH_RENDEZVOUS_H

#include "base/buf.h"
#include "base/error.h"

enum { MEETING_NOTE_MAX = 4096 };

enum meeting_note {
    MEETING_RECORD,    /* from slot 0: how to reach it */
    MEETING_COMPLAINT, /* to slot 0: from a slot that could not */
    MEETING_NOTE_KINDS,
};

struct meeting;

/* A directory that the slots share.  The notes' names have INFIX in them.  NULL
 * with ERROR set on failure. */
struct meeting *meeting_directory_create(const char *path, const char *infix,
                                         struct error *error);

/* The job's spool on the submit host, over chirp.  Likewise. */
struct meeting *meeting_spool_create(const char *directory,
                                     const char *chirp_config,
                                     struct error *error);

/* Memory that the children of this process inherit.  Likewise. */
struct meeting *meeting_memory_create(struct error *error);

/* The standard streams, which lead to the front process.  Slot 0 tells that its
 * STEP at once.  NULL if there is no one to meet. */
struct meeting *meeting_front_create(int slot, int slot_count,
                                     const char *step);

void meeting_destroy(struct meeting *meeting);

/* 0, or -1 with ERROR set. */
int meeting_put(struct meeting *meeting, enum meeting_note note,
                const struct buf *text, struct error *error);

/* Append NOTE to TEXT; nothing if it is not there, or not to be had just
 * now.  0, or -1 with ERROR set if asking again would not help. */
int meeting_get(struct meeting *meeting, enum meeting_note note,
                struct buf *text, struct error *error);

/* Remove every note, those of earlier attempts too.  For slot 0, once it has
 * put the record. */
void meeting_clear(struct meeting *meeting);

/* The rest is for the kinds of meeting place, which embed a struct meeting
 * as their first member. */

/* How the name of every note's file begins. */
#define MEETING_FILE_PREFIX "." PACKAGE_NAME "."

struct meeting {
    int (*put)(struct meeting *meeting, enum meeting_note note,
               const struct buf *text, struct error *error);
    int (*get)(struct meeting *meeting, enum meeting_note note,
               struct buf *text, struct error *error);
    void (*clear)(struct meeting *meeting);
    void (*destroy)(struct meeting *meeting);
};

const char *meeting_note_name(enum meeting_note note);

#endif
