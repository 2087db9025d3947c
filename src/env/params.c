#include "env/params.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "env/library_path.h"
#include "task/ldd.h"

struct params {
    struct conf_search search;
    struct strv variables;
    char *found_library;   /* the MPI library, if SEARCH named none */
    struct strv spellings; /* those that look-ups have returned */
    struct conf confs[CONF_KIND_COUNT];
    bool is_read[CONF_KIND_COUNT];
};

/* The prefixes that a library accepts in place of the first one of a row, in
 * the library's order of precedence. */
static const char *const prefix_spellings[][2] = {
    {"OMPI_MCA_", "OMPI_MCA_ompi_ OMPI_MCA_opal_ OMPI_MCA_"},
    {"MPIR_CVAR_", "MPIR_CVAR_ MPIR_PARAM_ MPICH_"},
    {"UCX_", "MPI_UCX_ UCX_"},
    {"", ""},
};

/* The other names of the parameter that is the first of a row. */
static const char *const synonyms[][2] = {
    {"OMPI_MCA_pml_ucx_tls",
     "OMPI_MCA_osc_ucx_tls OMPI_MCA_opal_common_ucx_tls"},
    {"OMPI_MCA_osc_ucx_tls",
     "OMPI_MCA_pml_ucx_tls OMPI_MCA_opal_common_ucx_tls"},
    {"OMPI_MCA_pml_ucx_devices",
     "OMPI_MCA_osc_ucx_devices OMPI_MCA_opal_common_ucx_devices"},
    {"OMPI_MCA_mtl_ofi_provider_include",
     "OMPI_MCA_btl_ofi_provider_include "
     "OMPI_MCA_opal_common_ofi_provider_include"},
    {"OMPI_MCA_mtl_ofi_provider_exclude",
     "OMPI_MCA_btl_ofi_provider_exclude "
     "OMPI_MCA_opal_common_ofi_provider_exclude"},
    {"OMPI_MCA_btl_sm_backing_directory",
     "OMPI_MCA_btl_vader_backing_directory"},
    {"OMPI_MCA_btl_vader_backing_directory",
     "OMPI_MCA_btl_sm_backing_directory"},
    {"PSM2_DEVICES", "OMPI_MCA_mtl_psm2_devices"},
    {"MPIR_CVAR_NOLOCAL", "MPIR_CVAR_NO_LOCAL"},
    {"MPIR_CVAR_CH3_PORT_RANGE", "MPIR_CVAR_PORT_RANGE MPIR_CVAR_PORTRANGE"},
    {"MPIR_CVAR_CH3_INTERFACE_HOSTNAME", "MPIR_CVAR_INTERFACE_HOSTNAME"},
    {"MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE", "MPIR_CVAR_NETWORK_IFACE"},
};

/* The files that can set the names with a prefix. */
static const struct {
    const char *prefix;
    enum conf_kind kind;
} prefix_files[] = {
    {"OMPI_MCA_", CONF_OPEN_MPI}, {"UCX_", CONF_UCX},
    {"MPI_UCX_", CONF_UCX},       {"FI_", CONF_LIBFABRIC},
    {"FI_PSM3_", CONF_PSM3},      {"PSM3_", CONF_PSM3},
    {"NCCL_", CONF_NCCL},         {"MV2_", CONF_MVAPICH2},
    {"MVP_", CONF_MVAPICH},
};

/* A script or an interpreter probably loads the Open MPI on its path.  With the
 * library's name in one string, ldd_mentions_mpi() would take the launcher
 * itself for an MPI program. */
static char *search_guess_open_mpi(const struct conf_search *search)
{
    char *name = xasprintf("%s.so.40", MPI_LIBRARY_PREFIX);
    char *path = library_find(name, search->program, search->env);

    free(name);
    return path;
}

struct params *params_create(const struct conf_search *search)
{
    struct params *params = xcalloc(1, sizeof(*params));

    strv_extend(&params->variables, search->env->items);
    params->search = *search;
    params->search.env = &params->variables;
    if (!search->mpi_library) {
        params->found_library = search_guess_open_mpi(search);
        params->search.mpi_library = params->found_library;
    }
    return params;
}

void params_destroy(struct params *params)
{
    if (!params)
        return;
    for (size_t i = 0; i < CONF_KIND_COUNT; i++)
        conf_release(&params->confs[i]);
    strv_release(&params->spellings);
    strv_release(&params->variables);
    free(params->found_library);
    free(params);
}

static const struct conf *params_conf(struct params *params,
                                      enum conf_kind kind)
{
    if (!params->is_read[kind])
        params->confs[kind] = conf_read(kind, &params->search);
    params->is_read[kind] = true;
    return &params->confs[kind];
}

static void spellings_add(struct strv *spellings, const char *name)
{
    struct strv prefixes = {0};
    size_t row = 0;

    while (!text_starts_with(name, prefix_spellings[row][0]))
        row++;
    strv_split(&prefixes, prefix_spellings[row][1], " ");
    if (prefixes.count == 0)
        strv_append(spellings, name);
    for (size_t i = 0; i < prefixes.count; i++) {
        char *spelling = xasprintf("%s%s", prefixes.items[i],
                                   name + strlen(prefix_spellings[row][0]));

        strv_append(spellings, spelling);
        free(spelling);
    }
    strv_release(&prefixes);
}

static struct strv name_list_spellings(const char *name)
{
    struct strv names = {0};
    struct strv spellings = {0};

    strv_append(&names, name);
    for (size_t i = 0; i < COUNT_OF(synonyms); i++) {
        if (strcmp(synonyms[i][0], name) == 0)
            strv_split(&names, synonyms[i][1], " ");
    }
    for (size_t i = 0; i < names.count; i++)
        spellings_add(&spellings, names.items[i]);
    strv_release(&names);
    return spellings;
}

static struct param params_find_in_conf(struct params *params,
                                        enum conf_kind kind, const char *name)
{
    const struct conf *conf = params_conf(params, kind);

    return (struct param){strv_getenv(&conf->values, name), name,
                          strv_getenv(&conf->files, name),
                          kind == CONF_OPEN_MPI_OVERRIDE};
}

static struct param params_find_locked(struct params *params, const char *name)
{
    return text_starts_with(name, "OMPI_MCA_")
               ? params_find_in_conf(params, CONF_OPEN_MPI_OVERRIDE, name)
               : (struct param){0};
}

static struct param params_find_variable(struct params *params,
                                         const char *name)
{
    return (struct param){.value = strv_getenv(&params->variables, name),
                          .name = name};
}

static struct param params_find_in_files(struct params *params,
                                         const char *name)
{
    struct param found = {0};

    for (size_t i = 0; i < COUNT_OF(prefix_files) && !found.value; i++) {
        if (text_starts_with(name, prefix_files[i].prefix))
            found = params_find_in_conf(params, prefix_files[i].kind, name);
    }
    return found;
}

struct param params_find(struct params *params, const char *name)
{
    static struct param (*const sources[])(struct params *, const char *) = {
        params_find_locked, params_find_variable, params_find_in_files};
    struct strv spellings = name_list_spellings(name);
    struct param found = {0};

    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        for (size_t j = 0; j < spellings.count && !found.value; j++)
            found = sources[i](params, spellings.items[j]);
    }
    if (found.value) {
        strv_append(&params->spellings, found.name);
        found.name = params->spellings.items[params->spellings.count - 1];
    }
    strv_release(&spellings);
    return found.value ? found : (struct param){0};
}

void params_update(struct params *params, const char *assignment)
{
    strv_putenv(&params->variables, assignment);
}

const char *params_get(struct params *params, const char *name)
{
    const char *value = params_find(params, name).value;

    return value ? value : "";
}

bool params_is_from_file(struct params *params, const char *name)
{
    return params_find(params, name).file != NULL;
}

bool params_has_any(struct params *params, const char *names)
{
    struct strv list = {0};
    bool has = false;

    strv_split(&list, names, " ");
    for (size_t i = 0; i < list.count && !has; i++)
        has = params_get(params, list.items[i])[0];
    strv_release(&list);
    return has;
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

bool params_allows(struct params *params, const char *name,
                   const char *prefixes)
{
    const char *list = params_get(params, name);

    if (!list[0] || strcmp(list, "all") == 0)
        return true;
    return list[0] == '^' ? !list_has_prefix(list, prefixes, true)
                          : list_has_prefix(list, prefixes, false);
}

bool params_lists(struct params *params, const char *name, const char *prefixes)
{
    const char *list = params_get(params, name);

    return list[0] != '^' && list_has_prefix(list, prefixes, false);
}

/* Skip exclude lists, which ask for nothing, and the job key and directories
 * that an outer launcher has set. */
static void requests_add(const struct strv *settings, const char *prefix,
                         struct buf *text)
{
    for (size_t i = 0; i < settings->count; i++) {
        const char *setting = settings->items[i];

        if (text_starts_with(setting, prefix) && !strstr(setting, "=^") &&
            !strstr(setting, "_UUID=") && !strstr(setting, "_directory="))
            buf_printf(text, " %s", setting);
    }
}

void params_list_requests(struct params *params, struct buf *text)
{
    static const char *const prefixes[] = {"OMPI_MCA_", "UCX_", "MPI_UCX_",
                                           "FI_", "PSM"};
    static const enum conf_kind kinds[] = {
        CONF_OPEN_MPI, CONF_OPEN_MPI_OVERRIDE, CONF_LIBFABRIC};

    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        requests_add(&params->variables, prefixes[i], text);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        requests_add(&params_conf(params, kinds[i])->values, "", text);
}
