/* The rendezvous: how a job's launchers, one in each slot, learn the address of
 * slot 0.  It is storage, private to the job's owner, that every slot can reach
 * before the slots can reach each other.  It holds one short text, a "note", of
 * each kind.  A reader may see a note that is stale or half written.  The
 * functions block briefly. */
#ifndef PCL_BATCH_RENDEZVOUS_H
#define PCL_BATCH_RENDEZVOUS_H

#include "base/buf.h"
#include "base/error.h"

enum { RENDEZVOUS_NOTE_MAX = 4096 };

enum rendezvous_note {
    RENDEZVOUS_RECORD,        /* from slot 0: its addresses and the secret */
    RENDEZVOUS_CONNECT_ERROR, /* to slot 0: why a slot could not connect */
    RENDEZVOUS_NOTE_KINDS,
};

struct rendezvous;

/* Create a rendezvous in PATH, a directory that the slots share.  INFIX becomes
 * part of the file names.  Return NULL with ERROR set on failure. */
struct rendezvous *rendezvous_dir_create(const char *path, const char *infix,
                                         struct error *error);

/* Create a rendezvous in the job's spool DIRECTORY on the access point, reached
 * over chirp.  Return NULL with ERROR set on failure. */
struct rendezvous *rendezvous_spool_create(const char *directory,
                                           const char *chirp_config,
                                           struct error *error);

/* Create a rendezvous in a memory file that this process's children inherit.
 * Return NULL with ERROR set on failure. */
struct rendezvous *rendezvous_memfd_create(struct error *error);

/* Create a rendezvous over stdin and stdout, which srun connects to the Slurm
 * front end.  Slot 0 sends the front end its STEP id at once.  Return NULL if
 * SLOT_COUNT is 1, as no rendezvous is needed. */
struct rendezvous *rendezvous_srun_create(int slot, int slot_count,
                                          const char *step);

void rendezvous_destroy(struct rendezvous *rendezvous);

/* Store TEXT as NOTE.  Return 0, or -1 with ERROR set. */
int rendezvous_put(struct rendezvous *rendezvous, enum rendezvous_note note,
                   const struct buf *text, struct error *error);

/* Append NOTE to TEXT, or nothing if the note is absent or temporarily
 * unavailable.  Return 0, or -1 with ERROR set if a retry would not help. */
int rendezvous_get(struct rendezvous *rendezvous, enum rendezvous_note note,
                   struct buf *text, struct error *error);

/* Remove every note, including those from earlier runs of the job.  Only slot 0
 * calls this, and only after it has put the record. */
void rendezvous_clear(struct rendezvous *rendezvous);

/* The rest of this file is for the implementations, which embed a struct
 * rendezvous as their first field. */

/* The prefix of the notes' file names in the spool directory. */
#define RENDEZVOUS_FILE_PREFIX "." PACKAGE_NAME "."

struct rendezvous {
    int (*put)(struct rendezvous *rendezvous, enum rendezvous_note note,
               const struct buf *text, struct error *error);
    int (*get)(struct rendezvous *rendezvous, enum rendezvous_note note,
               struct buf *text, struct error *error);
    void (*clear)(struct rendezvous *rendezvous);
    void (*destroy)(struct rendezvous *rendezvous);
};

/* Return the last part of NOTE's file name. */
const char *rendezvous_note_name(enum rendezvous_note note);

#endif
