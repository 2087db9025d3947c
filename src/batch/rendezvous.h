/* The rendezvous: how a job's launchers, one in each slot, learn the address of
 * slot 0.  It is storage, private to the job's owner, that every slot can reach
 * before the slots can reach each other.  It holds short texts, "notes", by
 * name.  A reader may see a note that is stale or half written.  The functions
 * block, so the event loop uses them through rendezvous_client.h. */
#ifndef PCL_BATCH_RENDEZVOUS_H
#define PCL_BATCH_RENDEZVOUS_H

#include "base/buf.h"
#include "base/error.h"
#include "base/job_limits.h"
#include "base/strv.h"

enum { RENDEZVOUS_NOTE_MAX = 4096 + SLOTS_MAX, RENDEZVOUS_ID_MAX = 100 };

/* From slot 0: its addresses and the secret. */
#define RENDEZVOUS_RECORD "record"
/* From slot 0: the slots that admit others for it. */
#define RENDEZVOUS_PROXIES "proxies"
/* To slot 0: why a slot could not connect. */
#define RENDEZVOUS_CONNECT_ERROR "connect_error"
/* From a launcher of slot 0 that waits for its turn; a digest follows. */
#define RENDEZVOUS_QUEUED "queued."

struct rendezvous;

/* Create a rendezvous in PATH, a directory that the slots share.  INFIX becomes
 * part of the file names, and identifies the job unless it is empty.  Only an
 * identified job leaves failure notes.  Return NULL with ERROR set on
 * failure. */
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
 * front end.  Slot 0 sends the front end its STEP id at once.  FRONTEND_TAG,
 * which may be NULL, is described in slurm_frontend.h.  Return NULL if
 * SLOT_COUNT is 1, as no rendezvous is needed. */
struct rendezvous *rendezvous_srun_create(int slot, int slot_count,
                                          const char *step,
                                          const char *frontend_tag);

void rendezvous_destroy(struct rendezvous *rendezvous);

/* Store TEXT as the note NAME.  Return 0, or -1 with ERROR set. */
int rendezvous_put(struct rendezvous *rendezvous, const char *name,
                   const struct buf *text, struct error *error);

/* Append the note NAME to TEXT, or nothing if it is absent or temporarily
 * unavailable.  Return 0, or -1 with ERROR set if a retry would not help. */
int rendezvous_get(struct rendezvous *rendezvous, const char *name,
                   struct buf *text, struct error *error);

/* Append the notes' names to NAMES, if the rendezvous can list them. */
void rendezvous_list(struct rendezvous *rendezvous, struct strv *names);

void rendezvous_remove(struct rendezvous *rendezvous, const char *name);

/* Remove a note while slots may still be starting.  HTCondor fails a slot's
 * input transfer if a file of the spool vanishes, so there the note is emptied,
 * and must be removed by the second function once every slot has started. */
void rendezvous_withdraw(struct rendezvous *rendezvous, const char *name);
void rendezvous_remove_if_withdrawn(struct rendezvous *rendezvous,
                                    const char *name);

/* Look for a sign, other than a note, that the job's slots can never all join.
 * Return 0, or -1 with ERROR set if there is one.  In a slot other than 0, the
 * result may also be that the job has already succeeded. */
enum { RENDEZVOUS_JOB_SUCCEEDED = 1 };
int rendezvous_watch(struct rendezvous *rendezvous, struct error *error);

/* Return whether a slot that has yet to join would not learn that the job has
 * failed.  RENDEZVOUS may be NULL. */
bool rendezvous_hides_failure(const struct rendezvous *rendezvous);

/* Give up any connection or lock. */
void rendezvous_disconnect(struct rendezvous *rendezvous);

/* Remove every note, including those from earlier runs of the job.  Only slot 0
 * calls this, and only after it has put the record. */
void rendezvous_clear(struct rendezvous *rendezvous);

/* The rest of this file is private to src/batch.  The implementations embed a
 * struct rendezvous as their first field. */

/* The prefix of the notes' file names in the spool directory. */
#define RENDEZVOUS_FILE_PREFIX "." PACKAGE_NAME "."

struct rendezvous {
    int (*put)(struct rendezvous *rendezvous, const char *name,
               const struct buf *text, struct error *error);
    int (*get)(struct rendezvous *rendezvous, const char *name,
               struct buf *text, struct error *error);
    void (*destroy)(struct rendezvous *rendezvous);
    /* These five may be NULL.  There is no LIST, and so no failure note, if a
     * later job could take this job's notes for its own. */
    void (*list)(struct rendezvous *rendezvous, struct strv *names);
    void (*remove)(struct rendezvous *rendezvous, const char *name);
    void (*clear)(struct rendezvous *rendezvous);
    void (*disconnect)(struct rendezvous *rendezvous);
    int (*watch)(struct rendezvous *rendezvous, struct error *error);

    /* Text that is the same for all launches that use these notes, or NULL if
     * only one launch can. */
    char *identity;
    bool hides_failure;
    bool uses_stdio; /* the notes travel in the job's stdin and stdout */
    bool is_input;   /* the notes are among a starting slot's input files */
    bool may_lose_record; /* another slot may remove it, taking it for stale */
    int failed_status; /* at slot 0: the job failed with slots still to come */
    bool is_stuck;     /* a thread still uses the slot, so free nothing */
};

#endif
