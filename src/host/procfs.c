#include "host/procfs.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

enum {
    PROC_FILE_MAX = 8 << 20,
    /* These flags of the kernel's are in no installed header. */
    PF_EXITING = 4,
    PF_FORKNOEXEC = 0x40,
};

/* Indexes of the fields that follow the name in /proc/PID/stat. */
enum {
    STAT_STATE = 0,
    STAT_PARENT = 1,
    STAT_GROUP = 2,
    STAT_SESSION = 3,
    STAT_FLAGS = 6,
    STAT_USER_TIME = 11,
    STAT_SYSTEM_TIME = 12,
    STAT_CHILD_USER_TIME = 13,
    STAT_CHILD_SYSTEM_TIME = 14,
    STAT_START = 19,
    STAT_IGNORED_SIGNALS = 30,
    STAT_COUNT,
};

void pids_release(struct pids *pids)
{
    free(pids->items);
    *pids = (struct pids){0};
}

void pids_add(struct pids *pids, pid_t pid)
{
    pids->items = xrealloc(pids->items, pids->count + 1, sizeof(pid_t));
    pids->items[pids->count++] = pid;
}

void pids_remove(struct pids *pids, pid_t pid)
{
    for (size_t i = pids->count; i-- > 0;) {
        if (pids->items[i] == pid)
            pids->items[i] = pids->items[--pids->count];
    }
}

bool pids_contains(const struct pids *pids, pid_t pid)
{
    for (size_t i = 0; i < pids->count; i++) {
        if (pids->items[i] == pid)
            return true;
    }
    return false;
}

static void pids_add_words(struct pids *pids, struct strv *words)
{
    int pid = 0;

    for (size_t i = 0; i < words->count; i++) {
        if (text_to_int(words->items[i], 1, INT_MAX, &pid) == 0)
            pids_add(pids, pid);
    }
    strv_release(words);
}

int process_read(pid_t pid, const char *name, struct buf *out)
{
    char *path = xasprintf("/proc/%d/%s", pid, name);
    int rc = file_read(path, PROC_FILE_MAX, out);

    free(path);
    return rc;
}

static struct process process_parse(char *const *fields)
{
    uint64_t numbers[STAT_COUNT];

    for (int i = 0; i < STAT_COUNT; i++)
        numbers[i] = strtoull(fields[i], NULL, 10);
    return (struct process){
        .state = fields[STAT_STATE][0],
        .parent = (pid_t)numbers[STAT_PARENT],
        .group = (pid_t)numbers[STAT_GROUP],
        .session = (pid_t)numbers[STAT_SESSION],
        .start_ticks = numbers[STAT_START],
        .cpu_ticks = numbers[STAT_USER_TIME] + numbers[STAT_SYSTEM_TIME] +
                     numbers[STAT_CHILD_USER_TIME] +
                     numbers[STAT_CHILD_SYSTEM_TIME],
        .ignored_signals = numbers[STAT_IGNORED_SIGNALS],
        .is_exiting = numbers[STAT_FLAGS] & PF_EXITING,
        .is_only_forked = numbers[STAT_FLAGS] & PF_FORKNOEXEC,
    };
}

int process_describe(pid_t pid, struct process *process)
{
    struct buf stat = {0};
    struct strv fields = {0};

    process_read(pid, "stat", &stat);
    /* The fields follow the command name, which is in parentheses and may
     * contain any character. */
    const char *after_name = strrchr(buf_text(&stat), ')');
    strv_split(&fields, after_name ? after_name + 1 : "", " ");
    bool is_whole = fields.count >= STAT_COUNT;
    if (is_whole)
        *process = process_parse(fields.items);
    strv_release(&fields);
    buf_release(&stat);
    /* A process that is being reaped has the group -1. */
    return is_whole && process->group >= 0 ? 0 : -1;
}

void process_list_all(struct pids *pids)
{
    struct strv names = {0};

    file_list("/proc", &names);
    pids_add_words(pids, &names);
}

static void process_search_children(pid_t parent, struct pids *pids)
{
    struct pids all = {0};
    struct process process;

    process_list_all(&all);
    for (size_t i = 0; i < all.count; i++) {
        if (process_describe(all.items[i], &process) == 0 &&
            process.parent == parent)
            pids_add(pids, all.items[i]);
    }
    pids_release(&all);
}

void process_list_children(pid_t parent, struct pids *pids)
{
    char *name = xasprintf("task/%d/children", parent);
    struct buf list = {0};
    struct strv words = {0};

    /* Not every kernel provides the "children" file. */
    if (process_read(parent, name, &list) < 0)
        process_search_children(parent, pids);
    strv_split(&words, buf_text(&list), " \n");
    pids_add_words(pids, &words);
    buf_release(&list);
    free(name);
}

void process_list_all_children(pid_t parent, struct pids *pids)
{
    struct pids threads = {0};

    process_list_threads(parent, &threads);
    for (size_t i = 0; i < threads.count; i++)
        process_list_children(threads.items[i], pids);
    pids_release(&threads);
}

void process_add_descendants(struct pids *pids)
{
    for (size_t i = 0; i < pids->count; i++)
        process_list_children(pids->items[i], pids);
}

void process_read_environment(pid_t pid, struct strv *env)
{
    struct buf text = {0};

    process_read(pid, "environ", &text);
    for (size_t i = 0; i < text.length; i += strlen(text.data + i) + 1)
        strv_append(env, text.data + i);
    buf_release(&text);
}

bool process_has_variable(pid_t pid, const char *prefix)
{
    struct buf items = {0};
    bool found = false;

    process_read(pid, "environ", &items);
    for (size_t at = 0; at < items.length && !found;
         at += strlen(items.data + at) + 1)
        found = text_starts_with(items.data + at, prefix);
    buf_release(&items);
    return found;
}

bool process_has_mapped(pid_t pid, const char *text)
{
    struct buf maps = {0};

    process_read(pid, "maps", &maps);
    bool found = strstr(buf_text(&maps), text) != NULL;
    buf_release(&maps);
    return found;
}

void process_list_descriptors(pid_t pid, struct strv *paths)
{
    char *directory = xasprintf("/proc/%d/fd", pid);

    file_list_paths(directory, paths);
    free(directory);
}

char *process_executable(pid_t pid)
{
    char *link = xasprintf("/proc/%d/exe", pid);
    char target[PATH_MAX] = "";
    ssize_t length = readlink(link, target, sizeof(target) - 1);

    free(link);
    return length > 0 ? xstrdup(target) : NULL;
}

int process_open(pid_t pid, const char *name)
{
    char *path = xasprintf("/proc/%d/%s", pid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    free(path);
    return fd;
}

void process_list_threads(pid_t pid, struct pids *ids)
{
    char *path = xasprintf("/proc/%d/task", pid);
    struct strv names = {0};

    file_list(path, &names);
    pids_add_words(ids, &names);
    free(path);
}

int thread_describe(pid_t id, struct thread_state *state)
{
    struct buf text = {0};
    struct strv words = {0};

    /* The file holds "running", or the call, any arguments, SP and PC. */
    process_read(id, "syscall", &text);
    strv_split(&words, buf_text(&text), " \n");
    size_t count = words.count;
    *state = (struct thread_state){.is_running = count == 1};
    if (count >= 3) {
        state->call = strtol(words.items[0], NULL, 10);
        for (size_t i = 0; i < count - 3 && i < COUNT_OF(state->arguments); i++)
            state->arguments[i] = strtoul(words.items[i + 1], NULL, 16);
        state->sp = strtoul(words.items[count - 2], NULL, 16);
        state->pc = strtoul(words.items[count - 1], NULL, 16);
    }
    strv_release(&words);
    buf_release(&text);
    return count ? 0 : -1;
}

struct mappings process_list_mappings(pid_t pid)
{
    struct buf text = {0};
    struct strv lines = {0};

    process_read(pid, "maps", &text);
    strv_split(&lines, buf_text(&text), "\n");
    struct mappings maps = {xcalloc(lines.count + 1, sizeof(struct mapping)),
                            lines.count};
    for (size_t i = 0; i < lines.count; i++) {
        struct mapping *mapping = &maps.items[i];
        char *rest = NULL;
        char mode[5] = "";
        int path_at = 0;

        mapping->start = strtoul(lines.items[i], &rest, 16);
        mapping->end = strtoul(rest + 1, &rest, 16);
        sscanf(rest, "%4s %*s %*s %*s %n", mode, &path_at);
        mapping->is_executable = mode[2] == 'x';
        mapping->is_shared_writable = mode[1] == 'w' && mode[3] == 's';
        mapping->path = xstrdup(rest + path_at);
    }
    strv_release(&lines);
    buf_release(&text);
    return maps;
}

void mappings_release(struct mappings *maps)
{
    for (size_t i = 0; i < maps->count; i++)
        free(maps->items[i].path);
    free(maps->items);
    *maps = (struct mappings){0};
}

const struct mapping *mappings_find(const struct mappings *maps,
                                    uintptr_t address)
{
    for (size_t i = 0; i < maps->count; i++) {
        if (address >= maps->items[i].start && address < maps->items[i].end)
            return &maps->items[i];
    }
    return NULL;
}
