/* The outbox, TRANSFER_OUTBOX, is a directory that a job lists as its only
 * output.  HTCondor returns all that is in it, and so every new or changed file
 * of slot 0, at any depth.  This header is private to src/sync. */
#ifndef PCL_SYNC_OUTBOX_H
#define PCL_SYNC_OUTBOX_H

struct file_sync;

/* Move those files into the outbox, and name any that cannot return on stderr.
 * This blocks, and is the last use of the files. */
void outbox_fill(const struct file_sync *sync);

#endif
