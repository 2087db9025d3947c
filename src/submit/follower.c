#include "submit/follower.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

enum { TAIL_SIZE = 4096, CHUNK_SIZE = 64 << 10 };

/* Opening the file each time also makes NFS show what another host wrote. */
bool follower_read(struct follower *follower, struct buf *out)
{
    char bytes[TAIL_SIZE + CHUNK_SIZE];
    struct buf *tail = &follower->tail;
    int fd = file_is_regular(follower->path)
                 ? open(follower->path, O_RDONLY | O_CLOEXEC)
                 : -1;
    ssize_t got =
        pread(fd, bytes, sizeof(bytes), follower->offset - (off_t)tail->length);

    if (got >= 0 && ((size_t)got < tail->length ||
                     memcmp(bytes, buf_text(tail), tail->length) != 0)) {
        follower->offset = 0;
        buf_release(tail);
        got = pread(fd, bytes, sizeof(bytes), 0);
    }
    file_close(&fd);
    if (got <= (ssize_t)tail->length)
        return false;
    size_t length = (size_t)got - tail->length;
    size_t kept = got < TAIL_SIZE ? (size_t)got : TAIL_SIZE;
    buf_append(out, bytes + tail->length, length);
    follower->offset += (off_t)length;
    buf_release(tail);
    buf_append(tail, bytes + (size_t)got - kept, kept);
    return true;
}

void follower_release(struct follower *follower)
{
    buf_release(&follower->tail);
}
