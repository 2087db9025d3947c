/* Reads the files of a manifest, and writes them as the chunks of an archive
 * (archive.h).  A file that cannot be read is left out, and reported at the
 * archive's end.  The calls block. */
#ifndef PCL_SYNC_ARCHIVER_H
#define PCL_SYNC_ARCHIVER_H

#include "sync/manifest.h"

struct archiver;

/* The result takes over SOURCE and the contents of MANIFEST.  ERRORS are those
 * of making the manifest. */
struct archiver *archiver_create(struct file_source *source,
                                 struct manifest *manifest,
                                 const struct file_errors *errors);
void archiver_destroy(struct archiver *archiver);

/* Leave out without an error the files that are removed, or change their type,
 * before they are read. */
void archiver_allow_changes(struct archiver *archiver);

/* End the archive with the next chunk, and leave out what remains. */
void archiver_stop(struct archiver *archiver);

/* Append the next chunk to OUT.  Return whether it is the last, after which
 * nothing more is appended. */
bool archiver_write(struct archiver *archiver, struct buf *out);

#endif
