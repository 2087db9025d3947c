#include "batch/launch_key.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "host/procfs.h"

/* This is FNV-1a.  It includes the NUL, so that word boundaries count. */
int digest_extend(int previous, const char *text)
{
    uint32_t hash = 2166136261U ^ (uint32_t)previous;

    for (size_t i = 0, length = strlen(text); i <= length; i++)
        hash = (hash ^ (unsigned char)text[i]) * 16777619U;
    return (int)(hash % DIGEST_MAX) + 1;
}

enum launch_match launch_key_match(struct launch_key first,
                                   struct launch_key second)
{
    if (first.command == DIGEST_UNKNOWN || first.command != second.command)
        return MATCH_NONE;
    return first.context != DIGEST_UNKNOWN && first.context == second.context
               ? MATCH_CONTEXT
               : MATCH_COMMAND;
}

/* Extend DIGEST with TEXT, leaving out each occurrence of SCRATCH, which is
 * another path in every slot. */
static int digest_extend_without(int digest, const char *text,
                                 const char *scratch)
{
    const char *found = NULL;

    while (scratch && scratch[0] && (found = strstr(text, scratch))) {
        char *part = xstrndup(text, (size_t)(found - text));

        digest = digest_extend(digest, part);
        free(part);
        text = found + strlen(scratch);
    }
    return digest_extend(digest, text);
}

/* Return whether the shell or the batch system sets ASSIGNMENT by itself. */
static bool assignment_is_automatic(const char *assignment)
{
    static const char *const prefixes[] = {
        "_=", "PWD=", "OLDPWD=", "SHLVL=", "_CONDOR_", "SLURM"};

    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (text_starts_with(assignment, prefixes[i]))
            return true;
    }
    return false;
}

int launch_key_read_context(int command, pid_t script, const char *scratch)
{
    struct strv inherited = {0};
    struct strv own = {0};
    char *directory = getcwd(NULL, 0);
    int digest =
        digest_extend_without(command, directory ? directory : "", scratch);

    process_read_environment(script, &inherited);
    process_read_environment(getpid(), &own);
    strv_sort(&own);
    for (size_t i = 0; i < own.count; i++) {
        if (!assignment_is_automatic(own.items[i]) &&
            !strv_contains(&inherited, own.items[i]))
            digest = digest_extend_without(digest, own.items[i], scratch);
    }
    strv_release(&own);
    strv_release(&inherited);
    free(directory);
    return digest;
}
