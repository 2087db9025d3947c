#include "task/ldd.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/capture.h"
#include "base/file.h"
#include "base/text.h"

enum {
    CACHE_ITEMS_MAX = 64,
    PROGRAMS_EXAMINED_MAX = 16,
    NAMES_LENGTH_MAX = 1 << 20, /* library names are near a file's start */
    PIECE_SIZE = 16 << 10,
};

static bool file_is_elf(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    char magic[SELFMAG];
    bool is_elf = fd >= 0 && pread(fd, magic, SELFMAG, 0) == SELFMAG &&
                  memcmp(magic, ELFMAG, SELFMAG) == 0;

    file_close(&fd);
    return is_elf;
}

static void programs_add(struct strv *programs, const char *directory,
                         const char *name)
{
    char *path =
        name[0] == '/' ? xstrdup(name) : xasprintf("%s/%s", directory, name);

    if (programs->count < PROGRAMS_EXAMINED_MAX &&
        !strv_contains(programs, path) && file_is_elf(path))
        strv_append(programs, path);
    free(path);
}

static void programs_add_command(struct strv *programs,
                                 const struct ldd_query *query)
{
    programs_add(programs, query->directory, query->path);
    for (char *const *argument = query->argv + 1; *argument; argument++)
        programs_add(programs, query->directory, *argument);
}

static int find_loader_cb(struct dl_phdr_info *object, size_t size, void *path)
{
    if (object->dlpi_addr != getauxval(AT_BASE) || !object->dlpi_name[0])
        return 0;
    *(const char **)path = object->dlpi_name;
    return 1;
}

/* Parse a line such as "libmpi.so.40 => /usr/lib/libmpi.so.40 (0x7f...)". */
static void linkage_add_line(struct linkage *linkage, char *line)
{
    char *arrow = strstr(line, " => ");
    bool is_mpi = text_starts_with(line, MPI_LIBRARY_PREFIX);

    if (!arrow)
        return;
    *arrow = '\0';
    char *path = arrow + strlen(" => ");
    char *address = strrchr(path, '(');
    if (!address) {
        if (!strv_contains(&linkage->missing, line))
            strv_append(&linkage->missing, line);
        linkage->lacks_mpi |= is_mpi;
    } else if (address > path) {
        address[-1] = '\0';
        if (is_mpi && !linkage->mpi_library)
            linkage->mpi_library = xstrdup(path);
        if (text_starts_with(line, "libucp.") && !linkage->ucx_library)
            linkage->ucx_library = xstrdup(path);
    }
    linkage->is_open_mpi |= text_starts_with(line, "libopen-pal");
    linkage->has_verbs |= text_starts_with(line, "libibverbs.");
    linkage->has_libfabric |= text_starts_with(line, "libfabric.");
}

/* Record a missing symbol version, if LINE has the form "./app: /lib/libc.so.6:
 * version `GLIBC_2.38' not found (...)". */
static void linkage_add_version_error(struct linkage *linkage, char *line)
{
    char *version = strstr(line, ": version `");

    if (!version || !strstr(version, "' not found"))
        return;
    *version = '\0';
    version += strlen(": version `");
    char *text = xasprintf("%s with %.*s", basename(line),
                           (int)strcspn(version, "'"), version);
    if (!strv_contains(&linkage->missing, text))
        strv_append(&linkage->missing, text);
    free(text);
}

static void linkage_add_listing(struct linkage *linkage, const char *listing)
{
    struct strv lines = {0};

    strv_split(&lines, listing, "\n\t");
    for (size_t i = 0; i < lines.count; i++) {
        linkage_add_version_error(linkage, lines.items[i]);
        linkage_add_line(linkage, lines.items[i]);
    }
    strv_release(&lines);
}

void linkage_release(struct linkage *linkage)
{
    strv_release(&linkage->missing);
    free(linkage->mpi_library);
    free(linkage->ucx_library);
    *linkage = (struct linkage){0};
}

/* Return whether PROGRAM names an interpreter, and is for this kind of machine.
 * Tracing a statically linked program would run it. */
static bool elf_is_dynamic(const char *program)
{
    /* The linker defines this symbol as the launcher's own header. */
    extern const ElfW(Ehdr) own __asm__("__ehdr_start");
    int fd = open(program, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    ElfW(Ehdr) header;
    ElfW(Phdr) segment = {0};
    bool is_native = pread(fd, &header, sizeof(header), 0) == sizeof(header) &&
                     memcmp(header.e_ident, own.e_ident, EI_VERSION) == 0 &&
                     header.e_machine == own.e_machine;

    for (size_t i = 0;
         is_native && i < header.e_phnum && segment.p_type != PT_INTERP; i++)
        is_native = pread(fd, &segment, sizeof(segment),
                          (off_t)(header.e_phoff + i * sizeof(segment))) ==
                    sizeof(segment);
    file_close(&fd);
    return is_native && segment.p_type == PT_INTERP;
}

/* Return the loader's list of PROGRAM's libraries. */
static struct buf loader_trace(const char *loader, const char *program,
                               const struct strv *env)
{
    struct strv argv = {0};
    struct strv trace_env = {0};
    struct buf listing = {0};

    strv_append(&argv, loader);
    strv_append(&argv, program);
    strv_extend(&trace_env, env->items);
    strv_setenv(&trace_env, "LD_TRACE_LOADED_OBJECTS", "1");
    if (elf_is_dynamic(program))
        capture_output(argv.items, trace_env.items, true, &listing);
    strv_release(&trace_env);
    strv_release(&argv);
    return listing;
}

/* Return all that a complete listing of PROGRAM depends on, short of changes to
 * the libraries.  The caller frees the result. */
static char *listing_key(const char *program, const struct strv *env)
{
    const char *path = strv_getenv(env, "LD_LIBRARY_PATH");
    const char *preload = strv_getenv(env, "LD_PRELOAD");
    struct stat info = {0};

    stat(program, &info);
    return xasprintf("%s\n%jd.%ld\n%s\n%s\n\n", program,
                     (intmax_t)info.st_ctim.tv_sec, info.st_ctim.tv_nsec,
                     path ? path : "", preload ? preload : "");
}

/* Each item of CACHE is a key followed by its listing. */
static struct buf loader_trace_cached(const char *loader, const char *program,
                                      const struct strv *env,
                                      struct strv *cache)
{
    char *key = listing_key(program, env);
    struct buf listing = {0};

    for (size_t i = 0; i < cache->count && !listing.data; i++) {
        if (text_starts_with(cache->items[i], key))
            buf_printf(&listing, "\n%s", cache->items[i] + strlen(key));
    }
    if (!listing.data) {
        listing = loader_trace(loader, program, env);
        char *item = xasprintf("%s%s", key, buf_text(&listing));

        if (cache->count == CACHE_ITEMS_MAX)
            strv_release(cache);
        if (!strstr(buf_text(&listing), "not found"))
            strv_append(cache, item);
        free(item);
    }
    free(key);
    return listing;
}

struct linkage ldd_run(const struct ldd_query *query, const char *scratch,
                       const struct strv *env)
{
    struct linkage linkage = {0};
    struct strv programs = {0};
    struct strv names = {0};
    const char *loader = NULL;
    bool has_mpi = false;

    dl_iterate_phdr(find_loader_cb, &loader);
    programs_add_command(&programs, query);
    if (scratch)
        file_list(scratch, &names);
    for (size_t i = 0; i < names.count; i++)
        programs_add(&programs, scratch, names.items[i]);
    for (size_t i = 0; loader && i < programs.count && !has_mpi; i++) {
        struct buf listing =
            query->cache ? loader_trace_cached(loader, programs.items[i], env,
                                               query->cache)
                         : loader_trace(loader, programs.items[i], env);

        has_mpi = strstr(buf_text(&listing), "\t" MPI_LIBRARY_PREFIX) != NULL;
        bool is_program = strcmp(programs.items[i], query->path) == 0;
        if (has_mpi || is_program)
            linkage_add_listing(&linkage, buf_text(&listing));
        linkage.program_has_mpi |= is_program && has_mpi;
        linkage.cannot_load |= is_program && linkage.missing.count > 0;
        buf_release(&listing);
    }
    strv_release(&names);
    strv_release(&programs);
    return linkage;
}

/* Return true if BYTES contain a string such as "libmpi.so.40" or
 * "libmpich.so.12".  There must be a NUL at or after BYTES[LENGTH]. */
static bool bytes_mention_mpi(const char *bytes, size_t length)
{
    const char *end = bytes + length;

    while ((bytes = memmem(bytes, (size_t)(end - bytes), MPI_LIBRARY_PREFIX,
                           strlen(MPI_LIBRARY_PREFIX)))) {
        if (strstr(bytes++, ".so"))
            return true;
    }
    return false;
}

/* The pieces overlap, so that each name is whole in one of them. */
static bool file_mentions_mpi(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    char bytes[PIECE_SIZE + 1];
    ssize_t got = PIECE_SIZE;
    bool found = false;

    for (off_t at = 0; at < NAMES_LENGTH_MAX && got == PIECE_SIZE && !found;
         at += PIECE_SIZE - NAME_MAX) {
        got = pread(fd, bytes, PIECE_SIZE, at);
        size_t length = got > 0 ? (size_t)got : 0;

        bytes[length] = '\0';
        found = bytes_mention_mpi(bytes, length);
    }
    file_close(&fd);
    return found;
}

bool ldd_mentions_mpi(const struct ldd_query *query)
{
    struct strv programs = {0};
    bool found = false;

    programs_add_command(&programs, query);
    for (size_t i = 0; i < programs.count && !found; i++)
        found = file_mentions_mpi(programs.items[i]);
    strv_release(&programs);
    return found;
}
