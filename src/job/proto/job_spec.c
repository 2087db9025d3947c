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

    free(inventory->command);
    free(inventory->directory);
    free(inventory->sandbox);
    inventory->command = xstrdup(own->command);
    inventory->directory = xstrdup(own->directory);
    inventory->sandbox = xstrdup(own->sandbox);
}

void job_spec_release(struct job_spec *spec)
{
    for (int i = 0; spec->inventories && i < spec->slot_count; i++)
        inventory_release(&spec->inventories[i]);
    free(spec->inventories);
    job_options_release(&spec->options);
    spec->inventories = NULL;
}
