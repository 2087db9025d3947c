#include "job/survey.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/limits.h"
#include "base/text.h"
#include "host/host.h"
#include "host/network.h"
#include "host/scan.h"
#include "host/topology.h"
#include "host/ucx.h"
#include "job/survey_gpus.h"

struct survey {
    const struct slot *slot;
    bool is_asked;
    struct doorway doorway; /* its pid is 0 if there is none */
    bool wants_hardware;
    struct strv env; /* as the ranks will find it, but for what we add */
    char *directory;
    hwloc_topology_t topology;
};

void survey_question_pack(const struct survey_question *question,
                          struct buf *out)
{
    buf_pack_int(out, question->doorway != NULL);
    if (question->doorway)
        doorway_pack(question->doorway, out);
    buf_pack_int(out, question->wants_hardware);
    strv_pack(question->exports, out);
    buf_pack_string(out, question->directory);
}

/* HTCondor's thread count is not the user's, and is left out. */
static void survey_read_exports(struct survey *survey, struct reader *question)
{
    struct strv exports = {0};

    for (char **each = environ; *each; each++) {
        if (!text_starts_with(*each, "OMP_NUM_THREADS=") ||
            !slot_set_threads(survey->slot, "OMP_NUM_THREADS",
                              getenv("OMP_NUM_THREADS")))
            strv_append(&survey->env, *each);
    }
    strv_unpack(&exports, question, MESSAGE_TEXT_MAX);
    for (size_t i = 0; i < exports.count; i++)
        strv_putenv(&survey->env, exports.items[i]);
    strv_release(&exports);
}

int survey_read(struct survey *survey, struct reader *question)
{
    if (survey->is_asked)
        return -1;
    survey->is_asked = true;
    if (reader_bool(question))
        survey->doorway = doorway_unpack(question);
    survey->wants_hardware = reader_bool(question);
    survey_read_exports(survey, question);
    survey->directory = xstrdup(reader_string(question, MESSAGE_TEXT_MAX));
    return reader_finished(question) ? 0 : -1;
}

void survey_answer_unpack(struct survey_answer *answer, bool has_hardware,
                          struct reader *reader)
{
    answer->reach = (enum reach)reader_int(reader, REACH_NONE, REACH_DIRECT);
    holdings_unpack(&answer->holdings, reader);
    if (has_hardware)
        answer->hardware = hardware_unpack(reader);
}

void survey_answer_release(struct survey_answer *answer)
{
    holdings_release(&answer->holdings);
    hardware_destroy(answer->hardware);
}

struct survey *survey_create(const struct slot *slot)
{
    struct survey *survey = xcalloc(1, sizeof(*survey));

    survey->slot = slot;
    return survey;
}

void survey_destroy(struct survey *survey)
{
    if (!survey)
        return;
    if (survey->topology)
        hwloc_topology_destroy(survey->topology);
    doorway_release(&survey->doorway);
    strv_release(&survey->env);
    free(survey->directory);
    free(survey);
}

static int survey_load(struct survey *survey, struct error *error)
{
    const struct slot *slot = survey->slot;
    bool with_gpus = slot->gpus_origin == GPUS_UNSTATED || slot->gpus.count > 0;

    if (!survey->topology)
        survey->topology = slot->topology.length > 0
                               ? topology_parse(&slot->topology, error)
                               : topology_load(with_gpus, error);
    return survey->topology ? 0 : -1;
}

hwloc_topology_t survey_yield_topology(struct survey *survey,
                                       struct error *error)
{
    hwloc_topology_t topology =
        survey_load(survey, error) == 0 ? survey->topology : NULL;

    survey->topology = NULL;
    return topology;
}

const struct doorway *survey_doorway(const struct survey *survey)
{
    return &survey->doorway;
}

static void survey_find_presets(const struct survey *survey,
                                struct strv *presets)
{
    struct strv files = {0};

    if (survey->slot->topology.length == 0)
        ucx_read_files(&survey->env, survey->directory, &files);
    holdings_select_presets(presets, &files);
    holdings_select_presets(presets, &survey->env);
    strv_release(&files);
}

static void survey_find_share(const struct survey *survey,
                              struct holdings *holdings)
{
    const struct slot *slot = survey->slot;

    if (slot->topology.length > 0) {
        holdings->tenure = TENURE_SUPPOSED;
        holdings->mask =
            bitset_copy(hwloc_topology_get_topology_cpuset(survey->topology));
        scan_interfaces(survey->topology, &holdings->interfaces);
    } else {
        holdings->tenure =
            slot->cpus_are_granted ? TENURE_GRANTED : TENURE_NONE;
        holdings->offered_cpus = slot->offered_cpus;
        holdings->mask = host_affinity();
        network_interfaces(&holdings->interfaces);
    }
}

int survey_take(struct survey *survey, struct buf *answer, struct error *error)
{
    const struct slot *slot = survey->slot;
    struct holdings holdings = {0};
    struct hardware *hardware = NULL;
    int rc = -1;

    survey_find_presets(survey, &holdings.presets);
    if (survey_list_gpus(slot, &holdings, error) < 0)
        goto done;
    if (survey->wants_hardware || survey_needs_hardware(slot, &holdings)) {
        if (survey_load(survey, error) < 0)
            goto done;
        hardware = scan_hardware(survey->topology);
    }
    survey_resolve_gpus(slot, &holdings, hardware);
    survey_find_share(survey, &holdings);
    buf_pack_int(answer,
                 (int)(survey->doorway.pid ? doorway_probe(&survey->doorway)
                                           : REACH_NONE));
    holdings_pack(&holdings, answer);
    if (survey->wants_hardware)
        hardware_pack(hardware, answer);
    rc = 0;
done:
    hardware_destroy(hardware);
    holdings_release(&holdings);
    return rc;
}
