#include "query_target.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "batch/query.h"
#include "io/output_tail.h"
#include "job/leader/job_status.h"

/* The input is a request, and then its answer. */
void sample_query(struct buf *input)
{
    buf_printf(input, "0123456789abcdef status json\n"
                      "0123456789abcdef 125 9\nno\nranks\n");
}

bool run_query(const struct buf *input)
{
    struct query_request request;
    struct query_answer answer = {0};
    struct buf rest = {0};

    if (!query_request_unpack(buf_text(input), &request))
        return false;
    /* The id becomes part of a path. */
    assert(strspn(request.id, "0123456789abcdef") == QUERY_ID_SIZE - 1);
    assert(request.kind < QUERY_KIND_COUNT);
    buf_append(&rest, input->data, input->length);
    buf_consume(&rest, strcspn(input->data, "\n") + 1);
    bool accepted = query_answer_unpack(&rest, request.id, &answer);
    assert(!accepted || answer.text.length < rest.length);
    buf_release(&answer.text);
    buf_release(&rest);
    return accepted;
}

void sample_status(struct buf *input)
{
    struct slot_status status = {.memory_limit = 1 << 30};

    for (int i = 0; i < 4; i++)
        *slot_status_add_rank(&status) = (struct rank_sample){
            .world = i > 0,
            .rank = i > 0 ? i - 1 : 0,
            .pid = 100 + i,
            .activity = (enum rank_activity)(ACTIVITY_EXITED - 3 + i),
            .wait_status = i == 3 ? 9 : 0,
            .cpu_milliseconds = 41200,
            .memory_bytes = (int64_t)i << 28};
    buf_printf(&slot_status_add_fence(&status)->packed, "fence");
    strv_append(&status.script_output, "a \"line\"\x1b");
    slot_status_pack(&status, input);
    slot_status_release(&status);
}

static void status_check_forms(const struct job_status *status)
{
    char *text = job_status_as_text(status);

    for (const char *letter = text; *letter; letter++)
        assert(*letter == '\n' || (unsigned char)*letter >= ' ');
    free(text);
#ifdef HAVE_JANSSON
    text = job_status_as_json(status);
    json_t *object = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    assert(json_array_size(json_object_get(object, "ranks")) ==
           status->rank_count);
    json_decref(object);
    free(text);
#endif
}

/* Both forms must be sound for every reply that unpacks, with the same bytes as
 * the job's output. */
bool run_status(const struct buf *input)
{
    struct reader reader = reader_of(buf_text(input), input->length);
    struct slot_status reply = {0};
    struct output_tail tail = {0};
    struct job_status status = {
        .phase = "running",
        .slots = xcalloc(1, sizeof(struct status_slot)),
        .slot_count = 1,
        .ranks = xcalloc(3, sizeof(struct status_rank)),
        .rank_count = 3,
    };
    bool accepted = slot_status_unpack(&reply, &reader) == 0;

    status.slots[0].host = "n1";
    for (int i = 0; i < 3; i++)
        status.ranks[i].sample = (struct rank_sample){.world = 1, .rank = i};
    output_tail_put(&tail, input->data, input->length);
    output_tail_list(&tail, &status.output);
    assert(status.output.count <= OUTPUT_TAIL_LINES);
    if (accepted)
        job_status_add_slot(&status, 0, &reply);
    job_status_judge(&status);
    status_check_forms(&status);
    job_status_release(&status);
    slot_status_release(&reply);
    return accepted;
}
