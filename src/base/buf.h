/* A growable byte buffer, and the packing and unpacking of messages.
 *
 * A zeroed buf is empty.  A NUL always follows the last byte of a non-empty
 * buf, so text can be used in place.  Integers are packed as four bytes,
 * big-endian; byte arrays and strings are preceded by their length. */
#ifndef PCL_BASE_BUF_H
#define PCL_BASE_BUF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/alloc.h"

struct buf {
    char *data;
    size_t length;
    size_t capacity;
};

/* Free the contents and leave BUF empty. */
void buf_release(struct buf *buf);

/* Do the same for contents that are secret, which are overwritten first. */
void buf_wipe(struct buf *buf);

/* Hand the contents to the caller, who frees them, and leave BUF empty. */
NEVER_NULL char *buf_take(struct buf *buf);

/* Return the contents as a string, which is valid until BUF changes. */
const char *buf_text(const struct buf *buf);

void buf_append(struct buf *buf, const void *data, size_t length);

/* Append LENGTH bytes for the caller to fill in, and return their address. */
char *buf_extend(struct buf *buf, size_t length);

/* Make room for LENGTH more bytes, so that appending them copies nothing. */
void buf_reserve(struct buf *buf, size_t length);

void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);

/* Drop the first LENGTH bytes. */
void buf_consume(struct buf *buf, size_t length);

/* Move the first LENGTH bytes to the end of OUT. */
void buf_move(struct buf *buf, size_t length, struct buf *out);

void buf_pack_int(struct buf *buf, int value);
void buf_pack_int64(struct buf *buf, int64_t value);
void buf_pack_bytes(struct buf *buf, const void *data, size_t length);
void buf_pack_string(struct buf *buf, const char *text);

/* A cursor that unpacks fields from borrowed bytes; the pointers that it
 * returns point into those bytes.  After a truncated or out-of-range field, the
 * reader stays failed and returns harmless values (MIN, no bytes, ""), so a
 * decoder needs to check only once, at the end. */
struct reader {
    const char *next;
    size_t left;
    bool failed;
};

struct reader reader_of(const void *data, size_t length);
int reader_int(struct reader *reader, int min, int max);
int64_t reader_int64(struct reader *reader);
bool reader_bool(struct reader *reader);
const char *reader_bytes(struct reader *reader, size_t *length);
const char *reader_string(struct reader *reader, size_t max_length);
void reader_copy_string(struct reader *reader, char *text, size_t size);
/* Consume and return all remaining bytes. */
const char *reader_rest(struct reader *reader, size_t *length);

/* Return true if every field was valid and no bytes are left over. */
bool reader_finished(const struct reader *reader);

#endif
