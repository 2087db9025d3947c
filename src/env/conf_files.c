#include "env/conf_files.h"

#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "env/library_path.h"

enum { FILE_SIZE_MAX = 1 << 20 };

/* Each function of this type appends the files of one kind to PATHS, starting
 * with the file that takes precedence. */
typedef void (*conf_list_f)(const struct conf_search *search,
                            struct strv *paths);

/* Append DIRECTORY/NAME, unless DIRECTORY is NULL. */
static void paths_add(struct strv *paths, const char *directory,
                      const char *name)
{
    if (!directory)
        return;
    char *path = path_resolve(directory, name);
    strv_append(paths, path);
    free(path);
}

/* Append the files that LIST, which may be NULL, names in DIRECTORY. */
static void paths_add_list(struct strv *paths, const char *directory,
                           const char *list)
{
    struct strv names = {0};

    strv_split(&names, list ? list : "", ",:");
    for (size_t i = 0; i < names.count; i++)
        paths_add(paths, directory, names.items[i]);
    strv_release(&names);
}

static const char *search_getenv(const struct conf_search *search,
                                 const char *prefix, const char *suffix)
{
    char *name = xasprintf("%s%s", prefix, suffix);
    const char *value = strv_getenv(search->env, name);

    free(name);
    return value;
}

/* Return the directory of the library NAME, which Open MPI's COMPONENT, the MPI
 * library or the program loads.  The caller frees the result. */
static char *search_find_library(const struct conf_search *search,
                                 const char *name, const char *component)
{
    char *plugin = library_find_component(search->mpi_library, component);
    const char *const objects[] = {plugin, search->mpi_library,
                                   search->program};
    char *library = NULL;

    for (size_t i = 0; i < COUNT_OF(objects) && !library; i++) {
        if (objects[i] || i == COUNT_OF(objects) - 1)
            library = library_find(name, objects[i], search->env);
    }
    char *directory = library_directory(library);
    free(library);
    free(plugin);
    return directory;
}

/* Append the site's file NAME.  Debian and Red Hat keep it under /etc. */
static void open_mpi_add_site(const struct conf_search *search,
                              const char *name, struct strv *paths)
{
    static const char *const system_directories[] = {
        "/etc/openmpi", "/etc/openmpi-x86_64", "/etc/openmpi-aarch64",
        "/etc/openmpi-ppc64le"};
    const char *sysconfdir = strv_getenv(search->env, "OPAL_SYSCONFDIR");
    const char *prefix = strv_getenv(search->env, "OPAL_PREFIX");

    if (search->has_own_mpi)
        return;
    if (sysconfdir) {
        paths_add(paths, sysconfdir, name);
        return;
    }
    char *directory = library_directory(search->mpi_library);
    char *etc = prefix ? xasprintf("%s/etc", prefix)
                       : xasprintf("%s/../etc", directory);
    paths_add(paths, etc, name);
    for (size_t i = 0; i < COUNT_OF(system_directories); i++) {
        if (text_starts_with(directory, "/usr/lib"))
            paths_add(paths, system_directories[i], name);
    }
    free(etc);
    free(directory);
}

static const char *open_mpi_getenv(const struct conf_search *search,
                                   const char *name)
{
    const char *value = search_getenv(search, "OMPI_MCA_opal_", name);

    return value ? value : search_getenv(search, "OMPI_MCA_", name);
}

static const char *open_mpi_named_files(const struct conf_search *search)
{
    const char *list = open_mpi_getenv(search, "mca_base_param_files");

    return list ? list : open_mpi_getenv(search, "mca_param_files");
}

static bool open_mpi_reads_files(const struct conf_search *search)
{
    const char *named = open_mpi_named_files(search);

    return !named || strcmp(named, "none") != 0;
}

/* Append the files that PARAMETER names, as for mpirun's --tune or --am. */
static void open_mpi_add_sets(const struct conf_search *search,
                              const char *parameter, struct strv *paths)
{
    const char *list = open_mpi_getenv(search, parameter);
    const char *path = open_mpi_getenv(search, "mca_base_param_file_path");
    struct strv directories = {0};

    if (!list)
        return;
    char *library = library_directory(search->mpi_library);
    if (path) {
        paths_add_list(&directories, search->directory, path);
    } else {
        paths_add(&directories, library, "../share/openmpi/amca-param-sets");
        strv_append(&directories, search->directory);
    }
    for (size_t i = 0; i < directories.count; i++)
        paths_add_list(paths, directories.items[i], list);
    strv_release(&directories);
    free(library);
}

/* See mca_base_var_cache_files() in Open MPI. */
static void open_mpi_list(const struct conf_search *search, struct strv *paths)
{
    const char *named = open_mpi_named_files(search);

    if (!open_mpi_reads_files(search))
        return;
    open_mpi_add_sets(search, "mca_base_envar_file_prefix", paths);
    open_mpi_add_sets(search, "mca_base_param_file_prefix", paths);
    paths_add_list(paths, search->directory, named);
    if (named)
        return;
    paths_add(paths, strv_getenv(search->env, "HOME"),
              ".openmpi/mca-params.conf");
    open_mpi_add_site(search, "openmpi-mca-params.conf", paths);
}

static void open_mpi_list_override(const struct conf_search *search,
                                   struct strv *paths)
{
    if (open_mpi_reads_files(search))
        open_mpi_add_site(search, "openmpi-mca-params-override.conf", paths);
}

/* See ucs_config_parse_config_files() in UCX.  The file in the prefix is
 * etc/ucx.conf up to UCX 1.16, and etc/ucx/ucx.conf since. */
static void ucx_list(const struct conf_search *search, struct strv *paths)
{
    char *library = search->ucx_library
                        ? library_directory(search->ucx_library)
                        : search_find_library(search, "libucs.so.0", "pml_ucx");

    paths_add(paths, search->directory, "ucx.conf");
    paths_add(paths, strv_getenv(search->env, "UCX_CONFIG_DIR"), "ucx.conf");
    paths_add(paths, strv_getenv(search->env, "HOME"), "ucx.conf");
    paths_add(paths, library, "../etc/ucx/ucx.conf");
    paths_add(paths, library, "../etc/ucx.conf");
    strv_append(paths, "/etc/ucx/ucx.conf");
    free(library);
}

/* See load_conf() in libfabric 1.18 and later. */
static void libfabric_list(const struct conf_search *search, struct strv *paths)
{
    char *library = search_find_library(search, "libfabric.so.1", "mtl_ofi");

    paths_add(paths, library, "../etc/libfabric.conf");
    if (text_starts_with(library, "/usr/lib"))
        strv_append(paths, "/etc/libfabric.conf");
    free(library);
}

/* See psm3_env_initialize() in libfabric. */
static void psm3_list(const struct conf_search *search, struct strv *paths)
{
    strv_append(paths, "/etc/psm3.conf");
}

/* See initEnv() in NCCL, which asks the account, and not HOME, for the home
 * directory. */
static void nccl_list(const struct conf_search *search, struct strv *paths)
{
    const char *named = strv_getenv(search->env, "NCCL_CONF_FILE");
    char text[PATH_MAX];
    struct passwd entry;
    struct passwd *account = NULL;

    if (named && named[0])
        paths_add(paths, search->directory, named);
    else
        getpwuid_r(getuid(), &entry, text, sizeof(text), &account);
    paths_add(paths, account ? account->pw_dir : NULL, ".nccl.conf");
    strv_append(paths, "/etc/nccl.conf");
}

static bool flag_is_on(const char *value)
{
    return value && strtol(value, NULL, 10) != 0;
}

/* See read_configuration_files() in MVAPICH, whose version 3 changed the PREFIX
 * of the variables and the NAME of the files. */
static void mvapich_add(const struct conf_search *search, const char *prefix,
                        const char *name, struct strv *paths)
{
    const char *named = search_getenv(search, prefix, "USER_CONFIG");
    char *hidden = xasprintf(".%s", name);

    if (!flag_is_on(search_getenv(search, prefix, "IGNORE_USER_CONFIG")))
        paths_add(paths,
                  named ? search->directory : strv_getenv(search->env, "HOME"),
                  named ? named : hidden);
    if (!flag_is_on(search_getenv(search, prefix, "IGNORE_SYSTEM_CONFIG")))
        paths_add(paths, "/etc", name);
    free(hidden);
}

static void mvapich2_list(const struct conf_search *search, struct strv *paths)
{
    mvapich_add(search, "MV2_", "mvapich2.conf", paths);
}

static void mvapich_list(const struct conf_search *search, struct strv *paths)
{
    mvapich_add(search, "MVP_", "mvapich.conf", paths);
}

static const struct conf_format {
    conf_list_f list;
    const char *prefix;     /* makes a name in the file a variable's name */
    const char *separators; /* between a name and its value */
    const char *comments;   /* the characters that start one */
    bool last_line_wins;
} formats[CONF_KIND_COUNT] = {
    [CONF_OPEN_MPI] = {open_mpi_list, "OMPI_MCA_", "=", "#", true},
    [CONF_OPEN_MPI_OVERRIDE] = {open_mpi_list_override, "OMPI_MCA_", "=", "#",
                                true},
    [CONF_UCX] = {ucx_list, "", "=:", "#;", true},
    [CONF_LIBFABRIC] = {libfabric_list, "", "=", "#", false},
    [CONF_PSM3] = {psm3_list, "", "=", "#", false},
    [CONF_NCCL] = {nccl_list, "", "=", "#", false},
    [CONF_MVAPICH2] = {mvapich2_list, "", "=", "#", false},
    [CONF_MVAPICH] = {mvapich_list, "", "=", "#", false},
};

/* Append the name and then the words of the value in LINE, which has the form
 * "NAME = VALUE" or, in Open MPI's files, "--mca NAME VALUE". */
static void line_split(const struct conf_format *format, char *line,
                       struct strv *words)
{
    static const char blanks[] = " \t\r\"'";

    line += strspn(line, " \t");
    line[strcspn(line, format->comments)] = '\0';
    char *separator = strpbrk(line, format->separators);
    if (text_starts_with(line, "-mca") || text_starts_with(line, "--mca")) {
        strv_split(words, line + strcspn(line, blanks), blanks);
    } else if (separator && !text_starts_with(line, "//")) {
        *separator = '\0';
        strv_split(words, line, blanks);
        if (words->count == 1)
            strv_split(words, separator + 1, " \t\r\"',");
        else
            strv_release(words);
    }
}

/* A name that is already in CONF keeps its value. */
static void conf_add_line(struct conf *conf, const struct conf_format *format,
                          const char *path, char *line)
{
    struct strv words = {0};

    line_split(format, line, &words);
    if (words.count == 0)
        return;
    char *name = xasprintf("%s%s", format->prefix, words.items[0]);
    char *value = strv_join(&(struct strv){words.items + 1, words.count - 1});
    if (!strv_getenv(&conf->values, name)) {
        strv_setenv(&conf->values, name, value);
        strv_setenv(&conf->files, name, path);
    }
    free(value);
    free(name);
    strv_release(&words);
}

/* Return the blank before the second option in LINE, or NULL. */
static char *line_find_next_option(char *line)
{
    for (char *at = line; line[0] == '-' && (at = strpbrk(at, " \t")); at++) {
        if (text_starts_with(at + 1, "-mca") ||
            text_starts_with(at + 1, "--mca") ||
            text_starts_with(at + 1, "-x "))
            return at;
    }
    return NULL;
}

/* Leave one setting in each of LINES.  Open MPI's files may have comments as in
 * C, and several of mpirun's options on a line. */
static void open_mpi_separate_settings(struct strv *lines)
{
    struct strv settings = {0};
    bool is_in_comment = false;

    for (size_t i = 0; i < lines->count; i++) {
        char *line = lines->items[i] + strspn(lines->items[i], " \t");
        char *end = strstr(line, "*/");

        is_in_comment |= text_starts_with(line, "/*");
        if (is_in_comment && !end)
            continue;
        line = is_in_comment ? end + strlen("*/") : line;
        is_in_comment = false;
        line[strcspn(line, "#")] = '\0';
        for (char *next; (next = line_find_next_option(line));
             line = next + 1) {
            *next = '\0';
            strv_append(&settings, line);
        }
        strv_append(&settings, line);
    }
    strv_release(lines);
    *lines = settings;
}

static void conf_add_file(struct conf *conf, const struct conf_format *format,
                          const char *path)
{
    struct buf text = {0};
    struct strv lines = {0};

    if (!file_is_regular(path))
        return;
    file_read(path, FILE_SIZE_MAX, &text);
    strv_split(&lines, text_skip_bom(buf_text(&text)), "\n");
    if (strcmp(format->prefix, "OMPI_MCA_") == 0)
        open_mpi_separate_settings(&lines);
    for (size_t i = 0; i < lines.count; i++)
        conf_add_line(
            conf, format, path,
            lines.items[format->last_line_wins ? lines.count - 1 - i : i]);
    strv_release(&lines);
    buf_release(&text);
}

struct conf conf_read(enum conf_kind kind, const struct conf_search *search)
{
    struct conf conf = {0};
    struct strv paths = {0};

    formats[kind].list(search, &paths);
    for (size_t i = 0; i < paths.count; i++)
        conf_add_file(&conf, &formats[kind], paths.items[i]);
    strv_release(&paths);
    return conf;
}

void conf_release(struct conf *conf)
{
    strv_release(&conf->values);
    strv_release(&conf->files);
}
