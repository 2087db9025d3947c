/* What the two files behind condor_transfer.h share.  condor_transfer.c reads
 * the job's settings, and condor_sandbox.c inspects and arranges the files. */
#ifndef PCL_BATCH_CONDOR_TRANSFER_PRIVATE_H
#define PCL_BATCH_CONDOR_TRANSFER_PRIVATE_H

#include <stdatomic.h>
#include <sys/types.h>
#include <time.h>

#include "batch/condor_transfer.h"

enum { TRANSFER_STREAM_COUNT = 2 };

/* The settings that can differ between the slots of a job. */
struct output_settings {
    bool has_list;
    struct strv list;   /* transfer_output_files */
    struct strv remaps; /* transfer_output_remaps, as NAME=DESTINATION */
    char *destination;  /* the submit directory, or output_destination */
    char *streams[TRANSFER_STREAM_COUNT]; /* the names of stdout and stderr */
};

struct transfer {
    char *scratch;
    char *chirp_config;
    int index;
    struct timespec start;
    bool is_parallel;
    bool is_gang;
    bool is_spooled;  /* known only in a gang */
    bool is_restored; /* from a checkpoint; known only in a gang */
    bool waits_for_all;
    bool is_whole_job;
    bool is_first_proc; /* the slot is of the same queue statement as slot 0 */
    struct output_settings own;
    bool has_checkpoint_list;
    struct strv checkpoint_list; /* transfer_checkpoint_files */
    struct strv starter_names;   /* those that transfer_owns() cannot guess */
    off_t stream_sizes[TRANSFER_STREAM_COUNT]; /* not of this slot's writing */

    /* The rest may be read once KNOWS_SLOT_0 is set. */
    atomic_bool knows_slot_0;
    bool is_separate;
    bool has_own_checkpoint;
    struct strv own_outputs;
    bool shares_stream[TRANSFER_STREAM_COUNT];
};

/* Take note of the scratch directory's state at the launcher's start, and
 * remove the stand-ins that were made for a checkpoint. */
void sandbox_open(struct transfer *transfer);

#endif
