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

void job_spec_set_own(struct job_spec *spec, int slot,
                      const struct inventory *own)
{
    struct inventory *inventory = &spec->inventories[slot];

    inventory->command = own->command;
    inventory->directory = own->directory;
    inventory->sandbox = own->sandbox;
}

int job_spec_poll_factor(const struct job_spec *spec, int slot)
{
    enum { SLOTS_AT_FULL_RATE = 128 };
    int others = -1;

    for (int i = 0; i < spec->slot_count; i++)
        others += strcmp(spec->inventories[i].host,
                         spec->inventories[slot].host) == 0;
    return 1 + others / SLOTS_AT_FULL_RATE;
}

void job_spec_release(struct job_spec *spec)
{
    for (int i = 0; i < spec->run_count; i++)
        inventory_release(&spec->runs[i]);
    free(spec->runs);
    free(spec->inventories);
    job_options_release(&spec->options);
    spec->inventories = spec->runs = NULL;
    spec->run_count = 0;
}
