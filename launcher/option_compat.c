#include "option_compat.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "option_table.h"

enum { TYPED_LENGTH_MAX = 40 }; /* characters that a suggestion is based on */

static bool translate_ignored(char *const *values, struct strv *native)
{
    return true;
}

static void append_export(struct strv *native, const char *prefix,
                          char *const *values)
{
    char *assignment = xasprintf("%s%s=%s", prefix, values[0], values[1]);

    strv_append(native, "-x");
    strv_append(native, assignment);
    free(assignment);
}

static bool translate_mca(char *const *values, struct strv *native)
{
    append_export(native, "OMPI_MCA_", values);
    return true;
}

static bool translate_pmix_mca(char *const *values, struct strv *native)
{
    append_export(native, "PMIX_MCA_", values);
    return true;
}

static bool translate_variable(char *const *values, struct strv *native)
{
    append_export(native, "", values);
    return true;
}

static bool translate_per_node(char *const *values, struct strv *native)
{
    strv_append(native, "--per-slot");
    strv_append(native, values[0]);
    return true;
}

static bool translate_one_per_node(char *const *values, struct strv *native)
{
    strv_split(native, "--per-slot 1", " ");
    return true;
}

static bool translate_report(char *const *values, struct strv *native)
{
    strv_append(native, "--report");
    return true;
}

static bool translate_unbuffered(char *const *values, struct strv *native)
{
    strv_append(native, "--buffering");
    strv_append(native, "line");
    return true;
}

static bool translate_modifier(const char *modifier, struct strv *native)
{
    if (strncasecmp(modifier, "pe=", strlen("pe=")) == 0) {
        strv_append(native, "-c");
        strv_append(native, modifier + strlen("pe="));
    } else if (strcasecmp(modifier, "oversubscribe") == 0) {
        strv_append(native, "--oversubscribe");
    } else {
        return false;
    }
    return true;
}

/* Translate the value of mpirun's --map-by: an optional "ppr:N:node", "slot" or
 * "core", followed by any "PE=N" and "OVERSUBSCRIBE" modifiers. */
static bool translate_mapping(char *const *values, struct strv *native)
{
    struct strv parts = {0};
    size_t next = 0;

    strv_split(&parts, values[0], ":");
    if (parts.count >= 3 && strcasecmp(parts.items[0], "ppr") == 0 &&
        strcasecmp(parts.items[2], "node") == 0) {
        translate_per_node(parts.items + 1, native);
        next = 3;
    } else if (parts.count > 0 && (strcasecmp(parts.items[0], "slot") == 0 ||
                                   strcasecmp(parts.items[0], "core") == 0)) {
        next = 1;
    }
    while (next < parts.count && translate_modifier(parts.items[next], native))
        next++;
    bool is_translated = next == parts.count && next > 0;
    strv_release(&parts);
    return is_translated;
}

static const struct compat_option compat_options[] = {
    {"-allow-run-as-root -genvall -envall -K -kill-on-bad-exit", 0,
     translate_ignored, NULL},
    {"-u -unbuffered", 0, translate_unbuffered, NULL},
    {"-mpi", 1, translate_ignored, NULL},
    {"-mca -gmca -omca", 2, translate_mca, NULL},
    {"-pmixmca", 2, translate_pmix_mca, NULL},
    {"-genv -env", 2, translate_variable, NULL},
    {"-ntasks-per-node -npernode -perhost", 1, translate_per_node, NULL},
    {"-pernode", 0, translate_one_per_node, NULL},
    {"-display-map -print-rank-map", 0, translate_report, NULL},
    {"-map-by", 1, translate_mapping,
     "only ppr:N:node, slot and core are supported; use --per-slot N, "
     "--per-gpu N, -c N and --bind-to"},
    {"-H -host -hosts -hostfile -machinefile -f -w -nodelist -rankfile", 1,
     NULL,
     "the batch system chooses the hosts; use machine_count or queue, and "
     "requirements, "
     "in the submit file, -n or --per-slot for the ranks, and --slots N to "
     "test locally"},
    {"-N -nodes", 1, NULL,
     "use --per-slot N for the ranks on each node, and machine_count or queue "
     "in the "
     "submit file, or sbatch's -N, for the nodes"},
    {"-cpus-per-proc", 1, NULL, "use -c N"},
    {"-genvlist -envlist", 1, NULL, "use -x NAME for each variable"},
    {"-D", 1, NULL, "use --wdir"},
    {"-display", 1, NULL, "use --report, or --dry-run"},
    {"-exclusive", 0, NULL,
     "request whole hosts from the batch system instead"},
    {"-npersocket -ntasks-per-socket -m -distribution", 1, NULL,
     "use --per-slot N and --rank-by; ranks are spread over the sockets "
     "anyway"},
    {"-cpu-bind -cpu_bind -cpu-set -cpu-list -hint", 1, NULL,
     "use --bind-to auto, core, numa or none, and -c N"},
    {"-use-hwthread-cpus", 0, NULL,
     "a slot's CPUs are counted as the batch system counts them; use -n or -c"},
    {"-gpus-per-task -ntasks-per-gpu -gpus-per-proc -gpus-per-node -gres", 1,
     NULL,
     "use --per-gpu N and --gpu-bind, and request_gpus in the submit file"},
    {"-output-filename -outfile-pattern -o", 1, NULL,
     "use --output local, and output = out.$(Node) in the submit file, or "
     "$(Process) for a gang"},
    {"-t -time", 1, NULL, "use --timeout, as in 90s, 5m or 1:30:00"},
    {"-iface", 1, NULL, "use --network"},
    {"-prefix", 1, NULL,
     "use -x PATH and -x LD_LIBRARY_PATH, or the pool's OPENMPI_INSTALL_PATH"},
    {"-with-ft", 1, NULL, "use --keep-going"},
    {"-disable-auto-cleanup -enable-recovery -no-kill", 0, NULL,
     "use --keep-going"},
    {"-multi-prog -app -configfile", 0, NULL,
     "put ':' between the programs, each with its own -n"},
};

const struct compat_option *compat_option_find(const char *spelling)
{
    const struct compat_option *found = NULL;

    for (size_t i = 0; i < COUNT_OF(compat_options) && !found; i++) {
        struct strv spellings = {0};

        strv_split(&spellings, compat_options[i].spellings, " ");
        if (strv_contains(&spellings, spelling + (spelling[1] == '-')))
            found = &compat_options[i];
        strv_release(&spellings);
    }
    return found;
}

static size_t smallest(size_t a, size_t b, size_t c)
{
    return a < b && a < c ? a : b < c ? b : c;
}

/* Return the Levenshtein distance: the number of characters that must be
 * inserted, deleted or replaced to turn TYPED into NAME. */
static size_t edit_distance(const char *typed, const char *name)
{
    size_t row[TYPED_LENGTH_MAX + 1] = {0};
    size_t length = strnlen(typed, TYPED_LENGTH_MAX);

    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *name; name++) {
        size_t diagonal = row[0]++;

        for (size_t i = 1; i <= length; i++) {
            size_t above = row[i];

            row[i] = smallest(above + 1, row[i - 1] + 1,
                              diagonal + (typed[i - 1] != *name));
            diagonal = above;
        }
    }
    return row[length];
}

/* An abbreviation of NAME counts as one edit, however much it omits. */
static size_t name_distance(const char *typed, const char *name)
{
    name += strspn(name, "-");
    return text_starts_with(name, typed) ? 1 : edit_distance(typed, name);
}

/* Return the distance from TYPED to the closest of ENTRY's spellings. */
static size_t entry_distance(const struct option_entry *entry,
                             const char *typed)
{
    size_t best = name_distance(typed, entry->name);

    for (size_t i = 0; i < OPTION_ALIASES_MAX && entry->aliases[i]; i++) {
        size_t distance = name_distance(typed, entry->aliases[i]);

        best = distance < best ? distance : best;
    }
    return best;
}

const char *option_suggest(const char *spelling)
{
    const char *typed = spelling + strspn(spelling, "-");
    size_t length = strlen(typed);
    /* A short word is close to many names, so it must match more exactly. */
    size_t best = length < 4 ? 0 : length < 5 ? 2 : 3;
    const char *suggestion = NULL;

    for (const struct option_entry *entry = option_table; entry->name;
         entry++) {
        size_t distance = entry_distance(entry, typed);

        if (distance < best) {
            best = distance;
            suggestion = entry->name;
        }
    }
    return suggestion;
}
