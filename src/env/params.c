#include "env/params.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "env/ompi_conf.h"
#include "env/ucx_conf.h"

#define MCA_PREFIX "OMPI_MCA_"

struct params params_open(struct environment *environment, const char *library,
                          const char *directory)
{
    struct params params = {.environment = environment};

    ompi_conf_read(library, environment_common(environment), &params.mca_files);
    ucx_conf_read(environment_common(environment), directory,
                  &params.ucx_files);
    return params;
}

void params_close(struct params *params)
{
    strv_release(&params->mca_files);
    strv_release(&params->ucx_files);
}

static const char *params_find(const struct params *params, const char *name)
{
    const char *value =
        strv_getenv(environment_common(params->environment), name);

    if (value)
        return value;
    return text_starts_with(name, MCA_PREFIX)
               ? strv_getenv(&params->mca_files, name + strlen(MCA_PREFIX))
               : strv_getenv(&params->ucx_files, name);
}

const char *params_get(const struct params *params, const char *name)
{
    const char *value = params_find(params, name);

    return value ? value : "";
}

bool params_is_from_file(const struct params *params, const char *name)
{
    return params_find(params, name) &&
           !strv_getenv(environment_common(params->environment), name);
}

void params_default(const struct params *params, const char *name,
                    const char *value, const char *why)
{
    if (!params_find(params, name))
        environment_set(params->environment, name, value, why);
}

void params_override_file(const struct params *params, const char *name,
                          const char *value, const char *why)
{
    if (params_is_from_file(params, name) && params_get(params, name)[0] == '^')
        environment_set(params->environment, name, value, why);
    else
        params_default(params, name, value, why);
}

void params_exclude(const struct params *params, const char *name,
                    const char *items, const char *why)
{
    const char *old = params_get(params, name);

    if (old[0] && old[0] != '^' && strcmp(old, "all") != 0)
        return;
    char *value = text_extend_exclusion(old[0] == '^' ? old + 1 : "", items);
    environment_set(params->environment, name, value, why);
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

bool params_allows(const struct params *params, const char *name,
                   const char *prefixes)
{
    const char *list = params_get(params, name);

    if (!list[0] || strcmp(list, "all") == 0)
        return true;
    return list[0] == '^' ? !list_has_prefix(list, prefixes, true)
                          : list_has_prefix(list, prefixes, false);
}

bool params_lists(const struct params *params, const char *name,
                  const char *prefixes)
{
    const char *list = params_get(params, name);

    return list[0] != '^' && list_has_prefix(list, prefixes, false);
}
