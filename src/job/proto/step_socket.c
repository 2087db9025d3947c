#include "job/proto/step_socket.h"

#include <stddef.h>
#include <string.h>
#include <unistd.h>

enum { HEADER_SIZE = 8 };

/* The path's end has the session directory's random name. */
socklen_t step_socket_address(const char *bin, struct sockaddr_un *address)
{
    size_t room = sizeof(address->sun_path) - 1;
    size_t length = strlen(bin) < room ? strlen(bin) : room;

    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(address->sun_path + 1, bin + strlen(bin) - length, length);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
}

void step_frame_pack(enum step_frame kind, const struct buf *body,
                     struct buf *out)
{
    buf_pack_int(out, body ? (int)body->length : 0);
    buf_pack_int(out, (int)kind);
    if (body)
        buf_append(out, body->data, body->length);
}

int step_frame_unpack(const struct buf *in, enum step_frame *kind,
                      struct reader *body)
{
    struct reader header = reader_of(in->data, in->length);

    if (in->length < HEADER_SIZE)
        return 0;
    int length = reader_int(&header, 0, STEP_FRAME_MAX);
    *kind = (enum step_frame)reader_int(&header, 0, STEP_RESULT);
    if (header.failed)
        return -1;
    *body = reader_of(header.next, (size_t)length);
    return header.left < (size_t)length ? 0 : HEADER_SIZE + length;
}
