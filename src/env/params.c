#include "env/params.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "env/ompi_conf.h"
#include "env/ucx_conf.h"

#define MCA_PREFIX "OMPI_MCA_"

struct tuner tuner_open(struct environment *environment, const char *library,
                        const char *directory)
{
    struct tuner tuner = {.environment = environment};

    mca_read_files(library, environment_common(environment), &tuner.mca_files);
    ucx_read_files(environment_common(environment), directory,
                   &tuner.ucx_files);
    return tuner;
}

void tuner_close(struct tuner *tuner)
{
    strv_release(&tuner->mca_files);
    strv_release(&tuner->ucx_files);
}

static const char *tuner_find(const struct tuner *tuner, const char *name)
{
    const char *value =
        strv_getenv(environment_common(tuner->environment), name);

    if (value)
        return value;
    return text_starts_with(name, MCA_PREFIX)
               ? strv_getenv(&tuner->mca_files, name + strlen(MCA_PREFIX))
               : strv_getenv(&tuner->ucx_files, name);
}

const char *tuner_get(const struct tuner *tuner, const char *name)
{
    const char *value = tuner_find(tuner, name);

    return value ? value : "";
}

bool tuner_is_from_file(const struct tuner *tuner, const char *name)
{
    return tuner_find(tuner, name) &&
           !strv_getenv(environment_common(tuner->environment), name);
}

void tuner_default(const struct tuner *tuner, const char *name,
                   const char *value, const char *why)
{
    if (!tuner_find(tuner, name))
        environment_set(tuner->environment, name, value, why);
}

void tuner_choose(const struct tuner *tuner, const char *name,
                  const char *value, const char *why)
{
    if (tuner_is_from_file(tuner, name) && tuner_get(tuner, name)[0] == '^')
        environment_set(tuner->environment, name, value, why);
    else
        tuner_default(tuner, name, value, why);
}

void tuner_exclude(const struct tuner *tuner, const char *name,
                   const char *items, const char *why)
{
    const char *old = tuner_get(tuner, name);

    if (old[0] && old[0] != '^' && strcmp(old, "all") != 0)
        return;
    char *value = text_extend_exclusion(old[0] == '^' ? old + 1 : "", items);
    environment_set(tuner->environment, name, value, why);
    free(value);
}

static bool list_has_prefix(const char *list, const char *prefixes,
                            bool only_first)
{
    struct strv items = {0};
    struct strv starts = {0};
    bool has = false;

    strv_split(&items, list, "^,");
    strv_split(&starts, prefixes, ",");
    for (size_t i = 0; i < items.count; i++) {
        for (size_t j = 0; j < (only_first ? 1 : starts.count); j++)
            has |= text_starts_with(items.items[i], starts.items[j]);
    }
    strv_release(&starts);
    strv_release(&items);
    return has;
}

bool tuner_allows(const struct tuner *tuner, const char *name,
                  const char *prefixes)
{
    const char *list = tuner_get(tuner, name);

    if (!list[0] || strcmp(list, "all") == 0)
        return true;
    return list[0] == '^' ? !list_has_prefix(list, prefixes, true)
                          : list_has_prefix(list, prefixes, false);
}

bool tuner_demands(const struct tuner *tuner, const char *name,
                   const char *prefixes)
{
    const char *list = tuner_get(tuner, name);

    return list[0] != '^' && list_has_prefix(list, prefixes, false);
}
