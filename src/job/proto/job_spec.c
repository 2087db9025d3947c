#include "job/proto/job_spec.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define STEM_PREFIX "pcl-"

static void stem_randomize(char stem[WORLD_STEM_SIZE])
{
    memcpy(stem, STEM_PREFIX, sizeof(STEM_PREFIX));
    text_randomize(stem + strlen(STEM_PREFIX), JOB_KEY_DIGITS + 1);
}

void job_spec_name(struct job_spec *spec)
{
    stem_randomize(spec->name);
    stem_randomize(spec->tag);
}

const char *job_spec_key(const struct job_spec *spec)
{
    return spec->tag + strlen(STEM_PREFIX);
}

int job_spec_poll_factor(const struct job_spec *spec, int slot)
{
    enum { SLOTS_AT_FULL_RATE = 128 };
    const char *host = inventory_runs_get(&spec->runs, slot)->host;
    int others = -1;

    for (int i = 0, first = 0; i < spec->runs.count; i++) {
        const struct inventory_run *run = &spec->runs.items[i];

        others += strcmp(run->inventory.host, host) == 0 ? run->end - first : 0;
        first = run->end;
    }
    return 1 + others / SLOTS_AT_FULL_RATE;
}

void job_spec_release(struct job_spec *spec)
{
    inventory_runs_release(&spec->runs);
    job_options_release(&spec->options);
}
