#include "env/ompi_conf.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

#define SITE_FILE "openmpi-mca-params.conf"

enum { FILE_SIZE_MAX = 1 << 20 };

/* A name that is already in SETTINGS keeps its value. */
static void settings_add_line(struct strv *settings, char *line)
{
    struct strv name = {0};
    char *equals = strchr(line, '=');

    if (!equals)
        return;
    *equals = '\0';
    char *value = equals + 1 + strspn(equals + 1, " \t\"");
    value[strcspn(value, " \t\r\"#")] = '\0';
    strv_split(&name, line, " \t");
    if (name.count == 1 && name.items[0][0] != '#' &&
        !strv_getenv(settings, name.items[0]))
        strv_setenv(settings, name.items[0], value);
    strv_release(&name);
}

static void settings_add_file(struct strv *settings, const char *path)
{
    struct buf text = {0};
    struct strv lines = {0};

    file_read(path, FILE_SIZE_MAX, &text);
    strv_split(&lines, buf_text(&text), "\n");
    for (size_t i = lines.count; i-- > 0;)
        settings_add_line(settings, lines.items[i]);
    strv_release(&lines);
    buf_release(&text);
}

/* Return the directory of LIBRARY, with symbolic links resolved, or /usr/lib if
 * it is unknown.  The caller frees the result. */
static char *library_directory(const char *library)
{
    char *path = library ? realpath(library, NULL) : NULL;

    if (!path)
        return xstrdup("/usr/lib");
    *strrchr(path, '/') = '\0';
    return path;
}

static void paths_take(struct strv *paths, char *path)
{
    strv_append(paths, path);
    free(path);
}

static void paths_add_site(struct strv *paths, const char *library,
                           const struct strv *env)
{
    const char *sysconfdir = strv_getenv(env, "OPAL_SYSCONFDIR");
    const char *prefix = strv_getenv(env, "OPAL_PREFIX");
    char *directory = library_directory(library);

    if (sysconfdir)
        paths_take(paths, xasprintf("%s/" SITE_FILE, sysconfdir));
    else if (prefix)
        paths_take(paths, xasprintf("%s/etc/" SITE_FILE, prefix));
    else
        paths_take(paths, xasprintf("%s/../etc/" SITE_FILE, directory));
    /* Debian and Red Hat keep the site's file under /etc. */
    if (!sysconfdir && text_starts_with(directory, "/usr/lib"))
        strv_split(paths,
                   "/etc/openmpi/" SITE_FILE ",/etc/openmpi-x86_64/" SITE_FILE
                   ",/etc/openmpi-aarch64/" SITE_FILE
                   ",/etc/openmpi-ppc64le/" SITE_FILE,
                   ",");
    free(directory);
}

void ompi_conf_read(const char *library, const struct strv *env,
                    struct strv *settings)
{
    const char *named = strv_getenv(env, "OMPI_MCA_mca_base_param_files");
    const char *home = strv_getenv(env, "HOME");
    struct strv paths = {0};

    named = named ? named : strv_getenv(env, "OMPI_MCA_mca_param_files");
    if (named) {
        strv_split(&paths, named, ",:");
    } else {
        if (home)
            paths_take(&paths, xasprintf("%s/.openmpi/mca-params.conf", home));
        paths_add_site(&paths, library, env);
    }
    for (size_t i = 0; i < paths.count; i++)
        settings_add_file(settings, paths.items[i]);
    strv_release(&paths);
}

bool ompi_has_ucx_component(const char *library)
{
    char *directory = library_directory(library);
    char *pattern =
        xasprintf("%s/{,openmpi/lib/}openmpi*/mca_pml_ucx.so", directory);
    glob_t found = {0};
    bool has = glob(pattern, GLOB_BRACE, NULL, &found) == 0;

    globfree(&found);
    free(pattern);
    free(directory);
    return has;
}
