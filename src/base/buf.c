#include "base/buf.h"

#include <arpa/inet.h>
#include <endian.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

void buf_release(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}

void buf_wipe(struct buf *buf)
{
    if (buf->data)
        explicit_bzero(buf->data, buf->length);
    buf_release(buf);
}

char *buf_take(struct buf *buf)
{
    char *data = buf->data ? buf->data : xstrdup("");

    *buf = (struct buf){0};
    return data;
}

const char *buf_text(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

void buf_reserve(struct buf *buf, size_t length)
{
    /* Most messages then need one allocation, not one for each field. */
    enum { CAPACITY_MIN = 56 };
    size_t needed = buf->length + length + 1;

    if (!buf->data || needed > buf->capacity) {
        needed = needed > CAPACITY_MIN ? needed : CAPACITY_MIN;
        buf->capacity = needed > 2 * buf->capacity ? needed : 2 * buf->capacity;
        buf->data = xrealloc(buf->data, buf->capacity, 1);
        buf->data[buf->length] = '\0';
    }
}

char *buf_extend(struct buf *buf, size_t length)
{
    buf_reserve(buf, length);
    buf->length += length;
    buf->data[buf->length] = '\0';
    return buf->data + buf->length - length;
}

void buf_append(struct buf *buf, const void *data, size_t length)
{
    if (length > 0)
        memcpy(buf_extend(buf, length), data, length);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    buf_append(buf, text, strlen(text));
    free(text);
}

void buf_consume(struct buf *buf, size_t length)
{
    if (length >= buf->length) {
        buf_release(buf);
        return;
    }
    buf->length -= length;
    memmove(buf->data, buf->data + length, buf->length + 1);
}

void buf_move(struct buf *buf, size_t length, struct buf *out)
{
    if (out->data || length <= buf->length / 2) {
        buf_append(out, buf->data, length);
        buf_consume(buf, length);
        return;
    }
    /* The remainder is the smaller part, so give OUT the allocation and copy
     * the remainder back. */
    *out = *buf;
    *buf = (struct buf){0};
    buf_append(buf, out->data + length, out->length - length);
    out->length = length;
    out->data[length] = '\0';
}

void buf_pack_int(struct buf *buf, int value)
{
    uint32_t packed = htonl((uint32_t)value);

    buf_append(buf, &packed, sizeof(packed));
}

void buf_pack_int64(struct buf *buf, int64_t value)
{
    uint64_t packed = htobe64((uint64_t)value);

    buf_append(buf, &packed, sizeof(packed));
}

void buf_pack_bytes(struct buf *buf, const void *data, size_t length)
{
    buf_pack_int(buf, (int)length);
    buf_append(buf, data, length);
}

void buf_pack_string(struct buf *buf, const char *text)
{
    buf_pack_bytes(buf, text, strlen(text) + 1);
}

struct reader reader_of(const void *data, size_t length)
{
    return (struct reader){.next = data ? data : "", .left = length};
}

static const char *reader_advance(struct reader *reader, size_t length)
{
    const char *start = reader->next;

    if (reader->failed || length > reader->left) {
        reader->failed = true;
        return NULL;
    }
    reader->next += length;
    reader->left -= length;
    return start;
}

int reader_int(struct reader *reader, int min, int max)
{
    uint32_t packed = 0;
    const char *field = reader_advance(reader, sizeof(packed));

    if (!field)
        return min;
    memcpy(&packed, field, sizeof(packed));
    int value = (int)ntohl(packed);
    if (value < min || value > max) {
        reader->failed = true;
        return min;
    }
    return value;
}

int64_t reader_int64(struct reader *reader)
{
    uint64_t packed = 0;
    const char *field = reader_advance(reader, sizeof(packed));

    if (field)
        memcpy(&packed, field, sizeof(packed));
    return (int64_t)be64toh(packed);
}

bool reader_bool(struct reader *reader)
{
    return reader_int(reader, 0, 1) == 1;
}

const char *reader_bytes(struct reader *reader, size_t *length)
{
    size_t wanted = (size_t)reader_int(reader, 0, INT_MAX);
    const char *bytes = reader_advance(reader, wanted);

    *length = bytes ? wanted : 0;
    return bytes ? bytes : "";
}

const char *reader_string(struct reader *reader, size_t max_length)
{
    size_t size = 0;
    const char *text = reader_bytes(reader, &size);

    if (size == 0 || size - 1 > max_length || strnlen(text, size) != size - 1) {
        reader->failed = true;
        return "";
    }
    return text;
}

void reader_copy_string(struct reader *reader, char *text, size_t size)
{
    const char *field = reader_string(reader, size - 1);

    memcpy(text, field, strlen(field) + 1);
}

const char *reader_rest(struct reader *reader, size_t *length)
{
    *length = reader->failed ? 0 : reader->left;
    return reader->failed ? "" : reader_advance(reader, *length);
}

bool reader_finished(const struct reader *reader)
{
    return !reader->failed && reader->left == 0;
}
