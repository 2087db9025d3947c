/* The upcalls for PMIx functions that the launcher does not support.  OpenPMIx
 * would reject these calls by itself, but --verbose could then not report which
 * function a rank had called. */
#include "pmix/info.h"
#include "pmix/server_private.h"

static void unsupported_cb(void *what)
{
    world_table_log_unsupported(server_get()->world_table, what);
    free(what);
}

pmix_status_t unsupported_call(const char *what)
{
    server_post(unsupported_cb, xstrdup(what));
    return PMIX_ERR_NOT_SUPPORTED;
}

int unsupported_info(const char *call, const pmix_info_t *info)
{
    /* OpenPMIx adds these attributes itself. */
    static const char *const library_keys[] = {PMIX_USERID,
                                               PMIX_GRPID,
                                               "pmix.sorted.parr",
                                               PMIX_LOCAL_COLLECTIVE_STATUS,
                                               PMIX_PROC_DATA,
                                               PMIX_JOB_INFO_ARRAY,
                                               NULL};
    bool is_required = info_is_required(info);

    if (info_is_among(info, library_keys))
        return 0;
    server_post(unsupported_cb,
                xasprintf("%s with the %s attribute '%s'", call,
                          is_required ? "required" : "optional", info->key));
    return is_required ? -1 : 0;
}

static pmix_status_t upcall_allocate(const pmix_proc_t *proc,
                                     pmix_alloc_directive_t directive,
                                     const pmix_info_t info[], size_t count,
                                     pmix_info_cbfunc_t callback, void *arg)
{
    return unsupported_call("PMIx_Allocation_request");
}

static pmix_status_t upcall_monitor(const pmix_proc_t *proc,
                                    const pmix_info_t *monitor,
                                    pmix_status_t code,
                                    const pmix_info_t info[], size_t count,
                                    pmix_info_cbfunc_t callback, void *arg)
{
    return unsupported_call("PMIx_Process_monitor");
}

static pmix_status_t upcall_get_credential(const pmix_proc_t *proc,
                                           const pmix_info_t info[],
                                           size_t count,
                                           pmix_credential_cbfunc_t callback,
                                           void *arg)
{
    return unsupported_call("PMIx_Get_credential");
}

static pmix_status_t
upcall_validate_credential(const pmix_proc_t *proc,
                           const pmix_byte_object_t *credential,
                           const pmix_info_t info[], size_t count,
                           pmix_validation_cbfunc_t callback, void *arg)
{
    return unsupported_call("PMIx_Validate_credential");
}

static pmix_status_t upcall_pull(const pmix_proc_t procs[], size_t proc_count,
                                 const pmix_info_t info[], size_t count,
                                 pmix_iof_channel_t channels,
                                 pmix_op_cbfunc_t callback, void *arg)
{
    return unsupported_call("PMIx_IOF_pull");
}

static pmix_status_t upcall_push(const pmix_proc_t *proc,
                                 const pmix_proc_t targets[],
                                 size_t target_count, const pmix_info_t info[],
                                 size_t count, const pmix_byte_object_t *data,
                                 pmix_op_cbfunc_t callback, void *arg)
{
    return unsupported_call("PMIx_IOF_push");
}

static pmix_status_t upcall_fabric(const pmix_proc_t *proc,
                                   pmix_fabric_operation_t operation,
                                   const pmix_info_t info[], size_t count,
                                   pmix_info_cbfunc_t callback, void *arg)
{
    return unsupported_call("PMIx_Fabric_register");
}

void upcalls_add_unsupported(pmix_server_module_t *table)
{
    table->allocate = upcall_allocate;
    table->monitor = upcall_monitor;
    table->get_credential = upcall_get_credential;
    table->validate_credential = upcall_validate_credential;
    table->iof_pull = upcall_pull;
    table->push_stdin = upcall_push;
    table->fabric = upcall_fabric;
}
