/* Has HTCondor return every new or changed file of slot 0, at any depth, in a
 * job whose only listed output is TRANSFER_OUTBOX.  Private to src/sync. */
#ifndef PCL_SYNC_OUTBOX_H
#define PCL_SYNC_OUTBOX_H

struct file_sync;

/* Move those files into the outbox, and name any that cannot return on stderr.
 * This blocks, and is the last use of the files. */
void outbox_fill(const struct file_sync *sync);

#endif
