#include "env/library_path.h"

#include <elf.h>
#include <fcntl.h>
#include <glob.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

enum { SEGMENTS_MAX = 32, TAGS_MAX = 256, SEARCH_PATH_MAX = 16384 };

/* The parts of an ELF file that lead to its search path.  What the file lacks
 * is zeroed. */
struct elf_file {
    int fd;
    ElfW(Phdr) segments[SEGMENTS_MAX];
    ElfW(Dyn) tags[TAGS_MAX];
};

static bool elf_read_at(int fd, void *data, size_t size, size_t offset)
{
    return pread(fd, data, size, (off_t)offset) > 0;
}

static bool elf_read_tags(struct elf_file *file)
{
    ElfW(Ehdr) header = {0};

    if (!elf_read_at(file->fd, &header, sizeof(header), 0) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_phentsize != sizeof(ElfW(Phdr)) ||
        header.e_phnum > SEGMENTS_MAX ||
        !elf_read_at(file->fd, file->segments,
                     header.e_phnum * sizeof(ElfW(Phdr)), header.e_phoff))
        return false;
    for (size_t i = 0; i < SEGMENTS_MAX; i++) {
        if (file->segments[i].p_type == PT_DYNAMIC)
            return elf_read_at(file->fd, file->tags, sizeof(file->tags),
                               file->segments[i].p_offset);
    }
    return false;
}

static const ElfW(Dyn) * elf_find_tag(const struct elf_file *file, int tag)
{
    for (size_t i = 0; i < TAGS_MAX && file->tags[i].d_tag != DT_NULL; i++) {
        if (file->tags[i].d_tag == tag)
            return &file->tags[i];
    }
    return NULL;
}

/* Append the directories of TAG, which is DT_RPATH or DT_RUNPATH. */
static void elf_list_directories(const struct elf_file *file, int tag,
                                 struct strv *directories)
{
    const ElfW(Dyn) *strings = elf_find_tag(file, DT_STRTAB);
    const ElfW(Dyn) *list = elf_find_tag(file, tag);

    if (!strings || !list)
        return;
    size_t address = strings->d_un.d_ptr + list->d_un.d_val;
    char *text = xcalloc(SEARCH_PATH_MAX + 1, 1);
    for (size_t i = 0; i < SEGMENTS_MAX; i++) {
        const ElfW(Phdr) *segment = &file->segments[i];
        size_t offset = address - segment->p_vaddr;

        if (segment->p_type == PT_LOAD && offset < segment->p_filesz &&
            elf_read_at(file->fd, text, SEARCH_PATH_MAX,
                        segment->p_offset + offset))
            strv_split(directories, text, ":");
    }
    free(text);
}

/* Append the directories in the order in which the loader searches them. */
static void object_list_directories(const char *object, const struct strv *env,
                                    struct strv *directories)
{
    const char *library_path = strv_getenv(env, "LD_LIBRARY_PATH");
    struct elf_file file = {
        .fd = object ? open(object, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1};

    if (file.fd >= 0 && elf_read_tags(&file) &&
        !elf_find_tag(&file, DT_RUNPATH))
        elf_list_directories(&file, DT_RPATH, directories);
    strv_split(directories, library_path ? library_path : "", ":;");
    elf_list_directories(&file, DT_RUNPATH, directories);
    file_close(&file.fd);
}

/* Return the path of NAME in DIRECTORY, in which $ORIGIN stands for the
 * directory of OBJECT.  The caller frees the result. */
static char *directory_expand(const char *directory, const char *object,
                              const char *name)
{
    if (!text_starts_with(directory, "$ORIGIN") &&
        !text_starts_with(directory, "${ORIGIN}"))
        return path_resolve(directory, name);
    char *origin = library_directory(object);
    char *path = xasprintf("%s%s/%s", origin, strchrnul(directory, '/'), name);
    free(origin);
    return path;
}

char *library_find(const char *name, const char *object, const struct strv *env)
{
    struct strv directories = {0};
    char *path = NULL;

    object_list_directories(object, env, &directories);
    for (size_t i = 0; i < directories.count && !path; i++) {
        path = directory_expand(directories.items[i], object, name);
        if (access(path, R_OK) < 0) {
            free(path);
            path = NULL;
        }
    }
    strv_release(&directories);
    return path;
}

char *library_directory(const char *library)
{
    char *path = library ? realpath(library, NULL) : NULL;

    if (!path)
        return xstrdup("/usr/lib");
    *strrchr(path, '/') = '\0';
    return path;
}

char *library_find_component(const char *library, const char *component)
{
    char *directory = library_directory(library);
    char *pattern = xasprintf("%s/{,openmpi/lib/}openmpi{,3}/mca_%s.so",
                              directory, component);
    glob_t found = {0};
    char *path = glob(pattern, GLOB_BRACE, NULL, &found) == 0
                     ? xstrdup(found.gl_pathv[0])
                     : NULL;

    globfree(&found);
    free(pattern);
    free(directory);
    return path;
}
