/* The upcall for PMIx_Spawn.  It becomes a spawn request to slot 0, which
 * decides where the new ranks run. */
#include <string.h>

#include "base/exit_status.h"
#include "base/text.h"
#include "pmix/info.h"
#include "pmix/server_private.h"

struct spawn_call {
    pmix_proc_t parent;
    struct spawn_request spawn;
    pmix_status_t status;
    pmix_nspace_t child;
    pmix_spawn_cbfunc_t callback;
    void *arg;
};

static void upcall_complete(pmix_status_t unused, void *arg)
{
    struct spawn_call *call = arg;

    call->callback(call->status, call->child, call->arg);
    free(call);
}

static void call_complete(struct spawn_call *call, pmix_status_t status)
{
    call->status = status;
    spawn_request_release(&call->spawn);
    if (!reply_threadshift(upcall_complete, call))
        free(call);
}

static void reply_cb(int status, struct reader *reply, void *arg)
{
    struct spawn_call *call = arg;

    if (status == 0)
        world_sibling_name(TAILQ_FIRST(&server_get()->world_table->worlds),
                           reader_int(reply, 1, INT_MAX), call->child);
    if (status == STATUS_NOT_FOUND)
        call_complete(call, PMIX_ERR_JOB_EXE_NOT_FOUND);
    else
        call_complete(call, status == 0 ? PMIX_SUCCESS
                                        : PMIX_ERR_JOB_FAILED_TO_LAUNCH);
}

static void spawn_cb(void *arg)
{
    struct spawn_call *call = arg;
    const struct world *world = server_world_of(&call->parent);

    if (call->status != PMIX_SUCCESS || !world) {
        call_complete(call, world ? call->status : PMIX_ERR_NOT_FOUND);
        return;
    }
    call->spawn.parent_world = world->plan->world;
    call->spawn.parent_rank = (int)call->parent.rank;
    world_table_spawn(server_get()->world_table, &call->spawn, reply_cb, call);
}

static bool info_is_variable(const pmix_info_t *info)
{
    const pmix_envar_t *variable = &info->value.data.envar;

    return info_is(info, PMIX_SET_ENVAR) && info->value.type == PMIX_ENVAR &&
           variable->envar && variable->value;
}

/* Return -1 if INFO is required but not supported. */
static int app_apply_info(struct app *app, const pmix_info_t *info)
{
    /* These attributes request what the launcher does anyway. */
    static const char *const implied_keys[] = {PMIX_PERSONALITY,
                                               PMIX_FWD_STDOUT,
                                               PMIX_FWD_STDERR,
                                               PMIX_FWD_STDDIAG,
                                               PMIX_SPAWNED,
                                               PMIX_PARENT_ID,
                                               PMIX_REQUESTOR_IS_CLIENT,
                                               NULL};
    const char *text = info_to_string(info);

    if (info_is(info, PMIX_HOST) && text)
        app_set_hosts(app, text);
    else if (info_is(info, PMIX_WDIR) && text)
        app_set_directory(app, text);
    else if (info_is_variable(info))
        strv_setenv(&app->exports, info->value.data.envar.envar,
                    info->value.data.envar.value);
    else if (!info_is_among(info, implied_keys) ||
             (text_starts_with(info->key, "pmix.fwd.") && !info_to_bool(info)))
        return unsupported_info("PMIx_Spawn", info);
    return 0;
}

/* Fill in APP from GIVEN.  The application's own attributes override the
 * job-level ones in COMMON. */
static pmix_status_t app_load(struct app *app, const pmix_app_t *given,
                              const pmix_info_t common[], size_t count)
{
    const char *program = given->cmd    ? given->cmd
                          : given->argv ? given->argv[0]
                                        : NULL;
    int rc = 0;

    if (!program || given->maxprocs < 0)
        return PMIX_ERR_BAD_PARAM;
    strv_append(&app->argv, program);
    if (given->argv && given->argv[0])
        strv_extend(&app->argv, given->argv + 1);
    app->ranks = given->maxprocs;
    for (char **variable = given->env; variable && *variable; variable++) {
        if (strchr(*variable, '='))
            strv_putenv(&app->exports, *variable);
    }
    if (given->cwd)
        app_set_directory(app, given->cwd);
    for (size_t i = 0; i < count; i++)
        rc |= app_apply_info(app, &common[i]);
    for (size_t i = 0; i < given->ninfo; i++)
        rc |= app_apply_info(app, &given->info[i]);
    return rc < 0 ? PMIX_ERR_NOT_SUPPORTED : PMIX_SUCCESS;
}

static pmix_status_t upcall_spawn(const pmix_proc_t *proc,
                                  const pmix_info_t info[], size_t info_count,
                                  const pmix_app_t apps[], size_t app_count,
                                  pmix_spawn_cbfunc_t callback, void *arg)
{
    struct spawn_call *call = xcalloc(1, sizeof(*call));

    *call =
        (struct spawn_call){.parent = *proc, .callback = callback, .arg = arg};
    if (app_count == 0 || app_count > APPS_MAX)
        call->status = PMIX_ERR_BAD_PARAM;
    for (size_t i = 0; i < app_count && call->status == PMIX_SUCCESS; i++)
        call->status = app_load(apps_append(&call->spawn.apps), &apps[i], info,
                                info_count);
    server_post(spawn_cb, call);
    return PMIX_SUCCESS;
}

void upcalls_add_spawn(pmix_server_module_t *table)
{
    table->spawn = upcall_spawn;
}
