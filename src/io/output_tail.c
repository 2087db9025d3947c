#include "io/output_tail.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

void output_tail_put(struct output_tail *tail, const char *data, size_t length)
{
    size_t added = MIN(length, OUTPUT_TAIL_SIZE);

    if (added < length || tail->length + added > sizeof(tail->bytes)) {
        size_t kept = OUTPUT_TAIL_SIZE - added;

        memmove(tail->bytes, tail->bytes + tail->length - kept, kept);
        tail->length = kept;
        tail->is_cut = true;
    }
    if (added > 0)
        memcpy(tail->bytes + tail->length, data + length - added, added);
    tail->length += added;
}

void output_tail_read(struct output_tail *tail, int fd)
{
    char bytes[OUTPUT_TAIL_SIZE + 1];
    struct stat info;

    if (fstat(fd, &info) < 0 || !S_ISREG(info.st_mode))
        return;
    char *path = xasprintf("/proc/self/fd/%d", fd);
    int readable = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = pread(readable, bytes, sizeof(bytes),
                        MAX(0, info.st_size - (off_t)sizeof(bytes)));
    if (got > 0)
        output_tail_put(tail, bytes, (size_t)got);
    file_close(&readable);
    free(path);
}

/* LINE is overwritten. */
static const char *line_last_part(char *line)
{
    size_t length = strlen(line);

    while (length > 0 && strchr("\r\t ", line[length - 1]))
        line[--length] = '\0';
    const char *last_return = strrchr(line, '\r');
    return last_return ? last_return + 1 : line;
}

void output_tail_list(const struct output_tail *tail, struct strv *lines)
{
    char text[sizeof(tail->bytes) + 1];
    const char *found[OUTPUT_TAIL_LINES];
    size_t count = 0;

    for (size_t i = 0; i < tail->length; i++)
        text[i] = (char)(tail->bytes[i] ? tail->bytes[i] : '?');
    text[tail->length] = '\0';
    for (bool is_first = false; !is_first && count < OUTPUT_TAIL_LINES;) {
        char *newline = strrchr(text, '\n');
        const char *line = line_last_part(newline ? newline + 1 : text);

        is_first = !newline;
        /* A line whose start is lost is shown only if there is no other. */
        if (*line && (!is_first || !tail->is_cut || count == 0))
            found[count++] = line;
        if (newline)
            *newline = '\0';
    }
    while (count > 0)
        strv_append(lines, found[--count]);
}
