/* Rank 0 asks PMIx where every rank of the job runs.
 *
 *     cc -o where where.c $(pkg-config --cflags --libs pmix)
 *     pmix_condor_launch --slots 2 --bind-to core ./where
 */
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <pmix_condor_launch.h>

static void check(pmix_status_t status, const char *what)
{
    if (status != PMIX_SUCCESS) {
        fprintf(stderr, "where: %s: %s\n", what, PMIx_Error_string(status));
        exit(EXIT_FAILURE);
    }
}

static void print_answer(const pmix_info_t *answer)
{
    const pmix_value_t *value = &answer->value;

    if (value->type == PMIX_STRING)
        printf(" %s=%s", answer->key,
               value->data.string ? value->data.string : "");
    else
        printf(" %s=%u", answer->key, value->data.uint32);
}

static void print_place(const pmix_proc_t *proc)
{
    char *keys[] = {(char[]){PCL_KEY_HOST}, (char[]){PCL_KEY_SLOT},
                    (char[]){PCL_KEY_CPUS}, (char[]){PCL_KEY_GPUS},
                    (char[]){PCL_KEY_NICS}, NULL};
    pmix_info_t whom = {0};
    pmix_query_t query = {.keys = keys, .qualifiers = &whom, .nqual = 1};
    pmix_info_t *answers = NULL;
    size_t count = 0;

    PMIx_Info_load(&whom, PMIX_PROCID, proc, PMIX_PROC);
    check(PMIx_Query_info(&query, 1, &answers, &count), "PMIx_Query_info");
    printf("rank %u", proc->rank);
    /* PMIx returns the results in no particular order. */
    for (char **key = keys; *key; key++) {
        for (size_t i = 0; i < count; i++) {
            if (strcmp(answers[i].key, *key) == 0)
                print_answer(&answers[i]);
        }
    }
    printf("\n");
    PMIX_INFO_FREE(answers, count);
    PMIx_Value_destruct(&whom.value);
}

int main(void)
{
    pmix_proc_t self;
    pmix_value_t *size = NULL;

    check(PMIx_Init(&self, NULL, 0), "PMIx_Init");
    pmix_proc_t proc = self;
    proc.rank = PMIX_RANK_WILDCARD;
    check(PMIx_Get(&proc, PMIX_JOB_SIZE, NULL, 0, &size), "PMIx_Get");
    for (proc.rank = 0; self.rank == 0 && proc.rank < size->data.uint32;
         proc.rank++)
        print_place(&proc);
    PMIX_VALUE_RELEASE(size);
    check(PMIx_Finalize(NULL, 0), "PMIx_Finalize");
    return EXIT_SUCCESS;
}
