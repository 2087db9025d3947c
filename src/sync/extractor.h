/* Parses the chunks of an archive (archive.h), and writes its files into a
 * directory.  A file gets its name only when it is whole and its checksum is
 * right.  No symbolic link is followed.  The calls block. */
#ifndef PCL_SYNC_EXTRACTOR_H
#define PCL_SYNC_EXTRACTOR_H

#include "sync/merge.h"

/* Every temporary name that the launcher makes among the job's files begins so.
 */
#define SYNC_TEMPORARY_PREFIX ".pcl."

enum extract_result {
    EXTRACT_MORE,
    EXTRACT_END,
    EXTRACT_MALFORMED,
};

struct extractor;

/* Extract the archive of SLOT into DIRECTORY.  The result borrows MERGE. */
struct extractor *extractor_create(const char *directory, struct merge *merge,
                                   int slot);

/* This removes an unfinished file. */
void extractor_destroy(struct extractor *extractor);

/* Extract one chunk.  A file that cannot be written is left out. */
enum extract_result extractor_read(struct extractor *extractor,
                                   struct reader *chunk);

/* Between two chunks, continue the unfinished file with the next few megabytes
 * of FD, from which its archiver reads.  The kernel copies them, or shares
 * their blocks if the file system can.  They are left out of both checksums, so
 * the merge must have no need to compare files.  Return whether any were
 * copied; if not, the archiver sends the rest. */
bool extractor_copy(struct extractor *extractor, int fd);

/* Return what the sender could not read, or what could not be written here. The
 * status is 0 if there is nothing. */
struct error extractor_sender_error(const struct extractor *extractor);
struct error extractor_error(const struct extractor *extractor);

#endif
