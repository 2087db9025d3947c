#include "job/agent/transfer_check.h"

#include <stdlib.h>

void transfer_check(const struct agent_context *context)
{
    const struct slot *slot = context->slot;
    bool is_gathered = file_sync_is_gathered(context->file_sync);
    char *file = transfer_file_at_risk(slot->transfer, is_gathered);
    char *stream = transfer_clashing_stream(slot->transfer);
    struct strv missing = {0};

    if (is_gathered && transfer_is_whole_job(slot->transfer) &&
        !slot->checkpoint_status)
        transfer_list_missing(slot->transfer, &missing);
    if (file)
        mesh_send(
            context->mesh, 0,
            protocol_pack_notice(
                NOTICE_FILES_AT_RISK,
                "HTCondor may drop or truncate the files that slots other than "
                "0 wrote, such as %s in slot %d; add this line to the submit "
                "file: +ParallelShutdownPolicy = \"WAIT_FOR_ALL\"",
                file, slot->index));
    if (stream)
        mesh_send(context->mesh, 0,
                  protocol_pack_notice(
                      NOTICE_STREAMS_CLASH,
                      "slots 0 and %d both write to '%s', so HTCondor may "
                      "overwrite this output; put %s in the submit file's "
                      "output and error names",
                      slot->index, stream, slot->batch->slot_macro));
    if (missing.count > 0)
        mesh_send(
            context->mesh, 0,
            protocol_pack_notice(
                NOTICE_OUTPUT_MISSING,
                "no rank of slot %d made %s, which transfer_output_files lists",
                slot->index, missing.items[0]));
    strv_release(&missing);
    free(file);
    free(stream);
}
