/* The format in which files travel between slots.  An archive is a series of
 * chunks, each of which holds whole records.  A record starts with its kind.
 *
 * An entry names a place by its depth and one path component, so an archive
 * cannot express a path that leads out of the directory in which it is
 * extracted.  Its parent is the last directory of one less depth. */
#ifndef PCL_SYNC_ARCHIVE_H
#define PCL_SYNC_ARCHIVE_H

enum archive_record {
    /* An entry: depth, name, mode, and the seconds and nanoseconds of mtime. */
    ARCHIVE_FILE, /* an entry, which DATA and then FILE_END or FILE_ABORT follow
                   */
    ARCHIVE_DIRECTORY,
    ARCHIVE_LINK, /* an entry, and the link's target */
    ARCHIVE_REMOVED_FILE,
    ARCHIVE_REMOVED_DIRECTORY, /* an entry, which its removed contents follow */

    ARCHIVE_DATA,       /* bytes */
    ARCHIVE_FILE_END,   /* the checksum of the file's bytes */
    ARCHIVE_FILE_ABORT, /* the file could not be read to its end */
    ARCHIVE_END,        /* the text and hint of the sender's error, or "" */
};

/* A chunk exceeds ARCHIVE_CHUNK_SIZE by one entry at most. */
enum { ARCHIVE_CHUNK_SIZE = 256 * 1024 };

#endif
