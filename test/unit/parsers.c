/* Property tests of the parsers, with a fixed seed.  Each parser must accept
 * its sample input, reject some mutations of it, and satisfy the assertions of
 * test/fuzz/targets.c on all of them. */
#include "../fuzz/targets.h"
#include "unit.h"

enum { ROUNDS = 3000 };

static size_t random_below(unsigned *seed, size_t limit)
{
    return (size_t)rand_r(seed) % limit;
}

static void mutate(struct buf *input, unsigned *seed)
{
    static const char special_bytes[] = "\n =\"'\\-:/09\xff";
    size_t at = random_below(seed, input->length);
    size_t span = random_below(seed, input->length - at) + 1;
    struct buf out = {0};

    buf_append(&out, input->data, at + 1);
    switch (random_below(seed, 5)) {
    case 0:
        out.data[at] = (char)rand_r(seed);
        break;
    case 1:
        out.data[at] = special_bytes[random_below(seed, sizeof(special_bytes))];
        break;
    case 2:
        buf_append(&out, input->data + at, span);
        break;
    case 3:
        at += span - 1;
        break;
    default:
        at = input->length - 1;
    }
    buf_append(&out, input->data + at + 1, input->length - at - 1);
    buf_release(input);
    *input = out;
}

static void parser_survives_mutations(void **state)
{
    const struct target *target = *state;
    struct buf sample = {0};
    unsigned seed = 1;
    int rejected = 0;

    target->sample(&sample);
    assert_true(target->run(&sample));
    for (int round = 0; round < ROUNDS; round++) {
        struct buf input = {0};

        buf_append(&input, sample.data, sample.length);
        for (int i = 0; i <= round % 4; i++)
            mutate(&input, &seed);
        rejected += !target->run(&input);
        buf_release(&input);
    }
    assert_in_range(rejected, 1, ROUNDS - 1);
    buf_release(&sample);
}

#define TARGET(i)                                                              \
    {                                                                          \
        targets[i].name, parser_survives_mutations, NULL, NULL,                \
            (void *)&targets[i]                                                \
    }

UNIT_MAIN(TARGET(0), TARGET(1), TARGET(2), TARGET(3), TARGET(4), TARGET(5),
          TARGET(6), TARGET(7), TARGET(8), TARGET(9), TARGET(10), TARGET(11),
          TARGET(12), TARGET(13))
