#include "sync/sync_options.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "base/text.h"

void sync_options_release(struct sync_options *options)
{
    strv_release(&options->excludes);
    strv_release(&options->broadcasts);
}

void sync_options_pack(const struct sync_options *options, struct buf *out)
{
    buf_pack_int(out, (int)options->mode);
    strv_pack(&options->excludes, out);
    strv_pack(&options->broadcasts, out);
    buf_pack_int(out, options->has_steps);
    buf_pack_int(out, options->is_restart);
}

void sync_options_unpack(struct sync_options *options, struct reader *reader)
{
    options->mode = (enum sync_mode)reader_int(reader, SYNC_AUTO, SYNC_OFF);
    strv_unpack(&options->excludes, reader, PATH_MAX);
    strv_unpack(&options->broadcasts, reader, PATH_MAX);
    options->has_steps = reader_bool(reader);
    options->is_restart = reader_bool(reader);
}

bool sync_options_exclude(const struct sync_options *options, const char *path)
{
    for (size_t i = 0; i < options->excludes.count; i++) {
        const char *pattern = options->excludes.items[i];

        if (fnmatch(pattern + (pattern[0] == '/'),
                    strchr(pattern, '/') ? path : basename(path),
                    FNM_PATHNAME) == 0)
            return true;
    }
    return false;
}

const char *broadcast_destination(const char *path)
{
    return path[0] == '/' || text_starts_with(path, "../") ||
                   strstr(path, "/../")
               ? basename(path)
               : path;
}
