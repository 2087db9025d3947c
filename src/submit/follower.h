/* Reads a file by its name while HTCondor writes it.  The file may appear late,
 * be replaced, or be written again from its start, as when the job runs again.
 */
#ifndef PCL_SUBMIT_FOLLOWER_H
#define PCL_SUBMIT_FOLLOWER_H

#include <sys/types.h>

#include "base/buf.h"

/* Set the path, and zero the rest. */
struct follower {
    const char *path; /* borrowed */
    off_t offset;
    struct buf tail; /* the last bytes before the offset */
};

/* Append some of the file's unread bytes to OUT, and return whether there were
 * any.  If the bytes that were read last have changed, start again at the top.
 */
bool follower_read(struct follower *follower, struct buf *out);

void follower_release(struct follower *follower);

#endif
