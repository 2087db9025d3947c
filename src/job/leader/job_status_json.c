/* The JSON form of --status.  docs/inspecting.md describes the fields. */
#include "job/leader/job_status.h"

#ifdef HAVE_JANSSON

#include <stdlib.h>
#include <sys/wait.h>

#include "base/exit_status.h"
#include "base/json.h"

/* This prints milliseconds as they are, and not as the nearest binary number.
 */
enum { DUMP_FLAGS = JSON_ENCODE_ANY | JSON_REAL_PRECISION(15) };

/* Append VALUE, and give up the reference to it. */
static void json_print(json_t *value, struct buf *out)
{
    char *text = xcheck(json_dumps(xcheck(value), DUMP_FLAGS));

    buf_printf(out, "%s", text);
    free(text);
    json_decref(value);
}

static json_t *json_of_lines(const struct strv *lines)
{
    json_t *list = json_array();

    for (size_t i = 0; i < lines->count; i++)
        json_array_append_new(list, json_of_text(lines->items[i]));
    return list;
}

static json_t *json_of_oddities(unsigned oddities)
{
    static const char *const names[ODDITY_COUNT] = {
        [ODD_STOPPED] = "stopped",
        [ODD_FAILED] = "failed",
        [ODD_AWAITED] = "awaited",
        [ODD_MAYBE_AWAITED] = "maybe_awaited",
        [ODD_NEAR_LIMIT] = "near_memory_limit",
        [ODD_BLOCKED] = "blocked",
        [ODD_IDLE] = "idle",
        [ODD_COMPUTING] = "computing",
        [ODD_LARGE] = "large",
    };
    json_t *list = json_array();

    for (unsigned oddity = 0; oddity < ODDITY_COUNT; oddity++) {
        if (oddities & 1U << oddity)
            json_array_append_new(list, json_string(names[oddity]));
    }
    return list;
}

static json_t *json_of_sample(const struct rank_sample *sample)
{
    static const struct {
        const char *state;
        const char *activity;
    } names[ACTIVITY_COUNT] = {
        [ACTIVITY_UNKNOWN] = {"unknown", NULL},
        [ACTIVITY_NOT_STARTED] = {"starting", NULL},
        [ACTIVITY_COMPUTING] = {"running", "computing"},
        [ACTIVITY_IDLE] = {"running", "idle"},
        [ACTIVITY_BLOCKED] = {"running", "blocked"},
        [ACTIVITY_STOPPED] = {"stopped", NULL},
        [ACTIVITY_EXITED] = {"exited", NULL},
    };
    int status = sample->wait_status;
    json_t *object =
        json_pack("{s:i, s:s, s:s*, s:f, s:I}", "pid", sample->pid, "state",
                  names[sample->activity].state, "activity",
                  names[sample->activity].activity, "cpu_seconds",
                  (double)sample->cpu_milliseconds / 1000, "rss_bytes",
                  (json_int_t)sample->memory_bytes);

    if (sample->activity == ACTIVITY_EXITED && sample->pid)
        json_object_set_new(
            object, "exit_status",
            json_integer(WIFSIGNALED(status)
                             ? STATUS_SIGNALLED + WTERMSIG(status)
                             : WEXITSTATUS(status)));
    return object;
}

static json_t *json_of_rank(const struct job_status *status, size_t index)
{
    const struct status_rank *rank = &status->ranks[index];
    json_t *object = json_pack("{s:i, s:i, s:i, s:i, s:o}", "world",
                               rank->sample.world, "rank", rank->sample.rank,
                               "step", rank->step, "slot", rank->slot, "host",
                               json_of_text(status->slots[rank->slot].host));
    json_t *sample = json_of_sample(&rank->sample);

    json_object_update(object, sample);
    json_decref(sample);
    json_object_set_new(object, "odd", json_of_oddities(rank->oddities));
    return object;
}

static json_t *json_of_slot(const struct job_status *status, size_t index)
{
    const struct status_slot *slot = &status->slots[index];
    const char *state = slot->is_silent ? "silent" : "joined";

    return json_pack(
        "{s:i, s:o, s:s, s:b, s:I, s:I}", "slot", (int)index, "host",
        slot->host ? json_of_text(slot->host) : json_null(), "state",
        slot->host ? state : "missing", "awaited", slot->is_awaited,
        "rss_bytes", (json_int_t)slot->memory_bytes, "memory_limit_bytes",
        (json_int_t)slot->memory_limit);
}

static json_t *json_of_step(const struct job_status *status, size_t index)
{
    const struct status_step *step = &status->steps[index];

    return json_pack("{s:o, s:s, s:i, s:o}", "step",
                     step->number ? json_integer(step->number) : json_null(),
                     "phase", step->phase, "ranks", step->rank_count, "command",
                     json_of_text(step->command));
}

/* Each item gets a line, and only one is in memory as an object at a time. */
static void status_print_list(
    const struct job_status *status, const char *name, size_t count,
    json_t *(*item)(const struct job_status *, size_t), struct buf *out)
{
    buf_printf(out, ",\n \"%s\": [", name);
    for (size_t i = 0; i < count; i++) {
        buf_printf(out, "%s\n  ", i ? "," : "");
        json_print(item(status, i), out);
    }
    buf_printf(out, "]");
}

static void field_print(const char *name, json_t *value, struct buf *out)
{
    buf_printf(out, "%s\"%s\": ", out->length ? ",\n " : "{", name);
    json_print(value, out);
}

char *job_status_as_json(const struct job_status *status)
{
    struct buf out = {0};

    field_print("phase", json_string(status->phase), &out);
    field_print("seconds", json_integer((json_int_t)status->seconds), &out);
    field_print("restart", json_integer(status->restart), &out);
    field_print("notes", json_of_lines(&status->notes), &out);
    if (status->script.pid)
        field_print("script", json_of_sample(&status->script), &out);
    status_print_list(status, "steps", status->step_count, json_of_step, &out);
    status_print_list(status, "slots", (size_t)status->slot_count, json_of_slot,
                      &out);
    status_print_list(status, "ranks", status->rank_count, json_of_rank, &out);
    field_print("output", json_of_lines(&status->output), &out);
    if (status->script.pid)
        field_print("script_output", json_of_lines(&status->script_output),
                    &out);
    buf_printf(&out, "}\n");
    return buf_take(&out);
}

char *job_status_refusal_as_json(const char *phase, const char *message)
{
    struct buf out = {0};

    json_print(json_pack("{s:s, s:o, s:[]}", "phase", phase, "message",
                         json_of_text(message), "ranks"),
               &out);
    buf_printf(&out, "\n");
    return buf_take(&out);
}

#else

char *job_status_as_json(const struct job_status *status)
{
    return NULL;
}

char *job_status_refusal_as_json(const char *phase, const char *message)
{
    return NULL;
}

#endif
