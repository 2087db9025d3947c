#include "env/script_env.h"

#include <paths.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "env/environment.h"
#include "env/inherited.h"

/* Bash reads this before a script.  The trap runs before each top-level
 * command, and so puts the launcher first on PATH again after a module has been
 * loaded.  Its redirection keeps it out of the output of "set -x".
 *
 * If the trap ran twice within an EXIT trap, a plain "exit" there would lose
 * the script's status.  Bash numbers a trap's lines from 1, so this one removes
 * itself on line 1, and when the number falls to one of the first lines.
 *
 * Functions and subshells do not run the trap.  For them, EXECIGNORE hides the
 * commands of any directory whose name does not end as ours, "steps", does, and
 * the handler finds ours if PATH has lost it. */
static const char bash_startup[] =
    "printf -v EXECIGNORE %s: ${EXECIGNORE:+\"$EXECIGNORE\"} "
    "'*[!'{'s]','p]s'}/{mpirun,mpiexec,mpiexec.hydra,srun}\n"
    "command_not_found_handle() {\n"
    "    [ ! -L \"${PCL_MPIRUN:+${PCL_MPIRUN%/*}/$1}\" ] ||\n"
    "        exec \"${PCL_MPIRUN%/*}/$1\" \"${@:2}\"\n"
    "    echo \"$0: line ${BASH_LINENO[0]}: $1: command not found\" >&2\n"
    "    return 127\n"
    "}\n"
    "[ ! -e \"${PCL_BASH_ENV-}\" ] || . \"$PCL_BASH_ENV\"\n"
    "trap '{ case ${PCL_MPIRUN:+${PATH-}} in \"\") ;; \"${PCL_MPIRUN%/*}\":*) "
    ";; "
    "*) PATH=${PCL_MPIRUN%/*}:${PATH//\"${PCL_MPIRUN%/*}:\"/} ;; esac; "
    "((LINENO > 5 || (LINENO > 1 && LINENO >= ${_pcl_line-0}))) || "
    "trap - DEBUG; case $((_pcl_line = LINENO)) in esac; "
    "} 2>/dev/null' DEBUG\n";

/* These describe the script or its shell, and not the ranks. */
static const char *const script_variables[] = {
    "PCL_MPIRUN",   "PCL_HOSTFILE",
    "PCL_BASH_ENV", "PCL_DEFAULT_HOME",
    "_pcl_line",    "BASH_ENV",
    "PWD",          "OLDPWD",
    "SHLVL",        "_"};

/* If the script started with the batch system's OMP_NUM_THREADS, a script that
 * sets the same value could not be told from one that sets none.  HTCondor's
 * OMP_THREAD_LIMIT still confines the script's own programs. */
static void script_env_inherit(const struct slot *slot, struct strv *env)
{
    inherited_copy(slot, env);
    if (slot_is_thread_default(slot, "OMP_NUM_THREADS",
                               strv_getenv(env, "OMP_NUM_THREADS")))
        strv_unsetenv(env, "OMP_NUM_THREADS");
    if (slot->batch->unset_step_variables)
        slot->batch->unset_step_variables(env);
    if (!strv_getenv(env, "PATH"))
        strv_setenv(env, "PATH", "/usr/local/bin:" _PATH_DEFPATH);
}

int script_env_create(const struct script_env_config *config, struct strv *env,
                      struct error *error)
{
    char *startup = path_resolve(config->bin, SCRIPT_STARTUP_NAME);
    char *mpirun = path_resolve(config->bin, "mpirun");
    char *home = environment_default_home(config->slot);
    struct buf text = {0};

    script_env_inherit(config->slot, env);
    inherited_for_script(config->slot, config->plan, env);
    if (home) {
        strv_setenv(env, "HOME", home);
        strv_setenv(env, "PCL_DEFAULT_HOME", home);
    }
    for (size_t i = 0; i < config->exports->count; i++)
        strv_putenv(env, config->exports->items[i]);
    char *path = xasprintf("%s:%s", config->bin, strv_getenv(env, "PATH"));
    const char *inherited = strv_getenv(env, "BASH_ENV");
    /* Another script's file would read PCL_BASH_ENV again, without end. */
    if (inherited && strcmp(basename(inherited), SCRIPT_STARTUP_NAME) != 0)
        strv_setenv(env, "PCL_BASH_ENV", inherited);
    strv_setenv(env, "BASH_ENV", startup);
    strv_setenv(env, "PATH", path);
    strv_setenv(env, "PCL_MPIRUN", mpirun);
    strv_setenv(env, "PCL_HOSTFILE", config->hostfile);
    strv_setenv_int(env, "PCL_SLOTS", config->slot->count);
    strv_setenv_int(env, "PCL_CPUS", config->cpu_count);
    buf_printf(&text, "%s", bash_startup);
    int rc = file_create(startup, &text) < 0
                 ? error_set_errno(error, "cannot write %s", startup)
                 : 0;
    buf_release(&text);
    free(path);
    free(home);
    free(mpirun);
    free(startup);
    return rc;
}

static bool name_is_scripts(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(script_variables); i++) {
        if (strcmp(name, script_variables[i]) == 0)
            return true;
    }
    return false;
}

/* Return the search path VALUE without BIN.  The caller frees the result. */
static char *path_list_remove(const char *value, const char *bin)
{
    struct buf kept = {0};
    bool is_first = true;

    for (const char *end = value; end; value = end + 1) {
        int length = (int)strcspn(value, ":");

        end = strchr(value, ':');
        if (!text_starts_with(value, bin) || bin[length]) {
            buf_printf(&kept, "%s%.*s", is_first ? "" : ":", length, value);
            is_first = false;
        }
    }
    return buf_take(&kept);
}

void script_env_list_changes(const struct slot *slot, const char *bin,
                             const struct strv *caller, struct strv *changes)
{
    const char *home = strv_getenv(caller, "PCL_DEFAULT_HOME");
    struct strv base = {0};

    script_env_inherit(slot, &base);
    if (home)
        strv_setenv(&base, "HOME", home);
    for (size_t i = 0; i < caller->count; i++) {
        const char *item = caller->items[i];
        char *name = xstrndup(item, strcspn(item, "="));
        const char *given = item + strlen(name) + (item[strlen(name)] == '=');
        char *value = strcmp(name, "PATH") == 0 ? path_list_remove(given, bin)
                                                : xstrdup(given);
        const char *old = strv_getenv(&base, name);

        if (name[0] && !name_is_scripts(name) &&
            (!old || strcmp(old, value) != 0))
            strv_setenv(changes, name, value);
        free(value);
        free(name);
    }
    for (size_t i = 0; i < base.count; i++) {
        bool is_kept = strv_has_variable(caller, base.items[i]);

        base.items[i][strcspn(base.items[i], "=")] = '\0';
        if (!is_kept && !name_is_scripts(base.items[i]))
            strv_append(changes, base.items[i]);
    }
    strv_release(&base);
}
